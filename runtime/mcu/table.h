/* An int8 table of 256 values, for -128 to 127. */
#pragma once

#include "routine.h"

/* The routine takes this many values at a time. */
#define TABLE_BLOCK 16

#define BYTE_TABLE_FIELDS(X) \
    X(Rows, in)              \
    X(Rows, out)             \
    X(int32_t, count)        \
    X(Int8s, table)          \
    X(Constant, routine)
typedef struct {
    BYTE_TABLE_FIELDS(FIELD)
} ByteTable;

KERNEL void look_up_bytes(const ByteTable *p, uint8_t *arena, int32_t begin, int32_t end) {
    const int8_t *middle = p->table + 128;
    for (int32_t row = begin, rows; row < end; row += rows) {
        rows = rows_unwrapped(&p->in, row, row + rows_unwrapped(&p->out, row, end));
        const int8_t *in = rows_in(arena, &p->in, row);
        int8_t *out = rows_out(arena, &p->out, row);
        const int32_t total = rows * p->count;
        const int32_t blocks = can_call(p->routine) ? total / TABLE_BLOCK : 0;
        if (blocks) AS_FUNCTION(Routine, p->routine)(in, out, p->table, blocks, NULL);
        int32_t i = blocks * TABLE_BLOCK;
        for (; i + 4 <= total; i += 4) {
            const int8_t a = middle[in[i]], b = middle[in[i + 1]], c = middle[in[i + 2]],
                         d = middle[in[i + 3]];
            out[i] = a, out[i + 1] = b, out[i + 2] = c, out[i + 3] = d;
        }
        for (; i < total; i++) out[i] = middle[in[i]];
    }
}
