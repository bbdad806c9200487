/* Fourier transforms, their windows, and mel filters. A signal's last axis has its real part, and
 * maybe its imaginary one. */
#include "build/spectra.h"
#include "formats/onnx/reader.h"

static Complex parts_of(Op *op, Tensor *x) {
    if (shape_last(x->shape) == 2) return complex_parts(op->b, x);
    return (Complex){build_squeeze(op->b, x, -1), NULL};
}

/* Along the last axis of the parts. */
static Tensor *transform(Op *op, Complex z, int64_t length, bool one_sided, bool inverse) {
    if (one_sided && (z.imaginary || inverse))
        return onnx_fail(op, "onesided = 1 is supported only for the transform of a real signal");
    if (one_sided) return build_real_fft(op->b, z.real, length);
    return complex_pairs(op->b, build_complex_fft(op->b, z, length, inverse));
}

static Tensor *dft(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    int axis = builder_axis(b, onnx_one_int(op, "axis", 2, op->opset < 20 ? 1 : -2), x->shape.rank);
    if (axis == x->shape.rank - 1) return onnx_fail(op, "its axis is that of the complex parts");
    int64_t length = onnx_one_int(op, "dft_length", 1, x->shape.dim[axis]);
    bool one_sided = attr_flag(op->a, "onesided", false),
         inverse = attr_flag(op->a, "inverse", false);
    Complex z = parts_of(op, build_move_axis(b, x, axis, -2));
    return build_move_axis(b, transform(op, z, length, one_sided, inverse), -2, axis);
}

/* PyTorch leaves out the axis of the parts. */
static Tensor *stft(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0), *window = onnx_input(op, 2);
    if (x->shape.rank != 2 && x->shape.rank != 3)
        return onnx_fail(op, "its signal cannot be %s", tensor_text(b->region, x));
    Complex z = x->shape.rank == 2 ? (Complex){x, NULL} : parts_of(op, x);
    int64_t hop = onnx_one_int(op, "frame_step", 1, 0);
    int64_t size =
        onnx_one_int(op, "frame_length", 3, window ? tensor_count(window) : x->shape.dim[1]);
    bool one_sided = attr_flag(op->a, "onesided", true);
    Framing framing = framing_of(b, z.real, size, hop, 0, 0, false);
    if (one_sided && !z.imaginary)
        return build_stft(b, z.real, window,
                          (SpectrumAttributes){framing, framing.size, SPECTRUM_COMPLEX});
    Tensor **parts[] = {&z.real, &z.imaginary};
    for (int i = 0; i < 2 && *parts[i]; i++) {
        *parts[i] = build_frames(b, *parts[i], framing);
        if (window) *parts[i] = build_mul(b, *parts[i], window);
    }
    return transform(op, z, size, one_sided, false);
}

static Tensor *as_asked(Op *op, Tensor *x) {
    return build_cast(op->b, x, onnx_type(op->reader, attr_int(op->a, "output_datatype", 1)));
}

static Tensor *cosine_window(Op *op) {
    const CosineWindow shapes[] = {HANN, {25.0 / 46, 21.0 / 46, 0}, BLACKMAN};
    int64_t size = onnx_one_int(op, "size", 0, 0),
            period = MAX(size, 1) - !attr_flag(op->a, "periodic", true);
    return as_asked(op, build_cosine_window(op->b, shapes[op->row->variant], size, period));
}

static double edge_in_mels(Op *op, int index) {
    Floats edge = onnx_floats(op, index == 3 ? "lower_edge_hertz" : "upper_edge_hertz", index);
    if (edge.count != 1) onnx_fail(op, "an edge of the bands must be one number");
    return edge.count == 1 ? log1p(edge.at[0] / 700.0) : 0;
}

/* The corners of its triangles are whole bins, and stop a step short of the upper edge. */
static Tensor *mel_weight_matrix(Op *op) {
    int32_t bands = saturate_i32(onnx_one_int(op, "num_mel_bins", 0, 0));
    int32_t length = saturate_i32(onnx_one_int(op, "dft_length", 1, 0));
    double rate = (double)onnx_one_int(op, "sample_rate", 2, 0);
    double low = edge_in_mels(op, 3), step = (edge_in_mels(op, 4) - low) / (bands + 2.0);
    Shape shape = SHAPE(length / 2 + 1, bands);
    float *weights = builder_alloc(op->b, TYPE_F32, shape);
    for (int32_t band = 0; weights && band < bands; band++) {
        int32_t corners[3];
        for (int i = 0; i < 3; i++) {
            double bin = floor((length + 1.0) * 700 * expm1(low + step * (band + i)) / rate);
            if (!(step >= 0 && bin >= 0 && bin < shape.dim[0]))
                return onnx_fail(op, "its bands do not lie within the spectrum");
            corners[i] = (int32_t)bin;
        }
        for (int32_t k = corners[0]; k <= corners[2]; k++) {
            int32_t foot = corners[k < corners[1] ? 0 : 2];
            weights[k * bands + band] =
                k == corners[1] ? 1 : fabsf((float)(k - foot) / (float)(corners[1] - foot));
        }
    }
    return as_asked(op, build_constant(op->b, TYPE_F32, shape, NO_QUANT, weights));
}

const OnnxOperator onnx_spectra[] = {
    {"DFT", dft, 1, 3, .macc = 10},
    {"STFT", stft, 2, 4, .macc = 10},
    {"HannWindow", cosine_window, 1, 1, .variant = 0},
    {"HammingWindow", cosine_window, 1, 1, .variant = 1},
    {"BlackmanWindow", cosine_window, 1, 1, .variant = 2},
    {"MelWeightMatrix", mel_weight_matrix, 5, 5, .macc = 0},
    {0},
};
