#pragma once

#include "commands/options.h"
#include "ingot.h"

/* Parses the flags for one call, whose region then reads their arrays as it would files. `handle`
 * may be NULL. The result is NULL if the flags break a rule of the command. */
const Options *options_open(Region *region, const ingot_options *handle, const char *command,
                            Error *error);
