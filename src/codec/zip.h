/* Zip archives held in memory: .npz and .keras files, and the archive that is appended to a model
 * to carry its labels. Messages do not name the archive; the caller adds its path. */
#pragma once

#include "base/file.h"

typedef struct {
    Strings names; /* of the members, in the archive's order */
    struct zip *archive;
} Zip;

/* Whether the bytes begin as an archive does, sound or not. */
bool zip_is_at_start(Bytes bytes);
/* Whether the bytes end as an archive does, as they do when one is appended to another file. */
bool zip_is_at_end(Bytes bytes);

/* The archive may follow other data. It lasts as long as the region, and so must the bytes. */
bool zip_load(Region *region, Bytes bytes, Zip *zip, Error *error);
/* A member's place in `names`, or -1. */
int zip_find(const Zip *zip, const char *name);
/* A member's contents, checked against their CRC and followed by a NUL that `size` does not count.
 * A member that unpacks to more than `limit` bytes is refused unread. */
bool zip_unpack(Region *region, const Zip *zip, int index, int64_t limit, Bytes *contents,
                Error *error);
