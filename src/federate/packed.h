/* MessagePack from an untrusted source, read by msgpack-c. The accessors take NULL, and values of
 * the wrong kind. */
#pragma once

#include "base/text.h"
#include "codec/json.h"

#include <msgpack.h>

enum { LIMIT_PACKED_VALUES = 1000000 };

typedef msgpack_object Packed;

/* The bytes must be one value, which points into them. NULL on an error. */
const Packed *packed_read(Region *region, Bytes bytes, Error *error);

/* NULL if there is none, or if it is nil. */
const Packed *packed_field(const Packed *map, const char *key);
/* 0 for what is no array. */
int packed_count(const Packed *array);
/* -1 for what is no whole number from 0 to INT32_MAX. */
int32_t packed_natural(const Packed *value);
/* Made printable, and cut short if it is long. NULL for what is no string. */
const char *packed_text(Region *region, const Packed *value);
/* The content of an extension of this type; NULL data for anything else. */
Bytes packed_extension(const Packed *value, int type);
/* NULL if JSON cannot hold it. */
json_t *packed_json(Region *region, const Packed *value);

/* Appends to the text. */
msgpack_packer packer_of(Text *text);
void pack_text(msgpack_packer *packer, const char *text);
