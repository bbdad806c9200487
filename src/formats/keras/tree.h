/* Makes the tree of layers from a model's JSON. */
#pragma once

#include "formats/keras/source.h"

/* `entry` is {class_name, config}; a model comes with all its layers. The root has no parent, and a
 * model's layers take their keys from their classes. NULL on an error. */
KerasLayer *keras_add_layer(Region *region, const KerasSource *source, KerasLayer *parent,
                            json_t *entry, const char *key, Error *error);
/* A child with no configuration. */
KerasLayer *keras_add_part(Region *region, KerasLayer *parent, const char *key, const char *name);
/* Whether the file places its class in Keras, or says nothing of where it comes from. */
bool keras_is_in_library(const json_t *entry);
bool keras_is_sequential(const KerasLayer *model);
/* The shape, with the batch axis, that an input layer or a Sequential model declares, or NULL.
 * `*declarer` is the layer that does. */
const json_t *keras_declared_shape(const KerasLayer *layer, const KerasLayer **declarer);
/* The elements of a list or of a Python tuple, as a JSON array; NULL for anything else. */
const json_t *keras_items(const json_t *value);
