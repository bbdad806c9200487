#include "backend/mcu/parts.h"

#include "base/arithmetic.h"

/* Along one axis, the taps that reach a phase: from `last`, backwards by `step`. They meet the
 * input as a plain window of that `size`, `dilation` and `padding`, which may be negative. */
typedef struct {
    int32_t last, step, size, dilation, padding;
} Phase;

static Phase phase_of(const Window *w, int axis, int32_t first) {
    int32_t stride = w->stride[axis];
    int32_t common = (int32_t)common_divisor(stride, w->dilation[axis]);
    for (int32_t tap = w->size[axis] - 1; tap >= 0; tap--) {
        int64_t reach = (int64_t)tap * w->dilation[axis] - w->before[axis] - first;
        if (reach % stride == 0)
            return (Phase){tap, stride / common, tap / (stride / common) + 1,
                           w->dilation[axis] / common, (int32_t)(reach / stride)};
    }
    return (Phase){0};
}

static const Tensor *phase_weights(Region *region, const Tensor *all, Phase down, Phase across) {
    const int32_t *dim = all->shape.dim;
    size_t tap_bytes = (size_t)dim[3] * (size_t)type_size(all->type);
    Tensor *weights = NEW(region, Tensor);
    *weights = (Tensor){.role = ROLE_CONSTANT,
                        .type = all->type,
                        .shape = SHAPE(dim[0], down.size, across.size, dim[3]),
                        .quant = all->quant};
    uint8_t *to = region_alloc_aligned(region, (size_t)tensor_bytes(weights));
    const uint8_t *from = tensor_data(all);
    weights->held = to;
    for (int64_t c = 0; c < dim[0]; c++) {
        for (int32_t i = 0; i < down.size * across.size; i++, to += tap_bytes) {
            int64_t row = c * dim[1] + down.last - (int64_t)(i / across.size) * down.step;
            int64_t tap = row * dim[2] + across.last - (int64_t)(i % across.size) * across.step;
            memcpy(to, from + (size_t)tap * tap_bytes, tap_bytes);
        }
    }
    return weights;
}

static const Tensor *zero_weights(Region *region, const Tensor *all) {
    Tensor *weights = NEW(region, Tensor);
    *weights = (Tensor){.role = ROLE_CONSTANT,
                        .type = all->type,
                        .shape = SHAPE(all->shape.dim[0], 1, 1, all->shape.dim[3]),
                        .quant = all->quant};
    size_t bytes = (size_t)tensor_bytes(weights);
    weights->held = memset(region_alloc_aligned(region, bytes), all->quant.zero, bytes);
    return weights;
}

static Part phase_part(const Problem *whole, int32_t y, int32_t x) {
    Region *region = whole->l->region;
    const Window *w = &whole->window;
    Problem *p = region_copy(region, whole, sizeof *whole);
    Part part = {p,
                 (int32_t)div_ceil(p->y->shape.dim[1] - y, w->stride[0]),
                 {y, x},
                 {w->stride[0], w->stride[1]}};
    Phase down = phase_of(w, 0, y), across = phase_of(w, 1, x);
    if (down.size && across.size) {
        p->conv.weights = phase_weights(region, whole->conv.weights, down, across);
    } else {
        /* Pixels that no tap reaches have only their bias: one tap, which meets only padding. */
        down = (Phase){.size = 1, .dilation = 1, .padding = part.rows};
        across = (Phase){.size = 1, .dilation = 1};
        p->conv.weights = zero_weights(region, whole->conv.weights);
    }
    p->conv.taps = (int32_t)shape_product(p->conv.weights->shape, 1, 4);
    p->geometry = (Geometry){.in_height = whole->geometry.in_height,
                             .in_width = whole->geometry.in_width,
                             .out_width = (int32_t)div_ceil(p->y->shape.dim[2] - x, w->stride[1]),
                             .height = down.size,
                             .width = across.size,
                             .stride_y = 1,
                             .stride_x = 1,
                             .dilation_y = down.dilation,
                             .dilation_x = across.dilation,
                             .pad_top = down.padding,
                             .pad_left = across.padding};
    p->study = NULL;
    return part;
}

PartList conv_parts(Problem *p) {
    Region *region = p->l->region;
    PartList parts = {0};
    if (p->node->op == OP_CONV) {
        LIST_PUSH(region, parts, (Part){p, p->y->shape.dim[1], {0, 0}, {1, 1}});
        return parts;
    }
    if (p->study) return *(const PartList *)p->study;
    int32_t down = MIN(p->window.stride[0], p->y->shape.dim[1]),
            across = MIN(p->window.stride[1], p->y->shape.dim[2]);
    for (int32_t y = 0; y < down && (int64_t)down * across <= MOST_PHASES; y++)
        for (int32_t x = 0; x < across; x++) LIST_PUSH(region, parts, phase_part(p, y, x));
    p->study = region_copy(region, &parts, sizeof parts);
    return parts;
}

int64_t part_pixels(const Part *part) {
    return (int64_t)part->rows * part->problem->geometry.out_width;
}

bool part_is_padded(const Part *part) {
    const Geometry *g = &part->problem->geometry;
    int64_t bottom = (int64_t)(part->rows - 1) * g->stride_y - g->pad_top +
                     (int64_t)(g->height - 1) * g->dilation_y;
    int64_t right = (int64_t)(g->out_width - 1) * g->stride_x - g->pad_left +
                    (int64_t)(g->width - 1) * g->dilation_x;
    return g->pad_top > 0 || g->pad_left > 0 || bottom >= g->in_height || right >= g->in_width;
}

/* In pixels of the result. */
static int64_t row_distance(const Part *part) {
    return (int64_t)(part->rows > 1 ? part->step[0] : 1) * part->problem->y->shape.dim[2];
}

static int64_t pixel_distance(const Part *part) {
    return part->problem->geometry.out_width > 1 ? part->step[1] : row_distance(part);
}

int32_t part_pixel_bytes(const Part *part) {
    const Tensor *y = part->problem->y;
    return (int32_t)(pixel_distance(part) * y->shape.dim[3] * type_size(y->type));
}

bool part_rows_adjoin(const Part *part) {
    return pixel_distance(part) * part->problem->geometry.out_width == row_distance(part);
}
