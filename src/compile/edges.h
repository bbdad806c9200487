/* Changes to the type or the layout of a model's inputs and outputs. */
#pragma once

#include "compile/options.h"

/* By the custom of its format. */
bool has_channels_first(const Model *model);
/* The model with its channels where the user wants them. NULL after an error. */
const Model *with_channels_moved(Region *region, const Model *model, const CompileOptions *options,
                                 Error *error);
/* Settles the types that the passes are to give the edges. */
void choose_edge_types(Region *region, const Model *model, const CompileOptions *options,
                       PassOptions *passes);
