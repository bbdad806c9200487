/* The integer steps of TFLite Micro's audio front end, with its roundings and its overflows. Their
 * int32 and int64 tensors hold unsigned numbers. Each kernel has one row. */
#pragma once

#include "core.h"

#define SIGNAL_STEP_FIELDS(X) \
    X(Rows, in)               \
    X(Rows, second)           \
    X(Rows, third)            \
    X(Rows, out)              \
    X(int32_t, count)         \
    X(int32_t, period)        \
    X(int32_t, shift)         \
    X(int32_t, fraction_bits) \
    X(int32_t, factor)        \
    X(int32_t, clamps)
typedef struct {
    SIGNAL_STEP_FIELDS(FIELD)
} SignalStep;

/* The body of a kernel whose result i is an expression in `x`, `second` and `third`. */
#define FOR_EACH_CHANNEL(In, Second, Out, expression)                               \
    for (int32_t row = begin; row < end; row++) {                                   \
        const In *x = rows_in(arena, &p->in, row);                                  \
        const Second *second = rows_in(arena, &p->second, row);                     \
        const void *third = p->third.slots ? rows_in(arena, &p->third, row) : NULL; \
        Out *out = rows_out(arena, &p->out, row);                                   \
        (void)third;                                                                \
        for (int32_t i = 0; i < p->count; i++) out[i] = (Out)(expression);          \
    }

INLINE int32_t bit_length(uint32_t x) {
    int32_t length = 0;
    for (int32_t half = 16; half; half /= 2)
        if (x >> half) x >>= half, length += half;
    return length + (int32_t)x;
}

KERNEL void signal_window(const SignalStep *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_CHANNEL(
        int16_t, int16_t, int16_t,
        clamp_i32((int32_t)x[i] * second[p->period == p->count ? i : i % p->period] >> p->shift,
                  INT16_MIN, INT16_MAX));
}

/* The magnitude of -32768 wraps, and the search goes on from there. */
KERNEL void signal_headroom(const SignalStep *p, uint8_t *arena, int32_t begin, int32_t end) {
    for (int32_t row = begin; row < end; row++) {
        const int16_t *x = rows_in(arena, &p->in, row);
        int32_t largest = 0;
        for (int32_t i = 0; i < p->period; i++) {
            int32_t value = x[i];
            if (value > largest)
                largest = value;
            else if (-value > largest)
                largest = (int16_t)-value;
        }
        *(int32_t *)rows_out(arena, &p->out, row) =
            largest > 0 ? 15 - bit_length((uint32_t)largest) : 0;
    }
}

KERNEL void signal_scale_up(const SignalStep *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_CHANNEL(int16_t, uint32_t, int16_t, (uint32_t)x[i] << (*second & 31));
}

KERNEL void signal_energy(const SignalStep *p, uint8_t *arena, int32_t begin, int32_t end) {
    for (int32_t row = begin; row < end; row++) {
        const int16_t *x = rows_in(arena, &p->in, row);
        uint32_t *out = rows_out(arena, &p->out, row);
        for (int32_t i = 0; i < p->count; i++, x += 2)
            out[i] = (uint32_t)((int32_t)x[0] * x[0]) + (uint32_t)((int32_t)x[1] * x[1]);
    }
}

/* `span` is the first input, the first weight, and how many there are. */
INLINE uint64_t weighted_energy(const uint32_t *x, const int16_t *weights, const int16_t *span) {
    uint64_t sum = 0;
    for (int32_t j = 0; j < span[2]; j++) sum += (uint64_t)weights[span[1] + j] * x[span[0] + j];
    return sum;
}

KERNEL void signal_bank(const SignalStep *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_CHANNEL(uint32_t, int16_t, uint64_t,
                     weighted_energy(x, second, (const int16_t *)third + 3 * i));
}

/* The nearest whole root, which never needs more than half the bits of a 32- or 64-bit number. */
KERNEL uint32_t rounded_root(uint64_t x) {
    uint32_t high = (uint32_t)(x >> 32), most = high ? UINT32_MAX : UINT16_MAX;
    int32_t length = high ? 32 + bit_length(high) : bit_length((uint32_t)x);
    uint64_t root = 0;
    for (uint64_t bit = length ? (uint64_t)1 << ((length - 1) & ~1) : 0; bit; bit >>= 2) {
        uint64_t trial = root + bit;
        root >>= 1;
        if (x >= trial) x -= trial, root += bit;
    }
    return (uint32_t)root + (x > root && root < most);
}

KERNEL void signal_root(const SignalStep *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_CHANNEL(uint64_t, uint32_t, uint32_t, rounded_root(x[i]) >> (*second & 31));
}

/* `shares` are those of the signal and of the last estimate. */
INLINE uint32_t next_noise(const SignalStep *p, uint32_t x, uint32_t noise,
                           const uint32_t *shares) {
    uint32_t level = x << p->shift;
    noise =
        (uint32_t)(((uint64_t)level * shares[0] + (uint64_t)noise * shares[1]) >> p->fraction_bits);
    return p->clamps && noise > level ? level : noise;
}

KERNEL void signal_noise(const SignalStep *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_CHANNEL(uint32_t, uint32_t, uint32_t,
                     next_noise(p, x[i], second[i], (const uint32_t *)third + i % 2 * 2));
}

INLINE uint32_t less_noise(const SignalStep *p, uint32_t x, uint32_t noise) {
    uint32_t level = x << p->shift, rest = level > noise ? (level - noise) >> p->shift : 0;
    uint32_t least = (uint32_t)((uint64_t)x * (uint32_t)p->factor >> p->fraction_bits);
    return rest > least ? rest : least;
}

KERNEL void signal_denoise(const SignalStep *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_CHANNEL(uint32_t, uint32_t, uint32_t, less_noise(p, x[i], second[i]));
}

/* The table has the gains at 0, 1 and 2, and then a parabola for each octave, in four entries. */
INLINE int32_t gain_at(uint32_t noise, const int16_t *table) {
    if (noise <= 2) return table[noise];
    int32_t octave = bit_length(noise);
    const int16_t *parabola = table + 4 * octave - 6;
    int32_t t = (int32_t)(noise << (32 - octave) >> 21 & 1023);
    uint32_t slope = (uint32_t)((parabola[2] * t >> 5) + (int32_t)parabola[1] * 32);
    return (int16_t)(parabola[0] + ((int32_t)(slope * (uint32_t)t + 16384) >> 15));
}

/* With r the ratio to the noise, in 12 fraction bits: r * r / 4 below 2, and else r - 1, in 6. */
INLINE uint32_t with_gain(const SignalStep *p, uint32_t x, int32_t gain) {
    uint32_t r = (uint32_t)((uint64_t)x * (uint32_t)gain >> p->shift);
    return r < 8192 ? r * r >> 20 : (r >> 6) - 64;
}

KERNEL void signal_gain(const SignalStep *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_CHANNEL(uint32_t, uint32_t, uint32_t, with_gain(p, x[i], gain_at(second[i], third)));
}

/* In 16 fraction bits. `bulge` has log2(1 + t) - t for t in steps of 1/128. */
INLINE uint32_t scaled_log(const SignalStep *p, uint32_t x, const int16_t *bulge) {
    if (x <= 1) return 0;
    int32_t octave = bit_length(x) - 1, t = (int32_t)(x << (32 - octave) >> 16);
    int32_t below = bulge[t / 512], above = bulge[t / 512 + 1];
    int32_t binary = octave * 65536 + t + below + ((above - below) * (t % 512) >> 16);
    uint32_t natural = (uint32_t)(((uint64_t)binary * 45426 + 32768) >> 16);
    uint32_t scaled = (natural * (uint32_t)p->factor + 32768) >> 16;
    return scaled < INT16_MAX ? scaled : INT16_MAX;
}

KERNEL void signal_log(const SignalStep *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_CHANNEL(uint32_t, int16_t, int16_t, scaled_log(p, x[i] << p->shift, second));
}
