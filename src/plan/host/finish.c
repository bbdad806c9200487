/* The tables from which the epilogues of runtime/vector/finish.h work. */
#include "plan/host/filters.h"

#include <math.h>
#include <stdlib.h>

typedef union {
    float f;
    int32_t i;
} Word;

typedef struct {
    FloatBounds bounds;
    bool sloped;
    const Tensor *slopes; /* one, or one for each channel; NULL to use `slope` */
    float slope;
} Activation;

static bool is_channel_constant(const Tensor *tensor, int32_t channels) {
    int64_t count = tensor_count(tensor);
    return tensor_is_fixed(tensor) && tensor->type == TYPE_F32 &&
           (count == 1 || (count == channels && shape_last(tensor->shape) == channels));
}

/* The epilogue adds, then clamps, then applies a slope. */
static Activation absorb_followers(const Filters *f, const Tensor **skip) {
    Lowering *l = f->l;
    const Node *last = l->node;
    if (skip && !last->attributes.clamp.on && (*skip = lower_residual(l)))
        last = l->followers[l->absorbed++];
    Activation a = {.bounds = float_bounds(last->attributes.clamp)};
    if (l->absorbed == l->follower_count) return a;
    const Node *next = l->followers[l->absorbed];
    const Tensor *result = next->outputs[0];
    if (next->attributes.clamp.on || next->inputs[0] != last->outputs[0] ||
        tensor_count(result) != tensor_count(last->outputs[0]))
        return a;
    if (next->op == OP_UNARY && next->attributes.unary.kind == UNARY_LEAKY_RELU)
        a.slope = next->attributes.unary.alpha;
    else if (next->op == OP_BINARY && next->attributes.binary == BINARY_PRELU &&
             is_channel_constant(next->inputs[1], f->channels))
        a.slopes = next->inputs[1];
    else
        return a;
    a.sloped = true;
    l->absorbed++;
    return a;
}

/* `entry` points to the channel's lane of the first vector. */
static void float_entry(const Filters *f, const Activation *a, int32_t channel, Word *entry) {
    entry->f = f->bias ? (float)tensor_real(f->bias, channel) : 0;
    entry[ENTRY_SLOPE * f->build->lanes].f =
        a->slopes ? (float)tensor_real(a->slopes, channel % tensor_count(a->slopes)) : a->slope;
}

/* Returns false if finish_int would not be exact for sums from `least` to `most`. */
static bool scale_in_floats(const Finish *finish, Factor factor, int64_t least, int64_t most,
                            int32_t lanes, Word *entry) {
    int32_t low = (int32_t)(finish->low - finish->zero),
            high = (int32_t)(finish->high - finish->zero);
    if (least >= INT32_MIN && most <= INT32_MAX) {
        int32_t first =
            clamp_i32(rescale((int32_t)least, factor.multiplier, factor.exponent), low, high);
        int32_t last =
            clamp_i32(rescale((int32_t)most, factor.multiplier, factor.exponent), low, high);
        entry[ENTRY_POSITIVE * lanes].f = entry[ENTRY_NEGATIVE * lanes].f = (float)first;
        if (first == last) return true;
    }
    /* The two roundings of `rescale` are one, after adding a half and this nudge away from zero. */
    double power = (double)((int64_t)1 << (factor.exponent + 31)) * 0x1p-31;
    double nudge = factor.exponent < 0 ? 0.5 * power : 0;
    double real = factor.multiplier * power * 0x1p-31;
    double coarse = (float)(rint(real * 0x1p24) * 0x1p-24), fine = real - coarse;
    double unsaturated = MIN((double)MAX(-least, most), 300 / real);
    entry[ENTRY_HIGH * lanes].f = (float)coarse;
    entry[ENTRY_LOW * lanes].f = (float)fine;
    entry[ENTRY_POSITIVE * lanes].f = (float)(0.5 + nudge);
    entry[ENTRY_NEGATIVE * lanes].f = (float)(0.5 - nudge);
    return (float)fine == fine && factor.exponent >= -23 && unsaturated < 0x1p24 &&
           unsaturated * fabs(fine) + nudge < 0.5;
}

typedef struct {
    int64_t sum, magnitude;
} Totals;

/* The sum of the distances from `origin`, in the form of the instruction that does just that. */
INLINE int32_t distances(const int8_t *weights, int32_t count, int32_t origin) {
    int32_t sum = 0;
    for (int32_t i = 0; i < count; i++)
        sum += abs((uint8_t)(weights[i] ^ 0x80) - (uint8_t)(origin ^ 0x80));
    return sum;
}

INLINE void add_weights(Totals *totals, const int8_t *weights, int32_t count, int32_t zero) {
    totals->sum += count * (INT8_MAX - zero) - distances(weights, count, INT8_MAX);
    totals->magnitude += distances(weights, count, zero);
}

/* In short pieces of a fixed length, which compilers vectorise. */
static Totals totals_of(const Filters *f, int32_t channel) {
    enum { PIECE = 32 };
    const int8_t *weights = (const int8_t *)tensor_data(f->weights) + (int64_t)channel * f->taps;
    Totals totals = {0};
    int32_t i = 0;
    for (; i + PIECE <= f->taps; i += PIECE)
        add_weights(&totals, weights + i, PIECE, f->weights->quant.zero);
    add_weights(&totals, weights + i, f->taps - i, f->weights->quant.zero);
    return totals;
}

/* The kernels multiply stored bytes, so the input's zero point goes into the bias. */
static bool int_entry(const Filters *f, const Finish *finish, int32_t channel, Word *entry) {
    const int32_t zero = f->in->quant.zero;
    const Totals totals = totals_of(f, channel);
    int64_t bias = f->bias ? element_get_int(f->bias->type, tensor_data(f->bias), channel) : 0;
    entry->i =
        (int32_t)(uint32_t)(bias - totals.sum * (zero + (f->size == 1 ? f->build->dot_offset : 0)));
    int64_t middle = bias - totals.sum * zero;
    return scale_in_floats(finish, conv_factor(f->l->node, channel),
                           middle - 128 * totals.magnitude, middle + 128 * totals.magnitude,
                           f->build->lanes, entry);
}

static int8_t int_block(const Filters *f, const Finish *finish, int32_t first, int32_t count,
                        Word *entry) {
    bool exact = true;
    for (int32_t i = 0; i < count; i++)
        exact &= int_entry(f, finish, (first + i) % f->channels, entry + i);
    if (exact) return finish->low >= finish->zero ? SCALE_POSITIVE : SCALE_SIGNED;
    for (int32_t i = 0; i < count; i++) {
        Factor factor = conv_factor(f->l->node, (first + i) % f->channels);
        entry[ENTRY_HIGH * f->build->lanes + i].i = factor.multiplier;
        entry[ENTRY_LOW * f->build->lanes + i].i = factor.exponent;
    }
    return SCALE_WIDE;
}

Finish filters_finish(const Filters *f, int32_t groups, const Tensor **skip) {
    Lowering *l = f->l;
    Finish finish = {0};
    Activation a = {0};
    if (f->ints) {
        IntBounds bounds = int_bounds(l->node);
        finish = (Finish){.zero = WHOLE_BASE + (float)l->node->outputs[0]->quant.zero,
                          .low = WHOLE_BASE + (float)bounds.low,
                          .high = WHOLE_BASE + (float)bounds.high};
    } else {
        a = absorb_followers(f, skip);
        finish.steps = (a.bounds.low > -INFINITY ? FINISH_LOW : 0) |
                       (a.bounds.high < INFINITY ? FINISH_HIGH : 0) | (a.sloped ? FINISH_SLOPE : 0);
        finish.low = a.bounds.low;
        finish.high = a.bounds.high;
    }
    const int32_t lanes = f->build->lanes, each = f->channels * f->fold / groups;
    int64_t blocks = groups * div_ceil(each, lanes),
            words = lanes * (f->ints ? INT_ENTRY_VECTORS : FLOAT_ENTRY_VECTORS);
    Word *table = region_alloc_aligned(l->region, (size_t)(blocks * words) * sizeof *table),
         *entry = table;
    int8_t *modes = NEW_ARRAY(l->region, int8_t, blocks), *mode = modes;
    for (int32_t group = 0; group < groups; group++) {
        for (int32_t done = 0; done < each; done += lanes, entry += words) {
            int32_t first = group * each + done, count = MIN(lanes, each - done);
            if (f->ints)
                *mode++ = int_block(f, &finish, first, count, entry);
            else
                for (int32_t i = 0; i < count; i++)
                    float_entry(f, &a, (first + i) % f->channels, entry + i);
        }
    }
    finish.table =
        lower_constant_aligned(l, f->ints ? TYPE_I32 : TYPE_F32, table, blocks * words, 4 * lanes);
    if (f->ints) finish.modes = lower_constant(l, TYPE_I8, modes, blocks);
    return finish;
}
