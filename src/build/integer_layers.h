/* The pieces of integer recurrent layers and transformers, beyond those of compose.h. */
#pragma once

#include "build/compose.h"

/* A dense layer from int8 to int16, with int8 weights [out, in]. `bias`, which is int32, and
 * `addend`, which is like the result, may be NULL. */
Tensor *build_project(Builder *b, Tensor *x, Tensor *weights, Tensor *bias, Tensor *addend,
                      Quant quant);

/* Weights have the gates' rows in the order of build/recurrent.h, with or without the first. */
typedef struct {
    Tensor *weights, *recurrent_weights, *bias;
    float cell_clip; /* 0 for none */
    Quant output;
} IntegerLstm;

/* Replaces the states, the int8 output and the int16 cell [batch, units], by the next ones. */
void build_integer_lstm_step(Builder *b, const IntegerLstm *lstm, Tensor *x, Tensor **states);

/* A function of an int16; the knots are copied. */
Tensor *build_curve(Builder *b, Tensor *x, CurveAttributes curve, Quant quant);
/* For knots that span the whole range of x, 128 steps apart. */
#define EVEN_CURVE(values) ((CurveAttributes){.knots = (values), .multiplier = 1, .bits = 7})

/* Of int8 or int16, along its last axis. The gains and offsets are float constants with a value
 * for each channel, or NULL. */
Tensor *build_layer_norm_quantized(Builder *b, Tensor *x, float epsilon, const Tensor *gains,
                                   const Tensor *offsets, Quant quant);
