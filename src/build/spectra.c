#include "build/spectra.h"

#include "base/arithmetic.h"
#include "build/functions.h"

Complex complex_parts(Builder *b, Tensor *pairs) {
    if (!pairs->shape.rank || shape_last(pairs->shape) != 2 || pairs->type != TYPE_F32)
        builder_fail(b, "%s does not hold complex numbers", tensor_text(b->region, pairs));
    Tensor *real = build_squeeze(b, build_slice(b, pairs, -1, 0, 1, 1), -1);
    return (Complex){real, build_squeeze(b, build_slice(b, pairs, -1, 1, 1, 1), -1)};
}

Tensor *complex_pairs(Builder *b, Complex z) {
    return build_stack(b, (Tensor *[]){z.real, z.imaginary}, 2, -1);
}

Complex complex_product(Builder *b, Complex y, Complex z) {
    Tensor *reals = build_mul(b, y.real, z.real), *mixed = build_mul(b, y.real, z.imaginary);
    Tensor *real = build_sub(b, reals, build_mul(b, y.imaginary, z.imaginary));
    return (Complex){real, build_add(b, mixed, build_mul(b, y.imaginary, z.real))};
}

Tensor *complex_power(Builder *b, Complex z) {
    Tensor *square = build_mul(b, z.real, z.real);
    return build_add(b, square, build_mul(b, z.imaginary, z.imaginary));
}

Tensor *complex_magnitude(Builder *b, Complex z) {
    return build_unary(b, UNARY_SQRT, complex_power(b, z));
}

Tensor *complex_angle(Builder *b, Complex z) {
    return build_operation(b, OPERATION_ATAN2, z.imaginary, z.real);
}

static bool is_size(Builder *b, const char *what, int64_t size) {
    if (size < 1 || size > LIMIT_WINDOW)
        builder_fail(b, "%s must be from 1 to %d, not %lld", what, LIMIT_WINDOW, (long long)size);
    return !builder_failed(b);
}

Framing framing_of(Builder *b, const Tensor *x, int64_t size, int64_t hop, int64_t before,
                   int64_t after, bool reflects) {
    if (!is_size(b, "a frame's length", size) || !is_size(b, "the step between frames", hop))
        return (Framing){0};
    int64_t samples = shape_last(x->shape),
            count = div_floor(before + samples + after - size, hop) + 1;
    if (count < 1)
        builder_fail(b, "%s is shorter than a frame of %lld samples", tensor_text(b->region, x),
                     (long long)size);
    return (Framing){saturate_i32(-before), (int32_t)hop, (int32_t)size, saturate_i32(count),
                     reflects && (before || (count - 1) * hop + size > samples)};
}

Framing framing_of_tensorflow(Builder *b, const Tensor *x, int64_t size, int64_t hop,
                              bool pads_end) {
    return framing_of(b, x, size, hop, 0, pads_end ? MAX(size, 1) - 1 : 0, false);
}

/* A negative amount crops. */
static Tensor *pad_last(Builder *b, Tensor *x, int64_t before, int64_t after) {
    int32_t ends[2][LIMIT_RANK] = {0};
    int axis = builder_axis(b, -1, x->shape.rank);
    ends[0][axis] = saturate_i32(before);
    ends[1][axis] = saturate_i32(after);
    return build_pad(b, x, ends[0], ends[1], PAD_CONSTANT, x->quant.zero);
}

Tensor *build_frames(Builder *b, Tensor *x, Framing framing) {
    int64_t end = framing.first + (framing.count - INT64_C(1)) * framing.hop + framing.size;
    x = pad_last(b, x, 0, MAX(end - shape_last(x->shape), 0));
    return build_node(b, OP_FRAMES, &(Attributes){.spectrum.framing = framing}, &x, 1);
}

Tensor *build_stft(Builder *b, Tensor *x, Tensor *window, SpectrumAttributes spectrum) {
    if (tensor_is_quantized(x) && (x->type != TYPE_I16 || x->quant.zero))
        x = build_dequantize(b, x);
    if (tensor_is_quantized(x))
        window = window ? build_affine(b, window, x->quant.scale, 0)
                        : build_filled(b, TYPE_F32, SHAPE(spectrum.framing.size), NO_QUANT,
                                       x->quant.scale);
    return build_node(b, OP_FFT, &(Attributes){.spectrum = spectrum}, (Tensor *[]){x, window},
                      window ? 2 : 1);
}

Tensor *build_real_fft(Builder *b, Tensor *x, int64_t length) {
    if (!is_size(b, "an FFT's length", length)) return x;
    int32_t size = (int32_t)MIN(shape_last(x->shape), length);
    SpectrumAttributes spectrum = {{0, size, size, 1, false}, (int32_t)length, SPECTRUM_COMPLEX};
    return build_squeeze(b, build_stft(b, x, NULL, spectrum), -3);
}

Complex build_whole_spectrum(Builder *b, Complex half, int64_t length) {
    int64_t mirrored = (length - 1) / 2;
    if (mirrored < 1) return half;
    Tensor *real[] = {half.real, build_slice(b, half.real, -1, mirrored, mirrored, -1)};
    Tensor *imaginary[] = {
        half.imaginary,
        build_unary(b, UNARY_NEG, build_slice(b, half.imaginary, -1, mirrored, mirrored, -1))};
    Tensor *joined = build_concat(b, real, 2, -1);
    return (Complex){joined, build_concat(b, imaginary, 2, -1)};
}

static Complex whole_fft(Builder *b, Tensor *x, int64_t length) {
    return build_whole_spectrum(b, complex_parts(b, build_real_fft(b, x, length)), length);
}

/* The inverse of a real signal is the conjugate of its transform, over the length. */
Complex build_complex_fft(Builder *b, Complex z, int64_t length, bool inverse) {
    double gain = inverse ? 1.0 / (double)MAX(length, 1) : 1, turn = inverse ? -gain : gain;
    Complex y = whole_fft(b, z.real, length);
    if (z.imaginary) {
        Complex other = whole_fft(b, z.imaginary, length);
        y.real = build_binary(b, inverse ? BINARY_ADD : BINARY_SUB, y.real, other.imaginary);
        y.imaginary = build_binary(b, inverse ? BINARY_SUB : BINARY_ADD, y.imaginary, other.real);
    }
    y.real = build_affine(b, y.real, gain, 0);
    y.imaginary = build_affine(b, y.imaginary, turn, 0);
    return y;
}

Tensor *build_cosine_window(Builder *b, CosineWindow shape, int64_t size, int64_t period) {
    float *values = is_size(b, "a window's length", size)
                        ? builder_alloc(b, TYPE_F32, SHAPE((int32_t)size))
                        : NULL;
    for (int64_t i = 0; values && i < size; i++) {
        double t = period > 0 ? 2 * M_PI * (double)i / (double)period : M_PI;
        values[i] = (float)(shape.a - shape.b * cos(t) + shape.c * cos(2 * t));
    }
    return build_constant(b, TYPE_F32, SHAPE(saturate_i32(size)), NO_QUANT, values);
}

Tensor *build_tensorflow_window(Builder *b, CosineWindow shape, int64_t size) {
    return build_cosine_window(b, shape, size, size - size % 2);
}

Tensor *build_centred(Builder *b, Tensor *window, int64_t length) {
    int64_t room = length - tensor_count(window);
    if (room < 0)
        return builder_fail(b, "a window of %d samples does not fit an FFT of length %lld",
                            shape_last(window->shape), (long long)length);
    return pad_last(b, window, room / 2, room - room / 2);
}

/* Slaney's scale has 15 mels up to 1 kHz, and 27 more for each factor of 6.4. */
static double mels_of(const MelFilters *filters, double hertz) {
    if (!filters->slaney_scale) return log1p(hertz / 700);
    return hertz < 1000 ? hertz * 0.015 : 15 + 27 * log(hertz / 1000) / log(6.4);
}

static double hertz_of(const MelFilters *filters, double mels) {
    if (!filters->slaney_scale) return 700 * expm1(mels);
    return mels < 15 ? mels / 0.015 : 1000 * pow(6.4, (mels - 15) / 27);
}

static void fill_triangle(const MelFilters *f, int64_t band, float *weights, int32_t bins) {
    double low = mels_of(f, f->low), step = (mels_of(f, f->high) - low) / (double)(f->bands + 1);
    double corners[3];
    for (int i = 0; i < 3; i++) {
        corners[i] = low + step * (double)(band + i);
        if (!f->straight_in_mels) corners[i] = hertz_of(f, corners[i]);
    }
    double height = f->equal_areas ? 2 / (corners[2] - corners[0]) : 1;
    for (int32_t k = 0; k < bins; k++) {
        double at = f->straight_in_mels ? mels_of(f, k * f->bin_width) : k * f->bin_width;
        double rising = (at - corners[0]) / (corners[1] - corners[0]);
        double falling = (corners[2] - at) / (corners[2] - corners[1]);
        weights[k] = (float)(height * fmax(fmin(rising, falling), 0));
    }
}

Tensor *build_mel(Builder *b, Tensor *spectrum, MelFilters filters) {
    if (!(filters.low >= 0 && filters.high >= filters.low + 1e-3 && filters.high < 1e9 &&
          filters.bin_width > 0))
        builder_fail(b, "mel bands cannot reach from %g to %g Hz", filters.low, filters.high);
    if (!is_size(b, "the number of mel bands", filters.bands)) return spectrum;
    Shape shape = SHAPE((int32_t)filters.bands, shape_last(spectrum->shape));
    float *weights = builder_alloc(b, TYPE_F32, shape);
    for (int64_t band = 0; weights && band < filters.bands; band++)
        fill_triangle(&filters, band, weights + band * shape.dim[1], shape.dim[1]);
    return build_dense(b, spectrum, build_constant(b, TYPE_F32, shape, NO_QUANT, weights), NULL,
                       (Attributes){0});
}

Tensor *build_dct(Builder *b, Tensor *x, int64_t count, double first_gain, double gain) {
    int32_t size = shape_last(x->shape);
    if (count < 1 || count > size)
        return builder_fail(b, "%d bands do not give %lld coefficients", size, (long long)count);
    Shape shape = SHAPE((int32_t)count, size);
    float *weights = builder_alloc(b, TYPE_F32, shape);
    for (int32_t k = 0; weights && k < count; k++)
        for (int32_t i = 0; i < size; i++)
            weights[k * size + i] =
                (float)(2 * (k ? gain : first_gain) * cos(M_PI * k * (i + 0.5) / size));
    return build_dense(b, x, build_constant(b, TYPE_F32, shape, NO_QUANT, weights), NULL,
                       (Attributes){0});
}

static Tensor *largest(Builder *b, Tensor *x) {
    return build_reduce(b, REDUCE_MAX, x, (1U << x->shape.rank) - 1, true);
}

Tensor *build_decibels(Builder *b, Tensor *x, Decibels d) {
    if (!(d.floor > 0 && d.range >= 0))
        return builder_fail(b, "decibels need a positive floor and range, not %g and %g", d.floor,
                            d.range);
    x = build_unary(b, UNARY_LOG, build_clamp(b, x, CLAMP((float)d.floor, INFINITY)));
    x = build_affine(b, x, d.per_decade / M_LN10,
                     d.reference < 0 ? 0 : -d.per_decade * log10(fmax(d.reference, d.floor)));
    if (d.reference < 0)
        return build_clamp(b, build_sub(b, x, largest(b, x)), CLAMP((float)-d.range, INFINITY));
    if (isinf(d.range)) return x;
    return build_binary(b, BINARY_MAX, x, build_affine(b, largest(b, x), 1, -d.range));
}
