/* What Winograd's method takes over from the direct convolution. */
#pragma once

#include "backend/vector/filters.h"

DEFINE_LAYOUT(VectorConv, VECTOR_CONV_FIELDS)

/* Packs `runs` runs of p->run_words for each panel. */
void conv_pack(const Filters *f, VectorConv *p, FillWords *fill, int32_t runs);
/* What those panels take for one pixel. */
double conv_pixel_cycles(const Filters *f, int32_t runs, int32_t words);
/* The epilogue, and the input, skip and output. */
void conv_connect(const Filters *f, VectorConv *p);
