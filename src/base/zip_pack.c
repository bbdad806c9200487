/* All is in memory, so libzip can fail only for a lack of it. */
#include "base/zip_pack.h"

#include "base/libzip.h"

typedef struct {
    const Libzip *z;
    zip_source_t *source;
} Buffer;

static void release_buffer(void *object) {
    const Buffer *buffer = object;
    const Libzip *z = buffer->z;
    z->zip_source_free(buffer->source);
}

static bool add_member(const Libzip *z, zip_t *archive, const OutputFile *member) {
    enum { FIRST_OF_JANUARY_1980 = 1 << 5 | 1 };
    zip_source_t *source = z->zip_source_buffer(archive, member->data, member->size, 0);
    zip_int64_t index = source ? z->zip_file_add(archive, member->name, source, 0) : -1;
    if (index < 0) z->zip_source_free(source);
    return index >= 0 &&
           z->zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0 &&
           z->zip_file_set_dostime(archive, (zip_uint64_t)index, 0, FIRST_OF_JANUARY_1980, 0) == 0;
}

Bytes zip_pack(Region *region, const OutputFile *members, int count, Error *error) {
    const Libzip *z = libzip_open(region, error);
    if (!z) return (Bytes){0};
    Region *scope = region_child(region);
    Buffer *held = region_copy(scope, &(Buffer){z, NULL}, sizeof(Buffer));
    zip_source_t *buffer = held->source = z->zip_source_buffer_create(NULL, 0, 0, NULL);
    if (!buffer) region_exhausted(region);
    region_defer(scope, release_buffer, held);
    zip_t *archive = z->zip_open_from_source(buffer, ZIP_TRUNCATE, NULL);
    if (!archive) region_exhausted(region);
    z->zip_source_keep(buffer);
    bool ok = true;
    for (int i = 0; ok && i < count; i++) ok = add_member(z, archive, &members[i]);
    if (!ok || z->zip_close(archive)) {
        z->zip_discard(archive);
        region_exhausted(region);
    }
    zip_stat_t status;
    if (z->zip_source_stat(buffer, &status)) region_exhausted(region);
    uint8_t *data = region_alloc(region, 1, status.size);
    if (z->zip_source_open(buffer) || z->zip_source_read(buffer, data, status.size) < 0)
        region_exhausted(region);
    z->zip_source_close(buffer);
    region_free(scope);
    return (Bytes){data, status.size};
}
