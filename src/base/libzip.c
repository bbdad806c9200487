#include "base/libzip.h"

const Libzip *libzip_open(Region *region, Error *error) {
    typedef Libzip Self;
    static const LibrarySymbol symbols[] = {LIBZIP_FUNCTIONS(LIBRARY_SYMBOL){0}};
    Libzip *z = NEW(region, Libzip);
    Library library = {LIBZIP_SONAME, "libzip", "reads and writes zip archives", symbols};
    return library_open(library, z, error) ? z : NULL;
}
