/* Twins of the portable elementwise kernels: vector_NAME takes the parameters of NAME. */
#pragma once

#include "../portable/binary_quantized.h"
#include "../portable/convert.h"
#include "../portable/unary.h"
#include "functions.h"

/* How many rows from `row` lie back to back in both views, when a row of each has so many bytes. */
INLINE int32_t rows_flat(const Rows *in, int32_t in_bytes, const Rows *out, int32_t out_bytes,
                         int32_t row, int32_t end) {
    if (in->pitch != in_bytes || out->pitch != out_bytes) return 1;
    return rows_unwrapped(in, row, row + rows_unwrapped(out, row, end));
}

/* Runs `statement` for each vector, as FOR_EACH_PART does, of `in` and `out`. */
#define MAP_VECTORS(In, Out, statement)                                   \
    for (int32_t row = begin, rows; row < end; row += rows) {             \
        rows = rows_flat(&p->in, p->count * (int32_t)sizeof(In), &p->out, \
                         p->count * (int32_t)sizeof(Out), row, end);      \
        const In *in = rows_in(arena, &p->in, row);                       \
        Out *out = rows_out(arena, &p->out, row);                         \
        FOR_EACH_PART(rows * p->count, statement);                        \
    }

/* The body of a kernel whose result is an expression in `x`. */
#define MAP_FLOATS(expression)                                      \
    const Vector low = vf_splat(p->low), high = vf_splat(p->high);  \
    MAP_VECTORS(float, float, Vector x = v_load_part(in + i, part); \
                v_store_part(out + i, vf_clamp(expression, low, high), part))

KERNEL void vector_unary_identity(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(x);
}

KERNEL void vector_unary_neg(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(v_xor(x, vi_splat(INT32_MIN)));
}

KERNEL void vector_unary_sqrt(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(vf_sqrt(x));
}

KERNEL void vector_unary_rsqrt(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(vf_div(vf_splat(1), vf_sqrt(x)));
}

KERNEL void vector_unary_exp(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(vf_exp(x));
}

KERNEL void vector_unary_erf(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(vf_erf(x));
}

KERNEL void vector_unary_tanh(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(vf_tanh(x));
}

KERNEL void vector_unary_sigmoid(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(vf_sigmoid(x));
}

KERNEL void vector_unary_swish(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(vf_mul(x, vf_sigmoid(x)));
}

KERNEL void vector_unary_gelu(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(vf_gelu(x));
}

KERNEL void vector_unary_gelu_tanh(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(vf_gelu_tanh(x));
}

KERNEL void vector_unary_hard_swish(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(vf_hard_swish(x));
}

KERNEL void vector_unary_leaky_relu(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(v_by_sign(x, vf_mul(x, vf_splat(p->alpha)), x));
}

KERNEL void vector_unary_elu(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(v_by_sign(x, vf_mul(vf_expm1(x), vf_splat(p->alpha)), x));
}

KERNEL void vector_convert_signedness(const Conversion *p, uint8_t *arena, int32_t begin,
                                      int32_t end) {
    const Vector flip = vi_splat((int32_t)0x80808080u);
    for (int32_t row = begin, rows; row < end; row += rows) {
        rows = rows_flat(&p->in, p->count, &p->out, p->count, row, end);
        const uint8_t *in = rows_in(arena, &p->in, row);
        uint8_t *out = rows_out(arena, &p->out, row);
        int32_t i = 0, count = rows * p->count;
        for (; i + VECTOR_BYTES <= count; i += VECTOR_BYTES)
            v_store(out + i, v_xor(v_load(in + i), flip));
        for (; i < count; i++) out[i] = in[i] ^ 128;
    }
}

/* Operands that broadcast. A run's operands step by 1 or not at all. */

typedef void PairRun(const void *context, const uint8_t *a, const uint8_t *b, uint8_t *out,
                     int32_t count);

/* The bytes from one row to the next, and in `rows` how many rows that holds for. */
INLINE int32_t operand_pitch(const Rows *view, int32_t row, int32_t *rows) {
    if (view->slots == 1) return 0;
    *rows = rows_unwrapped(view, row, row + *rows);
    return view->pitch;
}

INLINE void each_pair_run(const Operands *o, uint8_t *arena, int32_t begin, int32_t end,
                          int32_t size, PairRun *function, const void *context) {
    const Extent *e = &o->extent;
    const int32_t bytes = e->count * size, runs = e->runs;
    for (int32_t row = begin, rows; row < end; row += rows) {
        rows = rows_unwrapped(&o->out, row, end);
        const int32_t a_pitch = operand_pitch(&o->a, row, &rows),
                      b_pitch = operand_pitch(&o->b, row, &rows);
        const int flat = runs * e->blocks == 1 && o->out.pitch == bytes &&
                         a_pitch == bytes * o->a_strides.step &&
                         b_pitch == bytes * o->b_strides.step;
        const int32_t count = flat ? rows * e->count : e->count;
        const uint8_t *a = rows_in(arena, &o->a, row), *b = rows_in(arena, &o->b, row);
        uint8_t *out = rows_out(arena, &o->out, row);
        for (int32_t r = 0; r < (flat ? 1 : rows);
             r++, a += a_pitch, b += b_pitch, out += o->out.pitch) {
            for (int32_t block = 0; block < e->blocks; block++) {
                const uint8_t *x = a + block_start(e, &o->a_strides, block) * size;
                const uint8_t *y = b + block_start(e, &o->b_strides, block) * size;
                for (int32_t run = 0; run < runs; run++)
                    function(context, x + run * o->a_strides.run * size,
                             y + run * o->b_strides.run * size, out + (block * runs + run) * bytes,
                             count);
            }
        }
    }
}

/* The body of a PairRun over a FloatPair, whose result is an expression in `x` and `y`. */
#define COMBINE_VECTORS(expression)                                                           \
    const FloatPair *p = context;                                                             \
    const Vector low = vf_splat(p->low), high = vf_splat(p->high);                            \
    const int32_t a_steps = p->operands.a_strides.step, b_steps = p->operands.b_strides.step; \
    FOR_EACH_PART(count, Vector x = a_steps ? v_load_part(a + 4 * i, part) : v_splat_at(a);   \
                  Vector y = b_steps ? v_load_part(b + 4 * i, part) : v_splat_at(b);          \
                  v_store_part(out + 4 * i, vf_clamp(expression, low, high), part))

INLINE void add_vectors(const void *context, const uint8_t *a, const uint8_t *b, uint8_t *out,
                        int32_t count) {
    COMBINE_VECTORS(vf_add(x, y));
}

KERNEL void vector_binary_add_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    each_pair_run(&p->operands, arena, begin, end, 4, add_vectors, p);
}

INLINE void sub_vectors(const void *context, const uint8_t *a, const uint8_t *b, uint8_t *out,
                        int32_t count) {
    COMBINE_VECTORS(vf_sub(x, y));
}

KERNEL void vector_binary_sub_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    each_pair_run(&p->operands, arena, begin, end, 4, sub_vectors, p);
}

INLINE void mul_vectors(const void *context, const uint8_t *a, const uint8_t *b, uint8_t *out,
                        int32_t count) {
    COMBINE_VECTORS(vf_mul(x, y));
}

KERNEL void vector_binary_mul_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    each_pair_run(&p->operands, arena, begin, end, 4, mul_vectors, p);
}

INLINE void div_vectors(const void *context, const uint8_t *a, const uint8_t *b, uint8_t *out,
                        int32_t count) {
    COMBINE_VECTORS(vf_div(x, y));
}

KERNEL void vector_binary_div_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    each_pair_run(&p->operands, arena, begin, end, 4, div_vectors, p);
}

INLINE void prelu_vectors(const void *context, const uint8_t *a, const uint8_t *b, uint8_t *out,
                          int32_t count) {
    COMBINE_VECTORS(v_by_sign(x, vf_mul(x, y), x));
}

KERNEL void vector_binary_prelu_f32(const FloatPair *p, uint8_t *arena, int32_t begin,
                                    int32_t end) {
    each_pair_run(&p->operands, arena, begin, end, 4, prelu_vectors, p);
}
