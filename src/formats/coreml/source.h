/* A model as converters write it: a .mlmodel file, or a .mlpackage around one. */
#pragma once

#include "formats/coreml/pipeline.h"

#define MANIFEST_FILE "Manifest.json"

bool source_is_model(Bytes bytes);
bool source_is_package(Place place);
/* These add the model's stages. */
void source_load(Place place, Bytes model, Pipeline *pipeline);
void source_load_package(Place place, Pipeline *pipeline);
