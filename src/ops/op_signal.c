/* The integer steps of TFLite Micro's audio front end. Composed of other operators, most would take
 * dozens of nodes on 64-bit numbers. */
#include "ops/operators.h"
#include "ops/spectrum.h"
#include "runtime/portable/fft_fixed.h"
#include "runtime/portable/signal.h"

DEFINE_LAYOUT(SignalStep, SIGNAL_STEP_FIELDS)
DEFINE_LAYOUT(FixedFft, FIXED_FFT_FIELDS)
DEFINE_KERNEL(signal_window, SignalStep)
DEFINE_KERNEL(signal_headroom, SignalStep)
DEFINE_KERNEL(signal_scale_up, SignalStep)
DEFINE_KERNEL(signal_energy, SignalStep)
DEFINE_KERNEL(signal_bank, SignalStep)
DEFINE_KERNEL(signal_root, SignalStep)
DEFINE_KERNEL(signal_noise, SignalStep)
DEFINE_KERNEL(signal_denoise, SignalStep)
DEFINE_KERNEL(signal_gain, SignalStep)
DEFINE_KERNEL(signal_log, SignalStep)
DEFINE_KERNEL(real_fft_i16, FixedFft)
DEFINE_KERNEL(real_fft_i32, FixedFft)

/* For an operand's least number of elements. */
enum { AS_FIRST = -1 };

static const struct Step {
    const Kernel *kernel;
    Type result;
    int work; /* for each element of the first input */
    struct {
        Type type;
        int least; /* 0 if there is no such operand */
    } operands[3];
} steps[] = {
    [SIGNAL_WINDOW] = {&kernel_signal_window, TYPE_I16, 12, {{TYPE_I16, 1}, {TYPE_I16, 1}}},
    [SIGNAL_HEADROOM] = {&kernel_signal_headroom, TYPE_I32, 10, {{TYPE_I16, 1}}},
    [SIGNAL_SCALE_UP] = {&kernel_signal_scale_up, TYPE_I16, 8, {{TYPE_I16, 1}, {TYPE_I32, 1}}},
    [SIGNAL_ENERGY] = {&kernel_signal_energy, TYPE_I32, 5, {{TYPE_I16, 2}}},
    [SIGNAL_BANK] = {&kernel_signal_bank,
                     TYPE_I64,
                     15,
                     {{TYPE_I32, 1}, {TYPE_I16, 1}, {TYPE_I16, 3}}},
    [SIGNAL_ROOT] = {&kernel_signal_root, TYPE_I32, 400, {{TYPE_I64, 1}, {TYPE_I32, 1}}},
    [SIGNAL_NOISE] = {&kernel_signal_noise,
                      TYPE_I32,
                      25,
                      {{TYPE_I32, 1}, {TYPE_I32, AS_FIRST}, {TYPE_I32, 4}}},
    [SIGNAL_DENOISE] = {&kernel_signal_denoise,
                        TYPE_I32,
                        25,
                        {{TYPE_I32, 1}, {TYPE_I32, AS_FIRST}}},
    [SIGNAL_GAIN] = {&kernel_signal_gain,
                     TYPE_I32,
                     70,
                     {{TYPE_I32, 1}, {TYPE_I32, AS_FIRST}, {TYPE_I16, 125}}},
    [SIGNAL_LOG] = {&kernel_signal_log, TYPE_I16, 70, {{TYPE_I32, 1}, {TYPE_I16, 129}}},
};

static bool infer_transform(const Inference *in) {
    const SignalAttributes *a = &in->node->attributes.signal;
    const Tensor *x = in->node->inputs[0];
    Shape shape = x->shape;
    bool inverse = a->kind == SIGNAL_INVERSE_FFT;
    REQUIRE(a->length >= 4 && a->length <= LIMIT_FFT && !(a->length & (a->length - 1)),
            "the length of an integer FFT must be a power of two from 4 to %d, not %d", LIMIT_FFT,
            a->length);
    REQUIRE((x->type == TYPE_I16 || x->type == TYPE_I32) && shape.rank &&
                (inverse ? shape_last(shape) == a->length + 2 : shape_last(shape) <= a->length),
            "an integer FFT of length %d cannot take %s", a->length, infer_text(in, 0));
    shape.dim[shape.rank - 1] = inverse ? a->length : a->length + 2;
    return infer_result(in, x->type, shape, (Quant){0});
}

static bool spans_fit(Tensor *const *x) {
    const int16_t *span = tensor_is_fixed(x[2]) ? tensor_data(x[2]) : NULL;
    bool fit = span && shape_last(x[2]->shape) == 3;
    for (int64_t i = 0; fit && i < tensor_count(x[2]); i += 3)
        for (int k = 0; k < 2 && span[i + 2] > 0; k++)
            fit &= span[i + k] >= 0 && span[i + k] + span[i + 2] <= tensor_count(x[k]);
    return fit;
}

static bool infer_signal(const Inference *in) {
    const SignalAttributes *a = &in->node->attributes.signal;
    if (a->kind >= SIGNAL_FFT) return infer_transform(in);
    const struct Step *step = &steps[a->kind];
    Tensor *const *x = in->node->inputs;
    Shape shape = x[0]->shape;
    for (int i = 0; i < COUNT_OF(step->operands); i++) {
        int64_t least = step->operands[i].least;
        REQUIRE(!least == (i >= in->node->input_count), "it cannot take %d inputs",
                in->node->input_count);
        REQUIRE(!least || (x[i]->type == step->operands[i].type &&
                           tensor_count(x[i]) >= (least == AS_FIRST ? shape_count(shape) : least)),
                "its operand %s has the wrong type, or is too short", infer_text(in, i));
    }
    REQUIRE((uint32_t)a->shift < 32 && (uint32_t)a->fraction_bits < 32,
            "it cannot shift by %d and %d bits", a->shift, a->fraction_bits);
    REQUIRE(a->kind != SIGNAL_WINDOW || shape_count(shape) % tensor_count(x[1]) == 0,
            "the window %s does not fit %s", infer_text(in, 1), infer_text(in, 0));
    REQUIRE(a->kind != SIGNAL_BANK || spans_fit(x),
            "its channels must be constant, and lie within the spectrum and the weights");
    if (a->kind == SIGNAL_HEADROOM) shape = (Shape){0};
    if (a->kind == SIGNAL_ENERGY) shape = SHAPE((int32_t)shape_count(shape) / 2);
    if (a->kind == SIGNAL_BANK) shape = SHAPE((int32_t)tensor_count(x[2]) / 3);
    return infer_result(in, step->result, shape, (Quant){0});
}

static const void *fixed_twiddles(Lowering *l, Type type, int32_t points, bool inverse) {
    int32_t count = points + points / 2;
    void *twiddles = NEW_ARRAY(l->region, int32_t, 2 * count);
    double one = (double)type_info(type)->highest;
    for (int32_t i = 0; i < count; i++) {
        double angle =
            i < points ? 2 * M_PI * i / points : M_PI * ((i - points + 1.0) / points + 0.5);
        element_set(type, twiddles, 2 * (int64_t)i, floor(0.5 + one * cos(angle)));
        element_set(type, twiddles, 2 * (int64_t)i + 1,
                    floor(0.5 + one * sin(inverse ? angle : -angle)));
    }
    return lower_constant(l, type, twiddles, 2 * (int64_t)count);
}

static void lower_transform(Lowering *l) {
    const SignalAttributes *a = &l->node->attributes.signal;
    const Tensor *x = l->node->inputs[0];
    FixedFft *p = lower_begin(l, x->type == TYPE_I16 ? &kernel_real_fft_i16 : &kernel_real_fft_i32,
                              (int32_t)tensor_count(x) / shape_last(x->shape));
    p->size = shape_last(x->shape);
    p->points = a->length / 2;
    p->is_inverse = a->kind == SIGNAL_INVERSE_FFT;
    int32_t radices[16], *places = NEW_ARRAY(l->region, int32_t, p->points);
    for (int32_t i = 0, left = p->points; left > 1; left /= 4) radices[i++] = MIN(left, 4);
    for (int32_t k = 0; k < p->points; k++) places[k] = digits_reversed(k, p->points, radices);
    p->places = lower_constant(l, TYPE_I32, places, p->points);
    p->twiddles = fixed_twiddles(l, x->type, p->points, p->is_inverse);
    lower_read_rows(l, &p->in, x, false);
    lower_write(l, &p->out);
    lower_work(l, 2 * fft_work(a->length));
}

static void lower_signal(Lowering *l) {
    const Node *node = l->node;
    const SignalAttributes *a = &node->attributes.signal;
    if (a->kind >= SIGNAL_FFT) {
        lower_transform(l);
        return;
    }
    SignalStep *p = lower_begin(l, steps[a->kind].kernel, 1);
    *p = (SignalStep){.count = (int32_t)tensor_count(node->outputs[0]),
                      .period = (int32_t)tensor_count(node->inputs[a->kind == SIGNAL_WINDOW]),
                      .shift = a->shift,
                      .fraction_bits = a->fraction_bits,
                      .factor = a->factor,
                      .clamps = a->clamps};
    Rows *views[] = {&p->in, &p->second, &p->third};
    for (int i = 0; i < MIN(node->input_count, COUNT_OF(views)); i++)
        lower_read_whole(l, views[i], node->inputs[i]);
    lower_write(l, &p->out);
    lower_work(l, steps[a->kind].work * (double)tensor_count(node->inputs[0]));
}

static void describe_signal(const Node *node, Text *text) {
    SignalKind kind = node->attributes.signal.kind;
    text_format(text, " %s",
                kind == SIGNAL_FFT           ? "fft"
                : kind == SIGNAL_INVERSE_FFT ? "inverse_fft"
                                             : steps[kind].kernel->name + strlen("signal_"));
}

const Operator op_signal = {"signal", 1, 3, 0, infer_signal, lower_signal, describe_signal, NULL};
