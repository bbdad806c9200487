/* From samples to spectra: frames, the real FFT, and the filter bank that follows it. */
#include "ops/operators.h"
#include "ops/spectrum.h"
#include "runtime/portable/move.h"

DEFINE_LAYOUT(Copy, COPY_FIELDS)
DEFINE_LAYOUT(FilterBank, FILTER_BANK_FIELDS)
DEFINE_KERNEL(copy_strided, Copy)
DEFINE_KERNEL(real_fft, Fft)
DEFINE_KERNEL(filter_bank, FilterBank)

_Static_assert(FFT_COMPLEX == SPECTRUM_COMPLEX && FFT_POWER == SPECTRUM_POWER,
               "the kernel numbers the forms as the graph does");

/* Gives the input's shape with frames in place of its samples, and then the axes of `item`. */
static bool infer_framing(const Inference *in, bool may_pad, Shape item, Shape *shape) {
    const Framing *f = &in->node->attributes.spectrum.framing;
    *shape = in->node->inputs[0]->shape;
    REQUIRE(shape->rank && shape->rank + item.rank <= LIMIT_RANK, "cannot cut %s into frames",
            infer_text(in, 0));
    REQUIRE(f->size > 0 && f->hop > 0 && f->count > 0,
            "the frames' size (%d), step (%d) and number (%d) must be positive", f->size, f->hop,
            f->count);
    int64_t samples = shape_last(*shape),
            end = f->first + (f->count - INT64_C(1)) * f->hop + f->size;
    int64_t padding = !may_pad ? 0 : f->reflects ? samples - 1 : LIMIT_WINDOW;
    REQUIRE(f->first >= -padding && end <= samples + padding,
            "frames from sample %d to %lld reach too far outside %s", f->first, (long long)end,
            infer_text(in, 0));
    shape->dim[shape->rank - 1] = f->count;
    for (int k = 0; k < item.rank; k++) shape->dim[shape->rank++] = item.dim[k];
    return true;
}

/* A call's rows are its signals if it has several, and else its frames. */
typedef struct {
    int32_t signals, rows, frames, row_hop;
} FrameRows;

static FrameRows frame_rows(const Node *node) {
    const Framing *f = &node->attributes.spectrum.framing;
    int32_t signals = (int32_t)tensor_count(node->inputs[0]) / shape_last(node->inputs[0]->shape);
    return signals > 1 ? (FrameRows){signals, signals, f->count, 0}
                       : (FrameRows){1, f->count, 1, f->count > 1 ? f->hop : 0};
}

static void read_signals(Lowering *l, Rows *view, FrameRows rows) {
    lower_read(l, view, l->node->inputs[0], rows.signals, (Reach){rows.signals > 1, 1, 0, 0});
}

static void describe_frames(const Node *node, Text *text) {
    const Framing *f = &node->attributes.spectrum.framing;
    text_format(text, " first=%d hop=%d size=%d%s", f->first, f->hop, f->size,
                f->reflects ? " reflect" : "");
}

static bool infer_frames(const Inference *in) {
    Shape shape;
    return infer_framing(in, false, SHAPE(in->node->attributes.spectrum.framing.size), &shape) &&
           infer_moved(in, shape);
}

static void lower_frames(Lowering *l) {
    const Framing *f = &l->node->attributes.spectrum.framing;
    FrameRows rows = frame_rows(l->node);
    Copy *p = lower_begin(l, &kernel_copy_strided, rows.rows);
    *p = (Copy){.size = type_size(l->node->inputs[0]->type),
                .row_step = rows.signals > 1,
                .in_start = f->first,
                .in_advance = rows.row_hop,
                .extent = {.count = f->size, .runs = rows.frames, .blocks = 1},
                .in_strides = {.step = 1, .run = f->hop},
                .out_strides = {.step = 1, .run = f->size}};
    read_signals(l, &p->in, rows);
    lower_write(l, &p->out);
    lower_work(l, rows.frames * (25 + 0.4 * f->size * p->size));
}

const Operator op_frames = {"frames", 1, 1, 0, infer_frames, lower_frames, describe_frames, NULL};

static bool infer_fft(const Inference *in) {
    const SpectrumAttributes *a = &in->node->attributes.spectrum;
    const Tensor *x = in->node->inputs[0], *window = in->node->inputs[in->node->input_count - 1];
    REQUIRE(x->type == TYPE_F32 || x->type == TYPE_I16, "an FFT cannot take %s", infer_text(in, 0));
    REQUIRE(a->length <= LIMIT_FFT, "an FFT of length %d is past the limit of %d", a->length,
            LIMIT_FFT);
    REQUIRE(a->length >= a->framing.size, "frames of %d samples do not fit an FFT of length %d",
            a->framing.size, a->length);
    REQUIRE(in->node->input_count == 1 ||
                (window->type == TYPE_F32 && shape_equal(window->shape, SHAPE(a->framing.size))),
            "the window, %s, does not fit frames of %d samples", infer_text(in, 1),
            a->framing.size);
    Shape bins = {a->form == SPECTRUM_COMPLEX ? 2 : 1, {a->length / 2 + 1, 2}}, shape;
    return infer_framing(in, true, bins, &shape) && infer_result(in, TYPE_F32, shape, (Quant){0});
}

static int32_t take_factors(int32_t *n, int32_t factor) {
    int32_t count = 0;
    for (; *n % factor == 0; *n /= factor) count++;
    return count;
}

/* The parameters that say which passes there are. */
static Fft passes_of(int32_t length) {
    int32_t points = length % 2 ? length : length / 2;
    Fft p = {.length = length, .points = points, .rough = points};
    p.fives = take_factors(&p.rough, 5);
    p.threes = take_factors(&p.rough, 3);
    p.fours = take_factors(&p.rough, 4) - (points % 4 == 0);
    p.twos = take_factors(&p.rough, 2);
    return p;
}

bool fft_fits_lanes(int32_t length, int32_t lanes) {
    return length % (2 * lanes) == 0 && passes_of(length).rough == 1;
}

double fft_work(int32_t length) {
    Fft p = passes_of(length);
    return p.points * (40 + 8.0 * (p.rough - 1) + 8 * log2(p.points));
}

int32_t digits_reversed(int32_t k, int32_t points, const int32_t *radices) {
    int32_t place = 0;
    for (; points > 1; k /= *radices++) place += k % *radices * (points /= *radices);
    return place;
}

static void put_root(float *to, int32_t lanes, int64_t numerator, int32_t denominator) {
    double angle = -2 * M_PI * (double)numerator / denominator;
    to[0] = (float)cos(angle);
    to[lanes] = (float)sin(angle);
}

static void lower_fft_tables(Lowering *l, Fft *p, int32_t lanes) {
    int32_t radices[32], counts[] = {p->rough > 1, p->fives, p->threes, p->twos, p->fours};
    int passes = 0;
    for (int i = 0; i < COUNT_OF(counts); i++)
        for (int n = 0; n < counts[i]; n++)
            radices[passes++] = (int32_t[]){p->rough, 5, 3, 2, 4}[i];
    radices[passes] = 4;

    float *twiddles = NEW_ARRAY(l->region, float, 2 * (p->points + p->rough)), *w = twiddles;
    for (int32_t j = 0; p->rough > 1 && j < p->rough; j++, w += 2) put_root(w, 1, j, p->rough);
    for (int32_t pass = 0, span = p->points; pass < passes; span /= radices[pass++])
        for (int32_t k = 0; k < span / radices[pass]; k += lanes)
            for (int32_t j = 1; j < radices[pass]; j++, w += 2 * lanes)
                for (int32_t lane = 0; lane < lanes; lane++)
                    put_root(w + lane, lanes, (int64_t)j * (k + lane), span);
    p->twiddles = lower_constant(l, TYPE_F32, twiddles, MAX(w - twiddles, 1));

    int32_t *places = NEW_ARRAY(l->region, int32_t, p->points);
    for (int32_t k = 0; k < p->points; k++) {
        int32_t place = digits_reversed(k, p->points, radices);
        places[k] = 2 * place - place % lanes;
    }
    p->places = lower_constant(l, TYPE_I32, places, p->points);

    float *turns = NEW_ARRAY(l->region, float, p->points + 1);
    for (int32_t k = 1; k <= p->points / 2; k++) put_root(turns + 2 * k - 2, 1, -k, p->length);
    for (int32_t i = 0; i < p->points; i++) turns[i] /= 2;
    if (p->length % 2 == 0) p->turns = lower_constant(l, TYPE_F32, turns, p->points);
}

void lower_fft_in_lanes(Lowering *l, const Kernel *kernel, int32_t lanes) {
    const SpectrumAttributes *a = &l->node->attributes.spectrum;
    const Tensor *x = l->node->inputs[0];
    FrameRows rows = frame_rows(l->node);
    Fft *p = lower_begin(l, kernel, rows.rows);
    *p = passes_of(a->length);
    p->is_int16 = x->type == TYPE_I16;
    p->samples = shape_last(x->shape);
    p->reflects = a->framing.reflects;
    p->first = a->framing.first;
    p->row_hop = rows.row_hop;
    p->hop = a->framing.hop;
    p->frames = rows.frames;
    p->size = a->framing.size;
    p->form = (int32_t)a->form;
    lower_fft_tables(l, p, lanes);
    read_signals(l, &p->in, rows);
    if (l->node->input_count > 1) lower_read_whole(l, &p->window, l->node->inputs[1]);
    lower_memory(l, &p->work, ACCESS_SCRATCH,
                 8 * (int64_t)(p->points + (p->rough > 1 ? p->rough : 0)));
    lower_write(l, &p->out);
    lower_work(l, rows.frames * fft_work(a->length));
    l->call->specialise = true;
}

static void lower_fft(Lowering *l) {
    lower_fft_in_lanes(l, &kernel_real_fft, 1);
}

static void describe_fft(const Node *node, Text *text) {
    static const char *const forms[] = {"complex", "power", "magnitude"};
    describe_frames(node, text);
    text_format(text, " length=%d %s", node->attributes.spectrum.length,
                forms[node->attributes.spectrum.form]);
}

const Operator op_fft = {"fft", 1, 2, 0, infer_fft, lower_fft, describe_fft, NULL};

static bool infer_filter_bank(const Inference *in) {
    Tensor *const *x = in->node->inputs;
    Shape shape = x[0]->shape;
    int32_t channels = x[1]->shape.dim[0];
    bool fits = shape.rank && shape_equal(x[1]->shape, SHAPE(channels, shape_last(shape))) &&
                (in->node->input_count == 2 || tensor_count(x[2]) == channels);
    for (int i = 0; i < in->node->input_count; i++)
        fits = fits && x[i]->type == TYPE_F32 && (!i || tensor_is_fixed(x[i]));
    REQUIRE(fits, "the filters %s do not fit %s", infer_text(in, 1), infer_text(in, 0));
    shape.dim[shape.rank - 1] = channels;
    return infer_moved(in, shape);
}

static void lower_filter_bank(Lowering *l) {
    Tensor *const *x = l->node->inputs;
    FilterBank *p = lower_begin(l, &kernel_filter_bank, shape_rows(x[0]->shape));
    p->channels = x[1]->shape.dim[0];
    p->depth = x[1]->shape.dim[1];
    p->vectors = (int32_t)tensor_count(x[0]) / p->depth / l->call->rows;
    int32_t *spans = NEW_ARRAY(l->region, int32_t, 2 * p->channels), count = 0;
    float *weights = NEW_ARRAY(l->region, float, tensor_count(x[1]));
    const float *row = tensor_data(x[1]);
    for (int32_t c = 0; c < p->channels; c++, row += p->depth) {
        int32_t first = 0, end = p->depth;
        while (end && row[end - 1] == 0) end--;
        while (first < end && row[first] == 0) first++;
        spans[2 * c] = first;
        spans[2 * c + 1] = end - first;
        while (first < end) weights[count++] = row[first++];
    }
    p->spans = lower_constant(l, TYPE_I32, spans, 2 * (int64_t)p->channels);
    p->weights = lower_constant(l, TYPE_F32, weights, MAX(count, 1));
    if (l->node->input_count > 2)
        p->bias = lower_constant(l, TYPE_F32, tensor_data(x[2]), p->channels);
    lower_read_rows(l, &p->in, x[0], false);
    lower_write(l, &p->out);
    l->call->macs = (int64_t)count * p->vectors * l->call->rows;
    lower_work(l, p->vectors * (8.0 * count + 15.0 * p->channels));
}

const Operator op_filter_bank = {"filter_bank",     2,    3,   0, infer_filter_bank,
                                 lower_filter_bank, NULL, NULL};
