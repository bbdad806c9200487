/* Saves a model whose weights have changed. */
#pragma once

#include "formats/keras/source.h"

typedef struct {
    OutputFiles files;
    Strings notes; /* on the layers that tfjs cannot load, or would compute otherwise */
} Saved;

/* A TF.js layers model, and for a Keras source its own container too. `source` is a copy (see
 * keras_copy); `named` is a graph of it whose ports have the names to be saved. */
bool keras_save(Region *region, const KerasSource *source, const Graph *named, Saved *saved,
                Error *error);

/* The parts of that. */

/* The topology in the dialect that tfjs loads. */
json_t *keras_tfjs_topology(Region *region, const KerasSource *source, Strings *notes);
/* `metadata` goes inside a .keras archive, which is read without the files beside it. */
bool keras_save_container(Region *region, const KerasSource *source, const json_t *metadata,
                          OutputFiles *files, Error *error);
/* Takes over `value`. */
void json_put(Region *region, json_t *object, const char *key, json_t *value);
void json_push(Region *region, json_t *array, json_t *value);
OutputFile json_file(Region *region, const char *name, const json_t *json);
