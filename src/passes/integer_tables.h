/* A float function of one quantised tensor, as a table. */
#pragma once

#include "build/builder.h"

typedef struct {
    /* Of a float constant, so that the result is one too. */
    Tensor *(*evaluate)(Builder *b, const void *context, Tensor *arguments);
    const void *context;
    Quant quant; /* of the result */
} Tabulated;

/* Of int8, with an entry for each value. If no value changes, it is x. */
Tensor *build_byte_table(Builder *b, Tensor *x, Tabulated function, bool ties_to_even);
/* Of int16, with straight lines between the entries. */
Tensor *build_curve_table(Builder *b, Tensor *x, Tabulated function);
