/* The files of a model that is more than one: they lie beside the file that the user named, in the
 * folder that the user named, or in a zip archive. */
#pragma once

#include "codec/json.h"
#include "codec/zip.h"
#include "formats/import.h"

typedef struct {
    Region *region;
    const char *folder; /* NULL for an archive, and for a model in memory */
    Zip *zip;
    const char *prefix; /* in an archive, the main file's folder and a slash, or "" */
    const char *name;   /* of the main file */
    Bytes main;
    OutputFile shard; /* see ImportOptions */
} Bundle;

bool hdf5_is_at_start(Bytes bytes);

/* Finds the main file. In a folder or an archive that is a TF.js model, else the `config.json` of
 * a Keras one, else the only .keras or .h5 file. False with no error if there is none. */
bool bundle_open(Region *region, const Importer *im, Bundle *bundle, Error *error);
/* `name` is relative to the main file. */
bool bundle_has(const Bundle *bundle, const char *name);
bool bundle_read(Region *region, const Bundle *bundle, const char *name, Bytes *bytes,
                 Error *error);

typedef enum { MAIN_OTHER, MAIN_KERAS, MAIN_TFJS_GRAPH } MainKind;

/* What the user's path holds. Damaged files count as MAIN_KERAS, whose reader says what is wrong.
 */
MainKind bundle_kind(const Importer *im);

/* Gives the ports what Teachable Machine's metadata.json or a labels.txt says. Returns the
 * former, or NULL. */
const json_t *bundle_describe_ports(const Bundle *bundle, Importer *im);
/* What the pixel values 0 and 255 become. */
void port_set_pixel_range(Port *port, float black, float white);
