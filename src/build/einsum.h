#pragma once

#include "build/compose.h"

/* As NumPy's einsum on float operands, but for diagonals: no letter comes twice in one operand. */
Tensor *build_einsum(Builder *b, const char *equation, Tensor *const *operands, int count);
