/* Attention and rotary embeddings, as the standard has them, and the parts that they are made of.
 */
#include "formats/onnx/attention.h"

#include <float.h>

Tensor *attention_split(Builder *b, Tensor *x, int64_t heads) {
    if (x->shape.rank == 4) return x;
    if (x->shape.rank != 3 || heads < 1 || x->shape.dim[2] % heads)
        return builder_fail(b, "%s is not a batch of sequences with %lld heads",
                            tensor_text(b->region, x), (long long)heads);
    Shape apart = SHAPE(x->shape.dim[0], x->shape.dim[1], saturate_i32(heads), -1);
    return build_move_axis(b, build_reshape(b, x, apart), 2, 1);
}

Tensor *attention_join(Builder *b, Tensor *x) {
    return build_reshape(b, build_move_axis(b, x, 1, 2),
                         SHAPE(x->shape.dim[0], x->shape.dim[2], -1));
}

int32_t attention_recall(Builder *b, Attention *a, Tensor *keys, Tensor *values) {
    if (!keys != !values) builder_fail(b, "it needs both past keys and past values, or neither");
    if (!keys || !values) return 0;
    a->keys = build_concat(b, (Tensor *[]){keys, a->keys}, 2, 2);
    a->values = build_concat(b, (Tensor *[]){values, a->values}, 2, 2);
    return keys->shape.dim[2];
}

Tensor *attention_query_places(Builder *b, const Attention *a, Tensor *first) {
    return build_add(b, build_along_axis(b, build_iota(b, a->queries->shape.dim[2]), 2, 4), first);
}

Tensor *attention_key_places(Builder *b, const Attention *a) {
    return build_along_axis(b, build_iota(b, a->keys->shape.dim[2]), 3, 4);
}

Tensor *attention_before(Builder *b, const Attention *a, Tensor *ends) {
    ends = build_along_axis(b, build_cast(b, ends, TYPE_I32), 0, 4);
    return build_binary(b, BINARY_LESS, attention_key_places(b, a), ends);
}

void attention_add_bias(Builder *b, Attention *a, Tensor *bias) {
    if (bias) a->bias = a->bias ? build_add(b, a->bias, bias) : bias;
}

void attention_mask(Builder *b, Attention *a, Tensor *allowed, float penalty) {
    Tensor *none = build_scalar(b, 0);
    attention_add_bias(b, a, build_select(b, allowed, none, build_scalar(b, penalty)));
}

void attention_mask_future(Builder *b, Attention *a, Tensor *first) {
    Tensor *own = attention_query_places(b, a, first);
    attention_mask(b, a, build_binary(b, BINARY_LESS_EQUAL, attention_key_places(b, a), own),
                   -INFINITY);
}

/* The heads of x that share one of y's become rows of one matrix, so that y is not repeated. */
static Tensor *product_by_head(Op *op, Tensor *x, Tensor *y) {
    Builder *b = op->b;
    Shape from = x->shape, by = y->shape;
    if (from.rank != 4 || by.rank != 4 || from.dim[0] != by.dim[0] || by.dim[1] < 1 ||
        from.dim[1] % by.dim[1])
        return onnx_fail(op, "the heads of %s do not fit those of %s", tensor_text(b->region, x),
                         tensor_text(b->region, y));
    x = build_reshape(b, x, SHAPE(by.dim[0], by.dim[1], -1, from.dim[3]));
    x = build_matmul(b, x, y, NO_QUANT);
    op->layer->macc = size_add(op->layer->macc, size_mul(tensor_count(x), from.dim[3]));
    return build_reshape(b, x, SHAPE(from.dim[0], from.dim[1], from.dim[2], by.dim[3]));
}

Tensor *attention_scores(Op *op, const Attention *a) {
    double scale = attr_real(op->a, "scale", 0);
    if (scale == 0) scale = 1 / sqrt(MAX(shape_last(a->queries->shape), 1));
    Tensor *queries = build_affine(op->b, a->queries, scale, 0);
    return product_by_head(op, queries, build_move_axis(op->b, a->keys, -1, -2));
}

Tensor *attention_capped(Op *op, Tensor *scores) {
    float cap = attr_real(op->a, "softcap", 0);
    if (!(cap > 0)) return scores;
    return build_function(op->b, (Function){FUNCTION_SCALED_TANH, cap, 1 / cap}, scores);
}

Tensor *attention_biased(Builder *b, const Attention *a, Tensor *scores) {
    Tensor *sum = a->bias ? build_add(b, scores, a->bias) : scores;
    if (shape_equal(sum->shape, scores->shape)) return sum;
    return builder_fail(b, "a mask of %s does not fit scores of %s",
                        tensor_text(b->region, a->bias), tensor_text(b->region, scores));
}

Tensor *attention_result(Op *op, const Attention *a, Tensor *shares) {
    return product_by_head(op, shares, a->values);
}

/* A mask that is too short hides the keys that it leaves out. A query that a mask of truth values
 * leaves no key takes the mean of all, as in ONNX Runtime, and not NaN. */
static void apply_mask(Builder *b, Attention *a, Tensor *mask) {
    int32_t before[LIMIT_RANK] = {0}, after[LIMIT_RANK] = {0};
    if (mask->type == TYPE_BOOL)
        attention_mask(b, a, mask, -FLT_MAX);
    else
        attention_add_bias(b, a, build_cast(b, mask, TYPE_F32));
    int last = builder_axis(b, -1, mask->shape.rank);
    after[last] = MAX(0, a->keys->shape.dim[2] - shape_last(mask->shape));
    a->bias = build_pad(b, a->bias, before, after, PAD_CONSTANT, -INFINITY);
}

static Tensor *attention(Op *op) {
    enum { QUERIES, KEYS, VALUES, MASK, PAST_KEYS, PAST_VALUES, LENGTHS };
    Builder *b = op->b;
    int64_t shared_heads = attr_int(op->a, "kv_num_heads", 0);
    Attention a = {0};
    a.queries = attention_split(b, onnx_input(op, QUERIES), attr_int(op->a, "q_num_heads", 0));
    a.keys = attention_split(b, onnx_input(op, KEYS), shared_heads);
    a.values = attention_split(b, onnx_input(op, VALUES), shared_heads);
    int32_t past = attention_recall(b, &a, onnx_input(op, PAST_KEYS), onnx_input(op, PAST_VALUES));
    bool is_causal = attr_flag(op->a, "is_causal", false);
    attr_settle(op->a, "softmax_precision");
    if (onnx_has_input(op, MASK)) apply_mask(b, &a, onnx_input(op, MASK));
    if (is_causal) attention_mask_future(b, &a, build_number(b, TYPE_I32, past));
    if (onnx_has_input(op, LENGTHS)) {
        if (is_causal) return onnx_fail(op, "is_causal with nonpad_kv_seqlen is not supported");
        attention_mask(b, &a, attention_before(b, &a, onnx_input(op, LENGTHS)), -INFINITY);
    }
    Tensor *stages[4] = {attention_scores(op, &a)};
    stages[1] = attention_biased(b, &a, stages[0]);
    stages[2] = attention_capped(op, stages[1]);
    stages[3] = build_softmax(b, stages[2], -1);
    int64_t shown = attr_int(op->a, "qk_matmul_output_mode", 0);
    if (shown < 0 || shown >= COUNT_OF(stages)) return attr_refuse(op->a, "qk_matmul_output_mode");
    onnx_output(op, 1, a.keys);
    onnx_output(op, 2, a.values);
    onnx_output(op, 3, stages[shown]);
    Tensor *y = attention_result(op, &a, stages[3]);
    return onnx_input(op, QUERIES)->shape.rank == 3 ? attention_join(b, y) : y;
}

Tensor *attention_rotate(Builder *b, Tensor *x, Tensor *cos, Tensor *sin, Tensor *places,
                         bool interleaved) {
    if (places) cos = build_gather(b, cos, places, 0, 0), sin = build_gather(b, sin, places, 0, 0);
    int64_t pairs = shape_last(cos->shape), rest = shape_last(x->shape) - 2 * pairs;
    if (cos->shape.rank != 3 || !shape_equal(cos->shape, sin->shape) || rest < 0 ||
        cos->shape.dim[1] != x->shape.dim[2] || cos->shape.dim[0] > x->shape.dim[0])
        return builder_fail(b, "cosines of %s and sines of %s do not fit heads of %s",
                            tensor_text(b->region, cos), tensor_text(b->region, sin),
                            tensor_text(b->region, x));
    Tensor *first = build_slice(b, x, -1, 0, pairs, 1 + interleaved);
    Tensor *second = build_slice(b, x, -1, interleaved ? 1 : pairs, pairs, 1 + interleaved);
    Tensor *turned[2], *parts[2];
    cos = build_expand_dims(b, cos, 1);
    sin = build_expand_dims(b, sin, 1);
    turned[0] = build_mul(b, first, cos);
    turned[0] = build_sub(b, turned[0], build_mul(b, second, sin));
    turned[1] = build_mul(b, first, sin);
    turned[1] = build_add(b, turned[1], build_mul(b, second, cos));
    Shape shape = x->shape;
    shape.dim[3] = -1;
    parts[0] = build_reshape(b, build_stack(b, turned, 2, interleaved ? -1 : -2), shape);
    if (!rest) return parts[0];
    parts[1] = build_slice(b, x, -1, 2 * pairs, rest, 1);
    return build_concat(b, parts, 2, -1);
}

/* ONNX Runtime's form has the places first, where one number is the first of a run. It can also do
 * without num_heads. */
static Tensor *rotary_embedding(Op *op) {
    Builder *b = op->b;
    bool is_runtimes = op->row->variant;
    Tensor *given = onnx_input(op, 0), *cos = onnx_input(op, 1 + is_runtimes);
    Tensor *places = onnx_input(op, is_runtimes ? 1 : 3);
    int64_t heads = attr_int(op->a, "num_heads", 0), width = 2 * (int64_t)shape_last(cos->shape);
    int64_t turned = attr_int(op->a, "rotary_embedding_dim", 0);
    if (is_runtimes) {
        attr_require(op->a, "is_packed_batching", 0);
        if (attr_real(op->a, "scale", 1) != 1) return attr_refuse(op->a, "scale");
        if (!turned && width) heads = shape_last(given->shape) / width;
    }
    Tensor *x = attention_split(b, given, heads);
    if (width != (turned ? turned : shape_last(x->shape)))
        return onnx_fail(op, "its cosines, %s, are not one for each pair that it turns",
                         tensor_text(b->region, cos));
    if (is_runtimes && places->shape.rank < 2) {
        Tensor *first = build_reshape(b, build_cast(b, places, TYPE_I32), SHAPE(1, 1));
        places = build_add(b, first, build_iota(b, x->shape.dim[2]));
    }
    x = attention_rotate(b, x, cos, onnx_input(op, 2 + is_runtimes), places,
                         attr_flag(op->a, "interleaved", false));
    return given->shape.rank == 3 ? attention_join(b, x) : x;
}

const OnnxOperator onnx_attention[] = {
    {"Attention", attention, 3, 7, .macc = 0},
    {"RotaryEmbedding", rotary_embedding, 3, 4, false, 2, WEIGHTED},
    {"com.microsoft.RotaryEmbedding", rotary_embedding, 4, 4, true, 2, WEIGHTED},
    {0},
};
