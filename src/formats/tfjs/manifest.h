/* The weights of a TF.js model: named tensors, back to back in groups of shards. */
#pragma once

#include "formats/tfjs/bundle.h"

typedef struct {
    const char *name;
    Type type;
    Shape shape;
    enum { STORED_PLAIN, STORED_UINT8, STORED_UINT16, STORED_HALF } storage;
    double scale, lowest; /* of the two integer storages */
    const uint8_t *bytes; /* aligned; NULL when the shards are missing */
} ManifestEntry;

typedef struct {
    LIST(ManifestEntry) entries;
    const char *missing; /* if no shard is there, the error for anyone who wants results */
} Manifest;

/* `root` is the whole of model.json. The entries last as long as the region, and their
 * bytes as long as the bundle's. */
bool manifest_read(Region *region, const Bundle *bundle, const json_t *root, Manifest *manifest,
                   Error *error);
/* The entry's elements, in its own type: its very bytes, if they need no decoding. */
const void *manifest_values(Region *region, const ManifestEntry *entry);
/* NULL for plain values. */
const WeightEncoding *manifest_encoding(Region *region, const ManifestEntry *entry);
