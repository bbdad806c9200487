/* Building calls: parameters, accesses and constants. */
#include "ops/lower.h"

#include "base/arithmetic.h"

#include <assert.h>
#include <math.h>

static const Reach same_row = {1, 1, 0, 0}, every_row = {0, 1, 0, 0};

void *lower_begin(Lowering *l, const Kernel *kernel, int32_t rows) {
    Call *call = l->call = NEW(l->region, Call);
    call->kernel = kernel;
    call->method = l->method;
    call->params = region_alloc(l->region, 1, kernel->params()->size);
    call->rows = rows;
    call->row_multiple = 1;
    call->cost.tile_rows = 1;
    call->node = l->node;
    call->origin = l->node ? l->node->origin : NULL;
    LIST_PUSH(l->region, l->calls, call);
    return call->params;
}

void lower_work(Lowering *l, double per_row) {
    l->call->cost = (Cost){.call = 40, .row = 20 + per_row, .tile_rows = 1};
}

Access *lower_access(Lowering *l, Rows *view, Access access) {
    const Tensor *tensor = access.tensor;
    access.view = view;
    *view = (Rows){access.offset, access.pitch, access.height, NULL};
    if (tensor && tensor_is_fixed(tensor)) {
        view->constant = lower_constant(l, tensor->type, tensor_data(tensor), tensor_count(tensor));
        return region_copy(l->region, &access, sizeof access);
    }
    assert(l->call->access_count < MAX_ACCESSES);
    Access *added = &l->call->accesses[l->call->access_count++];
    *added = access;
    return added;
}

static Access *whole_tensor(Lowering *l, Rows *view, AccessKind kind, const Tensor *tensor,
                            int32_t height, Reach reach) {
    int32_t bytes = tensor_bytes(tensor) / height;
    return lower_access(l, view,
                        (Access){.kind = kind,
                                 .tensor = tensor,
                                 .pitch = bytes,
                                 .bytes = bytes,
                                 .height = height,
                                 .reach = reach});
}

Access *lower_read(Lowering *l, Rows *view, const Tensor *tensor, int32_t height, Reach reach) {
    return whole_tensor(l, view, ACCESS_READ, tensor, height, reach);
}

Access *lower_read_rows(Lowering *l, Rows *view, const Tensor *tensor, bool in_place) {
    Access *access = lower_read(l, view, tensor, l->call->rows, same_row);
    access->in_place = in_place;
    return access;
}

Access *lower_read_whole(Lowering *l, Rows *view, const Tensor *tensor) {
    return lower_read(l, view, tensor, 1, every_row);
}

Access *lower_read_window(Lowering *l, Rows *view, const Tensor *image, const Window *window) {
    int64_t last = (int64_t)(window->size[0] - 1) * window->dilation[0] - window->before[0];
    return lower_read(l, view, image, image->shape.dim[1],
                      (Reach){window->stride[0], 1, -window->before[0], last});
}

const Tensor *lower_result(const Lowering *l) {
    return (l->absorbed ? l->followers[l->absorbed - 1] : l->node)->outputs[0];
}

Access *lower_write(Lowering *l, Rows *view) {
    return whole_tensor(l, view, ACCESS_WRITE, lower_result(l), l->call->rows, same_row);
}

Access *lower_write_whole(Lowering *l, Rows *view, AccessKind kind) {
    return whole_tensor(l, view, kind, lower_result(l), 1, every_row);
}

Access *lower_memory(Lowering *l, Rows *view, AccessKind kind, int64_t bytes) {
    int32_t size = saturate_i32(bytes);
    return lower_access(
        l, view,
        (Access){.kind = kind, .pitch = size, .bytes = size, .height = 1, .reach = every_row});
}

static const void *intern(Lowering *l, ConstantData wanted) {
    ConstantPool *pool = l->constants;
    if (!pool) return wanted.data;
    size_t bytes = (size_t)wanted.bytes;
    void **equal = map_place(l->region, &pool->by_content, wanted.data, bytes);
    const ConstantData *known = *equal;
    if (known && known->type == wanted.type && known->alignment >= wanted.alignment &&
        !known->routine_for == !wanted.routine_for)
        return known->data;
    /* Each constant has an address of its own, by which the emitter knows it. */
    if (map_get_bytes(&pool->by_address, &wanted.data, sizeof wanted.data) ||
        (uintptr_t)wanted.data % (uintptr_t)wanted.alignment)
        wanted.data = memcpy(region_alloc_aligned(l->region, bytes), wanted.data, bytes);
    wanted.layer = l->node && l->node->origin ? l->node->origin->layer : NULL;
    ConstantData *constant = region_copy(l->region, &wanted, sizeof wanted);
    LIST_PUSH(l->region, pool->all, constant);
    map_put_bytes(l->region, &pool->by_address, &constant->data, sizeof constant->data, constant);
    if (!known) *equal = constant;
    return constant->data;
}

const void *lower_constant_aligned(Lowering *l, Type type, const void *data, int64_t count,
                                   int alignment) {
    return intern(l, (ConstantData){.data = data,
                                    .bytes = saturate_i32(count * type_size(type)),
                                    .type = type,
                                    .alignment = alignment});
}

const void *lower_routine(Lowering *l, const char *macro, const char *text) {
    return intern(l, (ConstantData){.data = text,
                                    .bytes = (int32_t)strlen(text) + 1,
                                    .type = TYPE_U8,
                                    .alignment = 1,
                                    .routine_for = macro});
}

const void *lower_constant(Lowering *l, Type type, const void *data, int64_t count) {
    return lower_constant_aligned(l, type, data, count, type_size(type));
}

const Tensor *lower_residual(const Lowering *l) {
    if (!l->follower_count) return NULL;
    const Node *add = l->followers[0];
    const Tensor *own = l->node->outputs[0];
    if (add->op != OP_BINARY || add->attributes.binary != BINARY_ADD) return NULL;
    const Tensor *other = add->inputs[add->inputs[0] == own];
    return !tensor_is_fixed(other) && shape_equal(other->shape, own->shape) ? other : NULL;
}

Geometry lower_geometry(const Node *node, const Window *window) {
    Shape in = node->inputs[0]->shape, out = node->outputs[0]->shape;
    return (Geometry){.in_height = in.dim[1],
                      .in_width = in.dim[2],
                      .out_width = out.dim[2],
                      .height = window->size[0],
                      .width = window->size[1],
                      .stride_y = window->stride[0],
                      .stride_x = window->stride[1],
                      .dilation_y = window->dilation[0],
                      .dilation_x = window->dilation[1],
                      .pad_top = window->before[0],
                      .pad_left = window->before[1]};
}

FloatBounds float_bounds(Clamp clamp) {
    return clamp.on ? (FloatBounds){clamp.low, clamp.high} : (FloatBounds){-INFINITY, INFINITY};
}

int64_t conv_macs(const Node *node) {
    const Tensor *image = node->op == OP_CONV ? node->outputs[0] : node->inputs[0];
    return size_mul(shape_product(image->shape, 0, 3), tensor_count(node->inputs[1]));
}
