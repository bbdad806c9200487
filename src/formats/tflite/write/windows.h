/* What convolutions and pools share: TFLite pads an image in one way, or not at all. */
#pragma once

#include "formats/tflite/write/writer.h"

/* Whether PADDING_SAME or PADDING_VALID puts the node's windows where they are. */
bool padding_fits(const Node *node, const Window *window, int padding);
/* The operator with its first input and the options for its padding and strides. The image is
 * padded with `stored` first, unless VALID will do, or SAME will and is allowed. */
Builtin write_windowed(Writer *w, const char *name, const Node *node, const Window *window,
                       bool allows_same, double stored);
