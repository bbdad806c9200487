/* Convolutions whose one window is their whole input, and projections, as runtime/vector/dense.h
 * takes them. */
#include "backend/vector/filters.h"

DEFINE_LAYOUT(VectorDense, VECTOR_DENSE_FIELDS)

/* How the weights are read. A piece is those of one channel that meet one word of the input. */
typedef struct {
    const char *kernel;
    Type type; /* in which they print */
    int32_t weight_bytes, piece_bytes;
} Form;

static const Form floats = {"packed_dense_f32", TYPE_F32, 4, 4},
                  halves = {"packed_dense_f16", TYPE_I16, 2, 2},
                  scaled = {"packed_dense_scaled", TYPE_I8, 1, 1},
                  digits = {"packed_dense_digits", TYPE_I32, 1, 4};

static int32_t blocks_of(const Filters *f) {
    return (int32_t)div_ceil(f->channels, f->build->lanes);
}

/* Splitting the input must pay, and the products of a digit must add up within a word. */
static bool takes_digits(const Filters *f) {
    return !f->ints && f->weights->type == TYPE_I8 && !f->build->dot_widens && blocks_of(f) > 1 &&
           f->taps >= 32 && f->taps < 1 << 16;
}

static Form form_of(const Filters *f) {
    if (f->ints) return (Form){"packed_dense_i8", TYPE_I32, 1, 4 / f->size};
    if (f->weights->type == TYPE_I8) return takes_digits(f) ? digits : scaled;
    return tensor_is_encoded_as(f->weights, ENCODING_FLOAT16) ? halves : floats;
}

static int32_t words_of(const Filters *f) {
    return (int32_t)div_ceil((int64_t)f->taps * (takes_digits(f) ? 1 : f->size), 4);
}

static int64_t packed_bytes(const Filters *f, Form form) {
    return (int64_t)blocks_of(f) * f->build->lanes * words_of(f) * form.piece_bytes;
}

static bool choose(const Problem *p, Filters *f) {
    const Geometry *g = &p->geometry;
    if (g->height != g->in_height || g->width != g->in_width || !filters_open(f, p)) return false;
    if (f->ints && f->build->dot_widens) f->size = 2;
    return true;
}

static Cost cost_of(const Filters *f, Form form) {
    return (Cost){40, blocks_of(f) * (6 + 0.25 * words_of(f)) + (double)packed_bytes(f, form) / 64,
                  1};
}

static double cost(Problem *problem, const Method *method) {
    (void)method;
    Filters f;
    return choose(problem, &f) ? cost_of_rows(cost_of(&f, form_of(&f)), 1) : DECLINED;
}

/* NULL unless each is a finite float16. */
static const void *as_halves(Region *region, const Tensor *weights) {
    const int64_t count = tensor_count(weights);
    const float *values = tensor_data(weights);
    uint16_t *bits = NEW_ARRAY(region, uint16_t, count);
    for (int64_t i = 0; i < count; i++) {
        bits[i] = float_to_half(values[i]);
        if (half_to_float(bits[i]) != values[i] || !isfinite(values[i])) return NULL;
    }
    return bits;
}

/* Of the weights, or of `narrow` ones that stand for them. */
static void pack(const Filters *f, VectorDense *p, Form form, const uint8_t *narrow) {
    const int32_t lanes = f->build->lanes, blocks = blocks_of(f);
    const int64_t bytes = packed_bytes(f, form), row = (int64_t)f->taps * form.weight_bytes;
    uint8_t *packed = region_alloc_aligned(f->l->region, (size_t)bytes), *to = packed;
    for (int32_t block = 0, width; block < blocks; block += width / lanes, p->parts.end++) {
        width = lanes * (blocks - block >= DENSE_BLOCKS ? DENSE_BLOCKS : 1);
        const int32_t first = block * lanes, count = MIN(width, f->channels - first);
        if (narrow)
            interleave_pieces(to, width, narrow + first * row, count, row, form.piece_bytes);
        else
            tensor_interleave_rows(f->weights, first, count, (float *)to, width);
        to += (int64_t)width * p->words * form.piece_bytes;
    }
    p->weights =
        lower_constant_aligned(f->l, form.type, packed, bytes / type_size(form.type), 4 * lanes);
}

static const float *lower_scales(const Filters *f) {
    float *scales = NEW_ARRAY(f->l->region, float, f->channels);
    for (int32_t c = 0; c < f->channels; c++) scales[c] = tensor_scale(f->weights, c);
    return lower_constant(f->l, TYPE_F32, scales, f->channels);
}

static void prepare_digits(const Filters *f, VectorDense *p) {
    const int32_t lanes = f->build->lanes, count = blocks_of(f) * lanes;
    int32_t *offsets = NEW_ARRAY(f->l->region, int32_t, count);
    for (int32_t c = 0; c < f->channels; c++)
        offsets[c] = (int32_t)(-f->build->dot_offset * filters_sum(f, c));
    p->offsets = lower_constant(f->l, TYPE_I32, offsets, count);
    lower_memory(f->l, &p->staged, ACCESS_SCRATCH, 8 * round_up(f->taps, lanes));
}

/* Begins the call, and packs the weights. */
static VectorDense *begin_call(const Filters *f, const char *kernel, int32_t rows,
                               const Tensor **skip) {
    Lowering *l = f->l;
    Region *temporaries = region_child(l->region);
    Form form = form_of(f);
    const void *narrow = form.weight_bytes == 1   ? tensor_data(f->weights)
                         : form.weight_bytes == 2 ? as_halves(temporaries, f->weights)
                                                  : NULL;
    if (!narrow) form = floats;
    VectorDense *p = lower_begin(
        l, build_kernel(l->region, f->build, kernel ? kernel : form.kernel, layout_VectorDense),
        rows);
    p->epilogue = filters_epilogue(f, 1, skip);
    p->depth = f->taps;
    p->words = words_of(f);
    p->channels = f->channels;
    pack(f, p, form, narrow);
    region_free(temporaries);
    if (f->ints)
        lower_memory(l, &p->staged, ACCESS_SCRATCH, 4 * round_up(p->words, f->build->lanes));
    l->call->cost = cost_of(f, form);
    l->call->macs = tensor_count(f->in) * f->channels;
    return p;
}

static void lower(Problem *problem, const Method *method) {
    (void)method;
    Lowering *l = problem->l;
    Filters f;
    if (!choose(problem, &f)) return;
    const Tensor *skip = NULL;
    VectorDense *p = begin_call(&f, NULL, 1, &skip);
    if (problem->needs & WITH_BYTE_WEIGHTS) p->scales = lower_scales(&f);
    if (takes_digits(&f)) prepare_digits(&f, p);
    lower_read_whole(l, &p->in, f.in);
    if (skip) lower_read_rows(l, &p->skip, skip, true);
    lower_write(l, &p->out);
}

static Filters projection_filters(const Problem *p) {
    Tensor *const *inputs = p->node->inputs;
    return (Filters){.l = p->l,
                     .build = build_of(p),
                     .in = p->x,
                     .weights = inputs[1],
                     .bias = inputs[2],
                     .ints = true,
                     .size = 1 + build_of(p)->dot_widens,
                     .channels = inputs[1]->shape.dim[0],
                     .taps = shape_last(p->x->shape),
                     .bundle = 1};
}

static double projection_cost(Problem *problem, const Method *method) {
    (void)method;
    const Filters f = projection_filters(problem);
    if (!f.taps || packed_bytes(&f, form_of(&f)) > INT32_MAX) return DECLINED;
    return cost_of_rows(cost_of(&f, form_of(&f)), (int32_t)(tensor_count(f.in) / f.taps));
}

static void lower_projection(Problem *problem, const Method *method) {
    Lowering *l = problem->l;
    const Filters f = projection_filters(problem);
    VectorDense *p = begin_call(&f, method->details, shape_rows(f.in->shape), NULL);
    p->vectors = (int32_t)tensor_count(f.in) / f.taps / l->call->rows;
    l->call->cost.row *= p->vectors;
    lower_read_rows(l, &p->in, f.in, false);
    if (l->node->input_count > 3) lower_read_rows(l, &p->skip, l->node->inputs[3], true);
    lower_write(l, &p->out);
}

const Method vector_dense[] = {
    {"vector-dense", OP_CONV, KIND(CONV_PLAIN), WITH_FLOAT32 | WITH_BYTE_WEIGHTS, .cost = cost,
     .lower = lower},
    {"vector-dense", OP_CONV, KIND(CONV_PLAIN), WITH_INT8, .cost = cost, .lower = lower},
    {"vector-dense", OP_PROJECT, ANY_KIND, WITH_INT8 | WITH_INT16, 0, projection_cost,
     lower_projection, "packed_project_i8"},
    {0},
};
