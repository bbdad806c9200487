/* What Keras knows of a model's outputs when it pairs them with losses. */
#pragma once

#include "formats/keras/source.h"

typedef struct {
    const json_t *loss;      /* NULL if it has none */
    const json_t *weight;    /* NULL for 1 */
    const KerasLayer *maker; /* the last layer that does not just hand its input on, or NULL */
} KerasOutput;

/* For each of the graph's outputs, or NULL on an error. Without `reads_losses`, none has a
 * loss. */
KerasOutput *outputs_read(Region *region, const KerasSource *source, int count, bool reads_losses,
                          Error *error);
