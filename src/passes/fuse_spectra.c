/* Exporters spell a spectrogram out: frames by a gather, a window, padding, the FFT, the squares of
 * its two parts, and a dense matrix of mel filters. This leaves one FFT that reads the signal where
 * it lies, and a filter bank. How the data is moved in between differs from one exporter to the
 * next, so the moves are not matched: they are made on the elements' numbers, to see where each
 * ends up. */
#include "base/arithmetic.h"
#include "build/spectra.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

enum { MOST_MOVES = 24, MOST_TRACED = 1 << 22, MOST_COMPARED = 1 << 24 };

static bool only_moves(const Node *node) {
    if (!node || tensor_count(node->outputs[0]) > MOST_TRACED) return false;
    if (node->op == OP_PAD) return node->attributes.pad.value == 0;
    if (node->op == OP_GATHER) return node->inputs[1]->role == ROLE_CONSTANT;
    return node->op == OP_RESHAPE || node->op == OP_COPY || node->op == OP_CONCAT ||
           node->op == OP_FRAMES;
}

typedef struct {
    Builder *b;
    const Tensor *source;
    Tensor *stand_in;
    int moves_left;
} Replay;

/* The moves that make x of the source, made on its stand-in. NULL if x is made in another way. */
static Tensor *replay(Replay *r, const Tensor *x) {
    if (x == r->source) return r->stand_in;
    const Node *node = x->producer;
    if (!only_moves(node) || r->moves_left-- <= 0) return NULL;
    Tensor **inputs = NEW_ARRAY(r->b->region, Tensor *, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = i && node->op == OP_GATHER ? node->inputs[i] : replay(r, node->inputs[i]);
        if (!inputs[i]) return NULL;
    }
    return build_node(r->b, node->op, &node->attributes, inputs, node->input_count);
}

/* For each element of x, its index in the source, counting from 1; 0 is padding. Or NULL. */
static const int32_t *trace(Region *region, const Tensor *x, const Tensor *source) {
    int64_t count = tensor_count(source);
    if (count > MOST_TRACED) return NULL;
    Builder *b = builder_new(region, NEW(region, Error));
    int32_t *numbers = NEW_ARRAY(region, int32_t, count);
    for (int32_t i = 0; i < count; i++) numbers[i] = i + 1;
    Tensor *stand_in = build_constant(b, TYPE_I32, source->shape, NO_QUANT, numbers);
    const Tensor *moved = replay(&(Replay){b, source, stand_in, MOST_MOVES}, x);
    return moved && !builder_failed(b) ? tensor_data(moved) : NULL;
}

/* An FFT's operands, as far back as they have been followed. */
typedef struct {
    Tensor *x, *window;
    SpectrumAttributes spectrum;
} Transform;

static bool pads_only_the_end(const Node *pad) {
    const Tensor *x = pad->inputs[0], *y = pad->outputs[0];
    return only_moves(pad) && !pad->attributes.pad.before[x->shape.rank - 1] &&
           tensor_count(x) / shape_last(x->shape) == tensor_count(y) / shape_last(y->shape);
}

static bool is_binary(const Node *node, BinaryKind kind) {
    return node && node->op == OP_BINARY && node->attributes.binary == kind &&
           !node->attributes.clamp.on;
}

/* Where each row of x is one frame: takes in the node before, if it pads or windows the frames. */
static bool take_in_shaping(Builder *b, Transform *t) {
    const Node *node = t->x->producer;
    Framing *f = &t->spectrum.framing;
    if (!node || f->first || f->count > 1 || f->size != shape_last(t->x->shape)) return false;
    int data = is_binary(node, BINARY_MUL) && tensor_is_fixed(node->inputs[0]);
    Tensor *x = node->inputs[data], *factor = node->inputs[node->input_count - 1 - data];
    if (!x->shape.rank) return false;
    if (node->op == OP_PAD && !t->window && pads_only_the_end(node))
        f->size = shape_last(x->shape);
    else if (is_binary(node, BINARY_MUL) && !t->window && tensor_is_fixed(factor) &&
             tensor_count(x) == tensor_count(t->x) && shape_last(x->shape) == f->size &&
             tensor_count(factor) == f->size && shape_last(factor->shape) == f->size)
        t->window = build_reshape(b, factor, SHAPE(f->size));
    else if (node->op != OP_RESHAPE || shape_last(x->shape) != f->size)
        return false;
    t->x = x;
    return true;
}

/* The traced number of sample j of a frame, where the frames of all signals count together. */
static int32_t number_at(const Transform *t, const int32_t *numbers, int64_t frame, int32_t j) {
    const Framing *f = &t->spectrum.framing;
    int64_t samples = shape_last(t->x->shape), at = f->first + frame % f->count * f->hop + j;
    return at < 0 || at >= samples ? 0 : numbers[frame / f->count * samples + at];
}

static bool frames_agree(const Transform *t, const int32_t *numbers, const Framing *f,
                         int64_t signals, int64_t samples) {
    for (int64_t frame = 0; frame < signals * f->count; frame++)
        for (int32_t j = 0; j < f->size; j++) {
            int64_t at = f->first + frame % f->count * f->hop + j, last = samples - 1;
            if (f->reflects) at = at < 0 ? -at : at > last ? 2 * last - at : at;
            bool inside = at >= 0 && at <= last;
            if ((f->reflects && !inside) || at < -LIMIT_WINDOW || at - last > LIMIT_WINDOW ||
                number_at(t, numbers, frame, j) !=
                    (inside ? frame / f->count * samples + at + 1 : 0))
                return false;
        }
    return true;
}

/* Has the FFT read `source`, if what it reads now are frames of that. */
static bool read_frames_of(Builder *b, Transform *t, Tensor *source, const int32_t *numbers) {
    Framing f = t->spectrum.framing;
    int32_t samples = 1, middle = f.size / 2;
    for (int k = 0; k < source->shape.rank; k++)
        if (source->shape.dim[k] > 1) samples = source->shape.dim[k];
    int64_t signals = tensor_count(source) / samples;
    int64_t frames = tensor_count(t->x) / shape_last(t->x->shape) * f.count;
    if (frames % signals || frames * f.size > MOST_COMPARED) return false;
    f.count = (int32_t)(frames / signals);
    int32_t frame = f.count / 2, start = number_at(t, numbers, frame, middle) - 1 - middle;
    if (frame) f.hop = start - (number_at(t, numbers, frame - 1, middle) - 1 - middle);
    f.first = saturate_i32(start - (int64_t)frame * f.hop);
    for (int tried = 0; tried < 2 && f.hop > 0; tried++) {
        f.reflects = tried;
        if (!frames_agree(t, numbers, &f, signals, samples)) continue;
        t->x = build_reshape(b, source, SHAPE((int32_t)signals, samples));
        t->spectrum.framing = f;
        return true;
    }
    return false;
}

/* Tries the earliest tensor first. */
static bool take_in_framing(Builder *b, Transform *t, Tensor *source, int depth) {
    if (depth < MOST_MOVES && only_moves(source->producer) &&
        take_in_framing(b, t, source->producer->inputs[0], depth + 1))
        return true;
    Region *scope = region_child(b->region);
    const int32_t *numbers = depth ? trace(scope, t->x, source) : NULL;
    bool found = numbers && read_frames_of(b, t, source, numbers);
    region_free(scope);
    return found;
}

static Tensor *fuse_input(Builder *b, const Node *node, Tensor **inputs) {
    Transform t = {inputs[0], node->input_count > 1 ? inputs[1] : NULL, node->attributes.spectrum};
    if (t.x->type != TYPE_F32) return NULL;
    while (take_in_shaping(b, &t)) {
    }
    if (!t.spectrum.framing.reflects) take_in_framing(b, &t, t.x, 0);
    const Node *convert = tensor_made_by(tensor_before_reshapes(t.x), OP_CONVERT);
    if (convert && convert->inputs[0]->type == TYPE_I16 && !convert->attributes.convert.raw)
        t.x = build_reshape(b, convert->inputs[0], t.x->shape);
    return build_reshape(b, build_stft(b, t.x, t.window, t.spectrum), node->outputs[0]->shape);
}

/* The FFT of that form whose result has been moved to make x, or NULL. */
static const Node *fft_behind(const Tensor *x, SpectrumForm form) {
    for (int i = 0; i < MOST_MOVES && only_moves(x->producer); i++) x = x->producer->inputs[0];
    const Node *fft = tensor_made_by(x, OP_FFT);
    return fft && fft->attributes.spectrum.form == form ? fft : NULL;
}

static Tensor *in_form(Rewrite *r, const Node *fft, SpectrumForm form) {
    Attributes attributes = {.spectrum = fft->attributes.spectrum};
    attributes.spectrum.form = form;
    rewrite_merge_origin(r, fft);
    return build_node(r->b, OP_FFT, &attributes, fft->inputs, fft->input_count);
}

/* x, had its FFT given the form `to` and not `from`; or NULL. */
static Tensor *reformed(Rewrite *r, const Tensor *x, SpectrumForm from, SpectrumForm to) {
    const Node *fft = x ? fft_behind(x, from) : NULL;
    return fft ? replay(&(Replay){r->b, fft->outputs[0], in_form(r, fft, to), MOST_MOVES}, x)
               : NULL;
}

/* What the node squares, or NULL. */
static Tensor *squared_by(const Node *node, Tensor *const *inputs) {
    if (is_binary(node, BINARY_MUL) && inputs[0] == inputs[1]) return inputs[0];
    bool is_square = is_binary(node, BINARY_POW) && inputs[1]->role == ROLE_CONSTANT &&
                     tensor_count(inputs[1]) == 1 && tensor_is_all(inputs[1], 2);
    return is_square ? inputs[0] : NULL;
}

static Tensor *root_of_square(const Tensor *x) {
    return x->producer ? squared_by(x->producer, x->producer->inputs) : NULL;
}

/* x * x + y * y, if at each place those are the two parts of one bin; or NULL. */
static Tensor *power_of_parts(Rewrite *r, const Tensor *x, const Tensor *y) {
    const Node *fft =
        x && y && shape_equal(x->shape, y->shape) ? fft_behind(x, SPECTRUM_COMPLEX) : NULL;
    if (!fft) return NULL;
    const Tensor *pairs = fft->outputs[0];
    Region *scope = region_child(r->b->region);
    const int32_t *first = trace(scope, x, pairs), *second = trace(scope, y, pairs);
    bool paired = first && second, in_order = 2 * tensor_count(x) == tensor_count(pairs);
    for (int64_t i = 0; paired && i < tensor_count(x); i++) {
        paired = ((first[i] - 1) ^ (second[i] - 1)) == 1;
        in_order &= (first[i] - 1) / 2 == i;
    }
    region_free(scope);
    if (!paired) return NULL;
    Tensor *power = in_form(r, fft, SPECTRUM_POWER);
    if (in_order) return build_reshape(r->b, power, x->shape);
    power = build_broadcast(r->b, build_expand_dims(r->b, power, -1), pairs->shape);
    return replay(&(Replay){r->b, pairs, power, MOST_MOVES}, x);
}

static Tensor *power_of_sum(Rewrite *r, const Node *node, const Tensor *squares) {
    Tensor *x = root_of_square(squares);
    int axis = node->attributes.reduce.first;
    if (!x || node->attributes.reduce.kind != REDUCE_SUM ||
        node->attributes.reduce.end != axis + 1 || !shape_equal(x->shape, squares->shape) ||
        x->shape.dim[axis] != 2)
        return NULL;
    Tensor *first = build_slice(r->b, x, axis, 0, 1, 1);
    return power_of_parts(r, first, build_slice(r->b, x, axis, 1, 1, 1));
}

static bool follows_spectrum(const Tensor *x) {
    for (int i = 0; i < MOST_MOVES && x->producer; i++, x = x->producer->inputs[0]) {
        OpKind op = x->producer->op;
        if (op != OP_UNARY && op != OP_BINARY && !only_moves(x->producer)) return op == OP_FFT;
    }
    return false;
}

static Tensor *as_filter_bank(Builder *b, const Node *node, Tensor **inputs) {
    const ConvAttributes *conv = &node->attributes.conv;
    for (int i = 1; i < node->input_count; i++)
        if (inputs[i]->role != ROLE_CONSTANT || inputs[i]->type != TYPE_F32) return NULL;
    if (!window_is_pointwise(&conv->window) || conv->groups > 1 || !follows_spectrum(inputs[0]))
        return NULL;
    const float *weights = tensor_data(inputs[1]);
    int64_t count = tensor_count(inputs[1]), depth = shape_last(inputs[1]->shape), spanned = 0;
    for (int64_t i = 0, last = -1; i < count; i++) {
        if (weights[i] == 0) continue;
        spanned += last >= i - i % depth ? i - last : 1;
        last = i;
    }
    if (3 * spanned > count) return NULL;
    Tensor *operands[] = {inputs[0], build_reshape(b, inputs[1], SHAPE(-1, (int32_t)depth)),
                          inputs[node->input_count - 1]};
    return build_clamp(b,
                       build_node(b, OP_FILTER_BANK, &(Attributes){0}, operands, node->input_count),
                       node->attributes.clamp);
}

static Tensor *fuse(Rewrite *r, const Node *node, Tensor **inputs) {
    const Attributes *a = &node->attributes;
    if (node->op == OP_FFT) return fuse_input(r->b, node, inputs);
    if (node->op == OP_CONV) return as_filter_bank(r->b, node, inputs);
    Tensor *y;
    if (node->op == OP_REDUCE)
        y = power_of_sum(r, node, inputs[0]);
    else if (is_binary(node, BINARY_ADD))
        y = power_of_parts(r, root_of_square(inputs[0]), root_of_square(inputs[1]));
    else if (node->op == OP_UNARY && a->unary.kind == UNARY_SQRT && !a->clamp.on)
        y = reformed(r, inputs[0], SPECTRUM_POWER, SPECTRUM_MAGNITUDE);
    else
        y = reformed(r, squared_by(node, inputs), SPECTRUM_MAGNITUDE, SPECTRUM_POWER);
    return y ? build_reshape(r->b, y, node->outputs[0]->shape) : NULL;
}

static bool has_fft(const Graph *graph) {
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        if (node->op == OP_FFT || (node->op == OP_SCAN && has_fft(node->attributes.scan.body)))
            return true;
    }
    return false;
}

const Graph *fuse_spectra(Region *region, const Graph *graph, const PassOptions *options,
                          Error *error) {
    (void)options;
    return has_fft(graph) ? rewrite_graph(region, graph, &(Rewriter){.rule = fuse}, NULL, error)
                          : graph;
}
