#pragma once

#include "base/file.h"

/* An archive of these members, uncompressed, whose bytes depend on nothing else. */
Bytes zip_pack(Region *region, const OutputFile *members, int count);
