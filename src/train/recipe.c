#include "train/recipe.h"

#include "base/text.h"
#include "train/objective.h"
#include "train/outputs.h"

#include <string.h>
#include <strings.h>

/* A key of a configuration. With neither a place for its number nor a list of the words that it
 * may be, it is read elsewhere or changes nothing. */
typedef struct {
    const char *key;
    double *place;
    const char *words;
    bool is_foreign; /* to the class at hand */
} Key;

/* `words` has a space after each. */
static bool is_among(const char *word, const char *words) {
    for (size_t length = strlen(word); *words; words = strchr(words, ' ') + 1)
        if (strncmp(words, word, length) == 0 && words[length] == ' ') return true;
    return false;
}

/* Of a string, or of {module, class_name, config} where the class may be "function". What is not
 * Keras's own keeps its module or package in front, so that it equals no built-in name. */
static const char *name_of(Region *region, const json_t *json) {
    const json_t *config = keras_field(json, "config");
    if (json_is_string(json)) return json_string_value(json);
    const char *name = json_is_string(config) ? json_string_value(config)
                                              : json_string_value(keras_field(json, "class_name"));
    const char *module = json_text_at(json, "module", NULL);
    if (!name) return json_excerpt(region, json);
    if (module) {
        const char *package = region_format(region, "%.*s", (int)strcspn(module, "."), module);
        return is_among(package, "keras tf_keras tensorflow builtins ")
                   ? name
                   : region_format(region, "%s.%s", module, name);
    }
    /* Keras 2 registers its newer optimisers as users do theirs, so a bare name is a subclass. */
    if (!json_is_false(keras_field(config, "is_legacy_optimizer"))) return name;
    return strncmp(name, "Custom>", 7) == 0 ? name + 7
           : strchr(name, '>')              ? name
                                            : region_format(region, "%s (a subclass)", name);
}

static bool read_key(const Key *key, const json_t *value) {
    if (!key) return json_is_null(value) || json_is_false(value);
    if (key->words)
        return is_among(json_is_null(value)     ? "null"
                        : json_is_string(value) ? json_string_value(value)
                                                : "",
                        key->words);
    if (!key->place || json_is_null(value)) return true;
    *key->place = json_is_true(value) ? 1 : json_number_value(value);
    return json_is_boolean(value) || (json_is_number(value) && *key->place >= 0);
}

/* A key that is not listed must be off. */
static bool read_keys(Region *region, const char *owner, const json_t *config, const Key *keys,
                      int count, Error *error) {
    const char *given;
    json_t *value;
    json_object_foreach((json_t *)config, given, value) {
        const char *name = keras_snake_case(region, given);
        const Key *key = NULL;
        for (int i = 0; i < count; i++)
            if (!keys[i].is_foreign && strcmp(keys[i].key, name) == 0) key = &keys[i];
        if (!read_key(key, value))
            return FAIL(error, "%s: '%s' is %s, which is not supported", printable(region, owner),
                        printable(region, given), json_excerpt(region, value));
    }
    return true;
}

static bool choose_loss(Region *region, const char *name, bool is_class, LossFunction *loss,
                        Error *error) {
    static const struct {
        const char *name, *class_name, *alias;
        LossKind kind;
        bool is_sparse;
    } losses[] = {{"categorical_crossentropy", "CategoricalCrossentropy", .kind = LOSS_CATEGORICAL},
                  {"sparse_categorical_crossentropy", "SparseCategoricalCrossentropy", NULL,
                   LOSS_CATEGORICAL, true},
                  {"binary_crossentropy", "BinaryCrossentropy", "bce", .kind = LOSS_BINARY},
                  {"mean_squared_error", "MeanSquaredError", "mse", .kind = LOSS_SQUARED},
                  {"mean_absolute_error", "MeanAbsoluteError", "mae", .kind = LOSS_ABSOLUTE}};
    for (int i = 0; i < COUNT_OF(losses); i++) {
        bool is_alias = !is_class && losses[i].alias && strcasecmp(name, losses[i].alias) == 0;
        if (!is_alias && (is_class ? strcmp(name, losses[i].class_name)
                                   : strcmp(keras_snake_case(region, name), losses[i].name)) != 0)
            continue;
        loss->kind = losses[i].kind;
        loss->is_sparse = losses[i].is_sparse;
        loss->name = is_alias ? losses[i].alias : losses[i].name;
        return true;
    }
    return FAIL(error, "the loss '%s' is not supported", printable(region, name));
}

static bool read_loss(Region *region, const json_t *json, int rank, LossFunction *loss,
                      Error *error) {
    const json_t *config = keras_field(json, "config"), *axis = keras_field(config, "axis");
    const char *name = name_of(region, json);
    if (!choose_loss(region, name, json_is_object(config), loss, error)) return false;
    double from_logits = 0;
    bool is_dense_entropy = loss_has_classes(loss) && !loss->is_sparse;
    /* Over any axis, the binary one comes to the same mean. */
    bool axis_fits = loss->kind == LOSS_BINARY || json_number_value(axis) == -1 ||
                     json_number_value(axis) == rank - 1;
    const Key keys[] = {
        {.key = "name"},
        {.key = "fn"},
        {"dtype", .words = "float32 null "},
        {"axis", .is_foreign = !axis_fits},
        {"reduction", .words = "auto sum_over_batch_size mean mean_with_sample_weight "},
        {"from_logits", &from_logits, .is_foreign = !loss_has_classes(loss)},
        {"label_smoothing", &loss->smoothing, .is_foreign = !is_dense_entropy}};
    if (!read_keys(region, name, config, keys, COUNT_OF(keys), error)) return false;
    loss->from_logits = from_logits != 0;
    return true;
}

static bool guess_loss(Region *region, const Port *port, LossFunction *loss, Error *error) {
    const Tensor *y = port->tensor;
    while (tensor_made_by(y, OP_RESHAPE)) y = y->producer->inputs[0];
    const Node *last = last_activation(y);
    if (!last || last != y->producer)
        return FAIL(error, "the model names no loss for its output '%s'", port->name);
    return choose_loss(region,
                       last->op == OP_SOFTMAX ? "categorical_crossentropy" : "binary_crossentropy",
                       false, loss, error);
}

/* Keras's sigmoid and softmax attach their input to their result, and every cross-entropy takes
 * that for the logits; a layer that makes another tensor of it loses them. TensorFlow's own two
 * functions attach nothing, and are undone only by the loss that suits them. */
static bool undoes_activation(const LossFunction *loss, const KerasLayer *maker, const Tensor *y) {
    const Node *last = last_activation(y);
    if (!last || !maker) return false;
    const char *function = json_text_at(maker->config, "function", NULL);
    if (function)
        return last == y->producer && (last->op == OP_SOFTMAX) == (loss->kind != LOSS_BINARY) &&
               strstr(function, last->op == OP_SOFTMAX ? "softmax" : "sigmoid");
    return keras_field(maker->config, "activation") ||
           is_among(maker->class_name, "Softmax Sigmoid ");
}

static const json_t *optimizer_of(const KerasSource *source) {
    const json_t *json = keras_field(source->training, "optimizer_config");
    return json ? json : keras_field(source->training, "optimizer");
}

/* Only tfjs spells this key so. A model that it merely converted keeps Keras's recipe. */
static bool is_from_tfjs(const json_t *optimizer) {
    return json_object_get(keras_field(optimizer, "config"), "learningRate");
}

static bool read_losses(Region *region, const KerasSource *source, const Ports *ports,
                        const Overrides *overrides, Recipe *recipe, Error *error) {
    const KerasOutput *outputs =
        outputs_read(region, source, ports->count, !overrides->loss, error);
    if (!outputs) return false;
    bool names_any = false;
    for (int i = 0; i < ports->count; i++) names_any |= outputs[i].loss != NULL;
    if (!names_any && !overrides->loss && json_object_size(keras_field(source->training, "loss")))
        return FAIL(error, "'loss' gives no output a loss");
    for (int i = 0; i < ports->count; i++) {
        const json_t *json = outputs[i].loss, *weight = outputs[i].weight;
        const Port *port = &ports->items[i];
        bool is_tfjs = json && is_from_tfjs(optimizer_of(source));
        LossFunction loss = {LOSS_ABSENT, "none", .adds_epsilon = source->version < 3 && !is_tfjs,
                             .weight = weight ? json_number_value(weight) : 1};
        if (weight && !json_is_number(weight))
            return FAIL(error, "'loss_weights' has %s, which is no number",
                        json_excerpt(region, weight));
        if (overrides->loss)
            choose_loss(region, overrides->loss, false, &loss, error);
        else if (json)
            read_loss(region, json, port->tensor->shape.rank, &loss, error);
        else if (!names_any)
            guess_loss(region, port, &loss, error);
        if (error->failed) return false;
        loss.from_logits |= overrides->from_logits;
        loss.undoes_activation =
            !is_tfjs && undoes_activation(&loss, outputs[i].maker, port->tensor);
        LIST_PUSH(region, recipe->losses, loss);
    }
    return true;
}

static bool choose_optimizer(Region *region, const char *name, Optimizer *optimizer, Error *error) {
    OptimizerDialect dialect = optimizer->dialect;
    static const Optimizer defaults[] = {
        {OPTIMIZER_SGD, .name = "SGD", .rate = 0.01},
        {OPTIMIZER_ADAM, .name = "Adam", .rate = 1e-3, .beta_1 = 0.9, .beta_2 = 0.999,
         .epsilon = 1e-7},
        {OPTIMIZER_ADAM, .name = "AdamW", .rate = 1e-3, .beta_1 = 0.9, .beta_2 = 0.999,
         .epsilon = 1e-7, .weight_decay = 0.004},
        {OPTIMIZER_RMSPROP, .name = "RMSprop", .rate = 1e-3, .rho = 0.9, .epsilon = 1e-7},
    };
    /* That is tfjs's name for SGD with momentum. */
    if (strcmp(name, "Momentum") == 0) name = "SGD";
    for (int i = 0; i < COUNT_OF(defaults); i++)
        if (strcasecmp(name, defaults[i].name) == 0) {
            *optimizer = defaults[i];
            optimizer->dialect = dialect;
            return true;
        }
    return FAIL(error, "the optimiser '%s' is not supported", printable(region, name));
}

static bool read_schedule(Region *region, const json_t *json, Optimizer *o, Error *error) {
    const char *name = name_of(region, json);
    const Key keys[] = {{.key = "name"},
                        {"initial_learning_rate", .place = &o->rate},
                        {"decay_steps", .place = &o->decay_steps},
                        {"decay_rate", .place = &o->decay_rate},
                        {"staircase", .place = &o->staircase}};
    if (strcmp(name, "ExponentialDecay") != 0)
        return FAIL(error, "the schedule '%s' is not supported", printable(region, name));
    return read_keys(region, name, keras_field(json, "config"), keys, COUNT_OF(keys), error);
}

static bool read_optimizer(Region *region, const json_t *json, bool has_rate, Optimizer *o,
                           Error *error) {
    const char *name = name_of(region, json);
    if (!choose_optimizer(region, name, o, error)) return false;
    const json_t *config = keras_field(json, "config"),
                 *rate = keras_field(config, "learning_rate");
    bool is_tfjs = is_from_tfjs(json);
    /* The keys outlast a conversion of the file, which its version does not. */
    if (keras_field(config, "decay")) o->dialect = DIALECT_LEGACY;
    if (is_tfjs) o->dialect = DIALECT_TFJS;
    if (json_object_get(config, "loss_scale_factor")) o->dialect = DIALECT_KERAS_3;
    bool is_legacy = o->dialect == DIALECT_LEGACY, is_adam = o->kind == OPTIMIZER_ADAM,
         is_sgd = o->kind == OPTIMIZER_SGD, is_rmsprop = o->kind == OPTIMIZER_RMSPROP;
    bool decay_is_rho = strcmp(name, "RMSProp") == 0;
    /* Without `use_ema` its two settings are idle, and a loss's scale is divided out again. */
    const Key keys[] = {{.key = "name"},
                        {.key = "jit_compile"},
                        {.key = "is_legacy_optimizer"},
                        {.key = "ema_momentum"},
                        {.key = "ema_overwrite_frequency"},
                        {.key = "loss_scale_factor"},
                        {"learning_rate", .place = json_is_object(rate) ? NULL : &o->rate},
                        {"lr", .place = &o->rate},
                        {"decay", .place = decay_is_rho ? &o->rho : &o->inverse_decay},
                        {"momentum", &o->momentum, .is_foreign = is_adam},
                        {"nesterov", &o->nesterov, .is_foreign = !is_sgd},
                        {"use_nesterov", &o->nesterov, .is_foreign = !is_sgd},
                        {"beta_1", &o->beta_1, .is_foreign = !is_adam},
                        {"beta1", &o->beta_1, .is_foreign = !is_adam},
                        {"beta_2", &o->beta_2, .is_foreign = !is_adam},
                        {"beta2", &o->beta_2, .is_foreign = !is_adam},
                        {"amsgrad", &o->amsgrad, .is_foreign = !is_adam},
                        {"rho", &o->rho, .is_foreign = !is_rmsprop},
                        /* tfjs's subtracts epsilon, and takes the root of what may be negative. */
                        {"centered", &o->centered, .is_foreign = !is_rmsprop || is_tfjs},
                        {"epsilon", &o->epsilon, .is_foreign = is_sgd},
                        {"weight_decay", &o->weight_decay, .is_foreign = is_legacy},
                        {"clipvalue", .place = &o->clip_value},
                        {"clipnorm", .place = &o->clip_norm},
                        {"global_clipnorm", .place = &o->global_clip_norm}};
    if (!read_keys(region, name, config, keys, COUNT_OF(keys), error)) return false;
    /* The newer ones clip in one way only. */
    if (!is_legacy && o->clip_norm > 0) o->global_clip_norm = 0;
    if (!is_legacy && o->clip_norm + o->global_clip_norm > 0) o->clip_value = 0;
    return has_rate || !json_is_object(rate) || read_schedule(region, rate, o, error);
}

static bool override(const Overrides *given, Optimizer *o, Error *error) {
    if (given->rate >= 0) {
        o->rate = given->rate;
        o->inverse_decay = 0;
    }
    if (given->decay_rate >= 0) o->decay_rate = given->decay_rate;
    if (given->decay_steps >= 0) o->decay_steps = given->decay_steps;
    if (given->weight_decay >= 0) o->weight_decay = given->weight_decay;
    if (given->momentum >= 0)
        *(o->kind == OPTIMIZER_ADAM ? &o->beta_1 : &o->momentum) = given->momentum;
    return (o->decay_rate > 0) == (o->decay_steps > 0) ||
           FAIL(
               error,
               "a decay needs a rate and a number of steps\n  give --decay-rate and --decay-steps");
}

static bool suggest(Error *error, const char *flags) {
    Error cause = *error;
    error_clear(error);
    return FAIL(error, "%s\n  choose with %s", cause.message, flags);
}

bool recipe_read(Region *region, const KerasSource *source, const Graph *graph,
                 const Overrides *overrides, Recipe *recipe, Error *error) {
    static const Key keys[] = {{.key = "loss"},           {.key = "loss_weights"},
                               {.key = "optimizer"},      {.key = "optimizer_config"},
                               {.key = "metrics"},        {.key = "weighted_metrics"},
                               {.key = "run_eagerly"},    {.key = "steps_per_execution"},
                               {.key = "jit_compile"},    {.key = "sample_weight_mode"},
                               {.key = "auto_scale_loss"}};
    const json_t *config = source->training;
    if (!(overrides->loss && overrides->optimizer) &&
        !read_keys(region, "the training configuration", config, keys, COUNT_OF(keys), error))
        return suggest(error, "--loss and --optimizer");
    if (!read_losses(region, source, &graph->outputs, overrides, recipe, error))
        return suggest(error, "--loss");
    recipe->optimizer.dialect = source->version >= 3 ? DIALECT_KERAS_3 : DIALECT_KERAS_2;
    const json_t *json = optimizer_of(source);
    bool is_read =
        json && !overrides->optimizer
            ? read_optimizer(region, json, overrides->rate >= 0, &recipe->optimizer, error)
            : choose_optimizer(region, overrides->optimizer ? overrides->optimizer : "Adam",
                               &recipe->optimizer, error);
    return is_read ? override(overrides, &recipe->optimizer, error)
                   : suggest(error, "--optimizer and --learning-rate");
}

bool regularizer_read(Region *region, const json_t *json, double *l1, double *l2, Error *error) {
    *l1 = *l2 = 0;
    if (!json) return true;
    const char *name = name_of(region, json);
    const Key keys[] = {{"l1", .place = l1}, {"l2", .place = l2}};
    if (!json_is_object(keras_field(json, "config")) || !is_among(name, "L1 L2 L1L2 "))
        return FAIL(error, "the regulariser '%s' is not supported", printable(region, name));
    return read_keys(region, name, keras_field(json, "config"), keys, COUNT_OF(keys), error);
}
