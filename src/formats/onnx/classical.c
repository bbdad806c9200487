/* The operators of ai.onnx.ml that prepare features and name classes, and its linear models. */
#include "formats/onnx/reader.h"

static Tensor *features(Op *op) {
    return build_cast(op->b, onnx_input(op, 0), TYPE_F32);
}

static Tensor *vector(Op *op, const char *name) {
    return onnx_vector(op->b, attr_reals(op->a, name));
}

Tensor *onnx_features(Op *op) {
    Tensor *x = features(op);
    return x->shape.rank == 1 ? build_expand_dims(op->b, x, 0) : x;
}

/* Strings are their own places. */
static Value list_of(Op *op, Ints numbers, Strings labels) {
    Builder *b = op->b;
    if (labels.count)
        return (Value){.tensor = build_cast(b, build_iota(b, labels.count), TYPE_I64),
                       .labels = labels,
                       .is_text = true};
    return (Value){.tensor = build_ints(b, TYPE_I64, numbers.at, numbers.count)};
}

Value onnx_classes(Op *op, const char *numbers) {
    Ints given = attr_ints(op->a, numbers);
    Value classes = list_of(op, given, attr_texts(op->a, "classlabels_strings"));
    for (int i = 0; !classes.is_text && i < given.count; i++)
        LIST_PUSH(op->b->region, classes.labels,
                  region_format(op->b->region, "%lld", (long long)given.at[i]));
    if (!classes.labels.count) onnx_fail(op, "it has no classes");
    return classes;
}

Tensor *onnx_classified(Op *op, Value classes, Tensor *winner, Tensor *scores) {
    onnx_output(op, 1, scores);
    if (op->output_count > 1 && shape_last(scores->shape) == classes.labels.count)
        op->outputs[1].labels = classes.labels;
    if (!classes.is_text) return build_gather(op->b, classes.tensor, winner, 0, 0);
    classes.tensor = build_cast(op->b, winner, TYPE_I64);
    op->outputs[0] = classes;
    return NULL;
}

ScoreTransform onnx_score_transform(Op *op) {
    return (ScoreTransform)attr_choice(op->a, "post_transform",
                                       "NONE SOFTMAX LOGISTIC SOFTMAX_ZERO");
}

Tensor *onnx_transform_scores(Builder *b, Tensor *scores, ScoreTransform transform) {
    if (transform == SCORES_AS_THEY_ARE) return scores;
    if (transform == SCORES_LOGISTIC) return build_unary(b, UNARY_SIGMOID, scores);
    if (transform == SCORES_SOFTMAX_ZERO) {
        Tensor *is_zero =
            build_binary_scalar(b, BINARY_LESS_EQUAL, build_unary(b, UNARY_ABS, scores), 1e-7);
        scores = build_select(b, is_zero, build_scalar(b, -1e30f), scores);
    }
    return build_softmax(b, scores, -1);
}

/* A map from class to probability is the tensor of probabilities, with the classes as labels. */
static Tensor *zip_map(Op *op) {
    Tensor *x = onnx_input(op, 0);
    Strings labels = onnx_classes(op, "classlabels_int64s").labels;
    if (labels.count != shape_last(x->shape))
        return onnx_fail(op, "it has %d labels for %d classes", labels.count, shape_last(x->shape));
    op->outputs[0] = (Value){.tensor = x, .labels = labels};
    return NULL;
}

static Tensor *extract_features(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    if (x->shape.rank == 1) x = build_expand_dims(b, x, 0);
    return build_gather(b, x, build_reshape(b, onnx_input(op, 1), SHAPE(-1)), -1, 0);
}

static Tensor *scaler(Op *op) {
    Tensor *offset = vector(op, "offset"), *scale = vector(op, "scale");
    op->layer->params = tensor_count(offset) + tensor_count(scale);
    return build_mul(op->b, build_sub(op->b, features(op), offset), scale);
}

static Tensor *normalizer(Op *op) {
    static const int norms[] = {REDUCE_MAX, REDUCTION_L1, REDUCTION_L2};
    Tensor *y =
        onnx_normalize(op->b, features(op), norms[attr_choice(op->a, "norm", "MAX L1 L2")], -1);
    op->outputs[0] = (Value){.tensor = y, .labels = op->inputs[0].labels};
    return NULL;
}

static Tensor *linear_scores(Op *op, int64_t count) {
    Builder *b = op->b;
    Tensor *x = onnx_features(op), *bias = vector(op, "intercepts");
    Tensor *weights = build_reshape(b, vector(op, "coefficients"), SHAPE(saturate_i32(count), -1));
    return onnx_gemm(op, x, build_move_axis(b, weights, 0, 1), tensor_count(bias) ? bias : NULL, 1);
}

static Tensor *linear_regressor(Op *op) {
    attr_choice(op->a, "post_transform", "NONE");
    return linear_scores(op, attr_int(op->a, "targets", 1));
}

static Tensor *linear_classifier(Op *op) {
    Value classes = onnx_classes(op, "classlabels_ints");
    if (attr_reals(op->a, "intercepts").count != classes.labels.count)
        return onnx_fail(op, "it must have a score for each class");
    attr_settle(op->a, "multi_class"); /* how it was trained */
    Tensor *scores = linear_scores(op, classes.labels.count);
    return onnx_classified(op, classes, build_reduce(op->b, REDUCE_ARG_MAX, scores, 2, false),
                           onnx_transform_scores(op->b, scores, onnx_score_transform(op)));
}

/* Here a missing value equals itself. */
static Tensor *matches(Builder *b, Tensor *x, Tensor *keys) {
    Tensor *equal = build_binary(b, BINARY_EQUAL, x, keys);
    if (x->type != TYPE_F32) return equal;
    Tensor *key_is_number = build_binary(b, BINARY_EQUAL, keys, keys);
    if (tensor_is_all(key_is_number, 1)) return equal;
    Tensor *both_missing = build_not(
        b, build_binary(b, BINARY_MAX, build_binary(b, BINARY_EQUAL, x, x), key_is_number));
    return tensor_is_all(key_is_number, 0) ? both_missing
                                           : build_binary(b, BINARY_MAX, equal, both_missing);
}

static Tensor *imputer(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    Ints whole = attr_ints(op->a, "imputed_value_int64s");
    Tensor *values = vector(op, "imputed_value_floats");
    Tensor *replaced = build_scalar(b, attr_real(op->a, "replaced_value_float", 0));
    Tensor *replaced_whole = onnx_index(b, attr_int(op->a, "replaced_value_int64", 0));
    if (x->type != TYPE_F32) {
        values = build_cast(b, build_ints(b, TYPE_I64, whole.at, whole.count), x->type);
        replaced = build_cast(b, replaced_whole, x->type);
    }
    op->layer->params = tensor_count(values);
    if (tensor_count(values) != 1 && tensor_count(values) != shape_last(x->shape))
        return onnx_fail(op, "it has %lld values for %d features", (long long)tensor_count(values),
                         shape_last(x->shape));
    return build_select(b, matches(b, x, replaced), values, x);
}

static Tensor *binarizer(Op *op) {
    Tensor *threshold = build_scalar(op->b, attr_real(op->a, "threshold", 0));
    return build_cast(op->b, build_binary(op->b, BINARY_LESS, threshold, features(op)), TYPE_F32);
}

/* A category that is not listed gives zeros. No program here can stop on one, as zeros = 0 asks. */
static Tensor *one_hot_encoder(Op *op) {
    Builder *b = op->b;
    Ints categories = attr_ints(op->a, "cats_int64s");
    attr_settle(op->a, "zeros");
    Tensor *x = build_expand_dims(b, build_cast(b, onnx_input(op, 0), TYPE_I64), -1);
    return build_cast(b, matches(b, x, build_ints(b, TYPE_I64, categories.at, categories.count)),
                      TYPE_F32);
}

/* The keys or the values, from whichever attribute holds them. */
static Value encoder_side(Op *op, const char *side) {
    Region *region = op->b->region;
    const OnnxTensor *stored = onnx_tensor(op, region_format(region, "%s_tensor", side));
    Value value = onnx_decode_text(op->scope, (Value){.stored = stored});
    if (value.stored) return (Value){.tensor = onnx_constant(op->reader, stored)};
    if (stored) return value;
    Floats floats = attr_reals(op->a, region_format(region, "%s_floats", side));
    if (floats.count) return (Value){.tensor = onnx_vector(op->b, floats)};
    return list_of(op, attr_ints(op->a, region_format(region, "%s_int64s", side)),
                   attr_texts(op->a, region_format(region, "%s_strings", side)));
}

/* One element. Of strings it is one more label. */
static Tensor *encoder_default(Op *op, Value *values) {
    Builder *b = op->b;
    const OnnxTensor *stored = onnx_tensor(op, "default_tensor");
    const char *text = attr_text(op->a, "default_string", "_Unused");
    Tensor *real = build_scalar(b, attr_real(op->a, "default_float", -0.0f));
    Tensor *whole = onnx_index(b, attr_int(op->a, "default_int64", -1));
    if (values->is_text) {
        Strings labels = {0};
        for (int i = 0; i < values->labels.count; i++)
            LIST_PUSH(b->region, labels, values->labels.items[i]);
        LIST_PUSH(b->region, labels, stored && stored->n_strings ? stored->strings[0] : text);
        values->labels = labels;
        return onnx_index(b, labels.count - 1);
    }
    Type type = values->tensor->type;
    return build_cast(b,
                      stored             ? onnx_constant(op->reader, stored)
                      : type == TYPE_F32 ? real
                                         : whole,
                      type);
}

/* For each of the keys, its place among the labels, or -1. */
static Tensor *places_among(Builder *b, Strings keys, Strings labels) {
    Map by_name = {0};
    int64_t *places = NEW_ARRAY(b->region, int64_t, keys.count);
    for (int i = 0; i < labels.count; i++)
        map_put(b->region, &by_name, labels.items[i], &labels.items[i]);
    for (int i = 0; i < keys.count; i++) {
        const char **found = map_get(&by_name, keys.items[i]);
        places[i] = found ? found - labels.items : -1;
    }
    return build_ints(b, TYPE_I64, places, keys.count);
}

/* The place of the first key that each element equals, or the count of the keys. */
static Tensor *find_keys(Builder *b, Tensor *x, Tensor *keys) {
    int64_t count = tensor_count(keys);
    Tensor *found = matches(b, build_expand_dims(b, x, -1), build_reshape(b, keys, SHAPE(-1)));
    Tensor *places =
        build_select(b, found, build_iota(b, count), build_number(b, TYPE_I32, (double)count));
    return build_reduce(b, REDUCE_MIN, places, 1u << x->shape.rank, false);
}

static Tensor *label_encoder(Op *op) {
    Builder *b = op->b;
    Value x = op->inputs[0], keys = encoder_side(op, "keys"), values = encoder_side(op, "values");
    Tensor *table[] = {build_reshape(b, values.tensor, SHAPE(-1)),
                       build_reshape(b, encoder_default(op, &values), SHAPE(1))};
    attr_refuse_unread(op->a);
    if (tensor_count(keys.tensor) != tensor_count(table[0]) || !tensor_count(table[0]) ||
        x.is_text != keys.is_text)
        return onnx_fail(op, "its keys fit neither its values nor its input");
    Tensor *places;
    if (x.is_text) {
        places = build_gather(b, places_among(b, x.labels, keys.labels), x.tensor, 0, 0);
    } else {
        Tensor *numbers = onnx_input(op, 0);
        places = find_keys(b, build_cast(b, numbers, keys.tensor->type), keys.tensor);
    }
    values.tensor = build_gather(b, build_concat(b, table, 2, 0), places, 0, 0);
    op->outputs[0] = values;
    return NULL;
}

const OnnxOperator onnx_classical[] = {
    {"ai.onnx.ml.ZipMap", zip_map, 1, 1, .macc = 0},
    {"ai.onnx.ml.ArrayFeatureExtractor", extract_features, 2, 2, .macc = 0},
    {"ai.onnx.ml.Scaler", scaler, 1, 1, .macc = 2},
    {"ai.onnx.ml.Normalizer", normalizer, 1, 1, .macc = 2},
    {"ai.onnx.ml.LinearRegressor", linear_regressor, 1, 1, .macc = 0},
    {"ai.onnx.ml.LinearClassifier", linear_classifier, 1, 1, .macc = 0},
    {"ai.onnx.ml.Imputer", imputer, 1, 1, .macc = 1},
    {"ai.onnx.ml.Binarizer", binarizer, 1, 1, .macc = 1},
    {"ai.onnx.ml.OneHotEncoder", one_hot_encoder, 1, 1, .macc = 1},
    {"ai.onnx.ml.LabelEncoder", label_encoder, 1, 1, .macc = 1},
    {0},
};
