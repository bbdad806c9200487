/* The operators of ai.onnx.ml that surround scikit-learn's networks and linear models. */
#include "formats/onnx/reader.h"

static Tensor *features(Op *op) {
    return build_cast(op->b, onnx_input(op, 0), TYPE_F32);
}

static Tensor *vector(Op *op, const char *name) {
    return onnx_vector(op->b, attr_reals(op->a, name));
}

/* A map from class to probability is the tensor of probabilities, with the classes as labels. */
static Tensor *zip_map(Op *op) {
    Region *region = op->b->region;
    Tensor *x = onnx_input(op, 0);
    Strings labels = attr_texts(op->a, "classlabels_strings");
    Ints numbers = attr_ints(op->a, "classlabels_int64s");
    for (int i = 0; i < numbers.count; i++)
        LIST_PUSH(region, labels, region_format(region, "%lld", (long long)numbers.at[i]));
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
    return onnx_normalize(op->b, features(op), norms[attr_choice(op->a, "norm", "MAX L1 L2")], -1);
}

static Tensor *linear_scores(Op *op, int64_t count) {
    Builder *b = op->b;
    Tensor *x = features(op), *bias = vector(op, "intercepts");
    if (x->shape.rank == 1) x = build_expand_dims(b, x, 0);
    Tensor *weights = build_reshape(b, vector(op, "coefficients"), SHAPE(saturate_i32(count), -1));
    return onnx_gemm(op, x, build_move_axis(b, weights, 0, 1), tensor_count(bias) ? bias : NULL, 1);
}

static Tensor *linear_regressor(Op *op) {
    attr_choice(op->a, "post_transform", "NONE");
    return linear_scores(op, attr_int(op->a, "targets", 1));
}

static Tensor *linear_classifier(Op *op) {
    enum { NONE, SOFTMAX, LOGISTIC };
    Builder *b = op->b;
    Ints classes = attr_ints(op->a, "classlabels_ints");
    if (!classes.count) return onnx_fail(op, "its classes must be integers");
    if (attr_reals(op->a, "intercepts").count != classes.count)
        return onnx_fail(op, "it must have a score for each class");
    attr_settle(op->a, "multi_class"); /* how it was trained */
    int transform = attr_choice(op->a, "post_transform", "NONE SOFTMAX LOGISTIC");
    Tensor *scores = linear_scores(op, classes.count);
    onnx_output(op, 1,
                transform == SOFTMAX    ? build_softmax(b, scores, -1)
                : transform == LOGISTIC ? build_unary(b, UNARY_SIGMOID, scores)
                                        : scores);
    return build_gather(b, build_ints(b, TYPE_I64, classes.at, classes.count),
                        build_reduce(b, REDUCE_ARG_MAX, scores, 2, false), 0, 0);
}

const OnnxOperator onnx_classical[] = {
    {"ai.onnx.ml.ZipMap", zip_map, 1, 1, .macc = 0},
    {"ai.onnx.ml.ArrayFeatureExtractor", extract_features, 2, 2, .macc = 0},
    {"ai.onnx.ml.Scaler", scaler, 1, 1, .macc = 2},
    {"ai.onnx.ml.Normalizer", normalizer, 1, 1, .macc = 2},
    {"ai.onnx.ml.LinearRegressor", linear_regressor, 1, 1, .macc = 0},
    {"ai.onnx.ml.LinearClassifier", linear_classifier, 1, 1, .macc = 0},
    {0},
};
