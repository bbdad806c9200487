/* Once the graph is built, and so every weight's role and shape is known, these fill in the data.
 */
#pragma once

#include "formats/keras/source.h"
#include "formats/tfjs/manifest.h"

bool keras_load_manifest(Importer *im, KerasSource *source, const Manifest *manifest);
/* In either layout: lists of names, as in .h5, or numbered variables, as in .keras. */
bool keras_load_hdf5(Importer *im, KerasSource *source, const Hdf5File *file);
