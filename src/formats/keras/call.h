/* One call of a layer, as the functions in the layer tables see it. Positional arguments, keywords
 * and the layer's configuration are all Arguments, and whatever is left unread at the end is
 * refused. As with the builder, a reader that fails records the error and returns a harmless value.
 */
#pragma once

#include "build/functions.h"
#include "formats/keras/tree.h"

/* A tensor, with the mask that Keras carries along with it: bool, without the last axis. */
typedef struct {
    Tensor *tensor, *mask;
    Tensor *
        *slot; /* Keras hangs the mask on an object, where a call may change it for later ones */
} Value;

typedef LIST(Value) Values;

typedef struct Argument {
    const char *key;    /* NULL if it is positional, or in a list */
    const json_t *json; /* NULL for a tensor, or a list that the importer made */
    const char *dtype;  /* as the file declares it for a tensor or an array, or NULL */
    Value value;
    bool is_list; /* or a dictionary, sorted by key */
    struct Argument *items;
    int count;
    bool was_read;
} Argument;

typedef LIST(Argument) Arguments;

typedef struct {
    Importer *im;
    KerasSource *source;
    Tensor **cuts;      /* as far as they are found */
    int calls;          /* that have a row in the table of layers */
    int applied;        /* all calls, of models and inside wrappers too */
    bool follows_order; /* masks make the framework's order of calls show in the results */
    /* tfjs hands a layer the last mask that any layer's input had. */
    Tensor *last_mask;
    bool saw_mask;
} Reader;

typedef struct {
    Reader *reader;
    Builder *b;
    KerasLayer *layer;
    Layer *row; /* that the layer's figures go to; NULL outside a layer */
    Arguments arguments;
    bool inference_only; /* it, or a model around it, is called with training=False */
    bool always_trains;  /* or with training=True */
    bool joins_steps;    /* the batch axis holds steps that Keras would take one at a time */
    bool returns_input;  /* the output is the very object that came in: see call_pass */
    bool is_uint32;      /* its int64 output stands for that type, which the graph lacks */
    bool cuts_only;      /* nothing needs this model's outputs */
    const struct LayerKind *kind;
    int variant;    /* the kind's */
    Values inputs;  /* the tensors in the first argument */
    Tensor *x;      /* the first of them */
    Tensor *mask;   /* of the first output */
    Values outputs; /* a layer with several adds all but the first */
    int weights_taken;
    const struct Awareness *awareness; /* of the quantisation-aware wrapper around it, or NULL */
} LayerCall;

enum {
    KEEPS_MASK = 1,      /* its first input's is its output's */
    KEEPS_TYPE = 2,      /* `x` is not cast to float */
    KEEPS_MASK_IN_3 = 4, /* as KEEPS_MASK, but only since Keras 3 */
    NO_MASK_IN_TFJS = 8, /* an exception to KEEPS_MASK */
    ONLY_FLOATS = 16,    /* Keras would compute integers as integers, which is not supported */
};

typedef struct LayerKind {
    const char *name;
    Tensor *(*build)(LayerCall *);
    int variant;
    unsigned traits;
} LayerKind;

/* Each table ends with a row that has no name. Operations are functions used as layers:
 * TensorFlow's in Keras 2, and keras.ops in Keras 3. They go by their names in snake case, without
 * TensorFlow's namespaces, and to them the batch is an axis like any other. */
extern const LayerKind keras_core_layers[], keras_spatial_layers[], keras_shape_layers[],
    keras_normalization_layers[], keras_recurrent_layers[], keras_attention_layers[],
    keras_activation_layers[], keras_conv_lstm_layers[], keras_aware_layers[],
    keras_math_operations[], keras_layout_operations[];

/* Telling what is built in: built_in.c. */

void keras_list_layers(Region *region, Strings *names);
/* NULL, with an error that says why, if it is not supported. */
const LayerKind *keras_kind(LayerCall *c);

/* spectra.c. If an input is complex: the row that stands in for `kind`, or NULL with an error. */
const LayerKind *keras_kind_for_complex(LayerCall *c, const LayerKind *kind);
extern const LayerKind keras_spectral_layers[], keras_spectral_operations[];

/* Calling: apply.c and network.c. */

/* A call that has no arguments yet, within `outer`. */
LayerCall call_new(const LayerCall *outer, KerasLayer *layer);
/* Builds the layer or model, and leaves its results in `outputs`; none if it fails. */
void call_apply(LayerCall *c);
void call_apply_model(LayerCall *c);
/* The child that the configuration holds under `option`, or one with no configuration. */
KerasLayer *call_child(LayerCall *c, const char *option, const char *key);
KerasLayer *call_part(LayerCall *c, const char *key, const char *name);
/* The output of a child on one input. */
Value call_apply_child(LayerCall *c, KerasLayer *child, Value input);
/* For a layer that hands back its input itself, and so its mask. Returns `x`. */
Tensor *call_pass(LayerCall *c);
/* Reads the layer's `dtype`, and applies it to the inputs. */
void call_apply_policy(LayerCall *c, unsigned traits);

/* The next weight of the layer, or of a part of it, in Keras's order and layout. */
Tensor *call_weight(LayerCall *c, const char *role, Shape shape);
Tensor *call_statistic(LayerCall *c, const char *role, Shape shape);
Tensor *call_part_weight(LayerCall *c, KerasLayer *part, int index, const char *role, Shape shape);
/* Adds `each` times the elements of `tensor` to the layer's MACC. */
void call_count(LayerCall *c, const Tensor *tensor, int64_t each);
/* Records that a training graph lacks `what` of this layer. */
void call_leave_out(LayerCall *c, const char *what);
/* Refuses a layer that draws random numbers in training, if it is made to do so always. */
void call_refuse_random(LayerCall *c);
/* Keras folds a low-rank adapter into the kernel when it saves, but trains the two apart. */
void call_read_adapter(LayerCall *c);
bool call_is_keras3(const LayerCall *c);
bool call_is_tfjs(const LayerCall *c);

/* Arguments: arguments.c. */

/* Finds what a reference to a tensor stands for. */
typedef Value Resolver(void *context, const json_t *reference);

/* [layer, call, output] if `json` refers to a tensor, in either dialect; else NULL. */
const json_t *keras_reference(const json_t *json);
Argument argument_from_json(Region *region, const json_t *json, Resolver *resolve, void *context);
Argument argument_from_values(Region *region, Values values);
/* Appends the tensors in it. */
void argument_flatten(Region *region, const Argument *argument, Values *values);
/* Adds the members of a JSON object as keywords. */
void call_add_keywords(LayerCall *c, const json_t *object, Resolver *resolve, void *context);
void call_refuse_unread(LayerCall *c);

/* By position, if that is not negative, or else by any of `names`, which '|' separates. NULL if it
 * is absent or null. */
const Argument *call_argument(LayerCall *c, int position, const char *names);
const Argument *call_option(LayerCall *c, const char *names);
/* Whether it is there as None, which in Keras 3 is not the default of an `axis`. */
bool call_is_none(const LayerCall *c, const char *name);
/* A mask that is passed as an argument, in its own type; or else the one that came with the input.
 */
Tensor *call_weights_mask(LayerCall *c, int position, const char *names, Tensor *implicit);
/* The same, as bool. */
Tensor *call_mask(LayerCall *c, int position, const char *names, Tensor *implicit);
/* An error that quotes the argument. */
Tensor *argument_refuse(LayerCall *c, const Argument *argument);

/* These take NULL for the default. */
int64_t argument_int(LayerCall *c, const Argument *argument, int64_t otherwise);
float argument_real(LayerCall *c, const Argument *argument, float otherwise);
bool argument_flag(LayerCall *c, const Argument *argument, bool otherwise);
/* A tensor as it is, or numbers and lists as a tensor of `type`. */
Tensor *argument_tensor(LayerCall *c, const Argument *argument, Type type);
/* One number, or nested lists of them. */
int64_t *argument_ints(LayerCall *c, const Argument *argument, int *count);
/* As a set of bits. */
unsigned argument_axes(LayerCall *c, const Argument *argument, int rank, unsigned otherwise);

/* Of an operation: what its first argument may be called, and its `axis` as one axis, or as a set
 * of them that is all by default. */
#define FIRST_OPERAND "x|x1|a|input|tensor|features|logits|t|images|params|value"
int64_t call_axis(LayerCall *c, int position, int64_t otherwise);
unsigned call_axes(LayerCall *c, int position);

int64_t config_int(LayerCall *c, const char *names, int64_t otherwise);
/* A number that must be there, and be at least 1. */
int32_t config_size(LayerCall *c, const char *names);
float config_real(LayerCall *c, const char *names, float otherwise);
bool config_flag(LayerCall *c, const char *names, bool otherwise);
/* Its place among `choices`, which '|' separates; the first is the default. */
int config_choice(LayerCall *c, const char *names, const char *choices);
/* `count` sizes from `least` up, or one for all. Leaves them as they are if it is absent. */
void config_sizes(LayerCall *c, const char *names, int count, int32_t least, int32_t *sizes);
/* Refuses any of these that is there and is not false. */
void config_refuse(LayerCall *c, const char *names);
void config_ignore(LayerCall *c, const char *names);
bool config_channels_first(LayerCall *c);

/* Number types: types.c. */

/* TYPE_COUNT if it is none of ours. Every float is float32. */
Type keras_type_named(const char *name);
/* The type that an argument names. */
Type argument_type(LayerCall *c, const Argument *argument, Type otherwise);
/* The type in which these meet; any may be NULL. A Python number takes the type of the tensors
 * beside it if `numbers_adapt`, and is 32 bits wide if not. Sets `is_uint32`. */
Type call_common_type(LayerCall *c, const Argument *first, const Argument *second,
                      bool numbers_adapt);
/* That of all the tensors in the first argument. */
Type call_inputs_type(LayerCall *c);
/* Where the framework would round to integers along the way. */
void call_refuse_integers(LayerCall *c);
/* As argument_tensor, but cast to the type; numbers wrap around. */
Tensor *argument_as(LayerCall *c, const Argument *argument, Type type);
/* Of any type. */
Tensor *keras_clip(Builder *b, Tensor *x, float low, float high);
/* A gather in which Keras 3 counts negative indices from the end. */
Tensor *keras_take(LayerCall *c, Tensor *x, Tensor *indices, int64_t axis, int batch_axes);

/* Shared by the tables. */

/* The weight as a quantisation-aware wrapper around the layer rounds it, if one does. */
Tensor *keras_aware_weight(const LayerCall *c, const char *role, Tensor *weight);
/* x times a kernel [in, out] along its last axis, plus a bias if there is one. */
Tensor *keras_project(LayerCall *c, Tensor *x, Tensor *kernel, Tensor *bias);
/* The named function, or NULL if there is none. */
Tensor *keras_activation_named(LayerCall *c, const char *name, Tensor *x);
/* Applies the activation under `option`. */
Tensor *keras_activate(LayerCall *c, const char *option, const char *otherwise, Tensor *x);
/* `mask` may be NULL, or of numbers. With `zeroes`, a row that is all masked gives zeros, not equal
 * shares. */
Tensor *keras_masked_softmax(LayerCall *c, Tensor *x, unsigned axes, Tensor *mask, bool zeroes);
/* False, with an error, unless `x` has that many axes. */
bool call_has_rank(LayerCall *c, const Tensor *x, int rank);
/* Refuses a mask that is not one flag for each step of x. It may be NULL. */
void call_check_step_mask(LayerCall *c, const Tensor *mask, const Tensor *x);
/* A mask with axes of size 1 after its own, so that it broadcasts against `like`. */
Tensor *keras_mask_for(Builder *b, Tensor *mask, const Tensor *like);
/* x / max(its length along the axes, the root of `least_square`) */
Tensor *keras_unit_length(Builder *b, Tensor *x, unsigned axes, float least_square);
/* Dropout with one draw for each element of `noise`, which broadcasts against x. */
Tensor *keras_dropout(LayerCall *c, Tensor *x, float rate, Shape noise);
/* Rounds the result back to the type of the call's input, if `keeps_type`. */
Tensor *keras_resize(LayerCall *c, Tensor *x, const char *method, int64_t height, int64_t width,
                     bool keeps_type);
