/* From a model and options to a file for another runtime. */
#pragma once

#include "compile/compile.h"
#include "formats/tflite/write.h"

typedef struct {
    const Graph *graph; /* as it was written */
    TfliteFile file;
} Export;

bool export_model(Region *region, const Model *model, const CompileOptions *options, Shrunk *shrunk,
                  Export *result, Error *error);
