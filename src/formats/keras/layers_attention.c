#include "formats/keras/call.h"

#include "base/arithmetic.h"
#include "build/einsum.h"

static Tensor *einsum(LayerCall *c, const char *equation, Tensor *x, Tensor *y, int64_t depth) {
    Tensor *product = build_einsum(c->b, equation, (Tensor *[]){x, y}, 2);
    call_count(c, product, depth);
    return product;
}

/* Either may be NULL. */
static Tensor *both(Builder *b, Tensor *mask, Tensor *other) {
    return mask && other ? build_binary(b, BINARY_MIN, mask, other) : mask ? mask : other;
}

static Tensor *spread(Builder *b, Tensor *mask, int64_t axis) {
    return mask ? build_expand_dims(b, mask, axis) : NULL;
}

/* [1, queries, keys], or NULL if the call asks for none. */
static Tensor *causal_mask(LayerCall *c, int32_t queries, int32_t keys) {
    Builder *b = c->b;
    bool is_old = config_flag(c, "causal", false);
    if (!config_flag(c, "use_causal_mask", false) && !is_old) return NULL;
    return build_binary(b, BINARY_LESS_EQUAL,
                        build_reshape(b, build_iota(b, keys), SHAPE(1, 1, keys)),
                        build_expand_dims(b, build_iota(b, queries), 1));
}

/* Scores become weights, which a caller may want too. */
static Tensor *weigh(LayerCall *c, Tensor *scores, Tensor *mask, bool zeroes, Shape shown) {
    unsigned last = 1u << builder_axis(c->b, -1, scores->shape.rank);
    Tensor *weights = keras_masked_softmax(c, scores, last, mask, zeroes);
    if (config_flag(c, "return_attention_scores", false))
        LIST_PUSH(c->b->region, c->outputs, (Value){.tensor = build_reshape(c->b, weights, shown)});
    return keras_dropout(c, weights, config_real(c, "dropout", 0), weights->shape);
}

typedef struct {
    const char *key, *name;
    int32_t heads, size;
} Projection;

/* [batch, ..., channels] to [batch, positions, heads, size] */
static Tensor *project_heads(LayerCall *c, Tensor *x, Projection p) {
    Builder *b = c->b;
    KerasLayer *part = call_part(c, p.key, p.name);
    int32_t channels = shape_last(x->shape);
    Tensor *kernel = call_part_weight(c, part, 0, "kernel", SHAPE(channels, p.heads, p.size));
    Tensor *bias = NULL;
    if (config_flag(c, "use_bias", true))
        bias = build_reshape(b, call_part_weight(c, part, 1, "bias", SHAPE(p.heads, p.size)),
                             SHAPE(-1));
    Tensor *y = keras_project(c, x, build_reshape(b, kernel, SHAPE(channels, -1)), bias);
    return build_reshape(b, y, SHAPE(x->shape.dim[0], -1, p.heads, p.size));
}

static Tensor *project_output(LayerCall *c, Tensor *heads) {
    Builder *b = c->b;
    KerasLayer *part = call_part(c, "output_dense", "attention_output");
    const Argument *given = call_option(c, "output_shape");
    int count = 0;
    const int64_t *sizes = argument_ints(c, given, &count);
    if (count + c->x->shape.rank > LIMIT_RANK) return argument_refuse(c, given);
    Shape own = {0}, kernel = SHAPE(heads->shape.dim[2], heads->shape.dim[3]), result = c->x->shape;
    result.rank--;
    for (int i = 0; i < MAX(count, 1); i++)
        result.dim[result.rank++] = kernel.dim[kernel.rank++] = own.dim[own.rank++] =
            count ? saturate_i32(sizes[i]) : shape_last(c->x->shape);
    Tensor *x = build_reshape(b, heads, SHAPE(heads->shape.dim[0], heads->shape.dim[1], -1));
    Tensor *weights = call_part_weight(c, part, 0, "kernel", kernel), *bias = NULL;
    if (config_flag(c, "use_bias", true))
        bias = build_reshape(b, call_part_weight(c, part, 1, "bias", own), SHAPE(-1));
    weights = build_reshape(b, weights, SHAPE(shape_last(x->shape), -1));
    return build_reshape(b, keras_project(c, x, weights, bias), result);
}

enum { HEADS_OWN_KEYS, HEADS_SHARE_KEYS };

/* Since Keras 3.7, MultiHeadAttention takes the masks off its inputs, for all who read them later.
 */
static bool takes_masks_off(const LayerCall *c) {
    return call_is_keras3(c) && c->reader->source->minor_version >= 7 &&
           c->variant == HEADS_OWN_KEYS;
}

/* Keras 3 has a fused path, and another that zeroes what is masked. */
static bool is_fused(LayerCall *c) {
    return config_real(c, "dropout", 0) == 0 && !config_flag(c, "return_attention_scores", false);
}

/* [batch, heads or 1, queries or 1, keys or 1], or NULL. */
static Tensor *heads_mask(LayerCall *c, Value value, Value key) {
    Builder *b = c->b;
    Tensor *mask = call_mask(c, -1, "query_mask", c->mask);
    mask = spread(b, takes_masks_off(c) ? c->mask : mask, -1);
    mask = both(b, mask, spread(b, call_mask(c, -1, "value_mask", value.mask), -2));
    mask = both(b, mask, spread(b, call_mask(c, -1, "key_mask", key.mask), -2));
    mask =
        spread(b, both(b, mask, causal_mask(c, c->x->shape.dim[1], value.tensor->shape.dim[1])), 1);
    Tensor *given = call_weights_mask(c, call_is_keras3(c) ? 6 : 3, "attention_mask", NULL);
    if (given && (mask || (call_is_keras3(c) && (c->variant == HEADS_OWN_KEYS || is_fused(c)))))
        given = build_cast(b, given, TYPE_BOOL);
    mask = both(b, mask, given && given->shape.rank == 3 ? spread(b, given, 1) : given);
    if (mask && c->x->shape.rank != 3) builder_fail(b, "a mask over several axes is not supported");
    return mask;
}

static Value operand(LayerCall *c, int position, const char *name, Value otherwise) {
    const Argument *argument = call_argument(c, position, name);
    return argument && argument->value.tensor ? argument->value : otherwise;
}

static Tensor *multi_head(LayerCall *c) {
    Builder *b = c->b;
    Value value = operand(c, 1, "value", (Value){0});
    Value key = operand(c, 2, "key", (Value){.tensor = value.tensor});
    int rank = c->x->shape.rank;
    if (!value.tensor || rank < 3 || !call_has_rank(c, value.tensor, rank))
        return builder_fail(b, "it takes a query and a value of at least 3 axes");
    unsigned inner = (1u << (rank - 1)) - 2;
    if (argument_axes(c, call_option(c, "attention_axes"), rank, inner) != inner)
        return argument_refuse(c, call_option(c, "attention_axes"));
    config_refuse(c, "use_gate");
    config_ignore(c, "query_shape|key_shape|value_shape|flash_attention");
    int32_t heads = config_size(c, "num_heads|num_query_heads"),
            size = config_size(c, "key_dim|head_dim");
    int32_t groups = c->variant == HEADS_SHARE_KEYS ? config_size(c, "num_key_value_heads") : heads;
    int32_t value_size = call_option(c, "value_dim") ? config_size(c, "value_dim") : size;
    Tensor *q = project_heads(c, c->x, (Projection){"query_dense", "query", heads, size});
    Tensor *k = project_heads(c, key.tensor, (Projection){"key_dense", "key", groups, size});
    Tensor *v =
        project_heads(c, value.tensor, (Projection){"value_dense", "value", groups, value_size});
    q = build_binary_scalar(b, BINARY_MUL, q, 1 / sqrt(size));
    Tensor *scores = einsum(c, "bqhd,bkhd->bhqk", q, build_repeat(b, k, 2, heads / groups), size);
    Shape shown = SHAPE(c->x->shape.dim[0], heads);
    for (int i = 0; i < 2 * (rank - 2) && shown.rank < LIMIT_RANK; i++)
        shown.dim[shown.rank++] =
            (i < rank - 2 ? c->x : value.tensor)->shape.dim[1 + i % (rank - 2)];
    bool zeroes = call_is_keras3(c) && !is_fused(c);
    Tensor *mask = heads_mask(c, value, key), *weights = weigh(c, scores, mask, zeroes, shown);
    /* The weights come out of a Softmax layer, which leaves its mask on them. */
    if (mask && c->outputs.count > 1) c->outputs.items[1].mask = build_cast(b, mask, TYPE_BOOL);
    Value operands[] = {c->inputs.items[0], value, key};
    for (int i = 0; takes_masks_off(c) && i < COUNT_OF(operands); i++)
        if (operands[i].slot) *operands[i].slot = NULL;
    return project_output(c, einsum(c, "bhqk,bkhd->bqhd", weights,
                                    build_repeat(b, v, 2, heads / groups),
                                    shape_last(weights->shape)));
}

enum { SCORE_BY_MODE, SCORE_ADDITIVE };

static Tensor *scores_of(LayerCall *c, Tensor *query, Tensor *key) {
    Builder *b = c->b;
    bool is_additive = c->variant == SCORE_ADDITIVE;
    int32_t depth = shape_last(query->shape);
    Tensor *scale = config_flag(c, "use_scale", is_additive)
                        ? call_weight(c, "scale", is_additive ? SHAPE(depth) : (Shape){0})
                        : build_scalar(b, 1);
    if (!is_additive && !config_choice(c, "score_mode", "dot|concat"))
        return build_mul(b, einsum(c, "...qd,...kd->...qk", query, key, depth), scale);
    Tensor *sums = build_add(b, spread(b, query, -2), spread(b, key, -3));
    if (!is_additive) {
        sums = build_mul(b, sums, scale);
        scale = call_weight(c, "concat_score_weight", (Shape){0});
    }
    Tensor *terms = build_mul(b, keras_activation_named(c, "tanh", sums), scale);
    return build_reduce(b, REDUCE_SUM, terms, 1u << builder_axis(b, -1, terms->shape.rank), false);
}

static Tensor *listed_mask(LayerCall *c, const Argument *mask) {
    return json_is_null(mask->json) ? NULL : argument_as(c, mask, TYPE_BOOL);
}

static Tensor *attention(LayerCall *c) {
    Builder *b = c->b;
    if (c->inputs.count < 2 || c->inputs.count > 3)
        return builder_fail(b, "it takes a query, a value, and maybe a key");
    Value value = c->inputs.items[1];
    const Argument *masks = call_argument(c, 1, "mask");
    if (masks && masks->count < 2) return argument_refuse(c, masks);
    if (masks) {
        c->mask = listed_mask(c, &masks->items[0]);
        value.mask = listed_mask(c, &masks->items[1]);
    }
    call_check_step_mask(c, c->mask, c->x);
    call_check_step_mask(c, value.mask, value.tensor);
    Tensor *scores = scores_of(c, c->x, c->inputs.items[c->inputs.count - 1].tensor);
    Shape shape = scores->shape;
    if (shape.rank < 2) return builder_fail(b, "its inputs have too few axes");
    Tensor *mask = both(b, spread(b, value.mask, -2),
                        causal_mask(c, shape.dim[shape.rank - 2], shape_last(shape)));
    Tensor *y = einsum(c, "...qk,...kd->...qd", weigh(c, scores, mask, false, shape), value.tensor,
                       shape_last(shape));
    return c->mask ? build_select(b, spread(b, c->mask, -1), y, build_scalar(b, 0)) : y;
}

const LayerKind keras_attention_layers[] = {
    {"MultiHeadAttention", multi_head, HEADS_OWN_KEYS, KEEPS_MASK},
    {"GroupedQueryAttention", multi_head, HEADS_SHARE_KEYS, KEEPS_MASK},
    {"GroupQueryAttention", multi_head, HEADS_SHARE_KEYS, KEEPS_MASK},
    {"Attention", attention, SCORE_BY_MODE, KEEPS_MASK},
    {"AdditiveAttention", attention, SCORE_ADDITIVE, KEEPS_MASK},
    {0},
};
