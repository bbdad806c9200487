#include "base/libzip.h"

const Libzip *libzip_open(Region *region, Error *error) {
    typedef Libzip Self;
    static const LibrarySymbol symbols[] = {LIBZIP_FUNCTIONS(LIBRARY_SYMBOL){0}};
    Libzip *z = NEW(region, Libzip);
    if (library_open(LIBZIP_SONAME, symbols, z)) return z;
    error_set(error, "cannot load %s, which reads and writes zip archives\n  install libzip",
              LIBZIP_SONAME);
    return NULL;
}
