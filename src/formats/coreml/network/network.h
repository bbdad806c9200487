/* A source neural network. Its layers become operations of an ML Program (mil/program.h), whose
 * arguments are the layer's inputs and the fields of its message. Every blob is float. */
#pragma once

#include "formats/coreml/pipeline.h"

/* NULL on an error. */
Stage *network_stage(Place place, const Ingot__Nn__Network *network, const Description *d);
void network_list_layers(Region *region, Strings *names);
