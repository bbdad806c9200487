/* The fields of a layer, and its weights. */
#include "formats/coreml/network/layers.h"

const void *network_part(Op *op, const char *field, int index) {
    const Attr *attr = attr_take(op->a, field);
    const MilBinding *parts = attr ? attr->other : NULL;
    return parts && index < attr->count ? parts[index].message : NULL;
}

int32_t network_size(Op *op, const char *field) {
    int64_t size = attr_required(op->a, field);
    if (size < 1 || size > LIMIT_TENSOR_BYTES / 16) attr_refuse(op->a, field);
    return builder_failed(op->b) ? 1 : (int32_t)size;
}

int network_choice(Op *op, const char *field, int count) {
    int64_t number = attr_int(op->a, field, 0);
    if (number < 0 || number >= count) attr_refuse(op->a, field);
    return builder_failed(op->b) ? 0 : (int)number;
}

void network_border(Op *op, const Ingot__Nn__Border *border, int32_t before[2], int32_t after[2]) {
    size_t count = border ? border->n_axes : 0;
    if (count && count != 2) builder_fail(op->b, "its border has %zu axes, and not 2", count);
    for (size_t k = 0; k < 2; k++) {
        const Ingot__Nn__Edges *edges = count == 2 ? border->axes[k] : NULL;
        bool fits = !edges || (MIN(edges->before, edges->after) >= 0 &&
                               MAX(edges->before, edges->after) <= LIMIT_WINDOW);
        if (!fits) builder_fail(op->b, "its border is past the limit of %d", LIMIT_WINDOW);
        before[k] = edges && fits ? (int32_t)edges->before : 0;
        after[k] = edges && fits ? (int32_t)edges->after : 0;
    }
}

static Tensor *floats_of(Builder *b, const float *values, size_t count, Shape shape) {
    return mil_decode(b, MIL_FP32, MIL_FP32, shape,
                      (Bytes){(const uint8_t *)values, count * sizeof(float)});
}

/* One for all, or one for each index of the axis. NULL for none. */
static Tensor *along(Builder *b, const float *values, size_t count, Shape shape, int axis) {
    if (!count) return NULL;
    Tensor *vector = floats_of(b, values, count, SHAPE(count == 1 ? 1 : shape.dim[axis]));
    return build_along_axis(b, vector, axis, shape.rank);
}

static Tensor *from_codes(Builder *b, const Ingot__Nn__Weights *w, Shape shape, int axis) {
    const Ingot__Nn__Quantization *q = w->quantization;
    if (!q || q->bits < 1 || q->bits > 8 || !(q->palette || (q->linear && q->linear->n_scales)))
        return builder_fail(b, "its weights are missing, or in no known encoding");
    Tensor *codes = w->signed_codes.len
                        ? mil_decode(b, MIL_INT8, MIL_INT8, shape, protobuf_bytes(w->signed_codes))
                        : mil_unpack_codes(b, protobuf_bytes(w->codes), (int)q->bits, true, shape);
    if (q->palette) {
        Tensor *table = floats_of(b, q->palette->at, q->palette->n_at, SHAPE(1, 1 << q->bits));
        return build_reshape(b, build_palettized(b, build_reshape(b, codes, SHAPE(-1)), table),
                             shape);
    }
    const Ingot__Nn__Linear *linear = q->linear;
    return layer_scale(b, build_cast(b, codes, TYPE_F32),
                       along(b, linear->scales, linear->n_scales, shape, axis),
                       along(b, linear->offsets, linear->n_offsets, shape, axis));
}

/* A loop that is written out reads the same weights on each trip. */
Tensor *network_decode(Op *op, const Ingot__Nn__Weights *w, Shape shape, int axis) {
    Builder *b = op->b;
    Map *known = &op->scope->run->weights;
    if (!w) return builder_fail(b, "its weights are missing");
    Tensor *x = map_get_bytes(known, &w, sizeof w);
    if (!x)
        x = w->n_floats     ? floats_of(b, w->floats, w->n_floats, shape)
            : w->halves.len ? mil_decode(b, MIL_FP16, MIL_FP16, shape, protobuf_bytes(w->halves))
                            : from_codes(b, w, shape, axis);
    if (builder_failed(b)) return x;
    map_put_bytes(b->region, known, region_copy(b->region, &w, sizeof w), sizeof w, x);
    op->layer->params += tensor_count(x);
    op->layer->param_bytes +=
        (int64_t)(w->n_floats * sizeof(float) + w->halves.len + w->codes.len + w->signed_codes.len);
    return x;
}

Tensor *network_weights(Op *op, const char *field, Shape shape) {
    return network_decode(op, network_part(op, field, 0), shape, 0);
}

Function network_function(Op *op, const Ingot__Nn__Activation *activation) {
    static const int kinds[][2] = {{5, FUNCTION_AFFINE},   {10, FUNCTION_RELU},
                                   {15, UNARY_LEAKY_RELU}, {20, FUNCTION_THRESHOLD},
                                   {30, UNARY_TANH},       {31, FUNCTION_SCALED_TANH},
                                   {40, UNARY_SIGMOID},    {41, FUNCTION_HARD_SIGMOID},
                                   {50, UNARY_ELU},        {60, FUNCTION_SOFTSIGN},
                                   {70, UNARY_SOFTPLUS}};
    for (int i = 0; activation && i < COUNT_OF(kinds); i++)
        if (kinds[i][0] == (int)activation->kind_case)
            return (Function){kinds[i][1], activation->linear->alpha, activation->linear->beta};
    builder_fail(op->b, "its activation is missing, or of no known kind");
    return (Function){0};
}
