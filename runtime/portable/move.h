/* Kernels that move elements of `size` bytes without looking at them. */
#pragma once

#include "strides.h"

INLINE void copy_elements(uint8_t *to, int32_t to_step, const uint8_t *from, int32_t from_step,
                          int32_t count, int32_t size) {
    for (int32_t i = 0; i < count; i++)
        memcpy(to + i * to_step * size, from + i * from_step * size, (size_t)size);
}

KERNEL void copy_run(uint8_t *to, int32_t to_step, const uint8_t *from, int32_t from_step,
                     int32_t count, int32_t size) {
    if (to_step == 1 && from_step == 1)
        memcpy(to, from, (size_t)count * (size_t)size);
    else if (size == 1)
        copy_elements(to, to_step, from, from_step, count, 1);
    else if (size == 2)
        copy_elements(to, to_step, from, from_step, count, 2);
    else if (size == 4)
        copy_elements(to, to_step, from, from_step, count, 4);
    else
        copy_elements(to, to_step, from, from_step, count, 8);
}

/* Row r comes from the input's row first_row + r * row_step, from its element
 * in_start + r * in_advance. */
#define COPY_FIELDS(X)     \
    X(Rows, in)            \
    X(Rows, out)           \
    X(int32_t, size)       \
    X(int32_t, first_row)  \
    X(int32_t, row_step)   \
    X(int32_t, in_start)   \
    X(int32_t, in_advance) \
    X(Extent, extent)      \
    X(Strides, in_strides) \
    X(Strides, out_strides)
typedef struct {
    COPY_FIELDS(FIELD)
} Copy;

INLINE void copy_row(const Copy *p, const uint8_t *arena, uint8_t *out, int32_t row) {
    const uint8_t *in = rows_in(arena, &p->in, p->first_row + row * p->row_step);
    in += (p->in_start + row * p->in_advance) * p->size;
    for (int32_t block = 0; block < p->extent.blocks; block++) {
        int32_t from = block_start(&p->extent, &p->in_strides, block);
        int32_t to = block_start(&p->extent, &p->out_strides, block);
        for (int32_t run = 0; run < p->extent.runs; run++)
            copy_run(out + (to + run * p->out_strides.run) * p->size, p->out_strides.step,
                     in + (from + run * p->in_strides.run) * p->size, p->in_strides.step,
                     p->extent.count, p->size);
    }
}

KERNEL void copy_strided(const Copy *p, uint8_t *arena, int32_t begin, int32_t end) {
    for (int32_t row = begin; row < end; row++)
        copy_row(p, arena, rows_out(arena, &p->out, row), row);
}

#define MOVE_FIELDS(X) \
    X(Rows, in)        \
    X(Rows, out)       \
    X(int32_t, bytes)
typedef struct {
    MOVE_FIELDS(FIELD)
} Move;

KERNEL void move_rows(const Move *p, uint8_t *arena, int32_t begin, int32_t end) {
    for (int32_t row = begin; row < end; row++)
        memmove(rows_out(arena, &p->out, row), rows_in(arena, &p->in, row), (size_t)p->bytes);
}

/* Fills a row of `count` elements with `value`, then copies to its element `start`. */
#define PADDING_FIELDS(X) \
    X(Copy, copy)         \
    X(int32_t, in_height) \
    X(int32_t, count)     \
    X(int32_t, start)     \
    X(Constant, value)
typedef struct {
    PADDING_FIELDS(FIELD)
} Padding;

KERNEL void pad_constant(const Padding *p, uint8_t *arena, int32_t begin, int32_t end) {
    int32_t size = p->copy.size, bytes = p->count * size;
    for (int32_t row = begin; row < end; row++) {
        uint8_t *out = rows_out(arena, &p->copy.out, row);
        memcpy(out, p->value, (size_t)size);
        for (int32_t filled = size; filled < bytes; filled *= 2)
            memcpy(out + filled, out, (size_t)min_i32(filled, bytes - filled));
        int32_t source = p->copy.first_row + row;
        if (source >= 0 && source < p->in_height)
            copy_row(&p->copy, arena, out + p->start * size, row);
    }
}
