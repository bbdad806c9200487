/* Integer recurrent layers: their sums, and an LSTM's gates. */
#pragma once

#include "../portable/lstm.h"
#include "dsp.h"
#include "widen.h"

#define PROJECTION_LANES 4

/* `constants` has groups of `lanes` channels, the last filled up with zeros. A group is its biases,
 * its weights as [depth / chunk][lanes][chunk], its multipliers, and a word with a byte for each
 * exponent. Unless `form` is GATHER_BYTES, the input is widened in `scratch`, and the weights and
 * biases are those of dsp.h. `tiles` takes `tile` vectors, and `singles` one. */
#define PACKED_PROJECTION_FIELDS(X) \
    X(Rows, in)                     \
    X(Rows, addend)                 \
    X(Rows, out)                    \
    X(Rows, scratch)                \
    X(int32_t, vectors)             \
    X(int32_t, depth)               \
    X(int32_t, channels)            \
    X(int32_t, lanes)               \
    X(int32_t, chunk)               \
    X(int32_t, form)                \
    X(Constant, constants)          \
    X(int32_t, tile)                \
    X(Constant, tiles)              \
    X(Constant, singles)
typedef struct {
    PACKED_PROJECTION_FIELDS(FIELD)
} PackedProjection;

/* Of a group's weights. */
INLINE int32_t projection_words(const PackedProjection *p) {
    return (p->depth + p->chunk - 1) / p->chunk * p->chunk * p->lanes / 4;
}

INLINE void sum_plain_group(const PackedProjection *p, const int8_t *in, const int8_t *weights,
                            uint32_t *sums) {
    const int32_t chunk = p->chunk;
    SCALAR_LOOP for (int32_t k = 0; k < p->depth; k++) {
        const int8_t *column = weights + k / chunk * chunk * PROJECTION_LANES + k % chunk;
        UNROLL_TILE for (int32_t c = 0; c < PROJECTION_LANES; c++) sums[c] +=
            (uint32_t)((int32_t)in[k] * column[c * chunk]);
    }
}

INLINE void project_vector(const PackedProjection *p, const void *in, const int16_t *addend,
                           int16_t *out) {
    const int32_t lanes = p->lanes, paired = p->form == GATHER_PAIRED;
    const uint32_t *group = p->constants;
    for (int32_t first = 0; first < p->channels; first += lanes) {
        const int32_t *multipliers = (const int32_t *)group + lanes + projection_words(p);
        const int8_t *exponents = (const int8_t *)(multipliers + lanes);
        uint32_t sums[PROJECTION_LANES] = {0};
        if (p->form == GATHER_BYTES) {
            sum_plain_group(p, in, (const int8_t *)(group + lanes), sums);
        } else {
            const McuFilters f = {.depth = p->depth, .form = paired ? DSP_PAIRED : 0};
            dsp_pixel(&f, in, group + lanes, lanes, sums);
        }
        UNROLL_TILE for (int32_t c = 0; c < PROJECTION_LANES; c++) {
            if (c >= lanes || first + c >= p->channels) break;
            const int32_t sum = (int32_t)(sums[c] + group[c]) >> (paired ? DSP_PAIRED_BITS : 0);
            const int32_t y = rescale(sum, multipliers[c], exponents[c]);
            out[first + c] = (int16_t)saturate_q15(addend ? y + addend[first + c] : y);
        }
        group = (const uint32_t *)multipliers + lanes + 1;
    }
}

KERNEL void project_packed(const PackedProjection *p, uint8_t *arena, int32_t begin, int32_t end) {
    for (int32_t row = begin, rows; row < end; row += rows) {
        rows = rows_unwrapped(&p->in, row, row + rows_unwrapped(&p->out, row, end));
        if (p->addend.slots) rows = rows_unwrapped(&p->addend, row, row + rows);
        const int8_t *in = rows_in(arena, &p->in, row);
        const int16_t *addend = p->addend.slots ? rows_in(arena, &p->addend, row) : NULL;
        int16_t *out = rows_out(arena, &p->out, row);
        for (int32_t left = rows * p->vectors, count; left > 0; left -= count) {
            const void *source = in;
            count = can_call(p->singles) && left >= p->tile ? p->tile : 1;
            if (p->form != GATHER_BYTES) {
                void *wide = rows_out(arena, &p->scratch, 0);
                widen_vectors(in, count, p->depth, p->form, wide);
                source = wide;
            }
            Routine *const routine = AS_FUNCTION(Routine, count > 1 ? p->tiles : p->singles);
            if (can_call(p->singles))
                routine(source, out, p->constants, 1, addend);
            else
                project_vector(p, source, addend, out);
            in += count * p->depth, out += count * p->channels;
            if (addend) addend += count * p->channels;
        }
    }
}

/* The routines apply the two functions to any number of int16, into `scratch`. */
#define LSTM_GATES_FIELDS(X) \
    X(Lstm, lstm)            \
    X(Rows, scratch)         \
    X(Constant, sigmoids)    \
    X(Constant, tanhs)
typedef struct {
    LSTM_GATES_FIELDS(FIELD)
} LstmGates;

KERNEL void gates_cell(const LstmGates *p, uint8_t *arena, int32_t begin, int32_t end) {
    const Lstm *l = &p->lstm;
    const int32_t units = l->units, sigmoids = (l->gates - 2) * units;
    if (!can_call(p->sigmoids)) {
        lstm_cell_i16(l, arena, begin, end);
        return;
    }
    int16_t *gates = rows_out(arena, &p->scratch, 0), *fresh = gates + sigmoids;
    for (int32_t row = begin; row < end; row++) {
        const int16_t *sums = rows_in(arena, &l->sums, row), *cell = rows_in(arena, &l->cell, row);
        int16_t *out = rows_out(arena, &l->out, row);
        AS_FUNCTION(Routine, p->sigmoids)(sums, gates, NULL, sigmoids, NULL);
        AS_FUNCTION(Routine, p->tanhs)(sums + sigmoids, fresh, NULL, units, NULL);
        for (int32_t i = 0; i < units; i++) {
            const int32_t forget = fresh[i - units];
            out[i] = lstm_next_cell(l, cell[i], l->gates == 4 ? gates[i] : INT16_MAX - forget,
                                    forget, fresh[i]);
        }
    }
}

KERNEL void gates_output(const LstmGates *p, uint8_t *arena, int32_t begin, int32_t end) {
    const Lstm *l = &p->lstm;
    const int32_t units = l->units;
    if (!can_call(p->sigmoids)) {
        lstm_output_i8(l, arena, begin, end);
        return;
    }
    int16_t *gates = rows_out(arena, &p->scratch, 0), *cells = gates + units;
    for (int32_t row = begin; row < end; row++) {
        const int16_t *sums = rows_in(arena, &l->sums, row);
        int8_t *out = rows_out(arena, &l->out, row);
        AS_FUNCTION(Routine, p->sigmoids)(sums + (l->gates - 1) * units, gates, NULL, units, NULL);
        AS_FUNCTION(Routine, p->tanhs)(rows_in(arena, &l->cell, row), cells, NULL, units, NULL);
        for (int32_t i = 0; i < units; i++) out[i] = lstm_next_output(l, gates[i], cells[i]);
    }
}
