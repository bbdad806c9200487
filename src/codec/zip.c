/* libzip does the reading. What is added here is finding where an appended archive starts, which
 * libzip does not do, and the limits. */
#include "codec/zip.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <string.h>
#include <zip.h>

enum { END_RECORD_BYTES = 22, LONGEST_COMMENT = 65535, MOST_MEMBERS = 100000 };

static uint32_t little_endian(const uint8_t *bytes, int count) {
    uint32_t value = 0;
    while (count--) value = value << 8 | bytes[count];
    return value;
}

/* The record that closes an archive. Only a comment, whose length it gives, may follow it. */
static const uint8_t *end_record(Bytes bytes) {
    for (size_t comment = 0; comment <= LONGEST_COMMENT && comment + END_RECORD_BYTES <= bytes.size;
         comment++) {
        const uint8_t *record = bytes.data + bytes.size - comment - END_RECORD_BYTES;
        if (memcmp(record, "PK\5\6", 4) == 0 && little_endian(record + 20, 2) == comment)
            return record;
    }
    return NULL;
}

bool zip_is_at_start(Bytes bytes) {
    return bytes.size >= 4 &&
           (memcmp(bytes.data, "PK\3\4", 4) == 0 || memcmp(bytes.data, "PK\5\6", 4) == 0);
}

bool zip_is_at_end(Bytes bytes) {
    return end_record(bytes) != NULL;
}

/* The place that the archive's offsets count from: the file's start if a zip program appended the
 * archive, and the archive's own start if the two files were just joined. */
static size_t origin_of_offsets(Bytes bytes) {
    const uint8_t *record = end_record(bytes);
    if (!record) return 0;
    int64_t directory = (record - bytes.data) - (int64_t)little_endian(record + 12, 4);
    int64_t origin = directory - little_endian(record + 16, 4);
    return origin > 0 && memcmp(bytes.data + directory, "PK\1\2", 4) == 0 ? (size_t)origin : 0;
}

static bool report(Region *region, zip_error_t *cause, const char *what, Error *error) {
    if (zip_error_code_zip(cause) == ZIP_ER_MEMORY) region_exhausted(region);
    return FAIL(error, "cannot read %s: %s\n  if the file is damaged or cut short, copy it again",
                what, zip_error_strerror(cause));
}

static void release_cause(void *cause) {
    zip_error_fini(cause);
}

static void release_archive(void *archive) {
    zip_discard(archive);
}

static void release_member(void *member) {
    zip_fclose(member);
}

bool zip_load(Region *region, Bytes bytes, Zip *zip, Error *error) {
    zip_error_t *cause = NEW(region, zip_error_t);
    zip_error_init(cause);
    region_defer(region, release_cause, cause);
    size_t origin = origin_of_offsets(bytes);
    zip_source_t *source =
        zip_source_buffer_create(bytes.data + origin, bytes.size - origin, 0, cause);
    *zip = (Zip){.archive = source ? zip_open_from_source(source, ZIP_RDONLY, cause) : NULL};
    if (!zip->archive) {
        zip_source_free(source);
        return report(region, cause, "the zip archive", error);
    }
    region_defer(region, release_archive, zip->archive);
    zip_int64_t count = zip_get_num_entries(zip->archive, 0);
    if (count > MOST_MEMBERS)
        return FAIL(error, "the zip archive has more members than the limit of %d", MOST_MEMBERS);
    for (zip_int64_t i = 0; i < count; i++) {
        const char *name = zip_get_name(zip->archive, (zip_uint64_t)i, ZIP_FL_ENC_RAW);
        if (!name) return report(region, zip_get_error(zip->archive), "the zip archive", error);
        LIST_PUSH(region, zip->names, name);
    }
    return true;
}

int zip_find(const Zip *zip, const char *name) {
    for (int i = 0; i < zip->names.count; i++)
        if (strcmp(zip->names.items[i], name) == 0) return i;
    return -1;
}

static bool unpack(Region *region, Region *scope, const Zip *zip, int index, int64_t limit,
                   Bytes *contents, Error *error) {
    const char *what =
        region_format(scope, "'%s' in the zip archive", printable(scope, zip->names.items[index]));
    zip_stat_t status;
    if (zip_stat_index(zip->archive, (zip_uint64_t)index, 0, &status))
        return report(region, zip_get_error(zip->archive), what, error);
    if (status.size > (zip_uint64_t)MAX(limit, 0))
        return FAIL(error, "%s unpacks to more than the limit of %s bytes", what,
                    with_commas(scope, limit));
    zip_file_t *member = zip_fopen_index(zip->archive, (zip_uint64_t)index, 0);
    if (!member) return report(region, zip_get_error(zip->archive), what, error);
    region_defer(scope, release_member, member);
    /* The CRC is checked by the read that meets the end, so one byte more is asked for. */
    uint8_t *data = region_alloc_aligned(region, status.size + 1);
    zip_int64_t size = zip_fread(member, data, status.size);
    zip_int64_t excess = size < 0 ? size : zip_fread(member, data + status.size, 1);
    if (excess < 0) return report(region, zip_file_get_error(member), what, error);
    if (excess || (zip_uint64_t)size != status.size)
        return FAIL(error, "%s is not of its stated size\n  the file is damaged: copy it again",
                    what);
    *contents = (Bytes){data, status.size};
    return true;
}

bool zip_unpack(Region *region, const Zip *zip, int index, int64_t limit, Bytes *contents,
                Error *error) {
    Region *scope = region_child(region);
    bool ok = unpack(region, scope, zip, index, limit, contents, error);
    region_free(scope);
    return ok;
}
