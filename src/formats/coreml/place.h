/* Where a model's files lie: in a folder, or in a zip archive. No name leads outside. */
#pragma once

#include "base/map.h"
#include "codec/protobuf.h"
#include "codec/zip.h"
#include "formats/import.h"

/* One for the whole import. */
typedef struct {
    Importer *im;
    const char *folder; /* NULL for an archive, and for a model in memory */
    const Zip *zip;
    Map contents; /* of the files that were read */
    int64_t bytes_read;
    Unpacker unpacker;
} Files;

typedef struct {
    Files *files;
    const char *prefix; /* "", or a folder and a slash */
} Place;

/* The user's folder, or that of the user's file. */
Place place_of_model(Importer *im);
/* A file, or a folder. */
bool place_has(Place place, const char *name);
Place place_inside(Place place, const char *folder);
/* The folder that holds that file. */
Place place_around(Place place, const char *path);
/* False if there is no such file, or on an error. A NUL follows the bytes. */
bool place_read(Place place, const char *name, Bytes *bytes);
/* NULL on an error, of which `file` is the subject. */
void *place_unpack(Place place, const ProtobufCMessageDescriptor *type, Bytes bytes,
                   const char *file);
/* Whether the file is what Git leaves in place of a large one. */
bool is_lfs_pointer(Bytes bytes);
