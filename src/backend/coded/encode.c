#include "backend/coded/encode.h"

#include "base/arithmetic.h"

Codes codes_for(const int8_t *values, int64_t count) {
    int lowest = 0, highest = 0;
    for (int64_t i = 0; i < count; i++) {
        lowest = MIN(lowest, values[i]);
        highest = MAX(highest, values[i]);
    }
    Codes codes = {.bits = 1, .lowest = lowest};
    while ((highest - lowest) >> codes.bits) codes.bits++;
    return codes;
}

Codes encode_values(Lowering *l, const int8_t *values, int64_t count) {
    Codes codes = codes_for(values, count);
    int64_t length = div_ceil(count / CODE_LANES * codes.bits, 8);
    uint32_t *words = NEW_ARRAY(l->region, uint32_t, length + 1);
    for (int64_t i = 0; i < count; i++) {
        int64_t at = i / CODE_LANES * codes.bits, lane = 8 * (i % CODE_LANES);
        uint32_t code = (uint32_t)(values[i] - codes.lowest) << at % 8;
        words[at / 8] |= (code & 0xff) << lane;
        words[at / 8 + 1] |= code >> 8 << lane;
    }
    codes.words = lower_constant(l, TYPE_I32, words, length);
    return codes;
}

static int64_t element_at(const Tensor *weights, Order order, const Coded *c, int32_t row,
                          int32_t column) {
    int32_t channel = order.channel_of ? order.channel_of[row] : row;
    if (channel < 0 || channel >= weights->shape.dim[0]) channel = 0;
    return (int64_t)channel * c->columns + (order.weight_of ? order.weight_of[column] : column);
}

static int64_t grid_count(const Coded *c) {
    return (int64_t)c->rows * c->ends.count;
}

static void find_blocks(Region *region, const Tensor *weights, Order order, Coded *c) {
    const WeightEncoding *e = c->encoding;
    for (int32_t k = 1; k <= c->columns; k++) {
        bool ends = k == c->columns;
        for (int32_t r = 0; !ends && e->run != WHOLE_TENSOR && r < c->rows; r++)
            ends = !grid_equal(encoding_grid(e, element_at(weights, order, c, r, k - 1)),
                               encoding_grid(e, element_at(weights, order, c, r, k)));
        if (ends) LIST_PUSH(region, c->ends, k);
    }
    c->grids = NEW_ARRAY(region, const Grid *, grid_count(c));
    c->palette_of = NEW_ARRAY(region, int16_t, grid_count(c));
    Map first_use = {0};
    for (int64_t g = 0; g < grid_count(c); g++) {
        const Grid *grid = c->grids[g] =
            encoding_grid(e, element_at(weights, order, c, (int32_t)(g / c->ends.count),
                                        c->ends.items[g % c->ends.count] - 1));
        if (!grid->palette) continue;
        void **first = map_place(region, &first_use, &grid->palette, sizeof grid->palette);
        c->palette_of[g] = (int16_t)(*first ? *(int16_t *)*first : c->palettes.count);
        if (!*first) LIST_PUSH(region, c->palettes, grid);
        *first = &c->palette_of[g];
    }
}

bool coded_read(Region *region, const Tensor *weights, const Tensor *bias, Order order, Coded *c) {
    enum { GRID_BITS = 32, WORTHWHILE_BITS = 28 };
    const WeightEncoding *e = weights->encoding;
    *c = (Coded){.encoding = e,
                 .rows = order.rows,
                 .columns = (int32_t)(tensor_count(weights) / weights->shape.dim[0])};
    int64_t count = (int64_t)c->rows * c->columns, bits = e->sparse ? count : 0;
    c->codes = NEW_ARRAY(region, int32_t, count);
    c->biases = NEW_ARRAY(region, float, c->rows);
    const float *values = tensor_data(weights);
    for (int32_t r = 0, *code = c->codes; r < c->rows; r++) {
        if (bias)
            c->biases[r] =
                (float)tensor_real(bias, element_at(weights, order, c, r, 0) / c->columns);
        for (int32_t k = 0; k < c->columns; k++, code++) {
            int64_t at = element_at(weights, order, c, r, k);
            if (!encoding_code(e, at, values[at], code)) return false;
            if (*code != NO_CODE) bits += e->bits;
        }
    }
    find_blocks(region, weights, order, c);
    if (coded_fits_lanes(c)) return true;
    if (e->run != WHOLE_TENSOR) bits += grid_count(c) * GRID_BITS;
    if (c->palettes.count) bits += (int64_t)c->palettes.count * 32 << e->bits;
    return bits < MIN(count * WORTHWHILE_BITS, INT32_MAX) && c->palettes.count <= INT16_MAX;
}

bool coded_fits_lanes(const Coded *c) {
    EncodingKind kind = c->encoding->kind;
    return c->ends.count == 1 && !c->encoding->sparse &&
           (kind == ENCODING_AFFINE || kind == ENCODING_FLOAT16);
}

/* NULL if they are all `usual`. */
static const float *floats_unless(Lowering *l, const float *values, int64_t count, float usual) {
    for (int64_t i = 0; i < count; i++)
        if (values[i] != usual) return lower_constant(l, TYPE_F32, values, count);
    return NULL;
}

/* In 16 bits where that is exact: as float16, or else as the high half of a float. */
static const void *encode_scales(Lowering *l, const Coded *c, int64_t count, bool float16,
                                 int32_t *is_short) {
    float *scales = NEW_ARRAY(l->region, float, count);
    uint16_t *shorts = NEW_ARRAY(l->region, uint16_t, count);
    bool ones = true, exact = true;
    for (int64_t g = 0; g < count; g++) {
        float scale = scales[g] = c->grids[g]->scale;
        uint32_t bits;
        memcpy(&bits, &scale, sizeof bits);
        shorts[g] = float16 ? float_to_half(scale) : (uint16_t)(bits >> 16);
        exact &= float16 ? half_to_float(shorts[g]) == scale : !(bits & 0xffff);
        ones &= scale == 1;
    }
    *is_short = exact;
    if (ones) return NULL;
    return exact ? lower_constant(l, TYPE_I16, shorts, count)
                 : lower_constant(l, TYPE_F32, scales, count);
}

/* For each row, the code that is stored as 0. That is its zero point if no row then needs an
 * offset, and else its middle one, which takes the fewest bits. */
static const int32_t *find_origins(Region *region, const Coded *c) {
    int32_t *zeros = NEW_ARRAY(region, int32_t, c->rows);
    int32_t *middles = NEW_ARRAY(region, int32_t, c->rows);
    bool symmetric = true;
    for (int32_t r = 0, *code = c->codes; r < c->rows; r++) {
        int32_t low = *code, high = *code;
        for (int32_t k = 0; k < c->columns; k++, code++)
            low = MIN(low, *code), high = MAX(high, *code);
        zeros[r] = c->grids[r]->zero;
        middles[r] = low + (high - low + 1) / 2;
        symmetric &= c->grids[r]->offset == 0 && zeros[r] == zeros[0] &&
                     low - zeros[r] >= INT8_MIN && high - zeros[r] <= INT8_MAX;
    }
    return symmetric || c->encoding->kind == ENCODING_FLOAT16 ? zeros : middles;
}

CodedFloats encode_floats(Lowering *l, const Coded *c) {
    CodedFloats f = {.depth = c->columns};
    int64_t count = (int64_t)c->rows * c->columns;
    bool halves = c->encoding->kind == ENCODING_FLOAT16;
    const int32_t *origins = find_origins(l->region, c);
    uint32_t *words = NEW_ARRAY(l->region, uint32_t, halves ? count / 2 : 0);
    int8_t *values = NEW_ARRAY(l->region, int8_t, halves ? 0 : count);
    float *offsets = NEW_ARRAY(l->region, float, c->rows);
    for (int32_t r = 0, *code = c->codes; r < c->rows; r++) {
        const Grid *grid = c->grids[r];
        offsets[r] = (float)(grid->offset + (double)(origins[r] - grid->zero) * grid->scale);
        int64_t at = (int64_t)(r - r % CODE_LANES) * c->columns + r % CODE_LANES;
        for (int32_t k = 0; k < c->columns; k++, code++, at += CODE_LANES) {
            if (halves)
                words[at / 2] |= (uint32_t)*code << at % 2 * 16;
            else
                values[at] = (int8_t)(*code - origins[r]);
        }
    }
    f.codes = halves ? (Codes){lower_constant(l, TYPE_I32, words, count / 2), HALF_BITS, 0}
                     : encode_values(l, values, count);
    f.offsets = floats_unless(l, offsets, c->rows, 0);
    f.biases = floats_unless(l, c->biases, c->rows, 0);
    f.scales = encode_scales(l, c, c->rows, false, &f.short_scales);
    return f;
}

static void encode_rows(Lowering *l, const Coded *c, CodedMatrix *m) {
    int64_t count = (int64_t)c->rows * c->columns, used = 0;
    Codes *codes = &m->codes;
    *codes = (Codes){.bits = c->encoding->bits};
    if (c->encoding->kind == ENCODING_AFFINE) {
        int32_t low = INT8_MAX, high = INT8_MIN;
        for (int64_t i = 0; i < count; i++)
            if (c->codes[i] != NO_CODE) low = MIN(low, c->codes[i]), high = MAX(high, c->codes[i]);
        *codes = (Codes){.bits = 1, .lowest = low};
        while (high - low >= 1 << codes->bits) codes->bits++;
    }
    uint32_t *words = NEW_ARRAY(l->region, uint32_t, count * codes->bits / 32 + 2);
    uint32_t *mask = NEW_ARRAY(l->region, uint32_t, div_ceil(count, 32));
    int32_t *starts = NEW_ARRAY(l->region, int32_t, c->rows);
    for (int64_t i = 0; i < count; i++) {
        if (i % c->columns == 0) starts[i / c->columns] = (int32_t)used;
        if (c->encoding->sparse && c->codes[i] == NO_CODE) continue;
        int64_t at = used++ * codes->bits;
        uint64_t code = (uint64_t)(uint32_t)(c->codes[i] - codes->lowest) << at % 32;
        words[at / 32] |= (uint32_t)code;
        words[at / 32 + 1] |= (uint32_t)(code >> 32);
        mask[i / 32] |= 1u << i % 32;
    }
    codes->words = lower_constant(l, TYPE_I32, words, used * codes->bits / 32 + 2);
    if (used == count) return;
    m->mask = lower_constant(l, TYPE_I32, mask, div_ceil(count, 32));
    m->starts = lower_constant(l, TYPE_I32, starts, c->rows);
}

CodedMatrix encode_matrix(Lowering *l, const Coded *c) {
    CodedMatrix m = {.columns = c->columns,
                     .blocks = c->ends.count,
                     .ends = lower_constant(l, TYPE_I32, c->ends.items, c->ends.count),
                     .shared = c->encoding->run == WHOLE_TENSOR,
                     .biases = floats_unless(l, c->biases, c->rows, 0)};
    encode_rows(l, c, &m);
    int64_t count = m.shared ? 1 : grid_count(c);
    float *offsets = NEW_ARRAY(l->region, float, count);
    int8_t *zeros = NEW_ARRAY(l->region, int8_t, count);
    bool one_zero = true;
    for (int64_t g = 0; g < count; g++) {
        offsets[g] = c->grids[g]->offset;
        zeros[g] = (int8_t)c->grids[g]->zero;
        one_zero &= zeros[g] == zeros[0];
    }
    if (one_zero)
        m.codes.lowest -= zeros[0];
    else
        m.zeros = lower_constant(l, TYPE_I8, zeros, count);
    m.offsets = floats_unless(l, offsets, count, 0);
    m.scales = encode_scales(l, c, count, true, &m.half_scales);
    if (!c->palettes.count) return m;
    int64_t size = 1 << m.codes.bits;
    float *palettes = NEW_ARRAY(l->region, float, (c->palettes.count * size));
    for (int i = 0; i < c->palettes.count; i++)
        memcpy(palettes + i * size, c->palettes.items[i]->palette,
               (size_t)c->palettes.items[i]->palette_size * sizeof(float));
    m.palettes = lower_constant(l, TYPE_F32, palettes, c->palettes.count * size);
    if (c->palettes.count > 1) m.palette_of = lower_constant(l, TYPE_I16, c->palette_of, count);
    return m;
}
