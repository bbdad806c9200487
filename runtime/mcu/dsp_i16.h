/* The C form of the int16 routine for the DSP extension. It also takes the layers that the routine
 * cannot, such as those whose sums need 64 bits.
 *
 * The packing is that of dsp.h in the split form, with the second and third of each four weights
 * exchanged, so that they meet the input as it lies. A channel's scale is its multiplier, its
 * exponent, and the high word of its bias. */
#pragma once

#include "dsp.h"

/* So many words of weights cannot take a sum past 32 bits. */
#define WORDS_IN_32_BITS 64

/* Two pixels by a group's first and last channel. */
INLINE void dsp_sums_i16(const uint8_t *a, const uint8_t *b, const uint32_t *weights, int32_t group,
                         int32_t words, int64_t sums[2][2]) {
    for (; words > 0; words -= WORDS_IN_32_BITS) {
        uint32_t a0 = 0, a1 = 0, b0 = 0, b1 = 0;
        for (const uint8_t *end = a + 8 * min_i32(words, WORDS_IN_32_BITS); a != end;
             weights += group) {
            UNROLL_TILE for (int32_t half = 0; half < 2; half++, a += 4, b += 4) {
                const uint32_t w0 = even_bytes(weights[0] >> 8 * half),
                               w1 = even_bytes(weights[group - 1] >> 8 * half);
                const uint32_t x = load_word(a), y = load_word(b);
                a0 = multiply_pairs(w0, x, a0), a1 = multiply_pairs(w1, x, a1);
                b0 = multiply_pairs(w0, y, b0), b1 = multiply_pairs(w1, y, b1);
            }
        }
        sums[0][0] += (int32_t)a0, sums[0][1] += (int32_t)a1;
        sums[1][0] += (int32_t)b0, sums[1][1] += (int32_t)b1;
    }
}

KERNEL void multiply_dsp_i16(const McuFilters *f, const void *patches, int32_t patch_bytes,
                             void *out, const void *skip, int32_t pixels) {
    const int32_t words = (f->depth + 3) / 4;
    const uint32_t *biases = f->weights;
    (void)skip;
    for (int32_t first = 0; first < f->channels; first += 2) {
        const int32_t group = min_i32(2, f->channels - first);
        const uint32_t *scales = biases + group * (1 + words);
        for (int32_t x = 0; x < pixels; x += 2) {
            const int32_t count = min_i32(2, pixels - x);
            const uint8_t *patch = (const uint8_t *)patches + x * patch_bytes;
            int64_t sums[2][2] = {{0}};
            dsp_sums_i16(patch, patch + (count - 1) * patch_bytes, biases + group, group, words,
                         sums);
            for (int32_t c = 0; c < group; c++) {
                const uint32_t *scale = scales + c * DSP_SCALE_WORDS;
                const uint64_t bias = (uint64_t)scale[2] << 32 | biases[c];
                for (int32_t i = 0; i < count; i++)
                    ((int16_t *)out)[(x + i) * f->out_step + first + c] =
                        result_i16(f, (int64_t)((uint64_t)sums[i][c] + bias), (int32_t)scale[0],
                                   (int32_t)scale[1]);
            }
        }
        biases = scales + group * DSP_SCALE_WORDS;
    }
}

KERNEL void conv_dsp_i16(const Strips *p, uint8_t *arena, int32_t begin, int32_t end) {
    convolve_strips(p, arena, begin, end, multiply_dsp_i16);
}
