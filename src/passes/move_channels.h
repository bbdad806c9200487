#pragma once

#include "graph/graph.h"

typedef enum { CHANNELS_STAY, CHANNELS_TO_FIRST, CHANNELS_TO_LAST } ChannelMove;

/* Changes the layout of the inputs and outputs that have three axes or more, between
 * [batch, channels, ...] and [batch, ..., channels]. NULL after an error. */
const Graph *move_channels(Region *region, const Graph *graph, ChannelMove inputs,
                           ChannelMove outputs, Error *error);
/* Moves the channels last in just those inputs, or outputs, that the graph takes for images with
 * their channels first. Adds a note on each. */
const Graph *move_images_last(Region *region, const Graph *graph, bool inputs, bool outputs,
                              Strings *notes, Error *error);
