/* Convolutions that are several plain ones. A grouped one has a part for each group of channels. A
 * transposed one has a call for each phase of its stride: the pixels of a phase all meet the same
 * taps, and lie evenly apart. */
#pragma once

#include "blocks.h"
#include "dsp_i16.h"

/* `strips` is the first group's, and the next four say how far each later one lies from the one
 * before. Its row r is the result's row first_row + r * row_step, from `first_byte`. */
#define CONV_PARTS_FIELDS(X) \
    X(Strips, strips)        \
    X(int32_t, groups)       \
    X(int32_t, in_bytes)     \
    X(int32_t, out_bytes)    \
    X(int32_t, weight_bytes) \
    X(int32_t, scale_count)  \
    X(int32_t, first_row)    \
    X(int32_t, row_step)     \
    X(int32_t, first_byte)
typedef struct {
    CONV_PARTS_FIELDS(FIELD)
} ConvParts;

INLINE void convolve_parts(const ConvParts *p, uint8_t *arena, int32_t begin, int32_t end,
                           StripsKernel *kernel) {
    const Strips *first = &p->strips;
    const int32_t step = p->row_step;
    Strips s = *first;
    int32_t row = (begin - p->first_row + step - 1) / step;
    for (int32_t y, rows; (y = p->first_row + row * step) < end; row += rows) {
        rows = (rows_unwrapped(&first->out, y, end) - 1) / step + 1;
        /* A view in which these rows do not wrap. */
        s.out.pitch = rows > 1 ? step * first->out.pitch : 0;
        s.out.slots = row + rows;
        const int32_t offset = rows_offset(&first->out, y) - row * s.out.pitch + p->first_byte;
        for (int32_t i = 0; i < p->groups; i++) {
            s.in.offset = first->in.offset + i * p->in_bytes;
            s.out.offset = offset + i * p->out_bytes;
            s.filters.weights = (const uint8_t *)first->filters.weights + i * p->weight_bytes;
            if (p->scale_count) s.filters.scales = first->filters.scales + i * p->scale_count;
            kernel(&s, arena, row, row + rows);
        }
    }
}

KERNEL void parts_blocks_i8(const ConvParts *p, uint8_t *arena, int32_t begin, int32_t end) {
    convolve_parts(p, arena, begin, end, conv_blocks_i8);
}

KERNEL void parts_blocks_i16(const ConvParts *p, uint8_t *arena, int32_t begin, int32_t end) {
    convolve_parts(p, arena, begin, end, conv_blocks_i16);
}

KERNEL void parts_blocks_f32(const ConvParts *p, uint8_t *arena, int32_t begin, int32_t end) {
    convolve_parts(p, arena, begin, end, conv_blocks_f32);
}

KERNEL void parts_helium_i8(const ConvParts *p, uint8_t *arena, int32_t begin, int32_t end) {
    convolve_parts(p, arena, begin, end, conv_helium_i8);
}

KERNEL void parts_helium_i16(const ConvParts *p, uint8_t *arena, int32_t begin, int32_t end) {
    convolve_parts(p, arena, begin, end, conv_helium_i16);
}

KERNEL void parts_dsp_i8(const ConvParts *p, uint8_t *arena, int32_t begin, int32_t end) {
    convolve_parts(p, arena, begin, end, conv_dsp_i8);
}

KERNEL void parts_dsp_i16(const ConvParts *p, uint8_t *arena, int32_t begin, int32_t end) {
    convolve_parts(p, arena, begin, end, conv_dsp_i16);
}
