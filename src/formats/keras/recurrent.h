/* What recurrent layers share, whatever their cell. */
#pragma once

#include "build/recurrent.h"
#include "formats/keras/call.h"

typedef struct {
    Tensor *(*run)(void *context, Builder *b, Recurrence *run);
    void *context;
    int states;
    Shape state;         /* of one sample */
    bool channels_first; /* in the layer's states and results; those of `x` are last already */
    int64_t macc;        /* of one step of one sample */
} Stepping;

/* Runs the cell over `x`, with the layer's mask, direction and states. */
Tensor *keras_run_steps(LayerCall *c, const Stepping *stepping);
/* `call` is the LayerCall that has the cell's options. */
Tensor *keras_activate_cell(void *call, Builder *body, CellRole role, Tensor *x);
void keras_read_cell_dropout(LayerCall *c);
