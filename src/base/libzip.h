/* libzip brings OpenSSL with it, which takes longer to load than all the rest of the program. */
#pragma once

#include "base/error.h"
#include "base/library.h"
#include "base/region.h"

#include <zip.h>

/* clang-format off */
#define LIBZIP_FUNCTIONS(X) \
    X(zip_error_init) X(zip_error_fini) X(zip_error_code_zip) X(zip_error_strerror) \
    X(zip_get_error) X(zip_file_get_error) X(zip_source_buffer_create) X(zip_source_buffer) \
    X(zip_source_keep) X(zip_source_free) X(zip_source_stat) X(zip_source_open) \
    X(zip_source_read) X(zip_source_close) X(zip_open_from_source) X(zip_close) X(zip_discard) \
    X(zip_get_num_entries) X(zip_get_name) X(zip_stat_index) X(zip_fopen_index) X(zip_fread) \
    X(zip_fclose) X(zip_file_add) X(zip_set_file_compression) X(zip_file_set_dostime)
/* clang-format on */

typedef struct Libzip {
    LIBZIP_FUNCTIONS(LIBRARY_MEMBER)
} Libzip;

/* NULL on an error. */
const Libzip *libzip_open(Region *region, Error *error);
