/* Respells a topology for tfjs 4.22, which knows Keras 2's wiring and some of its layers. Nothing
 * changes its meaning: what tfjs lacks stays as it is, and is named. */
#include "formats/keras/save.h"

#include "base/text.h"
#include "formats/keras/call.h"

#include <string.h>

typedef struct {
    Region *region;
    const KerasSource *source;
    Strings *notes;
} Writer;

static const char known_layers[] =
    " InputLayer Model Functional Sequential ReLU LeakyReLU PReLU ELU ThresholdedReLU Softmax "
    "Conv1D"
    " Conv2D Conv3D Conv2DTranspose Conv3DTranspose SeparableConv2D DepthwiseConv2D Cropping2D"
    " UpSampling2D ZeroPadding2D RNN SimpleRNNCell SimpleRNN GRUCell GRU LSTMCell LSTM Dropout"
    " SpatialDropout1D Dense Flatten Activation RepeatVector Reshape Permute Masking Embedding Add"
    " Multiply Average Maximum Minimum Concatenate Dot GaussianNoise GaussianDropout AlphaDropout"
    " BatchNormalization LayerNormalization MaxPooling1D MaxPooling2D MaxPooling3D AveragePooling1D"
    " AveragePooling2D AveragePooling3D GlobalAveragePooling1D GlobalMaxPooling1D"
    " GlobalAveragePooling2D GlobalMaxPooling2D TimeDistributed Bidirectional Rescaling CenterCrop"
    " Resizing RandomWidth ";
static const char known_activations[] =
    " elu selu relu relu6 linear sigmoid hard_sigmoid softplus softsign tanh softmax log_softmax "
    "gelu gelu_new mish swish ";
static const char known_initializers[] =
    " Zeros Ones Constant RandomUniform RandomNormal TruncatedNormal Identity VarianceScaling"
    " GlorotUniform GlorotNormal HeNormal HeUniform LeCunNormal LeCunUniform Orthogonal ";

/* Where a layer of a class with this start has another value under the key, tfjs departs. */
static const struct {
    const char *class_start, *key, *usual;
    bool loads;
} departures[] = {
    {"GRU", "reset_after", " false ", false},
    {"Conv", "groups", " 1 ", false},
    {"Conv1D", "padding", " \"valid\" \"same\" ", false},
    {"Conv", "output_padding", " ", true},
    {"DepthwiseConv2D", "dilation_rate", " 1 [1, 1] ", true},
    {"ReLU", "negative_slope", " 0 0.0 ", true},
    {"ReLU", "threshold", " 0 0.0 ", true},
    {"UpSampling2D", "interpolation", " \"nearest\" ", true},
    {"Resizing", "interpolation", " ", true},
    {"Softmax", "axis", " -1 ", false},
    {"Global", "keepdims", " false ", true},
    {"LayerNormalization", "rms_scaling", " false ", false},
    {"", "time_major", " false ", true},
};

static bool is_listed(const Writer *w, const char *list, const char *word) {
    return strstr(list, region_format(w->region, " %s ", word));
}

static void note(const Writer *w, const json_t *config, bool loads, const char *cause) {
    LIST_PUSH(w->region, *w->notes,
              printable(w->region, region_format(w->region, "tfjs %s layer '%s': %s",
                                                 loads ? "gives other results in" : "cannot run",
                                                 json_text_at(config, "name", ""), cause)));
}

static void rename_key(const Writer *w, json_t *object, const char *from, const char *to) {
    json_t *value = json_object_get(object, from);
    if (!value) return;
    json_put(w->region, object, to, json_incref(value));
    json_object_del(object, from);
}

static void respell_activation(const Writer *w, json_t *config, const char *key) {
    const json_t *value = keras_field(config, key);
    if (!value) return;
    const char *name = json_text_at(value, "config", json_string_value(value));
    name = name ? keras_snake_case(w->region, name) : "";
    if (strcmp(name, "silu") == 0) name = "swish";
    if (!is_listed(w, known_activations, name))
        note(w, config, false,
             region_format(w->region, "its activation is %s", json_excerpt(w->region, value)));
    else
        json_put(w->region, config, key, json_string(name));
    if (strcmp(name, "hard_sigmoid") == 0 && w->source->version >= 3)
        note(w, config, true, "its hard_sigmoid is Keras 3's");
}

/* NULL if the key should go: an initialiser means nothing once there are weights. */
static json_t *respelt(const Writer *w, const char *key, json_t *value) {
    const char *class_name = json_text_at(value, "class_name", ""), *last = strrchr(key, '_');
    const json_t *config = json_object_get(value, "config");
    if (strcmp(class_name, "__tuple__") == 0 && keras_items(value))
        return (json_t *)keras_items(value);
    if (!*class_name) return value;
    if (strcmp(key, "dtype") == 0) return json_hold(w->region, json_string("float32"));
    if (last && strcmp(last, "_initializer") == 0 && !is_listed(w, known_initializers, class_name))
        return NULL;
    if (strcmp(class_name, "L1") != 0 && strcmp(class_name, "L2") != 0) return value;
    return json_hold(w->region, json_pack("{s:s,s:{s:f,s:f}}", "class_name", "L1L2", "config", "l1",
                                          json_number_value(json_object_get(config, "l1")), "l2",
                                          json_number_value(json_object_get(config, "l2"))));
}

static void respell_options(const Writer *w, const char *class_name, json_t *config) {
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(config, next, key, value) {
        json_t *other = respelt(w, key, value);
        if (other && other != value) json_put(w->region, config, key, json_incref(other));
        if (!other) json_object_del(config, key);
    }
    rename_key(w, config, "batch_shape", "batch_input_shape");
    if (strcmp(class_name, "LeakyReLU") == 0) rename_key(w, config, "negative_slope", "alpha");
    json_t *axes = json_object_get(config, "axis");
    if (json_array_size(axes) == 1)
        json_put(w->region, config, "axis", json_incref(json_array_get(axes, 0)));
    if (strstr(json_excerpt(w->region, keras_field(config, "target_shape")), "-1"))
        note(w, config, false, "it leaves a size of -1 open, which a later layer may need");
    respell_activation(w, config, "activation");
    respell_activation(w, config, "recurrent_activation");
    for (int i = 0; i < COUNT_OF(departures); i++) {
        const char *start = departures[i].class_start,
                   *text = json_excerpt(w->region, keras_field(config, departures[i].key));
        if (strncmp(class_name, start, strlen(start)) == 0 &&
            keras_field(config, departures[i].key) && !is_listed(w, departures[i].usual, text))
            note(w, config, departures[i].loads,
                 region_format(w->region, "its %s is %s", departures[i].key, text));
    }
}

/* Appends the references in a tensor or a list of them. False if there is anything else. */
static bool add_references(const Writer *w, const KerasLayer *model, const json_t *json,
                           bool are_outputs, json_t *list) {
    const json_t *reference = keras_reference(json), *items = keras_items(json);
    if (!reference) {
        bool fits = items != NULL;
        for (size_t i = 0; fits && i < json_array_size(items); i++)
            fits = add_references(w, model, json_array_get(items, i), are_outputs, list);
        return fits;
    }
    /* For tfjs, a nested model's first call is always number 1. */
    const KerasLayer *layer =
        map_get(&model->by_name, json_string_value(json_array_get(reference, 0)));
    int shift = layer && layer->is_model && (!are_outputs || keras_is_sequential(layer));
    json_t *made = json_pack(
        "[OIO]", json_array_get(reference, 0),
        (json_int_t)(json_integer_value(json_array_get(reference, 1)) % LIMIT_NODES + shift),
        json_array_get(reference, 2));
    json_push(w->region, list, made);
    if (!are_outputs) json_push(w->region, made, json_object());
    return true;
}

/* A Keras 3 call as a list of inputs; NULL if it has arguments that the old form cannot hold. */
static json_t *old_call(const Writer *w, const KerasLayer *model, const json_t *call) {
    json_t *inputs = json_hold(w->region, json_array()), *value;
    const json_t *positional = json_object_get(call, "args");
    bool fits =
        json_array_size(positional) == 1 && add_references(w, model, positional, false, inputs);
    const char *key;
    json_object_foreach(json_object_get(call, "kwargs"), key, value) {
        bool is_empty = json_is_null(value) || json_is_array(value);
        for (size_t i = 0; i < json_array_size(value); i++)
            is_empty &= json_is_null(json_array_get(value, i));
        fits &= is_empty || strcmp(key, "training") == 0;
    }
    return fits ? inputs : NULL;
}

/* All of a model's wiring changes, or none: the two dialects number calls differently. */
static void rewire(const Writer *w, const KerasLayer *model) {
    json_t *all = json_hold(w->region, json_array());
    bool is_new = false, fits = true;
    for (int i = 0; i < model->children.count; i++) {
        const KerasLayer *layer = model->children.items[i];
        const json_t *calls = json_object_get(layer->entry, "inbound_nodes");
        json_t *made = json_array();
        json_push(w->region, all, made);
        for (size_t k = 0; json_object_get(json_array_get(calls, k), "args"); k++) {
            json_t *call =
                layer->is_operation ? NULL : old_call(w, model, json_array_get(calls, k));
            is_new = true;
            fits &= call != NULL;
            if (call) json_push(w->region, made, json_incref(call));
            if (!call && !layer->is_operation)
                note(w, layer->config, false, "it is called with further arguments");
        }
    }
    static const char *const keys[] = {"input_layers", "output_layers"};
    json_t *edges[COUNT_OF(keys)];
    for (int i = 0; is_new && i < COUNT_OF(keys); i++) {
        edges[i] = json_hold(w->region, json_array());
        if (add_references(w, model, json_object_get(model->config, keys[i]), true, edges[i]))
            continue;
        note(w, model->config, false, "its inputs or outputs are a dictionary");
        return;
    }
    if (!is_new || !fits) return;
    for (int i = 0; i < COUNT_OF(keys); i++)
        json_put(w->region, model->config, keys[i], json_incref(edges[i]));
    for (int i = 0; i < model->children.count; i++)
        json_put(w->region, model->children.items[i]->entry, "inbound_nodes",
                 json_incref(json_array_get(all, (size_t)i)));
}

static void respell_layer(const Writer *w, KerasLayer *layer) {
    static const char *const wrapped[] = {"layer", "backward_layer", "cell"};
    const char *class_name = layer->class_name;
    if (layer->is_model) {
        for (int i = 0; i < layer->children.count; i++) respell_layer(w, layer->children.items[i]);
        if (!keras_is_sequential(layer)) rewire(w, layer);
        if (json_is_object(json_object_get(layer->config, "dtype")))
            json_object_del(layer->config, "dtype");
        return;
    }
    if (!is_listed(w, known_layers, class_name) ||
        (layer->is_operation && strcmp(class_name, "InputLayer") != 0)) {
        note(w, layer->config, false,
             region_format(w->region, "it lacks the %s %s",
                           layer->is_operation ? "operation" : "class", class_name));
        return;
    }
    respell_options(w, class_name, layer->config);
    for (int i = 0; i < COUNT_OF(wrapped); i++) {
        json_t *entry = keras_field(layer->config, wrapped[i]);
        KerasLayer *inner =
            entry ? keras_add_layer(w->region, w->source, layer, entry, wrapped[i], &(Error){0})
                  : NULL;
        if (inner) respell_layer(w, inner);
    }
}

json_t *keras_tfjs_topology(Region *region, const KerasSource *source, Strings *notes) {
    json_t *topology = json_hold(region, json_deep_copy(source->topology));
    KerasLayer *root = keras_add_layer(region, source, NULL, topology, "", &(Error){0});
    respell_layer(&(Writer){region, source, notes}, root);
    json_object_del(topology, "compile_config");
    const KerasLayer *first;
    json_t *shape = (json_t *)keras_declared_shape(root, &first);
    if (shape && keras_is_sequential(root) && !keras_field(first->config, "batch_input_shape"))
        json_put(region, first->config, "batch_input_shape", json_incref(shape));
    return topology;
}
