/* Nets that run one after another, joined by the names of their inputs and outputs. A lone net is
 * a pipeline of one. */
#pragma once

#include "formats/coreml/net.h"

typedef struct {
    LIST(Net *) nets;
    const Description *description; /* of the whole, or NULL */
    const char *unsupported;        /* why the stage after the last of `nets` cannot run, or NULL */
} Pipeline;

void pipeline_import(Importer *im, const Pipeline *pipeline);
