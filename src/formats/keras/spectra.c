/* Keras's audio layers, and the functions of tf.signal and keras.ops that make spectra. Keras 3
 * keeps a spectrum as its two parts. TensorFlow's complex tensor is an FFT's own result, which only
 * the functions that take it apart may read. */
#include "build/spectra.h"
#include "base/arithmetic.h"
#include "formats/keras/call.h"

#include <string.h>

#define SIGNAL "x|signal|signals|input|input_tensor|log_mel_spectrograms"

static Tensor *signal_of(LayerCall *c) {
    call_argument(c, 0, SIGNAL);
    return c->x;
}

/* keras.ops.stft: the window lies in the middle of a frame that is as long as the FFT. With no
 * window, the whole frame counts. */
static Tensor *centred_stft(LayerCall *c, int64_t length, bool pads, SpectrumForm form) {
    Builder *b = c->b;
    int64_t size = config_int(c, "sequence_length", length),
            hop = config_size(c, "sequence_stride");
    const Argument *given = call_option(c, "window");
    Tensor *window = NULL;
    if (given && json_is_string(given->json))
        window = build_tensorflow_window(
            b, config_choice(c, "window", "hann|hamming") ? HAMMING : HANN, size);
    else if (given)
        window = argument_tensor(c, given, TYPE_F32);
    int64_t padding = pads ? length / 2 : 0;
    Framing framing = framing_of(b, c->x, length, hop, padding, padding, true);
    Tensor *y = build_stft(b, c->x, window ? build_centred(b, window, length) : NULL,
                           (SpectrumAttributes){framing, framing.size, form});
    call_count(c, y, 10);
    return y;
}

/* If the samples are the model's input, that has this rate. */
static void note_rate(LayerCall *c, double rate) {
    Ports *inputs = &c->b->graph->inputs;
    for (int i = 0; i < inputs->count; i++)
        if (inputs->items[i].tensor == tensor_before_reshapes(c->x))
            inputs->items[i].sample_rate = rate;
}

static Tensor *mel_spectrogram(LayerCall *c) {
    Builder *b = c->b;
    int32_t length = config_size(c, "fft_length"), rate = config_size(c, "sampling_rate");
    float exponent = config_real(c, "mag_exp", 2);
    Tensor *y = centred_stft(c, length, true, exponent == 2 ? SPECTRUM_POWER : SPECTRUM_MAGNITUDE);
    if (exponent != 1 && exponent != 2) y = build_binary_scalar(b, BINARY_POW, y, exponent);
    call_count(c, y, 2);
    MelFilters filters = {.bands = config_size(c, "num_mel_bins"), .straight_in_mels = true};
    filters.low = config_real(c, "min_freq", 20);
    filters.high = config_real(c, "max_freq", (float)rate / 2);
    filters.bin_width = rate / 2.0 / MAX(shape_last(y->shape) - 1, 1);
    y = build_mel(b, y, filters);
    Decibels decibels = {.per_decade = 10, .floor = config_real(c, "min_power", 1e-10F)};
    decibels.reference = fabsf(config_real(c, "ref_power", 1));
    decibels.range = config_real(c, "top_db", 80);
    if (config_flag(c, "power_to_db", true)) y = build_decibels(b, y, decibels);
    note_rate(c, rate);
    return build_move_axis(b, y, -1, -2);
}

static int64_t enclosing_power_of_two(int64_t size) {
    int64_t power = 1;
    while (power < MIN(size, INT32_MAX)) power *= 2;
    return power;
}

enum { MODE_LOG, MODE_MAGNITUDE, MODE_PSD, MODE_REAL, MODE_IMAG, MODE_ANGLE, MODE_STFT };

/* The spectrum, along the last axis, as the mode wants it. */
static Tensor *in_mode(Builder *b, Complex z, int mode) {
    const float epsilon = 1e-7F;
    if (mode == MODE_REAL || mode == MODE_IMAG) return mode == MODE_REAL ? z.real : z.imaginary;
    if (mode == MODE_ANGLE) return complex_angle(b, z);
    if (mode == MODE_STFT) return build_concat(b, (Tensor *[]){z.real, z.imaginary}, 2, -1);
    Tensor *y = complex_power(b, z);
    if (mode == MODE_PSD) {
        Tensor *twos =
            build_filled(b, TYPE_F32, SHAPE(MAX(shape_last(y->shape) - 2, 0)), NO_QUANT, 2);
        return build_mul(b, y, build_pad(b, twos, (int32_t[]){1}, (int32_t[]){1}, PAD_CONSTANT, 1));
    }
    y = build_unary(b, UNARY_SQRT, build_clamp(b, y, CLAMP(epsilon, INFINITY)));
    return mode == MODE_LOG ? build_unary(b, UNARY_LOG, y) : y;
}

/* Two convolutions, which start as a Fourier transform but can be trained. */
static Tensor *stft_spectrogram(LayerCall *c) {
    Builder *b = c->b;
    int mode = config_choice(c, "mode", "log|magnitude|psd|real|imag|angle|stft");
    int32_t size = config_size(c, "frame_length");
    int32_t bins = saturate_i32(config_int(c, "fft_length", enclosing_power_of_two(size)) / 2 + 1);
    bool channels_first = config_channels_first(c);
    config_ignore(c, "window|periodic|scaling");
    if (!call_has_rank(c, c->x, 3)) return c->x;
    Tensor *x = channels_first ? c->x : build_move_axis(b, c->x, 2, 1), *parts[2] = {0};
    Shape signals = x->shape;
    x = build_reshape(b, x, SHAPE(-1, signals.dim[2], 1));
    Attributes conv = {.conv = {.window = window_of(size, 1), .groups = 1}};
    conv.conv.window.stride[0] = saturate_i32(config_int(c, "frame_step", size / 2));
    if (config_choice(c, "padding", "valid|same"))
        window_pad_same(&conv.conv.window, signals.dim[2], 1);
    for (int i = 0; i < 2; i++) {
        if (mode == (i ? MODE_REAL : MODE_IMAG)) continue;
        Tensor *kernel = call_weight(c, i ? "imag_kernel" : "real_kernel", SHAPE(size, 1, bins));
        parts[i] = build_conv(b, x, build_move_axis(b, kernel, 2, 0), NULL, conv);
        call_count(c, parts[i], size);
    }
    Tensor *y = in_mode(b, (Complex){parts[0], parts[1]}, mode);
    int32_t frames = y->shape.dim[1];
    y = build_reshape(b, y, SHAPE(signals.dim[0], signals.dim[1], frames, -1));
    if (config_flag(c, "expand_dims", false))
        return channels_first ? y : build_move_axis(b, y, 1, 3);
    y = build_reshape(b, build_move_axis(b, y, 1, 2), SHAPE(signals.dim[0], frames, -1));
    return channels_first ? build_move_axis(b, y, 1, 2) : y;
}

const LayerKind keras_spectral_layers[] = {
    {"MelSpectrogram", mel_spectrogram, 0, 0},
    {"STFTSpectrogram", stft_spectrogram, 0, 0},
    {0},
};

static Tensor *as_two_outputs(LayerCall *c, Tensor *pairs) {
    Complex z = complex_parts(c->b, pairs);
    LIST_PUSH(c->b->region, c->outputs, (Value){.tensor = z.imaginary});
    return z.real;
}

static Tensor *stft(LayerCall *c) {
    int32_t length = config_size(c, "fft_length");
    return as_two_outputs(
        c, centred_stft(c, length, config_flag(c, "center", true), SPECTRUM_COMPLEX));
}

static Tensor *rfft(LayerCall *c) {
    Tensor *x = signal_of(c);
    Tensor *y = build_real_fft(
        c->b, x, argument_int(c, call_argument(c, 1, "fft_length"), shape_last(x->shape)));
    call_count(c, y, 10);
    return as_two_outputs(c, y);
}

static Framing read_framing(LayerCall *c, int padding_position) {
    int64_t size = argument_int(c, call_argument(c, 1, "frame_length|sequence_length"), 0);
    int64_t hop = argument_int(c, call_argument(c, 2, "frame_step|sequence_stride"), 0);
    bool pads = argument_flag(c, call_argument(c, padding_position, "pad_end"), false);
    return framing_of_tensorflow(c->b, signal_of(c), size, hop, pads);
}

static Tensor *frame(LayerCall *c) {
    const Argument *value = call_argument(c, 4, "pad_value");
    if (argument_real(c, value, 0) != 0) return argument_refuse(c, value);
    int axis = builder_axis(c->b, call_axis(c, 5, -1), c->x->shape.rank);
    c->x = build_move_axis(c->b, c->x, axis, -1);
    Tensor *frames = build_frames(c->b, c->x, read_framing(c, 3));
    return build_move_axis(c->b, build_move_axis(c->b, frames, -2, axis), -1, axis + 1);
}

/* A window's function cannot be saved, so it is the usual one or None. */
static Tensor *signal_stft(LayerCall *c) {
    Framing framing = read_framing(c, 5);
    int64_t length =
        argument_int(c, call_argument(c, 3, "fft_length"), enclosing_power_of_two(framing.size));
    const Argument *function = call_argument(c, 4, "window_fn");
    if (function) return argument_refuse(c, function);
    Tensor *window = build_tensorflow_window(c->b, HANN, framing.size);
    framing.size = (int32_t)MAX(MIN(framing.size, length), 1);
    window = build_slice(c->b, window, 0, 0, framing.size, 1);
    for (int i = 0; i < c->arguments.count; i++) {
        const char *key = c->arguments.items[i].key;
        if (key ? strcmp(key, "window_fn") == 0 : i == 4) window = NULL;
    }
    Tensor *y = build_stft(c->b, c->x, window,
                           (SpectrumAttributes){framing, saturate_i32(length), SPECTRUM_COMPLEX});
    call_count(c, y, 10);
    return y;
}

static Tensor *mfccs(LayerCall *c) {
    int32_t bands = shape_last(signal_of(c)->shape);
    call_count(c, c->x, bands);
    return build_dct(c->b, c->x, bands, 1 / sqrt(2.0 * bands), 1 / sqrt(2.0 * bands));
}

static Tensor *dct(LayerCall *c) {
    const Argument *type = call_argument(c, 1, "type");
    int32_t size = shape_last(signal_of(c)->shape);
    if (argument_int(c, type, 2) != 2 || call_axis(c, 3, -1) != -1)
        return builder_fail(c->b, "only the DCT of type 2, along the last axis, is supported");
    call_count(c, c->x, size);
    if (!call_option(c, "norm")) return build_dct(c->b, c->x, size, 1, 1);
    config_choice(c, "norm", "ortho");
    return build_dct(c->b, c->x, size, 1 / sqrt(4.0 * size), 1 / sqrt(2.0 * size));
}

static bool is_complex(Tensor *x) {
    const Node *fft = tensor_made_by(tensor_before_reshapes(x), OP_FFT);
    return fft && fft->attributes.spectrum.form == SPECTRUM_COMPLEX;
}

enum { PART_REAL, PART_IMAGINARY, PART_ANGLE, PART_MAGNITUDE };

static Tensor *part(LayerCall *c) {
    Builder *b = c->b;
    Tensor *x = signal_of(c);
    Complex z = is_complex(x) ? complex_parts(b, x)
                              : (Complex){x, build_filled(b, TYPE_F32, x->shape, NO_QUANT, 0)};
    if (c->variant <= PART_IMAGINARY) return c->variant == PART_REAL ? z.real : z.imaginary;
    call_count(c, z.real, 12);
    return c->variant == PART_ANGLE ? complex_angle(b, z) : complex_magnitude(b, z);
}

const LayerKind keras_spectral_operations[] = {
    {"stft", stft, 0, 0},
    {"rfft", rfft, 0, 0},
    {"extract_sequences", frame, 0, KEEPS_TYPE},
    {"real", part, PART_REAL, 0},
    {"imag", part, PART_IMAGINARY, 0},
    {"angle", part, PART_ANGLE, 0},
    {"signal.frame", frame, 0, KEEPS_TYPE},
    {"signal.stft", signal_stft, 0, 0},
    {"signal.dct", dct, 0, 0},
    {"signal.mfccs_from_log_mel_spectrograms", mfccs, 0, 0},
    {0},
};

const LayerKind *keras_kind_for_complex(LayerCall *c, const LayerKind *kind) {
    static const LayerKind magnitude = {"abs", part, PART_MAGNITUDE, 0};
    Values all = {0};
    for (int i = 0; i < c->arguments.count; i++)
        argument_flatten(c->b->region, &c->arguments.items[i], &all);
    for (int i = 0; kind && kind->build != part && i < all.count; i++) {
        if (!is_complex(all.items[i].tensor)) continue;
        if (strcmp(kind->name, magnitude.name) == 0) return &magnitude;
        builder_fail(
            c->b, "its input is complex, which only tf.abs, tf.math.real, imag and angle can take");
        return NULL;
    }
    return kind;
}
