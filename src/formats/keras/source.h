/* What a Keras or TF.js layers model holds beyond its graph: the tree of layers with their weights,
 * and the file they came from. Training and saving start here. */
#pragma once

#include "codec/hdf5.h"
#include "formats/tfjs/bundle.h"

typedef struct {
    struct KerasLayer *layer;
    const char *role; /* "kernel", "gamma" */
    const char *name; /* "dense/kernel" */
    Shape shape;
    bool is_statistic; /* no gradient ever changes it */
    const json_t *regularizer, *constraint;
    float *data; /* NULL until the weights are loaded. Only a copy's may be written to */
    const WeightEncoding *encoding;
    const char *stored_as; /* its name in the manifest, or its path in the HDF5 file */
    Tensor *parameter;     /* in the graph that was built last, and gone with it */
} KerasWeight;

typedef LIST(KerasWeight *) KerasWeights;

/* A model, a layer, or a part of a layer that has weights of its own, such as a cell. */
typedef struct KerasLayer {
    const char *name, *class_name;
    const char *key; /* its group's path below its parent's, in a .keras file */
    json_t *entry, *config;
    struct KerasLayer *parent;
    int index; /* among its parent's children */
    bool is_model, is_operation, trainable;
    bool was_built; /* so its weights are known */
    LIST(struct KerasLayer *) children;
    Map by_name;
    KerasWeights weights; /* in the order in which Keras stores them */
} KerasLayer;

typedef enum {
    CONTAINER_TFJS,
    CONTAINER_H5,
    CONTAINER_KERAS,
    CONTAINER_JSON /* with a file of weights beside it */
} Container;

typedef struct {
    Container container;
    Bundle bundle;
    const char *weights_name; /* of the HDF5 file in the bundle */
    Bytes weights_image;
    int version, minor_version; /* the first is 2 or 3, and tfjs counts as 2 */
    const char *version_text;
    bool by_tfjs;           /* tfjs saved it, so its rules hold where they differ from Keras's */
    json_t *topology;       /* {class_name, config} */
    const json_t *training; /* `training_config` or `compile_config`; may be NULL */
    const json_t *metadata; /* metadata.json, or NULL */
    KerasLayer *root;
    KerasWeights weights; /* in the order of first use */
    /* Of a copy. Its batch is free, and it has the dropouts that take more than one node. */
    bool for_training;
    bool trains_as_tfjs; /* a frozen batch norm takes its batch's statistics too */
    Strings left_out;    /* by a build for training: what acts only in training, and is not there */
} KerasSource;

/* NULL if the model is of another format. */
KerasSource *keras_source(const Model *model);
/* Builds the graph into `im`. */
void keras_build(Importer *im, KerasSource *source);

/* False, with an error, if the model is of another format or lacks its weights. */
bool keras_has_weights(const Model *model, Error *error);
/* A source whose layers and weights may be changed. NULL on an error. */
KerasSource *keras_copy(Region *region, const Model *model, Error *error);
/* The model with `values`, one array for each of its weights. It shares the rest with `model`,
 * which must be whole. NULL on an error. */
const Model *keras_with_weights(Region *region, const Model *model, float *const *values,
                                Error *error);
/* The graph of a copy of `model` as it now stands, for `batch` samples. NULL on an error. */
const Graph *keras_rebuild(Region *region, const Model *model, KerasSource *copy, int32_t batch,
                           Error *error);

/* The value under a key, spelt in snake case or in camel case. NULL for null too. */
json_t *keras_field(const json_t *object, const char *key);
/* "PReLU" gives "p_re_lu", as in Keras. */
const char *keras_snake_case(Region *region, const char *name);
/* The nearest of a layer's ancestors, or itself, that a model lists. */
const KerasLayer *keras_listed_layer(const KerasLayer *layer);
bool keras_is_trainable(const KerasLayer *layer);
