/* One compiled network, as its files have it. Only the net file itself is sure to be there. */
#pragma once

#include "base/map.h"
#include "codec/json.h"
#include "formats/coreml/description.h"
#include "formats/import.h"

#define NET_FILE "model.espresso.net"
#define DESCRIPTION_FILE "coremldata.bin"

typedef struct {
    const json_t *json;
    Strings bottoms, tops; /* the blobs that it reads, and writes */
    bool needed;
} NetLayer;

typedef struct {
    const json_t *json, *shapes;
    LIST(NetLayer) layers;
    Map writers; /* from a blob's name to its NetLayer */
    bool has_weights;
    Bytes *weights; /* by their numbers in the file */
    int weights_count;
    /* Without its file, the inputs and outputs are worked out from the layers. */
    Description description;
    Strings outputs;
    Bytes preprocessing; /* model/coremldata.bin, or nothing */
} Net;

/* Reads `folder`/`name` if there is such a file. False if there is none, or on an error. */
bool net_file(Importer *im, const char *folder, const char *name, Bytes *bytes);
/* The same, parsed. */
bool net_description(Importer *im, const char *folder, Description *description);
/* Parses a net file or a shape table. NULL on an error. */
const json_t *net_json(Importer *im, Bytes bytes);
/* With the files beside it in `folder`, which may be NULL. NULL on an error. */
Net *net_load(Importer *im, const json_t *json, const char *folder, const char *file_name);

/* An entry of a shape table as a logical shape, or for a blob with no rank as [n, k, h, w], with
 * `seq` in front unless it is 1. False if the entry is missing or malformed. */
bool net_shape(const json_t *entry, Shape *shape, bool *ranked);
const Feature *feature_named(const Features *features, const char *name);
