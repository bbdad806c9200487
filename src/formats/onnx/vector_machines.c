/* Support vector machines, in libsvm's form: a classifier holds a duel for each pair of classes. */
#include "formats/onnx/reader.h"

enum { MOST_CLASSES = 1024 };

static Tensor *matrix(Op *op, const char *name, int64_t rows) {
    Tensor *values = onnx_vector(op->b, attr_reals(op->a, name));
    op->layer->params += tensor_count(values);
    op->layer->macc += tensor_count(values);
    if (rows < 1 || !tensor_count(values) || tensor_count(values) % rows)
        return onnx_fail(op, "its %lld %s make no %lld rows", (long long)tensor_count(values), name,
                         (long long)rows);
    return build_reshape(op->b, values, SHAPE(saturate_i32(rows), -1));
}

static Tensor *products(Builder *b, Tensor *x, Tensor *rows) {
    return build_dense(b, x, rows, NULL, (Attributes){0});
}

/* The kernel function of each sample and each vector: [samples, vectors]. */
static Tensor *similarities(Op *op, int64_t count) {
    enum { LINEAR, POLY, RBF, SIGMOID };
    Builder *b = op->b;
    Tensor *x = onnx_features(op), *vectors = matrix(op, "support_vectors", count);
    int kernel = attr_choice(op->a, "kernel_type", "LINEAR POLY RBF SIGMOID");
    Floats given = attr_reals(op->a, "kernel_params");
    if (x->shape.rank != 2 || shape_last(x->shape) != shape_last(vectors->shape))
        return onnx_fail(op, "its vectors have %d features, and its input is %s",
                         shape_last(vectors->shape), shape_text(b->region, x->shape));
    if (kernel == LINEAR) return products(b, x, vectors);
    if (given.count != 3) return attr_refuse(op->a, "kernel_params");
    float gamma = given.at[0], offset = given.at[1], degree = given.at[2];
    if (kernel == RBF) {
        /* Not by products, which would cancel where features are large and close. */
        Tensor *apart = build_sub(b, build_expand_dims(b, x, 1), vectors);
        Tensor *distances = build_reduce(b, REDUCE_SUM, build_mul(b, apart, apart), 1u << 2, false);
        return build_unary(b, UNARY_EXP, build_affine(b, distances, -gamma, 0));
    }
    Tensor *y = build_affine(b, products(b, x, vectors), gamma, offset);
    return kernel == POLY ? build_binary_scalar(b, BINARY_POW, y, degree)
                          : build_unary(b, UNARY_TANH, y);
}

static Tensor *regressor(Op *op) {
    Builder *b = op->b;
    int64_t count = attr_int(op->a, "n_supports", 0);
    if (!count) attr_settle(op->a, "kernel_type kernel_params support_vectors");
    attr_choice(op->a, "post_transform", "NONE");
    Tensor *x = count ? similarities(op, count) : onnx_features(op);
    Tensor *y = products(b, x, matrix(op, "coefficients", 1));
    y = build_add(b, y, build_reshape(b, matrix(op, "rho", 1), SHAPE(1)));
    if (!attr_flag(op->a, "one_class", false)) return y;
    return build_select(b, build_binary(b, BINARY_LESS, build_scalar(b, 0), y), build_scalar(b, 1),
                        build_scalar(b, -1));
}

static Tensor *pick_columns(Builder *b, Tensor *x, const int64_t *places, int count) {
    return build_gather(b, x, build_ints(b, TYPE_I32, places, count), 1, 0);
}

/* [samples, pairs], for the pairs i < j in order; above 0 where i wins. Each class's vectors have a
 * row of coefficients for each of the other classes. */
static Tensor *duels(Op *op, Ints sizes) {
    Builder *b = op->b;
    int classes = sizes.count, pairs = 0;
    int64_t total = 0;
    for (int i = 0; i < classes; i++) {
        if (sizes.at[i] < 1 || sizes.at[i] > INT32_MAX)
            return attr_refuse(op->a, "vectors_per_class");
        total += sizes.at[i];
    }
    Tensors near = build_split(b, similarities(op, total), 1, sizes.at, classes);
    Tensors weights = build_split(b, matrix(op, "coefficients", classes - 1), 1, sizes.at, classes);
    if (onnx_failed(op)) return onnx_fail(op, "its vectors do not fit");
    for (int i = 0; i < classes; i++) near.items[i] = products(b, near.items[i], weights.items[i]);
    Tensor *halves = build_concat(b, near.items, classes, 1);
    int64_t *first = NEW_ARRAY(b->region, int64_t, classes * classes),
            *second = NEW_ARRAY(b->region, int64_t, classes * classes);
    for (int i = 0; i < classes; i++) {
        for (int j = i + 1; j < classes; j++, pairs++) {
            first[pairs] = i * (classes - 1) + j - 1;
            second[pairs] = j * (classes - 1) + i;
        }
    }
    Tensor *sums =
        build_add(b, pick_columns(b, halves, first, pairs), pick_columns(b, halves, second, pairs));
    return build_add(b, sums, build_reshape(b, matrix(op, "rho", 1), SHAPE(pairs)));
}

/* From each pair's chance that i wins, to [samples, i, j], with zeros on the diagonal. */
static Tensor *duel_table(Builder *b, Tensor *chances, int classes) {
    int pairs = classes * (classes - 1) / 2;
    int64_t *places = NEW_ARRAY(b->region, int64_t, classes * classes);
    for (int i = 0, pair = 0; i < classes; i++) {
        places[i * classes + i] = pairs + pairs;
        for (int j = i + 1; j < classes; j++, pair++) {
            places[i * classes + j] = pair;
            places[j * classes + i] = pairs + pair;
        }
    }
    Tensor *parts[] = {chances, build_affine(b, chances, -1, 1),
                       build_filled(b, TYPE_F32, SHAPE(chances->shape.dim[0], 1), NO_QUANT, 0)};
    return build_reshape(b,
                         pick_columns(b, build_concat(b, parts, 3, 1), places, classes * classes),
                         SHAPE(-1, classes, classes));
}

static Tensor *probabilities(Op *op, Tensor *scores, int classes) {
    Builder *b = op->b;
    Shape pairs = SHAPE(shape_last(scores->shape));
    Tensor *logits = build_mul(b, scores, build_reshape(b, matrix(op, "prob_a", 1), pairs));
    logits = build_add(b, logits, build_reshape(b, matrix(op, "prob_b", 1), pairs));
    Tensor *chances = build_unary(b, UNARY_SIGMOID, build_unary(b, UNARY_NEG, logits));
    Tensor *table = duel_table(b, build_clamp(b, chances, CLAMP(1e-7f, 1 - 1e-7f)), classes);
    return build_node(b, OP_COUPLE, &(Attributes){0}, &table, 1);
}

/* The label is the class with the most wins, which need not be the most probable one. */
static Tensor *classifier(Op *op) {
    Builder *b = op->b;
    Value classes = onnx_classes(op, "classlabels_ints");
    Ints sizes = attr_ints(op->a, "vectors_per_class");
    int count = classes.labels.count;
    if (sizes.count != count || count < 2 || count > MOST_CLASSES)
        return onnx_fail(op, "it must have 2 to %d classes, and support vectors for each",
                         MOST_CLASSES);
    Tensor *scores = duels(op, sizes);
    Tensor *wins =
        build_cast(b, build_binary(b, BINARY_LESS, build_scalar(b, 0), scores), TYPE_F32);
    wins = build_reduce(b, REDUCE_SUM, duel_table(b, wins, count), 1u << 2, false);
    ScoreTransform transform = onnx_score_transform(op);
    bool has_probabilities = attr_reals(op->a, "prob_a").count + attr_reals(op->a, "prob_b").count;
    if (has_probabilities) {
        scores = probabilities(op, scores, count);
    } else if (count == 2) {
        if (transform != SCORES_AS_THEY_ARE) return attr_refuse(op->a, "post_transform");
        scores = build_concat(b, (Tensor *[]){build_unary(b, UNARY_NEG, scores), scores}, 2, 1);
    }
    Tensor *label = onnx_classified(op, classes, build_reduce(b, REDUCE_ARG_MAX, wins, 2, false),
                                    onnx_transform_scores(b, scores, transform));
    /* The duels' scores are no scores of classes, even where there are as many. */
    if (!has_probabilities && op->output_count > 1) op->outputs[1].labels = (Strings){0};
    return label;
}

const OnnxOperator onnx_vector_machines[] = {
    {"ai.onnx.ml.SVMClassifier", classifier, 1, 1, .macc = 0},
    {"ai.onnx.ml.SVMRegressor", regressor, 1, 1, .macc = 0},
    {0},
};
