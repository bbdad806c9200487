#pragma once

#include "base/file.h"

/* An archive of these members, uncompressed, whose bytes depend on nothing else. Empty on an
 * error. */
Bytes zip_pack(Region *region, const OutputFile *members, int count, Error *error);
