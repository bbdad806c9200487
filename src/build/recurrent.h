/* Recurrent layers. Whatever the format, one comes out in one form: a scan whose body is a dense
 * layer on the step's input, one on the last output, and the gates. A single step needs no scan. */
#pragma once

#include "build/functions.h"

typedef enum { CELL_SIMPLE, CELL_GRU, CELL_LSTM } CellKind;
/* The order of the gates' rows. */
enum { GRU_UPDATE, GRU_RESET, GRU_CANDIDATE, GRU_GATES };
enum { LSTM_INPUT, LSTM_FORGET, LSTM_CANDIDATE, LSTM_OUTPUT, LSTM_GATES };
/* An LSTM may take one of its first two gates as 1 less the other. That gate then has no rows. */
typedef enum { COUPLE_NONE, COUPLE_INPUT, COUPLE_FORGET } Coupling;
/* What an activation is applied to. A simple cell has only the second, and a GRU the first two. */
typedef enum { CELL_GATE, CELL_CANDIDATE, CELL_OUTPUT, CELL_ROLES } CellRole;

/* All is float, and every tensor but the two matrices may be NULL. */
typedef struct {
    CellKind kind;
    Tensor *weights, *recurrent_weights; /* [gates * units, features or outputs] */
    Tensor *bias, *recurrent_bias;       /* [gates * units] */
    Function functions[CELL_ROLES];
    /* If set, it stands in for `functions`: Keras's activations may be layers. */
    Tensor *(*activate)(void *context, Builder *b, CellRole role, Tensor *x);
    void *context;
    Clamp sum_clamp;  /* on each gate before its activation */
    bool reset_after; /* a GRU resets the product of its state, and not the state */

    /* The rest is an LSTM's. */
    Coupling coupling;
    Tensor *peepholes[LSTM_GATES];
    Tensor *norms[LSTM_GATES]; /* the gain of a layer norm on a gate's sum, ahead of its bias */
    Tensor *projection, *projection_bias;
    Clamp cell_clamp, projection_clamp;
} Cell;

typedef struct {
    Tensor *steps; /* [time, batch, ...] */
    /* NULL, or bool [time, batch, 1]. Where it is false the states stay, and the output is the one
     * before (at first 0), or with `zeroes_masked` 0. */
    Tensor *mask;
    bool zeroes_masked;
    bool shows_state; /* the output before the first is the initial state, as in tfjs */
    bool reverse;     /* the last step is taken first; each output stays at its step's index */
    bool sequence;    /* the result is [time, batch, outputs], and not only the last output */
    /* The inputs of all steps pass their dense layer at once, ahead of the loop. That is faster,
     * but holds [time, batch, gates * units] floats. */
    bool projects_ahead;
    /* The output, and an LSTM's cell: the initial ones, which are replaced by the last. */
    Tensor *states[2];
} Recurrence;

/* A state that is NULL starts as zeros. */
Tensor *build_recurrent(Builder *b, const Cell *given, Recurrence *run);
/* For one step of one sample, as ST counts them. */
int64_t cell_macc(const Cell *cell);
/* The rows of `count` gates as one constant; the pieces may be quantised, each in its own scale. */
Tensor *build_gates(Builder *b, Tensor *const *pieces, int count);
/* Of rows that hold `gates` gates, those at `places`, in that order. NULL for NULL. */
Tensor *build_pick_gates(Builder *b, Tensor *rows, int gates, const int *places, int count);

/* The loop alone, for a cell of another kind. `step` replaces the states, which are those of `run`
 * that are not NULL, by the next ones. */
typedef void RecurrentStep(void *context, Builder *b, Tensor *x, Tensor **states);
Tensor *build_steps(Builder *b, Recurrence *run, RecurrentStep *step, void *context);
