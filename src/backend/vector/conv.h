/* What Winograd's method and late packing take over from the direct convolution. */
#pragma once

#include "backend/vector/filters.h"

DEFINE_LAYOUT(VectorConv, VECTOR_CONV_FIELDS)

/* How many panels the output channels are cut into. */
int32_t conv_panels(const Filters *f);
/* Packs `runs` runs of p->run_words for each of these panels, which become all that `p` has. */
void conv_pack(const Filters *f, VectorConv *p, Parts panels, FillWords *fill, int32_t runs);
void conv_pack_direct(const Filters *f, VectorConv *p, Parts panels);
/* As lower_begin, for a direct convolution that packs its weights as it runs (see late.h). */
VectorConv *conv_begin_late(const Filters *f, const Kernel *kernel);
/* What those panels take for one pixel. */
double conv_pixel_cycles(const Filters *f, int32_t runs, int32_t words);
/* The epilogue, and the input, skip and output. */
void conv_connect(const Filters *f, VectorConv *p);
/* False, having begun nothing, unless that method applies and takes fewer cycles than `direct`. */
bool lower_winograd(const Filters *f, double direct);
