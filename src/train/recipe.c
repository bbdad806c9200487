#include "train/recipe.h"

#include "base/text.h"
#include "formats/keras/source.h"

#include <string.h>
#include <strings.h>

/* A key of a configuration. Without a place, it is known and changes nothing. */
typedef struct {
    const char *key;
    double *place;
} Key;

/* Of a string, or of {class_name, config} where the class may be "function" or "Custom>Adam". */
static const char *name_of(const json_t *json) {
    const json_t *config = keras_field(json, "config");
    const char *name =
        json_string_value(json_is_string(json)     ? json
                          : json_is_string(config) ? config
                                                   : keras_field(json, "class_name"));
    const char *mark = name ? strrchr(name, '>') : NULL;
    return mark ? mark + 1 : name ? name : "";
}

/* A key that is not listed must be off. */
static bool read_keys(Region *region, const json_t *object, const Key *keys, int count,
                      Error *error) {
    const char *given;
    json_t *value;
    json_object_foreach(keras_field(object, "config"), given, value) {
        const char *key = keras_snake_case(region, given);
        int i = 0;
        while (i < count && strcmp(keys[i].key, key) != 0) i++;
        if (json_is_null(value) || (i == count ? json_is_false(value) : !keys[i].place)) continue;
        if (i == count ||
            !(json_is_boolean(value) || (json_is_number(value) && json_number_value(value) >= 0)))
            return FAIL(error, "%s: '%s' is %s, which is not supported",
                        printable(region, name_of(object)), printable(region, given),
                        json_excerpt(region, value));
        *keys[i].place = json_is_true(value) ? 1 : json_number_value(value);
    }
    return true;
}

static bool choose_loss(Region *region, const char *name, LossFunction *loss, Error *error) {
    static const struct {
        const char *name;
        LossKind kind;
    } names[] = {{"categorical_crossentropy", LOSS_CATEGORICAL},
                 {"sparse_categorical_crossentropy", LOSS_CATEGORICAL},
                 {"binary_crossentropy", LOSS_BINARY},
                 {"mean_squared_error", LOSS_SQUARED},
                 {"mse", LOSS_SQUARED},
                 {"mean_absolute_error", LOSS_ABSOLUTE},
                 {"mae", LOSS_ABSOLUTE}};
    for (int i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(keras_snake_case(region, name), names[i].name) != 0) continue;
        loss->kind = names[i].kind;
        loss->name = names[i].name;
        return true;
    }
    return FAIL(error, "the loss '%s' is not supported", printable(region, name));
}

static bool read_loss(Region *region, const json_t *json, LossFunction *loss, Error *error) {
    double from_logits = 0;
    const json_t *config = keras_field(json, "config"), *axis = keras_field(config, "axis");
    const char *reduction = json_text_at(config, "reduction", "auto");
    const Key keys[] = {{"name", NULL},
                        {"fn", NULL},
                        {"dtype", NULL},
                        {"axis", NULL},
                        {"reduction", NULL},
                        {"from_logits", &from_logits},
                        {"label_smoothing", &loss->smoothing}};
    if (!choose_loss(region, name_of(json), loss, error) ||
        !read_keys(region, json, keys, COUNT_OF(keys), error))
        return false;
    loss->from_logits = from_logits != 0;
    if (axis && json_number_value(axis) != -1)
        return FAIL(error, "a loss along another axis than the last is not supported");
    return strcmp(reduction, "auto") == 0 || strcmp(reduction, "sum_over_batch_size") == 0 ||
           strcmp(reduction, "mean") == 0 ||
           FAIL(error, "the loss's reduction '%s' is not supported", printable(region, reduction));
}

/* One for all outputs, a list of them, or a dictionary by their names. */
static const json_t *for_output(const json_t *json, const Ports *outputs, int index) {
    if (json_is_array(json))
        return json_array_get(json, json_array_size(json) == 1 ? 0 : (size_t)index);
    if (!json_is_object(json) || keras_field(json, "class_name")) return json;
    return json_object_get(json, outputs->items[index].name);
}

static bool guess_loss(Region *region, const Port *port, LossFunction *loss, Error *error) {
    const Tensor *y = port->tensor;
    while (tensor_made_by(y, OP_RESHAPE)) y = y->producer->inputs[0];
    const Node *unary = tensor_made_by(y, OP_UNARY);
    if (tensor_made_by(y, OP_SOFTMAX))
        return choose_loss(region, "categorical_crossentropy", loss, error);
    if (unary && unary->attributes.unary.kind == UNARY_SIGMOID)
        return choose_loss(region, "binary_crossentropy", loss, error);
    return FAIL(error, "the model names no loss for its output '%s'", port->name);
}

static bool read_losses(Region *region, const json_t *config, const Ports *outputs,
                        const Overrides *overrides, Recipe *recipe, Error *error) {
    for (int i = 0; i < outputs->count; i++) {
        const json_t *json = for_output(keras_field(config, "loss"), outputs, i);
        const json_t *weight = for_output(keras_field(config, "loss_weights"), outputs, i);
        LossFunction loss = {.weight = json_is_number(weight) ? json_number_value(weight) : 1};
        bool is_read = overrides->loss ? choose_loss(region, overrides->loss, &loss, error)
                       : json          ? read_loss(region, json, &loss, error)
                                       : guess_loss(region, &outputs->items[i], &loss, error);
        if (!is_read) return false;
        loss.from_logits |= overrides->from_logits;
        LIST_PUSH(region, recipe->losses, loss);
    }
    return true;
}

static bool choose_optimizer(Region *region, const char *name, Optimizer *optimizer, Error *error) {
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
            return true;
        }
    return FAIL(error, "the optimiser '%s' is not supported", printable(region, name));
}

static bool read_schedule(Region *region, const json_t *json, Optimizer *o, Error *error) {
    const Key keys[] = {{"name", NULL},
                        {"initial_learning_rate", &o->rate},
                        {"decay_steps", &o->decay_steps},
                        {"decay_rate", &o->decay_rate},
                        {"staircase", &o->staircase}};
    if (strcmp(name_of(json), "ExponentialDecay") != 0)
        return FAIL(error, "the schedule '%s' is not supported", printable(region, name_of(json)));
    return read_keys(region, json, keys, COUNT_OF(keys), error);
}

static bool read_optimizer(Region *region, const json_t *json, bool has_rate, Optimizer *o,
                           Error *error) {
    if (!choose_optimizer(region, name_of(json), o, error)) return false;
    const json_t *config = keras_field(json, "config"),
                 *rate = keras_field(config, "learning_rate");
    /* tfjs's RMSProp calls rho its decay. */
    bool is_tfjs = strcmp(name_of(json), "RMSProp") == 0;
    const Key keys[] = {{"name", NULL},
                        {"jit_compile", NULL},
                        {"is_legacy_optimizer", NULL},
                        {"ema_momentum", NULL},
                        {"ema_overwrite_frequency", NULL},
                        {"loss_scale_factor", NULL},
                        {"learning_rate", json_is_object(rate) ? NULL : &o->rate},
                        {"lr", &o->rate},
                        {"decay", is_tfjs ? &o->rho : &o->inverse_decay},
                        {"momentum", &o->momentum},
                        {"nesterov", &o->nesterov},
                        {"use_nesterov", &o->nesterov},
                        {"beta_1", &o->beta_1},
                        {"beta1", &o->beta_1},
                        {"beta_2", &o->beta_2},
                        {"beta2", &o->beta_2},
                        {"amsgrad", &o->amsgrad},
                        {"rho", &o->rho},
                        {"centered", &o->centered},
                        {"epsilon", &o->epsilon},
                        {"weight_decay", &o->weight_decay},
                        {"clipvalue", &o->clip_value},
                        {"clipnorm", &o->clip_norm},
                        {"global_clipnorm", &o->global_clip_norm}};
    o->is_legacy = !is_tfjs && keras_field(config, "decay");
    return read_keys(region, json, keys, COUNT_OF(keys), error) &&
           (has_rate || !json_is_object(rate) || read_schedule(region, rate, o, error));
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

bool recipe_read(Region *region, const json_t *config, const Graph *graph,
                 const Overrides *overrides, Recipe *recipe, Error *error) {
    if (!read_losses(region, config, &graph->outputs, overrides, recipe, error))
        return suggest(error, "--loss");
    const json_t *json = keras_field(config, "optimizer_config");
    if (!json) json = keras_field(config, "optimizer");
    bool is_read =
        json && !overrides->optimizer
            ? read_optimizer(region, json, overrides->rate >= 0, &recipe->optimizer, error)
            : choose_optimizer(region, overrides->optimizer ? overrides->optimizer : "Adam",
                               &recipe->optimizer, error);
    return is_read ? override(overrides, &recipe->optimizer, error)
                   : suggest(error, "--optimizer and --learning-rate");
}

bool regularizer_read(Region *region, const json_t *json, double *l1, double *l2, Error *error) {
    const char *name = name_of(json);
    const Key keys[] = {{"l1", l1}, {"l2", l2}};
    *l1 = *l2 = 0;
    if (json && !(json_is_object(json) &&
                  (!strcmp(name, "L1") || !strcmp(name, "L2") || !strcmp(name, "L1L2"))))
        return FAIL(error, "the regulariser '%s' is not supported", printable(region, name));
    return read_keys(region, json, keys, COUNT_OF(keys), error);
}
