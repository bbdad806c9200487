/* One compiled network, as its files have it. Only the net file itself is sure to be there. */
#pragma once

#include "base/map.h"
#include "codec/json.h"
#include "formats/coreml/pipeline.h"

#define NET_FILE "model.espresso.net"

typedef struct {
    const json_t *json;
    Strings bottoms, tops; /* the blobs that it reads, and writes */
    bool needed;
} NetLayer;

typedef struct {
    Stage stage; /* without a description, its inputs and outputs are worked out from the layers */
    const json_t *json, *shapes;
    LIST(NetLayer) layers;
    Map writers; /* from a blob's name to its NetLayer */
    bool has_weights;
    Bytes *weights; /* by their numbers in the file */
    int weights_count;
    Bytes preprocessing; /* model/coremldata.bin, or nothing */
} Net;

extern const StageKind espresso_stage;

/* Parses a net file or a shape table. NULL on an error. */
const json_t *net_json(Importer *im, Bytes bytes);
/* With the files beside it. NULL on an error. */
Net *net_load(Place place, const json_t *json, const char *file_name);

/* An entry of a shape table as a logical shape, or for a blob with no rank as [n, k, h, w], with
 * `seq` in front unless it is 1. False if the entry is missing or malformed. */
bool net_shape(const json_t *entry, Shape *shape, bool *ranked);
