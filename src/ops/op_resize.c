/* Resizing an image. */
#include "ops/operators.h"
#include "runtime/portable/resize.h"

DEFINE_LAYOUT(Resampling, RESAMPLING_FIELDS)
DEFINE_KERNEL(resize_nearest, Resampling)
DEFINE_KERNEL(resize_linear_f32, Resampling)
DEFINE_KERNEL(resize_linear_i8, Resampling)
DEFINE_KERNEL(resize_linear_u8, Resampling)
DEFINE_KERNEL(resize_linear_i16, Resampling)

static const Kernel *resize_kernel(const Node *node) {
    if (node->attributes.resize.kind == RESIZE_NEAREST) return &kernel_resize_nearest;
    switch (node->inputs[0]->type) {
    case TYPE_F32: return &kernel_resize_linear_f32;
    case TYPE_I8:
        return node->attributes.resize.was_unsigned ? &kernel_resize_linear_u8
                                                    : &kernel_resize_linear_i8;
    case TYPE_I16: return &kernel_resize_linear_i16;
    default: return NULL;
    }
}

static bool infer_resize(const Inference *in) {
    const ResizeAttributes *resize = &in->node->attributes.resize;
    Shape shape = in->node->inputs[0]->shape;
    REQUIRE(shape.rank == 4 && resize_kernel(in->node), "cannot resize %s", infer_text(in, 0));
    for (int k = 0; k < 2; k++) {
        REQUIRE(resize->size[k] > 0, "cannot resize to a size of %d", resize->size[k]);
        for (int32_t i = 0; i < resize->size[k]; i++)
            REQUIRE(resize->at[k][i] >= 0 && (double)resize->at[k][i] <= shape.dim[1 + k] - 1,
                    "position %g lies outside %s", resize->at[k][i], infer_text(in, 0));
        shape.dim[1 + k] = resize->size[k];
    }
    return infer_moved(in, shape);
}

Reach resize_reach(const Node *node) {
    const ResizeAttributes *resize = &node->attributes.resize;
    int32_t from = node->inputs[0]->shape.dim[1], to = resize->size[0];
    int32_t common = (int32_t)common_divisor(from, to);
    Reach reach = {from / common, to / common, INT64_MAX, INT64_MIN};
    for (int32_t row = 0; row < to; row++) {
        int64_t line = (int64_t)row * reach.scale;
        int64_t top = (int64_t)floorf(resize->at[0][row]),
                bottom = (int64_t)ceilf(resize->at[0][row]);
        reach.first = MIN(reach.first, (top + 1) * reach.divisor - 1 - line);
        reach.last = MAX(reach.last, bottom * reach.divisor - line);
    }
    return reach;
}

static void lower_resize(Lowering *l) {
    const ResizeAttributes *resize = &l->node->attributes.resize;
    const Tensor *x = l->node->inputs[0];
    Resampling *p = lower_begin(l, resize_kernel(l->node), resize->size[0]);
    p->ys = lower_constant(l, TYPE_F32, resize->at[0], resize->size[0]);
    p->xs = lower_constant(l, TYPE_F32, resize->at[1], resize->size[1]);
    p->out_width = resize->size[1];
    p->channels = x->shape.dim[3];
    p->size = type_size(x->type);
    lower_read(l, &p->in, x, x->shape.dim[1], resize_reach(l->node));
    lower_write(l, &p->out);
    lower_work(l, p->out_width *
                      (25 + p->channels * (resize->kind == RESIZE_NEAREST ? 0.4 * p->size : 25)));
}

static void describe_resize(const Node *node, Text *text) {
    text_add(text, node->attributes.resize.kind == RESIZE_NEAREST ? " nearest" : " linear");
}

const Operator op_resize = {"resize",        1,   1, OP_SPATIAL, infer_resize, lower_resize,
                            describe_resize, NULL};
