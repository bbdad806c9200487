/* No work replaces a file that it reads. In a region that is watched, file_read lists each file as
 * a source, and files_write refuses any path that leads to one, by whatever name or link. */
#pragma once

#include "base/file.h"

void sources_watch(Region *region);
/* These two do nothing in a region that is not watched. */
void sources_add(Region *region, const char *path);
void sources_inherit(Region *region, const Region *from);

/* From now on file_read gives a copy of these bytes for this name, in place of any file. */
void sources_lend(Region *region, const char *name, Bytes bytes);
bool sources_borrow(Region *region, const char *name, Bytes *bytes);

/* Fails if `path` leads to a source, or to a folder. Long work asks this before it starts. */
bool sources_allow(Region *region, const char *path, Error *error);
