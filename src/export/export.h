/* Saves a model whose weights have changed. */
#pragma once

#include "formats/keras/source.h"

typedef struct {
    OutputFiles files;
    Strings notes; /* on the layers that tfjs cannot load, or would compute otherwise */
} Saved;

/* A TF.js layers model, and for a Keras source its own container too. `source` is a copy (see
 * keras_copy); `labels` may be empty. */
bool export_model(Region *region, const KerasSource *source, Strings labels, Saved *saved,
                  Error *error);

/* The parts of that. */

/* The topology in the dialect that tfjs loads. */
json_t *export_tfjs_topology(Region *region, const KerasSource *source, Strings *notes);
bool export_keras(Region *region, const KerasSource *source, OutputFiles *files, Error *error);
/* Takes over `value`. */
void json_put(Region *region, json_t *object, const char *key, json_t *value);
void json_push(Region *region, json_t *array, json_t *value);
OutputFile json_file(Region *region, const char *name, const json_t *json);
