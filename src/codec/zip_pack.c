/* All is in memory, so libzip can fail only for a lack of it. */
#include "codec/zip_pack.h"

#include <zip.h>

static void release_source(void *source) {
    zip_source_free(source);
}

static bool add_member(zip_t *archive, const OutputFile *member) {
    enum { FIRST_OF_JANUARY_1980 = 1 << 5 | 1 };
    zip_source_t *source = zip_source_buffer(archive, member->data, member->size, 0);
    zip_int64_t index = source ? zip_file_add(archive, member->name, source, 0) : -1;
    if (index < 0) zip_source_free(source);
    return index >= 0 &&
           zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0 &&
           zip_file_set_dostime(archive, (zip_uint64_t)index, 0, FIRST_OF_JANUARY_1980, 0) == 0;
}

Bytes zip_pack(Region *region, const OutputFile *members, int count) {
    Region *scope = region_child(region);
    zip_source_t *buffer = zip_source_buffer_create(NULL, 0, 0, NULL);
    if (!buffer) region_exhausted(region);
    region_defer(scope, release_source, buffer);
    zip_t *archive = zip_open_from_source(buffer, ZIP_TRUNCATE, NULL);
    if (!archive) region_exhausted(region);
    zip_source_keep(buffer);
    bool ok = true;
    for (int i = 0; ok && i < count; i++) ok = add_member(archive, &members[i]);
    if (!ok || zip_close(archive)) {
        zip_discard(archive);
        region_exhausted(region);
    }
    zip_stat_t status;
    if (zip_source_stat(buffer, &status)) region_exhausted(region);
    uint8_t *data = region_alloc(region, 1, status.size);
    if (zip_source_open(buffer) || zip_source_read(buffer, data, status.size) < 0)
        region_exhausted(region);
    zip_source_close(buffer);
    region_free(scope);
    return (Bytes){data, status.size};
}
