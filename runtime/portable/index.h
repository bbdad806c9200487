/* Kernels steered by run-time data. No value of it takes them outside their operands. */
#pragma once

#include "binary.h"

/* A row holds `outer` tables of `entries` entries, each of `bytes`, and takes `count` from each. */
#define GATHER_FIELDS(X) \
    X(Rows, in)          \
    X(Rows, indices)     \
    X(Rows, out)         \
    X(int32_t, outer)    \
    X(int32_t, entries)  \
    X(int32_t, count)    \
    X(int32_t, bytes)
typedef struct {
    GATHER_FIELDS(FIELD)
} Gather;

KERNEL void gather_entries(const Gather *p, uint8_t *arena, int32_t begin, int32_t end) {
    for (int32_t row = begin; row < end; row++) {
        const uint8_t *in = rows_in(arena, &p->in, row);
        const int32_t *indices = rows_in(arena, &p->indices, row);
        uint8_t *out = rows_out(arena, &p->out, row);
        for (int32_t o = 0; o < p->outer; o++, in += p->entries * p->bytes) {
            for (int32_t i = 0; i < p->count; i++, out += p->bytes) {
                int32_t index = indices[i] < 0 ? indices[i] + p->entries : indices[i];
                memcpy(out, in + clamp_i32(index, 0, p->entries - 1) * p->bytes, (size_t)p->bytes);
            }
        }
    }
}

/* One row: `count` updates, each of `bytes`, go to a table of `entries`. */
#define SCATTER_FIELDS(X) \
    X(Rows, in)           \
    X(Rows, indices)      \
    X(Rows, updates)      \
    X(Rows, out)          \
    X(int32_t, entries)   \
    X(int32_t, count)     \
    X(int32_t, bytes)     \
    X(int32_t, width)
typedef struct {
    SCATTER_FIELDS(FIELD)
} Scatter;

#define FOR_EACH_UPDATE(statement)                                            \
    for (int32_t row = begin; row < end; row++) {                             \
        const uint8_t *in = rows_in(arena, &p->in, row);                      \
        const uint8_t *updates = rows_in(arena, &p->updates, row);            \
        const int32_t *indices = rows_in(arena, &p->indices, row);            \
        uint8_t *out = rows_out(arena, &p->out, row);                         \
        if (out != in) memcpy(out, in, (size_t)p->entries *(size_t)p->bytes); \
        for (int32_t k = 0; k < p->count; k++) {                              \
            if (indices[k] < 0 || indices[k] >= p->entries) continue;         \
            const void *update = updates + k * p->bytes;                      \
            void *entry = out + indices[k] * p->bytes;                        \
            statement;                                                        \
        }                                                                     \
    }

KERNEL void scatter_entries(const Scatter *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_UPDATE(memcpy(entry, update, (size_t)p->bytes));
}

INLINE void add_to_floats(float *to, const float *from, int32_t count) {
    for (int32_t i = 0; i < count; i++) to[i] += from[i];
}

INLINE void add_to_integers(void *to, const void *from, int32_t count, int32_t width) {
    for (int32_t i = 0; i < count; i++)
        store_integer(to, i, width,
                      wrapping_sum(load_integer(to, i, width), load_integer(from, i, width)));
}

KERNEL void scatter_add_f32(const Scatter *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_UPDATE(add_to_floats(entry, update, p->bytes / 4));
}

KERNEL void scatter_add_int(const Scatter *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_UPDATE(add_to_integers(entry, update, p->bytes / max_i32(p->width, 1), p->width));
}

#define SELECTION_FIELDS(X)       \
    X(Operands, operands)         \
    X(Rows, condition)            \
    X(Strides, condition_strides) \
    X(int32_t, size)
typedef struct {
    SELECTION_FIELDS(FIELD)
} Selection;

INLINE void move_element(void *to, int32_t i, const void *from, int32_t k, int32_t size) {
    uint8_t *target = (uint8_t *)to + i * size;
    const uint8_t *source = (const uint8_t *)from + k * size;
    if (size == 4)
        memmove(target, source, 4);
    else
        memmove(target, source, (size_t)size);
}

KERNEL void select_elements(const Selection *p, uint8_t *arena, int32_t begin, int32_t end) {
    const Operands *o = &p->operands;
    for (int32_t row = begin; row < end; row++) {
        const uint8_t *condition = rows_in(arena, &p->condition, row);
        const void *a = rows_in(arena, &o->a, row), *b = rows_in(arena, &o->b, row);
        void *out = rows_out(arena, &o->out, row);
        for (int32_t run = 0, i = 0; run < o->extent.blocks * o->extent.runs; run++) {
            int32_t block = run / o->extent.runs, within = run % o->extent.runs;
            int32_t ia = block_start(&o->extent, &o->a_strides, block) + within * o->a_strides.run;
            int32_t ib = block_start(&o->extent, &o->b_strides, block) + within * o->b_strides.run;
            int32_t ic = block_start(&o->extent, &p->condition_strides, block) +
                         within * p->condition_strides.run;
            for (int32_t k = 0; k < o->extent.count; k++, i++) {
                if (condition[ic + k * p->condition_strides.step])
                    move_element(out, i, a, ia + k * o->a_strides.step, p->size);
                else
                    move_element(out, i, b, ib + k * o->b_strides.step, p->size);
            }
        }
    }
}

#define TOP_K_FIELDS(X) \
    X(Rows, in)         \
    X(Rows, out)        \
    X(int32_t, vectors) \
    X(int32_t, count)   \
    X(int32_t, k)
typedef struct {
    TOP_K_FIELDS(FIELD)
} TopK;

/* By insertion into the result, so it needs no working memory. */
KERNEL void top_k_f32(const TopK *p, uint8_t *arena, int32_t begin, int32_t end) {
    for (int32_t row = begin; row < end; row++) {
        const float *in = rows_in(arena, &p->in, row);
        int32_t *best = rows_out(arena, &p->out, row);
        for (int32_t v = 0; v < p->vectors; v++, in += p->count, best += p->k) {
            for (int32_t i = 0; i < p->count; i++) {
                int32_t place = min_i32(i, p->k);
                for (; place > 0 && in[i] > in[best[place - 1]]; place--)
                    if (place < p->k) best[place] = best[place - 1];
                if (place < p->k) best[place] = i;
            }
        }
    }
}
