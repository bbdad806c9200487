/* Dense layers, embeddings, merges, wrappers, and the layers that act only in training. */
#include "formats/keras/call.h"

#include "base/arithmetic.h"
#include "build/einsum.h"
#include "formats/tfjs/node.h"

#include <string.h>

Tensor *keras_mask_for(Builder *b, Tensor *mask, const Tensor *like) {
    Shape shape = mask->shape;
    while (shape.rank < like->shape.rank) shape.dim[shape.rank++] = 1;
    return build_reshape(b, mask, shape);
}

Tensor *keras_unit_length(Builder *b, Tensor *x, unsigned axes, float least_square) {
    Tensor *square = build_reduce(b, REDUCE_SUM, build_mul(b, x, x), axes, true);
    square = build_clamp(b, square, CLAMP(least_square, INFINITY));
    return build_mul(b, x, build_unary(b, UNARY_RSQRT, square));
}

Tensor *keras_project(LayerCall *c, Tensor *x, Tensor *kernel, Tensor *bias) {
    Tensor *y = build_dense(c->b, x, build_move_axis(c->b, kernel, 0, 1), bias, (Attributes){0});
    call_count(c, y, shape_last(x->shape) + (bias != NULL));
    return y;
}

static Tensor *dense(LayerCall *c) {
    int32_t units = config_size(c, "units");
    Tensor *kernel = call_weight(c, "kernel", SHAPE(shape_last(c->x->shape), units));
    Tensor *bias = config_flag(c, "use_bias", true) ? call_weight(c, "bias", SHAPE(units)) : NULL;
    call_read_adapter(c);
    return keras_activate(c, "activation", "linear", keras_project(c, c->x, kernel, bias));
}

/* The size of a letter's axis in a term of an einsum, whose ellipsis may be at either end. */
static int32_t size_in_term(const char *term, size_t length, char letter, Shape shape) {
    const char *at = memchr(term, letter, length);
    if (!at) return -1;
    bool from_end = term[0] == '.' || (shape.rank < (int)length && !memchr(term, '.', length));
    int64_t axis = from_end ? shape.rank - (term + length - at) : at - term;
    return axis >= 0 && axis < shape.rank ? shape.dim[axis] : -1;
}

static Tensor *einsum_bias(LayerCall *c, Tensor *y, const char *result, const char *letters) {
    Shape shape = {0};
    for (const char *at = result; *at && shape.rank < LIMIT_RANK; at++) {
        bool is_biased = *at != '.' && strchr(letters, *at);
        if (is_biased)
            shape.dim[shape.rank++] = size_in_term(result, strlen(result), *at, y->shape);
        if (!is_biased && shape.rank && *at != '.') shape.dim[shape.rank++] = 1;
    }
    int hidden =
        strchr(result, '.') && result[0] != '.' ? y->shape.rank - (int)strlen(result) + 3 : 0;
    while (hidden-- > 0 && shape.rank < LIMIT_RANK) shape.dim[shape.rank++] = 1;
    call_count(c, y, 1);
    return build_add(c->b, y, call_weight(c, "bias", shape));
}

static Tensor *einsum_dense(LayerCall *c) {
    const Argument *option = call_option(c, "equation"), *sizes = call_option(c, "output_shape");
    const char *equation = option ? json_string_value(option->json) : NULL;
    const char *comma = equation ? strchr(equation, ',') : NULL;
    const char *arrow = comma ? strstr(comma, "->") : NULL;
    if (!arrow || !sizes || arrow - comma > LIMIT_RANK + 1 || sizes->count >= LIMIT_RANK)
        return argument_refuse(c, option);
    const char *result = arrow + 2;
    Shape wanted = result[0] != '.' && strchr(result, '.') ? SHAPE(1) : (Shape){0}, shape = {0};
    for (int i = 0; i < MAX(sizes->count, 1); i++) {
        const Argument *size = sizes->count ? &sizes->items[i] : sizes;
        wanted.dim[wanted.rank++] =
            json_is_null(size->json) ? -1 : saturate_i32(argument_int(c, size, 1));
    }
    int64_t depth = 1;
    for (const char *at = comma + 1; at < arrow; at++) {
        int32_t size = size_in_term(equation, (size_t)(comma - equation), *at, c->x->shape);
        if (size > 0 && !strchr(result, *at)) depth = size_mul(depth, size);
        if (size < 0) size = size_in_term(result, strlen(result), *at, wanted);
        if (size < 1) return argument_refuse(c, option);
        shape.dim[shape.rank++] = size;
    }
    Tensor *y =
        build_einsum(c->b, equation, (Tensor *[]){c->x, call_weight(c, "kernel", shape)}, 2);
    call_count(c, y, depth);
    const Argument *biased = call_option(c, "bias_axes");
    if (biased && !json_is_string(biased->json)) return argument_refuse(c, biased);
    if (biased) y = einsum_bias(c, y, result, json_string_value(biased->json));
    call_read_adapter(c);
    return keras_activate(c, "activation", "linear", y);
}

static Tensor *differs_from(Builder *b, Tensor *x, double value) {
    return build_not(b, build_binary_scalar(b, BINARY_EQUAL, x, value));
}

static Tensor *embedding(LayerCall *c) {
    Shape shape = SHAPE(config_size(c, "input_dim"), config_size(c, "output_dim"));
    Tensor *ids =
        c->x->type == TYPE_F32 || c->x->type == TYPE_BOOL ? build_cast(c->b, c->x, TYPE_I32) : c->x;
    if (config_flag(c, "mask_zero", false)) c->mask = differs_from(c->b, c->x, 0);
    config_refuse(c, "sparse");
    config_ignore(c, "use_one_hot_matmul");
    call_read_adapter(c);
    return keras_take(c, call_weight(c, "embeddings", shape), ids, 0, 0);
}

static unsigned last_axis(Builder *b, const Tensor *x) {
    return 1u << builder_axis(b, -1, x->shape.rank);
}

static Tensor *any_along_last(Builder *b, Tensor *flags, ReduceKind kind) {
    Tensor *numbers = build_cast(b, flags, TYPE_F32);
    return build_cast(b, build_reduce(b, kind, numbers, last_axis(b, flags), false), TYPE_BOOL);
}

static Tensor *where_kept(Builder *b, Tensor *mask, Tensor *x, double otherwise) {
    return build_select(b, keras_mask_for(b, mask, x), x,
                        build_filled(b, x->type, (Shape){0}, NO_QUANT, otherwise));
}

static Tensor *masking(LayerCall *c) {
    Builder *b = c->b;
    Tensor *is_kept =
        differs_from(b, build_cast(b, c->x, TYPE_F32), config_real(c, "mask_value", 0));
    c->mask = any_along_last(b, is_kept, REDUCE_MAX);
    return where_kept(b, c->mask, c->x, 0);
}

/* Keras 2 keeps what no input masks; Keras 3 what any input keeps. tfjs is as Keras 2, but passes
 * over the last input and adds an axis. */
static Tensor *merged_mask(LayerCall *c) {
    Tensor *merged = NULL;
    for (int i = 0; i < c->inputs.count - call_is_tfjs(c); i++) {
        Tensor *mask = c->inputs.items[i].mask;
        if (!mask && (call_is_keras3(c) || (call_is_tfjs(c) && !i))) return NULL;
        if (mask && merged)
            mask = build_binary(c->b, call_is_keras3(c) ? BINARY_MAX : BINARY_MIN, merged, mask);
        if (mask) merged = mask;
    }
    return merged && call_is_tfjs(c) ? build_expand_dims(c->b, merged, 0) : merged;
}

/* An input of fewer axes gets new ones after the batch. Keras 3 leaves masked values out of
 * products, maxima and minima. */
static Tensor *merge(LayerCall *c) {
    Builder *b = c->b;
    BinaryKind kind = (BinaryKind)c->variant;
    Type type = call_inputs_type(c);
    int rank = 0;
    for (int i = 0; i < c->inputs.count; i++) {
        rank = MAX(rank, c->inputs.items[i].tensor->shape.rank);
        if (c->inputs.items[i].tensor->type == TYPE_BOOL && !call_is_keras3(c) && !call_is_tfjs(c))
            return builder_fail(b, "an input is of bool; cast it to float32 first");
    }
    bool skips_masked = call_is_keras3(c) && kind != BINARY_ADD && kind != BINARY_SUB;
    Tensor *y = NULL, *y_mask = NULL;
    for (int i = 0; i < c->inputs.count; i++) {
        Tensor *x = build_cast(b, c->inputs.items[i].tensor, type);
        Tensor *mask = skips_masked && x->shape.rank == rank ? c->inputs.items[i].mask : NULL;
        for (int k = x->shape.rank; k < rank; k++) x = build_expand_dims(b, x, 1);
        if (mask && kind == BINARY_MUL) {
            x = where_kept(b, mask, x, 1);
        } else if (y) {
            if (mask) x = build_select(b, keras_mask_for(b, mask, x), x, y);
            if (y_mask) y = build_select(b, keras_mask_for(b, y_mask, y), y, x);
            y_mask = mask && y_mask ? build_binary(b, BINARY_MAX, mask, y_mask) : NULL;
        } else {
            y_mask = mask;
        }
        y = y ? build_binary(b, kind, y, x) : x;
    }
    if (!y) return c->x;
    call_count(c, y, c->inputs.count - 1);
    c->mask = merged_mask(c);
    return c->mask && skips_masked && kind == BINARY_MUL ? where_kept(b, c->mask, y, 0) : y;
}

static Tensor *average(LayerCall *c) {
    Tensor *sum = build_cast(c->b, merge(c), TYPE_F32);
    return build_binary_scalar(c->b, BINARY_DIV, sum, c->inputs.count);
}

static Tensor *concatenate(LayerCall *c) {
    Builder *b = c->b;
    int64_t axis = config_int(c, "axis", -1);
    if (axis < 0 && call_is_tfjs(c)) axis = -1;
    Tensor **pieces = NEW_ARRAY(b->region, Tensor *, c->inputs.count);
    Type type = call_inputs_type(c);
    bool is_masked = false;
    for (int i = 0; i < c->inputs.count; i++) is_masked |= c->inputs.items[i].mask != NULL;
    for (int i = 0; is_masked && i < c->inputs.count; i++) {
        Value input = c->inputs.items[i];
        Shape shape = input.tensor->shape;
        if (shape.rank) shape.dim[shape.rank - 1] = 1;
        pieces[i] = input.mask ? keras_mask_for(b, input.mask, input.tensor)
                               : build_filled(b, TYPE_BOOL, shape, NO_QUANT, 1);
    }
    if (is_masked)
        c->mask = any_along_last(b, build_concat(b, pieces, c->inputs.count, axis),
                                 call_is_keras3(c) ? REDUCE_MAX : REDUCE_MIN);
    for (int i = 0; i < c->inputs.count; i++)
        pieces[i] = build_cast(b, c->inputs.items[i].tensor, type);
    return build_concat(b, pieces, c->inputs.count, axis);
}

static Tensor *dot(LayerCall *c) {
    Builder *b = c->b;
    const Argument *option = call_option(c, "axes");
    int count = 0;
    const int64_t *axes = argument_ints(c, option, &count);
    if (count < 1 || count > 2 || c->inputs.count != 2) return argument_refuse(c, option);
    bool normalizes = config_flag(c, "normalize", false);
    Tensor *operands[2];
    char terms[2][LIMIT_RANK + 1] = {{0}}, result[2 * LIMIT_RANK + 1] = "a";
    int64_t depth = 1;
    for (int i = 0, kept = 1; i < 2; i++) {
        Tensor *x = build_cast(b, c->inputs.items[i].tensor, TYPE_F32);
        int axis = builder_axis(b, axes[i * (count - 1)], x->shape.rank);
        if (!axis) return argument_refuse(c, option);
        for (int k = 0; k < x->shape.rank; k++) {
            terms[i][k] = (char)(k == axis ? 'z' : k ? 'a' + kept : 'a');
            if (k && k != axis) result[kept++] = terms[i][k];
        }
        depth = x->shape.dim[axis];
        operands[i] = normalizes
                          ? keras_unit_length(b, x, 1u << axis, call_is_keras3(c) ? 1e-14F : 1e-12F)
                          : x;
    }
    const char *equation = region_format(b->region, "%s,%s->%s", terms[0], terms[1], result);
    Tensor *y = build_einsum(b, equation, operands, 2);
    call_count(c, y, depth);
    return y->shape.rank == 1 ? build_expand_dims(b, y, 1) : y;
}

static Tensor *join_steps(Builder *b, Tensor *x) {
    return build_reshape(b, x, builder_splice(b, x->shape, 0, MIN(x->shape.rank, 2), SHAPE(-1)));
}

static Tensor *part_steps(Builder *b, Tensor *x, Shape outer) {
    Shape steps = SHAPE(outer.dim[0], outer.dim[1]);
    return build_reshape(b, x, builder_splice(b, x->shape, 0, MIN(x->shape.rank, 1), steps));
}

static bool holds_state(const KerasLayer *layer) {
    for (int i = 0; i < layer->children.count; i++)
        if (holds_state(layer->children.items[i])) return true;
    return json_is_true(keras_field(layer->config, "stateful"));
}

/* The steps join the batch. Only Keras 2 hands on a mask that the layer inside makes. */
static Tensor *time_distributed(LayerCall *c) {
    Builder *b = c->b;
    if (c->x->shape.rank < 3 || c->inputs.count != 1)
        return builder_fail(b, "it takes one input, of at least 3 axes");
    KerasLayer *layer = call_child(c, "layer", "layer");
    if (!layer) return c->x;
    Value steps = {.tensor = join_steps(b, c->x)};
    if (!call_is_tfjs(c)) c->mask = call_mask(c, -1, "mask", c->mask);
    if (c->mask && !call_is_tfjs(c)) steps.mask = join_steps(b, c->mask);
    if (steps.mask && steps.mask->shape.rank == 1 && call_is_keras3(c))
        steps.mask = build_expand_dims(b, steps.mask, 1);
    c->joins_steps = call_is_keras3(c);
    steps = call_apply_child(c, layer, steps);
    if (holds_state(layer)) return builder_fail(b, "a stateful layer inside is not supported");
    if (call_is_keras3(c) || call_is_tfjs(c)) return part_steps(b, steps.tensor, c->x->shape);
    const json_t *outer = keras_field(keras_field(c->layer->entry, "build_config"), "input_shape");
    const KerasLayer *declarer;
    if (!outer) outer = keras_declared_shape(c->reader->source->root, &declarer);
    if (c->mask && layer->is_model && json_is_number(json_array_get(outer, 0)))
        return builder_fail(b, "a mask for a model inside is not supported in a fixed batch");
    if (steps.mask) c->mask = part_steps(b, steps.mask, c->x->shape);
    while (!steps.mask && c->mask && c->mask->shape.rank > 2 && !builder_failed(b))
        c->mask = any_along_last(b, c->mask, REDUCE_MAX);
    return part_steps(b, steps.tensor, c->x->shape);
}

static Tensor *drop(Builder *b, Tensor *x, float rate) {
    return build_node(b, OP_DROPOUT, &(Attributes){.dropout_rate = rate}, &x, 1);
}

Tensor *keras_dropout(LayerCall *c, Tensor *x, float rate, Shape noise) {
    if (!(rate >= 0 && rate < 1)) return builder_fail(c->b, "a dropout rate of %g", rate);
    if (rate > 0) call_refuse_random(c);
    if (rate == 0 || c->inference_only || x->type != TYPE_F32) return x;
    if (shape_equal(noise, x->shape)) return drop(c->b, x, rate);
    if (!c->reader->source->for_training) return x;
    /* Ones that are not constants, so that every sample gets draws of its own. */
    Tensor *corner = x;
    for (int k = 0; k < noise.rank; k++) corner = build_slice(c->b, corner, k, 0, noise.dim[k], 1);
    Tensor *ones = build_cast(c->b, build_binary(c->b, BINARY_EQUAL, corner, corner), TYPE_F32);
    return build_mul(c->b, x, drop(c->b, ones, rate));
}

static Tensor *dropout(LayerCall *c) {
    const Argument *given = call_option(c, "noise_shape");
    Shape noise = c->x->shape;
    bool is_first = c->variant && config_channels_first(c);
    for (int k = 0; k < c->variant && k + 2 < noise.rank; k++) noise.dim[1 + is_first + k] = 1;
    for (int i = 0; given && i < given->count && given->count <= noise.rank; i++)
        if (json_number_value(given->items[i].json) == 1)
            noise.dim[noise.rank - given->count + i] = 1;
    return keras_dropout(c, call_pass(c), config_real(c, "rate", 0), noise);
}

/* TensorFlow 2.0 to 2.3 wrap a graph node; some of its inputs are constants in the configuration.
 */
static Tensor *graph_node(LayerCall *c) {
    const Argument *definition = call_option(c, "node_def"),
                   *constants = call_option(c, "constants");
    if (!definition) return argument_refuse(c, definition);
    const json_t *attributes = json_object_get(definition->json, "attr");
    TfNode n = {c->b, c->row, json_text_at(definition->json, "op", ""), .attributes = attributes};
    Type own = tf_type(json_object_get(json_object_get(attributes, "T"), "type"));
    int count = c->inputs.count + (constants ? constants->count : 0);
    for (int i = 0, next = 0; i < count; i++) {
        const json_t *json =
            constants ? json_object_get(constants->json, region_format(c->b->region, "%d", i))
                      : NULL;
        if (!json && next == c->inputs.count) return argument_refuse(c, constants);
        Argument constant = argument_from_json(c->b->region, json, NULL, NULL);
        const Argument *leaf = &constant;
        while (leaf->count) leaf = leaf->items;
        Type type = json_is_real(leaf->json) && own != TYPE_COUNT ? own : TYPE_I32;
        LIST_PUSH(c->b->region, n.inputs,
                  json ? argument_tensor(c, &constant, type) : c->inputs.items[next++].tensor);
    }
    tf_build(&n);
    for (int i = 1; i < n.outputs.count; i++)
        LIST_PUSH(c->b->region, c->outputs, (Value){.tensor = n.outputs.items[i]});
    return n.outputs.count ? n.outputs.items[0] : c->x;
}

static Tensor *identity(LayerCall *c) {
    return call_is_keras3(c) ? call_pass(c) : c->x;
}

static Tensor *activity_penalty(LayerCall *c) {
    config_ignore(c, "l1|l2");
    call_leave_out(c, "all that it does");
    return call_pass(c);
}

enum { FLOATS_IN_2 = 1 };

/* Outside training it hands back its input, unless Keras 3 makes a batch of one image. */
static Tensor *training_only(LayerCall *c) {
    config_ignore(c, "rate|stddev|noise_shape|factor|mode|value_range|height_factor|width_factor|"
                     "x_factor|y_factor|fill_mode|fill_value|interpolation|data_format|"
                     "bounding_box_format");
    call_refuse_random(c);
    call_leave_out(c, "all that it does");
    if (c->variant == FLOATS_IN_2 && !call_is_keras3(c)) c->x = build_cast(c->b, c->x, TYPE_F32);
    bool is_copied = call_is_keras3(c) && !(c->kind->traits & KEEPS_MASK) && c->x->shape.rank < 4;
    return is_copied ? c->x : call_pass(c);
}

const LayerKind keras_core_layers[] = {
    {"Dense", dense, 0, KEEPS_MASK},
    {"EinsumDense", einsum_dense, 0, 0},
    {"Embedding", embedding, 0, KEEPS_TYPE},
    {"Masking", masking, 0, KEEPS_TYPE},
    {"Add", merge, BINARY_ADD, KEEPS_TYPE},
    {"Subtract", merge, BINARY_SUB, KEEPS_TYPE},
    {"Multiply", merge, BINARY_MUL, KEEPS_TYPE},
    {"Maximum", merge, BINARY_MAX, KEEPS_TYPE},
    {"Minimum", merge, BINARY_MIN, KEEPS_TYPE},
    {"Average", average, BINARY_ADD, KEEPS_TYPE},
    {"Concatenate", concatenate, 0, KEEPS_TYPE},
    {"Dot", dot, 0, ONLY_FLOATS},
    {"TimeDistributed", time_distributed, 0, KEEPS_MASK | KEEPS_TYPE},
    {"TensorFlowOpLayer", graph_node, 0, KEEPS_TYPE},
    {"Identity", identity, 0, KEEPS_TYPE},
    {"Dropout", dropout, 0, KEEPS_MASK | KEEPS_TYPE},
    {"SpatialDropout1D", dropout, 1, KEEPS_MASK | KEEPS_TYPE},
    {"SpatialDropout2D", dropout, 2, KEEPS_MASK | KEEPS_TYPE},
    {"SpatialDropout3D", dropout, 3, KEEPS_MASK | KEEPS_TYPE},
    {"AlphaDropout", training_only, 0, KEEPS_MASK | KEEPS_TYPE},
    {"GaussianDropout", training_only, 0, KEEPS_MASK | KEEPS_TYPE},
    {"GaussianNoise", training_only, 0, KEEPS_MASK | KEEPS_TYPE},
    {"ActivityRegularization", activity_penalty, 0, KEEPS_MASK | KEEPS_TYPE},
    {"RandomBrightness", training_only, FLOATS_IN_2, KEEPS_TYPE},
    {"RandomContrast", training_only, FLOATS_IN_2, KEEPS_TYPE},
    {"RandomFlip", training_only, 0, 0},
    {"RandomHeight", training_only, 0, KEEPS_TYPE},
    {"RandomHue", training_only, 0, KEEPS_TYPE},
    {"RandomRotation", training_only, 0, 0},
    {"RandomSaturation", training_only, 0, KEEPS_TYPE},
    {"RandomShear", training_only, 0, 0},
    {"RandomTranslation", training_only, 0, 0},
    {"RandomWidth", training_only, 0, KEEPS_TYPE},
    {"RandomZoom", training_only, 0, 0},
    {0},
};
