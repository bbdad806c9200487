/* Data files, read to fit a graph's inputs and outputs. */
#pragma once

#include "compile/options.h"
#include "exec/invoke.h"

/* `name` is for messages. */
SampleFormat tensor_format(const Tensor *tensor, const char *name);
/* A mean and a deviation without a range are of pixels from 0 to 1, or to 255, as their sizes tell.
 * An error if they do not. */
void settle_pixel_range(CompileOptions *options, Error *error);
/* These two have the pixel map and the sample rate that the flags or the model give. */
Port with_input_range(const Port *input, const CompileOptions *options);
SampleFormat input_format(Region *region, const Graph *graph, int index,
                          const CompileOptions *options);
SampleFormat output_format(Region *region, const Graph *graph, int index);
/* The files for `count` tensors: one each, or a single .npz that holds them all. `flag` is the one
 * that named them. */
bool spread_paths(Region *region, Strings *paths, const Ports *ports, const char *flag,
                  Error *error);
/* Reads the files that `flag` names, as samples for each input of `graph`, which was compiled from
 * `model`. */
bool read_inputs(Region *region, const Model *model, const Graph *graph,
                 const CompileOptions *options, Strings paths, const char *flag, Batch *batch,
                 Error *error);
/* The same, and what the first input's samples were read from: zeros if that is a plain array. */
bool read_inputs_from(Region *region, const Model *model, const Graph *graph,
                      const CompileOptions *options, Strings paths, const char *flag, Batch *batch,
                      SampleSource *first, Error *error);
