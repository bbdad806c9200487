/* HDF5 files as plain records: arrays of numbers, and attributes that are text. The HDF5 library
 * crashes on some damaged files, so it only ever runs in an isolated child. */
#pragma once

#include "base/element.h"
#include "base/file.h"
#include "base/map.h"

typedef struct {
    const char *path; /* from the root, with no slash in front */
    Shape shape;
    const float *data;
    bool is_float16;
} Hdf5Array;

typedef struct {
    LIST(const Hdf5Array *) all;
    Map datasets;   /* by path */
    Map attributes; /* Strings by "group@name"; the root's group is "" */
} Hdf5File;

/* Leaves out the optimiser's state, and links to other files. */
bool hdf5_read(Region *region, Bytes image, Hdf5File *file, Error *error);

typedef struct {
    LIST(Hdf5Array) datasets; /* each replaces the one at its path */
    const char *model_config; /* if set, replaces the root's attribute of that name */
} Hdf5Changes;

/* A copy of the file with the changes made, and without the optimiser's state. */
bool hdf5_change(Region *region, Bytes image, const Hdf5Changes *changes, Bytes *result,
                 Error *error);
