/* Fourier transforms, and what audio front ends put around them. Signals lie along the last axis. A
 * complex tensor is a float one with a further axis of 2, or else its two parts. */
#pragma once

#include "build/compose.h"

typedef struct {
    Tensor *real, *imaginary;
} Complex;

Complex complex_parts(Builder *b, Tensor *pairs);
Tensor *complex_pairs(Builder *b, Complex z);
Complex complex_product(Builder *b, Complex y, Complex z);
/* The squared magnitude, the magnitude, and the angle. */
Tensor *complex_power(Builder *b, Complex z);
Tensor *complex_magnitude(Builder *b, Complex z);
Tensor *complex_angle(Builder *b, Complex z);

/* As many frames as fit in x with that padding before and after it. */
Framing framing_of(Builder *b, const Tensor *x, int64_t size, int64_t hop, int64_t before,
                   int64_t after, bool reflects);
/* TensorFlow's: with `pads_end`, a frame starts at every hop within the signal. */
Framing framing_of_tensorflow(Builder *b, const Tensor *x, int64_t size, int64_t hop,
                              bool pads_end);
/* [..., frames, size], of any type; the framing pads with zeros, and only at the end. */
Tensor *build_frames(Builder *b, Tensor *x, Framing framing);
/* x is float, or int16 with or without a scale. `window` may be NULL. */
Tensor *build_stft(Builder *b, Tensor *x, Tensor *window, SpectrumAttributes spectrum);

/* x is first cut, or padded with zeros, to `length`. The result is [..., length / 2 + 1, 2]. */
Tensor *build_real_fft(Builder *b, Tensor *x, int64_t length);
/* All the bins, in the same way. The imaginary part may be NULL. The inverse divides by `length`.
 */
Complex build_complex_fft(Builder *b, Complex z, int64_t length, bool inverse);
/* The first half of a real signal's spectrum, as all `length` bins. */
Complex build_whole_spectrum(Builder *b, Complex half, int64_t length);

/* The constant a - b * cos(t) + c * cos(2t), with t = 2 pi i / period. */
typedef struct {
    double a, b, c;
} CosineWindow;

#define HANN ((CosineWindow){0.5, 0.5, 0})
#define HAMMING ((CosineWindow){0.54, 0.46, 0})
#define BLACKMAN ((CosineWindow){0.42, 0.5, 0.08})

Tensor *build_cosine_window(Builder *b, CosineWindow shape, int64_t size, int64_t period);
/* TensorFlow's "periodic" window, which is symmetric if its size is odd. */
Tensor *build_tensorflow_window(Builder *b, CosineWindow shape, int64_t size);
/* A vector in the middle of `length` elements, with zeros around it. */
Tensor *build_centred(Builder *b, Tensor *window, int64_t length);

/* Triangles whose corners are evenly spaced on a mel scale from `low` to `high`, in hertz. */
typedef struct {
    int64_t bands;
    double low, high;
    double bin_width;
    bool slaney_scale;     /* linear below 1 kHz; else HTK's scale */
    bool straight_in_mels; /* as TensorFlow's are; else in hertz */
    bool equal_areas;
} MelFilters;

Tensor *build_mel(Builder *b, Tensor *spectrum, MelFilters filters);
/* The first `count` terms of the DCT of type 2: twice the sums of the products with the cosines,
 * times `first_gain` for term 0 and `gain` for the others. */
Tensor *build_dct(Builder *b, Tensor *x, int64_t count, double first_gain, double gain);

/* per_decade * log10(max(x, floor) / max(reference, floor)), and at least its largest value less
 * `range`. */
typedef struct {
    double per_decade, floor;
    double reference; /* negative for the largest value */
    double range;     /* infinite for none */
} Decibels;

Tensor *build_decibels(Builder *b, Tensor *x, Decibels decibels);
