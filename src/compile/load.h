/* From a file of any format to a Model. */
#pragma once

#include "compile/options.h"

/* Every format that is read, in the order in which they are tried. */
extern const Format *const formats[];
extern const int format_count;

/* Whether a user means this format, whatever the case and the spaces. NULL means any. */
bool is_format(const char *wanted, const char *name);
/* Imports `path`, or `bytes` if they are given. NULL after an error. */
const Model *load_model(Region *region, const char *path, const Bytes *bytes,
                        const LoadOptions *options, Error *error);
