/* The operators of TFLite Micro's signal library. Those that buffer samples keep them as state. */
#include "base/arithmetic.h"
#include "build/spectra.h"
#include "formats/tflite/operators.h"

static int32_t option(Op *op, const char *name) {
    double value = flex_number(flat_vector(op->table, OPERATOR_CUSTOM_OPTIONS, 1), name, NAN);
    if (value >= 0 && value <= INT32_MAX) return (int32_t)value;
    builder_fail(op->b, "its option '%s' is missing, or out of range", name);
    return 0;
}

/* A step on the operator's first `count` inputs, and then on `last` unless that is NULL. */
static Tensor *step(Op *op, SignalAttributes signal, int count, Tensor *last) {
    Tensor *inputs[3];
    for (int i = 0; i < count; i++) inputs[i] = tflite_stored(op, i);
    if (last) inputs[count++] = last;
    return build_node(op->b, OP_SIGNAL, &(Attributes){.signal = signal}, inputs, count);
}

static Tensor *zeroed_state(Builder *b, Type type, Shape shape) {
    return build_state(b, build_filled(b, type, shape, NO_QUANT, 0));
}

static Tensor *window(Op *op) {
    return step(op, (SignalAttributes){SIGNAL_WINDOW, .shift = option(op, "shift")}, 2, NULL);
}

static Tensor *auto_scale(Op *op) {
    if (!tflite_has_rank(op, 0, 1)) return NULL;
    Tensor *bits = op->results[1].tensor =
        step(op, (SignalAttributes){.kind = SIGNAL_HEADROOM}, 1, NULL);
    return step(op, (SignalAttributes){.kind = SIGNAL_SCALE_UP}, 1, bits);
}

/* A spectrum's two parts alternate along the last axis. */
static Tensor *transform(Op *op) {
    Builder *b = op->b;
    Tensor *x = op->in[0];
    int32_t length = option(op, "fft_length");
    if (x->type != TYPE_F32)
        return step(op, (SignalAttributes){(SignalKind)op->info->kind, .length = length}, 1, NULL);
    int last = builder_axis(b, -1, x->shape.rank);
    if (op->info->kind == SIGNAL_FFT)
        return build_reshape(b, build_real_fft(b, x, length),
                             builder_splice(b, x->shape, last, last + 1, SHAPE(-1)));
    x = build_reshape(b, x, builder_splice(b, x->shape, last, last + 1, SHAPE(length / 2 + 1, 2)));
    return build_complex_fft(b, build_whole_spectrum(b, complex_parts(b, x), length), length, true)
        .real;
}

/* TFLite Micro leaves the bins outside the range unwritten. */
static Tensor *energy(Op *op) {
    int32_t first = option(op, "start_index"), end = option(op, "end_index");
    Tensor *all = step(op, (SignalAttributes){.kind = SIGNAL_ENERGY}, 1, NULL);
    Tensor *wanted = build_slice(op->b, all, 0, first, end - first, 1);
    if (builder_failed(op->b)) return NULL;
    return build_pad(op->b, wanted, &first,
                     (int32_t[]){saturate_i32((int64_t)shape_last(op->to[0]->shape) - end)},
                     PAD_CONSTANT, 0);
}

/* A channel is the falling side of one span of bins, and the rising side of the next. */
static Tensor *filter_bank(Op *op) {
    enum { SPECTRUM, RISING, FALLING, SPANS };
    Builder *b = op->b;
    int32_t channels = option(op, "num_channels");
    Tensor *spans = build_stack(b, op->in + SPANS, 3, -1), *sides[2];
    for (int i = 0; i < 2; i++) {
        Tensor *inputs[] = {op->in[SPECTRUM], op->in[i ? RISING : FALLING],
                            build_slice(b, spans, 0, i, channels, 1)};
        sides[i] = build_node(b, OP_SIGNAL, &(Attributes){.signal.kind = SIGNAL_BANK}, inputs, 3);
    }
    return build_add(b, sides[0], sides[1]);
}

static Tensor *square_root(Op *op) {
    return step(op, (SignalAttributes){.kind = SIGNAL_ROOT}, 2, NULL);
}

static Tensor *spectral_subtraction(Op *op) {
    static const char *const names[] = {"smoothing", "one_minus_smoothing", "alternate_smoothing",
                                        "alternate_one_minus_smoothing"};
    Builder *b = op->b;
    int64_t shares[COUNT_OF(names)];
    for (int i = 0; i < COUNT_OF(names); i++) shares[i] = option(op, names[i]);
    Attributes a = {.signal.kind = SIGNAL_NOISE};
    a.signal.shift = option(op, "smoothing_bits");
    a.signal.fraction_bits = option(op, "spectral_subtraction_bits");
    a.signal.factor = option(op, "min_signal_remaining");
    a.signal.clamps = option(op, "clamping");
    Tensor *x = build_reshape(b, op->in[0], SHAPE(option(op, "num_channels")));
    Tensor *last = zeroed_state(b, TYPE_I32, x->shape);
    Tensor *noise =
        build_node(b, OP_SIGNAL, &a,
                   (Tensor *[]){x, last, build_ints(b, TYPE_I32, shares, COUNT_OF(shares))}, 3);
    build_update(b, last, op->results[1].tensor = noise);
    a.signal.kind = SIGNAL_DENOISE;
    return step(op, a.signal, 1, noise);
}

static Tensor *gain_control(Op *op) {
    return step(op, (SignalAttributes){SIGNAL_GAIN, .shift = option(op, "snr_shift")}, 3, NULL);
}

static Tensor *logarithm(Op *op) {
    enum { STEPS = 128 };
    int64_t bulge[STEPS + 1];
    for (int i = 0; i <= STEPS; i++)
        bulge[i] = lround(65536 * (log2(1 + (double)i / STEPS) - (double)i / STEPS));
    SignalAttributes signal = {SIGNAL_LOG, .shift = option(op, "input_correction_bits")};
    signal.factor = option(op, "output_scale");
    return step(op, signal, 1, build_ints(op->b, TYPE_I16, bulge, STEPS + 1));
}

/* x after the `count` samples that came before it, which start as zeros. */
static Tensor *with_history(Builder *b, Tensor *x, int32_t count) {
    int last = builder_axis(b, -1, x->shape.rank);
    if (!count || builder_failed(b)) return x;
    Tensor *history =
        zeroed_state(b, x->type, builder_splice(b, x->shape, last, last + 1, SHAPE(count)));
    Tensor *all = build_concat(b, (Tensor *[]){history, x}, 2, last);
    build_update(b, history, build_slice(b, all, last, x->shape.dim[last], count, 1));
    return all;
}

/* A bool that is false for `wait` runs, and from then on true once in `period`. */
static Tensor *is_due(Builder *b, int64_t wait, int32_t period) {
    Tensor *left = build_state(b, build_number(b, TYPE_I32, (double)wait));
    Tensor *due = build_binary_scalar(b, BINARY_EQUAL, left, 0);
    Tensor *less = build_binary_scalar(b, BINARY_SUB, left, 1);
    build_update(b, left, build_select(b, due, build_number(b, TYPE_I32, period - 1), less));
    return due;
}

static Tensor *delay(Op *op) {
    Tensor *x = tflite_stored(op, 0);
    return build_slice(op->b, with_history(op->b, x, option(op, "delay_length")), -1, 0,
                       shape_last(x->shape), 1);
}

/* Without a prefill, a frame comes out when its last step has come in. */
static Tensor *framer(Op *op) {
    Builder *b = op->b;
    Tensor *x = tflite_stored(op, 0);
    int32_t size = option(op, "frame_size"), hop = option(op, "frame_step");
    if (!hop || hop > size || shape_last(x->shape) < hop || shape_last(x->shape) % hop)
        return builder_fail(b, "it cannot cut %s into frames of %d by steps of %d",
                            tensor_text(b->region, x), size, hop);
    int32_t frames = shape_last(x->shape) / hop,
            missed = option(op, "prefill") ? 0 : (size - 1) / hop;
    op->results[1].tensor = is_due(b, div_ceil(missed, frames), 1);
    x = with_history(b, x, missed ? missed * hop : size - hop);
    return build_frames(b, x, (Framing){0, hop, size, frames, false});
}

/* The first frame stands in for those before it. */
static Tensor *stacker(Op *op) {
    Builder *b = op->b;
    int32_t right = option(op, "stacker_right_context"), period = option(op, "stacker_step");
    int32_t depth = saturate_i32(INT64_C(1) + option(op, "stacker_left_context") + right);
    if (!period || period > depth) return builder_fail(b, "its step must be from 1 to %d", depth);
    Tensor *x = build_reshape(b, tflite_stored(op, 0), SHAPE(1, option(op, "num_channels")));
    Tensor *stack = zeroed_state(b, x->type, SHAPE(depth, shape_last(x->shape)));
    Tensor *pieces[] = {build_slice(b, stack, 0, MIN(1, depth - 1), depth - 1, 1), x};
    Tensor *shifted = build_concat(b, pieces, 2, 0);
    Tensor *next = build_select(b, is_due(b, 1, 1), shifted, x);
    build_update(b, stack, next);
    op->results[1].tensor = is_due(b, right, period);
    return build_reshape(b, next, SHAPE(-1));
}

static Tensor *saturating_sum(Builder *b, Tensor *x, Tensor *y) {
    if (x->type == TYPE_F32) return build_add(b, x, y);
    x = build_cast(b, x, TYPE_I32);
    return tflite_saturate(b, build_add(b, x, build_cast(b, y, TYPE_I32)), TYPE_I16, NO_QUANT);
}

static Tensor *overlap_add(Op *op) {
    Builder *b = op->b;
    Tensor *frames = build_move_axis(b, tflite_stored(op, 0), -2, 0);
    int32_t hop = option(op, "frame_step"), size = shape_last(frames->shape),
            after[LIMIT_RANK] = {0};
    if (!hop || hop > size) return builder_fail(b, "its step must be from 1 to %d", size);
    if (builder_failed(b)) return NULL;
    Tensor *pending =
        zeroed_state(b, frames->type, builder_splice(b, frames->shape, 0, 1, (Shape){0}));
    Scan *scan = scan_begin(b, frames->shape.dim[0], false);
    Builder *body = scan_body(scan);
    Tensor *carried = scan_carry(scan, pending),
           *sum = saturating_sum(body, carried, scan_slice(scan, frames));
    Tensor *done = build_slice(body, sum, -1, 0, hop, 1);
    int32_t before[LIMIT_RANK] = {0}, last = frames->shape.rank - 2;
    before[last] = -hop;
    after[last] = hop;
    scan_next(scan, carried, build_pad(body, sum, before, after, PAD_CONSTANT, 0));
    scan_collect(scan, done);
    scan_end(scan);
    build_update(b, pending, scan_last(scan, carried));
    return build_reshape(b, build_move_axis(b, scan_stack(scan, done), 0, -2),
                         builder_splice(b, pending->shape, last, last + 1, SHAPE(-1)));
}

#define ROW(name, import, inputs, outputs, kind, macc) \
    { "Signal" name, import, inputs, inputs, outputs, {0, 0}, kind, macc, FOREIGN_TYPES }

const OpInfo tflite_signal_operators[] = {
    ROW("Window", window, 2, 1, 0, 1),
    ROW("FftAutoScale", auto_scale, 1, 2, 0, 2),
    ROW("Rfft", transform, 1, 1, SIGNAL_FFT, 10),
    ROW("Irfft", transform, 1, 1, SIGNAL_INVERSE_FFT, 10),
    ROW("Energy", energy, 1, 1, 0, 2),
    ROW("FilterBank", filter_bank, 6, 1, 0, 10),
    ROW("FilterBankSquareRoot", square_root, 2, 1, 0, 10),
    ROW("FilterBankSpectralSubtraction", spectral_subtraction, 1, 2, 0, 3),
    ROW("PCAN", gain_control, 3, 1, 0, 4),
    ROW("FilterBankLog", logarithm, 1, 1, 0, 10),
    ROW("Delay", delay, 1, 1, 0, 0),
    ROW("Framer", framer, 1, 2, 0, 0),
    ROW("Stacker", stacker, 1, 2, 0, 0),
    ROW("OverlapAdd", overlap_add, 1, 1, 0, 1),
    {0},
};
