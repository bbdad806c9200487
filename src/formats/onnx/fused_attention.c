/* The attention layers that ONNX Runtime's optimisers write. */
#include "formats/onnx/attention.h"

static void refuse_inputs_from(Op *op, int first) {
    for (int i = first; i < op->input_count; i++)
        if (onnx_has_input(op, i))
            onnx_fail(op, "its input %d, '%.200s', is not supported", i, op->node->inputs[i]);
}

/* A mask is each sample's end, or the ends and then the starts; or else it is positive for the keys
 * that a sample, or each of its queries, may see. */
static void mask_padding(Op *op, Attention *a, Tensor *mask) {
    Builder *b = op->b;
    float penalty = attr_real(op->a, "mask_filter_value", -10000);
    if (!mask) return;
    int64_t batch = a->queries->shape.dim[0], count = tensor_count(mask);
    int rank = mask->shape.rank;
    Tensor *allowed;
    if (rank == 2 || rank == 3) {
        allowed = build_binary(b, BINARY_LESS, build_number(b, mask->type, 0), mask);
        allowed = build_expand_axes(b, allowed, rank == 2 ? 0x6 : 0x2);
    } else if (rank == 1 && (count == batch || count == 2 * batch)) {
        allowed = attention_before(b, a, build_slice(b, mask, 0, 0, batch, 1));
        if (count > batch) {
            Tensor *early = attention_before(b, a, build_slice(b, mask, 0, batch, batch, 1));
            allowed = build_binary(b, BINARY_MIN, allowed, build_not(b, early));
        }
    } else {
        allowed = onnx_fail(op, "a mask of %s is not supported", tensor_text(b->region, mask));
    }
    attention_mask(b, a, allowed, penalty);
}

static Tensor *finish(Op *op, const Attention *a, Tensor *scores) {
    Tensor *shares = build_softmax(op->b, attention_biased(op->b, a, scores), -1);
    return attention_join(op->b, attention_result(op, a, shares));
}

/* `past` keys come before the first query's own. */
static Tensor *attend(Op *op, Attention *a, Tensor *mask, int32_t past) {
    mask_padding(op, a, mask);
    if (attr_flag(op->a, "unidirectional", false) && a->queries->shape.dim[2] > 1)
        attention_mask_future(op->b, a, build_number(op->b, TYPE_I32, past));
    return finish(op, a, attention_scores(op, a));
}

/* The weights and the bias hold the three projections side by side, and `past` the keys and then
 * the values. */
static Tensor *self_attention(Op *op, Attention a, Tensor *x, Tensor *weights, Tensor *mask,
                              Tensor *past) {
    Builder *b = op->b;
    Tensor *bias = onnx_input(op, 2), **parts[] = {&a.queries, &a.keys, &a.values};
    Ints sizes = attr_ints(op->a, "qkv_hidden_sizes");
    attr_settle(op->a, "do_rotary=0 rotary_embedding_dim past_present_share_buffer=0");
    if (sizes.count && sizes.count != 3) return attr_refuse(op->a, "qkv_hidden_sizes");
    const int64_t *widths = sizes.count ? sizes.at : NULL;
    Tensors matrices = build_split(b, weights, -1, widths, 3);
    Tensors biases = bias ? build_split(b, bias, 0, widths, 3) : (Tensors){0};
    for (int i = 0; i < 3 && !onnx_failed(op); i++) {
        Tensor *y = onnx_matmul(op, x, matrices.items[i]);
        if (bias) y = build_add(b, y, biases.items[i]);
        *parts[i] = attention_split(b, y, attr_required(op->a, "num_heads"));
    }
    Tensors halves = past ? build_split(b, past, 0, NULL, 2) : (Tensors){0};
    if (onnx_failed(op)) return x;
    onnx_count_weights(op, weights, bias);
    op->layer->macc = size_mul(tensor_count(x), shape_last(weights->shape));
    int32_t length = 0;
    if (past) {
        Tensor *keys = build_squeeze(b, halves.items[0], 0);
        length = attention_recall(b, &a, keys, build_squeeze(b, halves.items[1], 0));
    }
    if (onnx_wants_output(op, 1))
        onnx_output(op, 1, build_stack(b, (Tensor *[]){a.keys, a.values}, 2, 0));
    return attend(op, &a, mask, length);
}

static Tensor *float_attention(Op *op) {
    enum { X, WEIGHTS, BIAS, MASK, PAST, SCORE_BIAS, SHARED_LENGTH };
    refuse_inputs_from(op, SHARED_LENGTH);
    Tensor *in[SHARED_LENGTH];
    for (int i = 0; i < SHARED_LENGTH; i++) in[i] = onnx_input(op, i);
    return self_attention(op, (Attention){.bias = in[SCORE_BIAS]}, in[X], in[WEIGHTS], in[MASK],
                          in[PAST]);
}

static Tensor *quantized_attention(Op *op) {
    enum { X, WEIGHTS, BIAS, X_SCALE, WEIGHT_SCALE, MASK, X_ZERO, WEIGHT_ZERO, PAST };
    Tensor *x = onnx_real_input(op, X, X_SCALE, X_ZERO, -1);
    Tensor *weights = onnx_real_input(op, WEIGHTS, WEIGHT_SCALE, WEIGHT_ZERO, -1);
    Tensor *mask = onnx_input(op, MASK);
    Tensor *y = self_attention(op, (Attention){0}, x, weights, mask, onnx_input(op, PAST));
    op->layer->param_bytes = op->layer->params;
    return y;
}

/* Keys and values that have their heads already have had their bias too. */
static Tensor *multi_head_attention(Op *op) {
    enum { QUERIES, KEYS, VALUES, BIAS, MASK, SCORE_BIAS, PAST_KEYS, PAST_VALUES, SHARED_LENGTH };
    Builder *b = op->b;
    refuse_inputs_from(op, SHARED_LENGTH);
    Attention a = {.bias = onnx_input(op, SCORE_BIAS)};
    Tensor *bias = onnx_input(op, BIAS), **parts[] = {&a.queries, &a.keys, &a.values};
    int64_t width = shape_last(onnx_input(op, QUERIES)->shape);
    Tensors biases =
        bias ? build_split(b, bias, 0, (int64_t[]){width, width, -1}, 3) : (Tensors){0};
    for (int i = 0; i < 3 && !onnx_failed(op); i++) {
        Tensor *x = onnx_input(op, i);
        if (bias && x->shape.rank == 3) x = build_add(b, x, biases.items[i]);
        *parts[i] = attention_split(b, x, attr_required(op->a, "num_heads"));
    }
    if (onnx_failed(op)) return NULL;
    int32_t past = attention_recall(b, &a, onnx_input(op, PAST_KEYS), onnx_input(op, PAST_VALUES));
    onnx_output(op, 1, a.keys);
    onnx_output(op, 2, a.values);
    return attend(op, &a, onnx_input(op, MASK), past);
}

/* A cache of at least `length` steps: the first `used` of the past, the new ones, and then zeros.
 */
static Tensor *cached(Builder *b, Tensor *past, Tensor *added, Tensor *used, int64_t length) {
    const int32_t none[LIMIT_RANK] = {0}, one_step[LIMIT_RANK] = {0, 0, 1};
    if (!past && length == added->shape.dim[2]) return added;
    int32_t room = past ? past->shape.dim[2] : 0;
    Tensor *all = past ? build_concat(b, (Tensor *[]){past, added}, 2, 2) : added;
    all = build_pad(b, all, none, one_step, PAD_CONSTANT, 0);
    Tensor *place = build_iota(b, MAX(length, room));
    used = build_reshape(b, used, SHAPE(-1, 1));
    Tensor *later =
        build_binary_scalar(b, BINARY_MIN, build_sub(b, place, used), added->shape.dim[2]);
    later = build_affine(b, later, 1, room);
    Tensor *from = build_select(b, build_binary(b, BINARY_LESS, place, used), place, later);
    return build_gather(b, all, from, 2, 1);
}

/* Without keys and values, the first input holds all three. */
static Attention grouped_heads(Op *op) {
    Builder *b = op->b;
    int64_t heads = saturate_i32(attr_required(op->a, "num_heads"));
    int64_t shared = saturate_i32(attr_required(op->a, "kv_num_heads"));
    Attention a = {0};
    if (onnx_has_input(op, 1) && onnx_has_input(op, 2)) {
        a.queries = attention_split(b, onnx_input(op, 0), heads);
        a.keys = attention_split(b, onnx_input(op, 1), shared);
        a.values = attention_split(b, onnx_input(op, 2), shared);
        return a;
    }
    if (onnx_has_input(op, 1) || onnx_has_input(op, 2))
        onnx_fail(op, "it needs both keys and values, or neither");
    Tensor *all = attention_split(b, onnx_input(op, 0), heads + 2 * shared);
    a.queries = build_slice(b, all, 1, 0, heads, 1);
    a.keys = build_slice(b, all, 1, heads, shared, 1);
    a.values = build_slice(b, all, 1, heads + shared, shared, 1);
    return a;
}

static Tensor *group_query_attention(Op *op) {
    enum { PAST_KEYS = 3, PAST_VALUES, LAST_PLACES, LENGTH, COS, SIN, PLACES, SCORE_BIAS };
    Builder *b = op->b;
    refuse_inputs_from(op, SCORE_BIAS);
    attr_require(op->a, "qk_output", 0);
    if (attr_int(op->a, "smooth_softmax", 0) > 0) return attr_refuse(op->a, "smooth_softmax");
    if (!onnx_has_input(op, LAST_PLACES) || !onnx_has_input(op, LENGTH))
        return onnx_fail(op, "it needs seqlens_k and total_sequence_length");
    Attention a = grouped_heads(op);
    int64_t length = onnx_one_int(op, "total_sequence_length", LENGTH, 0);
    int32_t steps = a.queries->shape.dim[2];
    if (length < steps) return onnx_fail(op, "its total_sequence_length is less than its queries'");
    Tensor *last = build_cast(b, onnx_input(op, LAST_PLACES), TYPE_I32);
    last = build_reshape(b, last, SHAPE(a.queries->shape.dim[0], 1, 1, 1));
    Tensor *used = length == steps ? build_filled(b, TYPE_I32, last->shape, NO_QUANT, 0)
                                   : build_affine(b, last, 1, 1.0 - steps);
    Tensor *own = attention_query_places(b, &a, used);
    bool interleaved = attr_flag(op->a, "rotary_interleaved", false);
    if (attr_flag(op->a, "do_rotary", false)) {
        Tensor *cos = onnx_input(op, COS), *sin = onnx_input(op, SIN);
        if (!cos || !sin) return onnx_fail(op, "do_rotary needs cos_cache and sin_cache");
        Tensor *places = onnx_input(op, PLACES);
        if (!places) places = build_reshape(b, own, SHAPE(-1, steps));
        a.queries = attention_rotate(b, a.queries, cos, sin, places, interleaved);
        a.keys = attention_rotate(b, a.keys, cos, sin, places, interleaved);
    }
    a.keys = cached(b, onnx_input(op, PAST_KEYS), a.keys, used, length);
    a.values = cached(b, onnx_input(op, PAST_VALUES), a.values, used, length);
    onnx_output(op, 1, a.keys);
    onnx_output(op, 2, a.values);
    attention_mask_future(b, &a, used);
    int32_t window = saturate_i32(attr_int(op->a, "local_window_size", -1));
    if (window == 0) return attr_refuse(op->a, "local_window_size");
    if (window > 0) {
        Tensor *age = build_sub(b, own, attention_key_places(b, &a));
        attention_mask(b, &a, build_binary_scalar(b, BINARY_LESS, age, window), -INFINITY);
    }
    return finish(op, &a, attention_capped(op, attention_scores(op, &a)));
}

const OnnxOperator onnx_fused_attention[] = {
    {"com.microsoft.Attention", float_attention, 2, 7, .macc = 0},
    {"com.microsoft.QAttention", quantized_attention, 5, 9, .macc = 0},
    {"com.microsoft.MultiHeadAttention", multi_head_attention, 3, 10, .traits = WEIGHTED},
    {"com.microsoft.GroupQueryAttention", group_query_attention, 1, 12, .macc = 0},
    {0},
};
