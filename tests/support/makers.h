/* Seeded layers of every operator, in awkward shapes and with awkward scales. Whatever a method may
 * claim to handle must come out of here now and then. */
#pragma once

#include "backend/problem.h"
#include "base/random.h"
#include "build/compose.h"

typedef struct {
    Builder *b;
    Random random;
    Type type;
    int kind;  /* as in a Problem */
    Tensor *x; /* an image for the layer to read; NULL for a new input */
} Maker;

/* How many kinds the operator's problems have; 0 if it has no maker. */
int maker_kinds(OpKind op);
/* A layer of the maker's type and kind. The builder fails if there is no such layer. */
Tensor *make_layer(Maker *m, OpKind op);
/* What a method may do in the same call: a sum with a shortcut, and an activation. */
Tensor *make_followers(Maker *m, Tensor *x);

Tensor *make_input(Maker *m, Shape shape);
/* A conv with this window, or with a random one if that is NULL. */
Tensor *make_conv(Maker *m, Tensor *x, const Window *window, int32_t channels, int32_t groups);
Tensor *make_sum(Maker *m, Tensor *x, Tensor *y);

int32_t pick(Maker *m, int32_t low, int32_t high);
bool one_in(Maker *m, int32_t count);
int32_t pick_channels(Maker *m);
/* Floats from -4 to 4, or any stored values. */
void fill_randomly(Random *random, Type type, void *data, int64_t count);
