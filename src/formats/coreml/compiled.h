/* What Apple's compiler writes: a .mlmodelc folder, or one of its files. */
#pragma once

#include "formats/coreml/pipeline.h"

bool compiled_is_at(Place place);
/* These add the model's stages, or with a lone table of shapes its layers, to the import. */
void compiled_load(Place place, Pipeline *pipeline);
/* From the text of a net, a table of shapes or a program. */
void compiled_load_file(Place place, Bytes text, const char *name, Pipeline *pipeline);
