#include "os/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_open(Library library, void *members, Error *error) {
    void *handle = dlopen(library.soname, RTLD_LAZY), *address = handle;
    for (const LibrarySymbol *symbol = library.symbols; address && symbol->name; symbol++) {
        address = dlsym(handle, symbol->name);
        memcpy((char *)members + symbol->offset, &address, sizeof address);
    }
    return address || FAIL(error, "cannot load %s, which %s\n  install %s", library.soname,
                           library.purpose, library.package);
}
