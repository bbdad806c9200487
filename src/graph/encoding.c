#include "graph/encoding.h"

#include <math.h>
#include <string.h>

#define ROUNDING 0x1p-20 /* a few float operations' worth */

static const Grid unit = {.scale = 1}, *const units[] = {&unit};
const WeightEncoding encoding_float32 = {ENCODING_FLOAT32, 32, false, WHOLE_TENSOR, units};
const WeightEncoding encoding_float16 = {ENCODING_FLOAT16, 16, false, WHOLE_TENSOR, units};
const WeightEncoding encoding_int8 = {ENCODING_AFFINE, 8, false, WHOLE_TENSOR, units};
const WeightEncoding encoding_int4 = {ENCODING_AFFINE, 4, false, WHOLE_TENSOR, units};

bool grid_equal(const Grid *a, const Grid *b) {
    return a == b || (a->scale == b->scale && a->offset == b->offset && a->zero == b->zero &&
                      a->palette == b->palette);
}

const WeightEncoding *encoding_new(Region *region, WeightEncoding like, const Grid *const *grids,
                                   int64_t count, int64_t run) {
    int64_t merged = count;
    for (int64_t i = 1; i < count && merged > 1; i++)
        if (!grid_equal(grids[i], grids[i - 1])) merged = common_divisor(merged, i);
    const Grid **kept = NEW_ARRAY(region, const Grid *, count / merged);
    for (int64_t i = 0; i < count / merged; i++) kept[i] = grids[i * merged];
    like.grids = kept;
    like.run = merged == count ? WHOLE_TENSOR : merged * run;
    return region_copy(region, &like, sizeof like);
}

const WeightEncoding *encoding_of_integers(Region *region, const Tensor *integers, bool raw) {
    Quant quant = raw || !tensor_is_quantized(integers) ? (Quant){.scale = 1} : integers->quant;
    int32_t count = quant.scales ? integers->shape.dim[0] : 1;
    const Grid **grids = NEW_ARRAY(region, const Grid *, count);
    for (int32_t c = 0; c < count; c++) {
        Grid grid = {.scale = quant.scales ? quant.scales[c] : quant.scale,
                     .zero = quant.zero - (integers->type == TYPE_U8 ? 128 : 0)};
        grids[c] = region_copy(region, &grid, sizeof grid);
    }
    return encoding_new(region, integers->encoding ? *integers->encoding : encoding_int8, grids,
                        count, tensor_count(integers) / count);
}

static bool is_near(const Grid *grid, double level, float value) {
    double term = level * grid->scale;
    return isfinite(term) && fabs(term + grid->offset - value) <=
                                 ROUNDING * (fabs(term) + fabs((double)grid->offset));
}

bool encoding_code(const WeightEncoding *encoding, int64_t index, float value, int32_t *code) {
    *code = NO_CODE;
    if (encoding->sparse && value == 0) return true;
    const Grid *grid = encoding_grid(encoding, index);
    float level = grid->scale == 0 ? 0 : (float)(((double)value - grid->offset) / grid->scale);
    if (!isfinite(level)) return false;
    switch (encoding->kind) {
    case ENCODING_FLOAT32: memcpy(code, &level, sizeof level); break;
    case ENCODING_FLOAT16:
        *code = float_to_half(level);
        level = half_to_float((uint16_t)*code);
        break;
    case ENCODING_AFFINE:
        *code = (int32_t)fmaxf(INT8_MIN, fminf(rintf(level) + (float)grid->zero, INT8_MAX));
        level = (float)(*code - grid->zero);
        break;
    case ENCODING_PALETTE:
        *code = 0;
        for (int32_t i = 1; i < grid->palette_size && grid->palette[*code] != level; i++)
            if (fabsf(grid->palette[i] - level) < fabsf(grid->palette[*code] - level)) *code = i;
        level = grid->palette[*code];
    }
    return is_near(grid, level, value);
}
