/* Twins of the portable elementwise kernels: vector_NAME takes the parameters of NAME. */
#pragma once

#include "../portable/binary_quantized.h"
#include "../portable/convert.h"
#include "../portable/unary.h"
#include "functions.h"
#include "rows.h"

/* Runs a statement for each stretch of `count` elements that lie back to back at `in` and `out`. */
#define MAP_STRETCHES(In, in_size, Out, out_size, ...)                                            \
    for (int32_t row = begin, rows; row < end; row += rows) {                                     \
        rows = rows_flat(&p->in, p->count * (in_size), &p->out, p->count * (out_size), row, end); \
        const In *in = rows_in(arena, &p->in, row);                                               \
        Out *out = rows_out(arena, &p->out, row);                                                 \
        const int32_t count = rows * p->count;                                                    \
        __VA_ARGS__;                                                                              \
    }

/* The body of a kernel whose result is an expression in `x`. */
#define MAP_FLOATS(expression)                                                      \
    const Vector low = vf_splat(p->low), high = vf_splat(p->high);                  \
    MAP_STRETCHES(float, 4, float, 4, FOR_EACH_PART(count, {                        \
                      Vector x = v_load_part(in + i, part);                         \
                      v_store_part(out + i, vf_clamp(expression, low, high), part); \
                  }))

KERNEL void vector_unary_identity(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(x);
}

KERNEL void vector_unary_abs(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(vf_abs(x));
}

KERNEL void vector_unary_log(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(vf_log(x));
}

KERNEL void vector_unary_softplus(const Unary *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_FLOATS(vf_softplus(x));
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

/* Operands that broadcast. A run's operands step by 1 or not at all. */

typedef void PairRun(const void *context, const uint8_t *a, const uint8_t *b, uint8_t *out,
                     int32_t count);

/* The bytes from one row to the next, and in `rows` how many rows that holds for. */
INLINE int32_t operand_pitch(const Rows *view, int32_t row, int32_t *rows) {
    if (view->slots == 1 || *rows == 1) return 0;
    *rows = rows_unwrapped(view, row, row + *rows);
    return view->pitch;
}

INLINE void each_pair_run(const Operands *o, uint8_t *arena, int32_t begin, int32_t end,
                          int32_t size, PairRun *function, const void *context) {
    const Extent *e = &o->extent;
    const int32_t bytes = e->count * size, runs = e->runs;
    for (int32_t row = begin, rows; row < end; row += rows) {
        rows = end - row == 1 ? 1 : rows_unwrapped(&o->out, row, end);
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

INLINE void square_vectors(const void *context, const uint8_t *a, const uint8_t *b, uint8_t *out,
                           int32_t count) {
    COMBINE_VECTORS(vf_mul(vf_sub(x, y), vf_sub(x, y)));
}

KERNEL void vector_binary_squared_difference_f32(const FloatPair *p, uint8_t *arena, int32_t begin,
                                                 int32_t end) {
    each_pair_run(&p->operands, arena, begin, end, 4, square_vectors, p);
}

INLINE void min_vectors(const void *context, const uint8_t *a, const uint8_t *b, uint8_t *out,
                        int32_t count) {
    COMBINE_VECTORS(vf_smaller(x, y));
}

KERNEL void vector_binary_min_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    each_pair_run(&p->operands, arena, begin, end, 4, min_vectors, p);
}

INLINE void max_vectors(const void *context, const uint8_t *a, const uint8_t *b, uint8_t *out,
                        int32_t count) {
    COMBINE_VECTORS(vf_larger(x, y));
}

KERNEL void vector_binary_max_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    each_pair_run(&p->operands, arena, begin, end, 4, max_vectors, p);
}

/* An integer operand's lanes from element `i` on. */
INLINE Vector load_operand(const uint8_t *from, int32_t i, int32_t step, int32_t width, Part part) {
    return step ? vi_load_width(from, i, width, part)
                : vi_splat((int32_t)load_integer(from, 0, width));
}

enum { INTEGER_ADD, INTEGER_SUB, INTEGER_MUL, INTEGER_MIN, INTEGER_MAX };

typedef struct {
    const IntegerPair *pair;
    int operation;
} IntegerWork;

INLINE void combine_integers(const void *context, const uint8_t *a, const uint8_t *b, uint8_t *out,
                             int32_t count) {
    const IntegerWork *work = context;
    const Operands *o = &work->pair->operands;
    const int32_t width = work->pair->width, a_step = o->a_strides.step, b_step = o->b_strides.step;
    const int operation = work->operation;
    FOR_EACH_PART(count, {
        Vector x = load_operand(a, i, a_step, width, part),
               y = load_operand(b, i, b_step, width, part);
        x = operation == INTEGER_ADD   ? vi_add(x, y)
            : operation == INTEGER_SUB ? vi_sub(x, y)
            : operation == INTEGER_MUL ? vi_mul(x, y)
            : operation == INTEGER_MIN ? vi_min(x, y)
                                       : vi_max(x, y);
        vi_store_width(out, i, width, x, part);
    });
}

/* These are seldom hot, so one copy serves them all. */
OUTLINED void integer_band(const IntegerPair *p, uint8_t *arena, int32_t begin, int32_t end,
                           int operation) {
    const IntegerWork work = {p, operation};
    each_pair_run(&p->operands, arena, begin, end, max_i32(p->width, 1), combine_integers, &work);
}

KERNEL void vector_binary_add_int(const IntegerPair *p, uint8_t *arena, int32_t begin,
                                  int32_t end) {
    integer_band(p, arena, begin, end, INTEGER_ADD);
}

KERNEL void vector_binary_sub_int(const IntegerPair *p, uint8_t *arena, int32_t begin,
                                  int32_t end) {
    integer_band(p, arena, begin, end, INTEGER_SUB);
}

KERNEL void vector_binary_mul_int(const IntegerPair *p, uint8_t *arena, int32_t begin,
                                  int32_t end) {
    integer_band(p, arena, begin, end, INTEGER_MUL);
}

KERNEL void vector_binary_min_int(const IntegerPair *p, uint8_t *arena, int32_t begin,
                                  int32_t end) {
    integer_band(p, arena, begin, end, INTEGER_MIN);
}

KERNEL void vector_binary_max_int(const IntegerPair *p, uint8_t *arena, int32_t begin,
                                  int32_t end) {
    integer_band(p, arena, begin, end, INTEGER_MAX);
}
