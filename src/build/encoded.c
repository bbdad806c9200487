#include "build/encoded.h"

#include "build/compose.h"

#include <math.h>

Tensor *build_with_encoding(Builder *b, Tensor *constant, const WeightEncoding *encoding) {
    if (builder_failed(b) || !tensor_is_fixed(constant)) return constant;
    Tensor *copy = region_copy(b->region, constant, sizeof *constant);
    copy->encoding = encoding;
    return copy;
}

Tensor *build_palettized(Builder *b, Tensor *indices, Tensor *palettes) {
    Shape shape = indices->shape, groups = palettes->shape;
    int32_t size = shape_last(groups);
    bool fits = tensor_is_fixed(indices) && indices->type == TYPE_U8 && tensor_count(indices) &&
                tensor_is_fixed(palettes) && palettes->type == TYPE_F32 && tensor_count(palettes) &&
                groups.rank == shape.rank + 1 && size <= UINT8_MAX + 1;
    for (int k = 0; fits && k < shape.rank; k++) fits = shape.dim[k] % groups.dim[k] == 0;
    if (!fits)
        return builder_fail(b, "palettes of %s do not fit indices of %s",
                            tensor_text(b->region, palettes), tensor_text(b->region, indices));
    float *values = builder_alloc(b, TYPE_F32, shape);
    if (!values) return indices;
    int64_t count = shape_count(shape);
    Grid *each = NEW_ARRAY(b->region, Grid, tensor_count(palettes) / size);
    const Grid **grids = NEW_ARRAY(b->region, const Grid *, count);
    const uint8_t *codes = tensor_data(indices);
    for (int64_t i = 0; i < count; i++) {
        if (codes[i] >= size)
            return builder_fail(b, "the index %d is past a palette of %d", codes[i], size);
        int64_t group = 0, stride = 1, rest = i;
        for (int k = shape.rank - 1; k >= 0; stride *= groups.dim[k], rest /= shape.dim[k--])
            group += rest % shape.dim[k] / (shape.dim[k] / groups.dim[k]) * stride;
        each[group] = (Grid){.scale = 1,
                             .palette_size = size,
                             .palette = (const float *)tensor_data(palettes) + group * size};
        grids[i] = &each[group];
        values[i] = each[group].palette[codes[i]];
    }
    WeightEncoding like = {.kind = ENCODING_PALETTE, .bits = 1};
    while (1 << like.bits < size) like.bits++;
    return build_with_encoding(b, build_constant(b, TYPE_F32, shape, NO_QUANT, values),
                               encoding_new(b->region, like, grids, count, 1));
}

Tensor *build_sparse(Builder *b, Tensor *constant, Tensor *mask) {
    if (!shape_equal(constant->shape, mask->shape))
        return builder_fail(b, "a mask of %s does not fit %s", tensor_text(b->region, mask),
                            tensor_text(b->region, constant));
    WeightEncoding *sparse = NEW(b->region, WeightEncoding);
    *sparse = constant->encoding ? *constant->encoding : encoding_float32;
    sparse->sparse = true;
    return build_with_encoding(b, build_select(b, mask, constant, build_scalar(b, 0)), sparse);
}

/* Its scale is 0 and it has no scales if the grids are more than an int8 tensor can say. */
static Quant quant_of(Region *region, const Tensor *x) {
    const WeightEncoding *e = x->encoding;
    int32_t channels = e->run == WHOLE_TENSOR ? 1 : x->shape.dim[0];
    int64_t length = tensor_count(x) / channels;
    if (channels > 1 ? e->run % length : e->run != WHOLE_TENSOR) return NO_QUANT;
    float *scales = NEW_ARRAY(region, float, channels);
    for (int32_t c = 0; c < channels; c++) {
        const Grid *grid = encoding_grid(e, c * length);
        if (grid->offset != 0 || grid->zero != e->grids[0]->zero || !isnormal(grid->scale) ||
            grid->scale < 0)
            return NO_QUANT;
        scales[c] = grid->scale;
    }
    return (Quant){channels > 1 ? 0 : scales[0], e->grids[0]->zero, channels > 1 ? scales : NULL};
}

Tensor *build_as_int8(Builder *b, Tensor *x, bool symmetric) {
    if (builder_failed(b) || x->role != ROLE_CONSTANT || x->type != TYPE_F32 || !tensor_count(x) ||
        !tensor_is_encoded_as(x, ENCODING_AFFINE) || x->encoding->sparse)
        return x;
    Quant quant = quant_of(b->region, x);
    bool few_bits = x->encoding->bits <= 4;
    if (symmetric || few_bits) quant.zero = 0;
    int8_t *codes = quant.scale != 0 || quant.scales ? builder_alloc(b, TYPE_I8, x->shape) : NULL;
    if (!codes) return x;
    const float *values = tensor_data(x);
    for (int64_t i = 0, count = tensor_count(x); i < count; i++) {
        float scale = encoding_grid(x->encoding, i)->scale, step = roundf(values[i] / scale);
        float code = step + (float)quant.zero;
        if (step * scale != values[i] || code < INT8_MIN || code > INT8_MAX) return x;
        codes[i] = (int8_t)code;
    }
    return build_with_encoding(b, build_constant(b, TYPE_I8, x->shape, quant, codes),
                               few_bits ? &encoding_int4 : NULL);
}
