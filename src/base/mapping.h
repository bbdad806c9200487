/* A file's bytes, brought in by the system as they are touched. */
#pragma once

#include "base/file.h"

/* The bytes last as long as the region, and a NUL follows them. They may pass LIMIT_FILE_BYTES. */
bool file_map(Region *region, const char *path, Bytes *bytes, Error *error);

/* Says that this memory is about to be written: its pages cost less when they come together. */
void memory_page_in(void *memory, size_t size);

/* Files that are mapped. */
typedef LIST(Bytes) Mappings;

/* As file_read, which it is if `mappings` is NULL; otherwise the file is mapped, and listed. */
bool mappings_read(Region *region, Mappings *mappings, const char *path, Bytes *bytes,
                   Error *error);
/* The file that the address lies in, or NULL. */
const Bytes *mappings_find(const Mappings *mappings, const void *address);
/* If the bytes lie in one of the files, they take no memory until they are next read. */
void mappings_page_out(const Mappings *mappings, Bytes bytes);
