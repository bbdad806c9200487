/* A graph is a list of nodes in an order in which they can run. Once built it never changes: a pass
 * builds another, so one model can be compiled many times, and in several threads. */
#pragma once

#include "base/file.h"
#include "graph/attributes.h"

typedef enum {
    ROLE_ACTIVATION,
    ROLE_INPUT,
    ROLE_STATE,     /* holds what the previous run left; its values are those after a reset */
    ROLE_CONSTANT,  /* belongs to no graph, and any may read it */
    ROLE_PARAMETER, /* a constant that nothing folds until the graph is frozen */
} Role;

typedef struct Tensor {
    Role role;
    Type type;
    Shape shape;
    Quant quant;
    /* Its values come from one of these, through graph/values.h. */
    const void *held;
    struct Deferral *deferral;
    const struct WeightEncoding *encoding; /* of those values; NULL for none */
    /* The source file's name for this very value, or NULL. Validation matches tensors by it. */
    const char *name;
    bool trainable; /* of a parameter */
    bool settled;   /* of an activation: it is made from constants and parameters alone */
    struct Node *producer;
    const struct Graph *graph;
    int id; /* its index in the graph's tensors */
} Tensor;

/* A layer as the source file has it, with figures by ST Edge AI's conventions. */
typedef struct {
    const char *name, *type;
    int index;    /* in the source file */
    int position; /* in the model's table */
    Type output_type;
    Shape output_shape;
    const char *output_name;
    int64_t params, param_bytes, macc;
} Layer;

/* The source layers that a node stands for, the main one first. */
typedef struct Origin {
    const Layer *layer;
    const struct Origin *next;
} Origin;

typedef struct Node {
    OpKind op;
    Attributes attributes;
    Tensor **inputs, **outputs;
    int input_count, output_count;
    const Origin *origin; /* NULL for what the compiler added */
} Node;

/* When a streamed model's output is valid. Calls count from 1, after a reset. */
typedef struct {
    int32_t first_call, call_period; /* of its first result, and from one result to the next */
    bool remembers;                  /* a recurrent layer carries its state from window to window */
    /* The first layer that cannot be streamed, and so takes a whole window, and why; or NULL. */
    const Layer *windowed;
    const char *reason;
} Streaming;

/* An input or output, and what the file says of its meaning. */
typedef struct {
    const char *name;
    const char *alias; /* its other name, in the file's signature; may be NULL */
    Tensor *tensor;
    Strings labels; /* along the last axis, or by value */
    /* Channel c of a pixel p (0 to 255) has the real value p * gain[c] + offset[c]. */
    bool has_pixel_map, bgr;
    float gain[4], offset[4];
    /* Of a sound or another signal; 0 where the file does not say. */
    double sample_rate;
    int32_t channels;
    const Streaming *streaming; /* of an output; NULL unless the model is streamed */
} Port;

/* After each run, `state` takes the value of `next`. */
typedef struct {
    Tensor *state, *next;
} Update;

typedef LIST(Tensor *) Tensors;
typedef LIST(Port) Ports;

typedef struct Graph {
    Tensors tensors; /* all but constants and parameters */
    LIST(Node *) nodes;
    Ports inputs, outputs;
    LIST(Update) updates;
} Graph;

typedef struct {
    const char *path, *format;
    const Graph *graph; /* NULL when the file tells only of its layers */
    LIST(Layer *) layers;
    Strings notes; /* what a user should know, such as a feature that is unconfirmed */
    /* Set when the weights are stand-ins: the error to give if anyone wants results. */
    const char *missing_weights;
    const void *source; /* the importer's own record, for those who write the format back */
} Model;

static inline int64_t tensor_count(const Tensor *tensor) {
    return shape_count(tensor->shape);
}

int32_t tensor_bytes(const Tensor *tensor);
/* A constant or a parameter. */
static inline bool tensor_is_fixed(const Tensor *tensor) {
    return tensor->role == ROLE_CONSTANT || tensor->role == ROLE_PARAMETER;
}

/* The same, or an activation that will be a constant once the graph is frozen. */
bool tensor_is_settled(const Tensor *tensor);
static inline bool tensor_is_quantized(const Tensor *tensor) {
    return tensor->quant.scale != 0 || tensor->quant.scales;
}

/* The scale of index `channel` of the first axis. */
static inline float tensor_scale(const Tensor *tensor, int32_t channel) {
    return tensor->quant.scales ? tensor->quant.scales[channel] : tensor->quant.scale;
}

/* The node that made it, if that is an `op`. */
const Node *tensor_made_by(const Tensor *tensor, OpKind op);
/* What it is a reshape of, or itself. */
Tensor *tensor_before_reshapes(Tensor *tensor);
/* "int8[1, 28, 28, 3]" */
const char *tensor_text(Region *region, const Tensor *tensor);
bool quant_equal(Quant a, Quant b);

bool window_is_padded(const Window *window);
/* Whether each position of the result reads just its own. */
bool window_is_pointwise(const Window *window);

/* Bands run along a shape's first axis that is longer than 1, unless that is the last. These give
 * the axis (-1 for none) and its size (1 for none). */
int shape_row_axis(Shape shape);
int32_t shape_rows(Shape shape);

/* By tensor id, how many node inputs, outputs and updates read it. */
int *graph_count_readers(Region *region, const Graph *graph);
/* Drops the nodes that no output or update depends on. */
void graph_remove_unused(Region *region, Graph *graph);
/* "layer 3 'conv1' (CONV_2D)" */
const char *layer_text(Region *region, const Layer *layer);
/* The layers of `first`, then those of `rest`. */
const Origin *origin_join(Region *region, const Origin *first, const Origin *rest);
