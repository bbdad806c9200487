/* Generated C is compiled among the headers and the -D flags of an RTOS and of a chip's vendor, and
 * its header lies on their include path. No name in it may be one of theirs. */
#pragma once

#include "base/file.h"
#include "base/map.h"

/* For each name that `source` defines and that is no key of `public`, the same with INGOT_ or
 * ingot_ in front. Names that start with `public_prefix`, which may be NULL, are public too. */
Map private_names(Region *region, const char *source, const Map *public, const char *public_prefix);
/* Whether NAME.h would hide a header of C, of POSIX or of a compiler, in any case of its letters.
 */
bool hides_a_system_header(Region *region, const char *name);
