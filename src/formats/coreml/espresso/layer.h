/* What the function for a type of layer works with. The format is undocumented, so no attribute is
 * ignored. */
#pragma once

#include "formats/attributes.h"
#include "formats/coreml/espresso/net.h"
#include "formats/coreml/layers.h"

typedef struct {
    Importer *im;
    Builder *b;
    const Net *net;
    const NetLayer *source;
    Layer *layer;
    Tensor **inputs, **outputs; /* the function sets the outputs after the first */
    int input_count, output_count;
    Attrs *a;
} Op;

enum {
    LAYER_LOGICAL = 1, /* it counts logical axes, so it sees a hidden `seq` too */
    LAYER_MOVES = 2,   /* it only rearranges its first input */
    LAYER_JOINS = 4,   /* it only rearranges all its inputs */
    LAYER_OUTPUTS = 8, /* it may have several outputs */
};

enum { ANY_COUNT = LIMIT_FEATURES };

extern const char *const storage_axis_names[STORAGE_AXES];

typedef struct {
    const char *type;
    Tensor *(*build)(Op *op); /* NULL for `nonzero`, whose result is no tensor */
    int least_inputs, most_inputs;
    unsigned traits;
    const char *settled; /* attributes that the function need not read: see attr_settle */
} LayerType;

/* Each ends with a row of zeros. */
extern const LayerType espresso_weighted_layers[], espresso_math_layers[], espresso_moving_layers[];

/* Builds a layer from the blobs in the map, and adds its own. */
void espresso_layer(Importer *im, const Net *net, const NetLayer *source, Map *blobs);
void espresso_list_layers(Region *region, Strings *names);

/* attributes.c. A key "weights.K" is K in the layer's `weights`. Integers saturate to 32 bits. */
void op_add_attributes(Op *op);
int32_t op_int(Op *op, const char *key, int32_t otherwise);
int32_t op_required(Op *op, const char *key);
/* A required integer of at least 1; 1 after an error. */
int32_t op_size(Op *op, const char *key);
const char *op_key(Op *op, const char *prefix, const char *suffix);
const char *op_numbered(Op *op, const char *prefix, int number);
/* Tells the user that this type of layer, with that attribute's value if `key` is not NULL, is
 * implemented from reports or inference and not from a known answer. */
void op_unconfirmed(Op *op, const char *key);

/* lstm.c */
Tensor *espresso_lstm(Op *op);
/* Whether a scatter_nd adds, or replaces. */
bool op_scatter_adds(Op *op);

/* weights.c. These give float constants, or stand-ins if the weights file is missing. */
Tensor *op_floats(Op *op, const char *key, Shape shape);
/* A kernel in any of its encodings. The first axis is the one that has a scale for each index. */
Tensor *op_kernel(Op *op, Shape shape);
/* A constant as a trainable parameter of the layer. */
Tensor *op_parameter(Op *op, const char *role, Tensor *constant);
