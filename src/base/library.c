#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_open(const char *soname, const LibrarySymbol *symbols, void *members) {
    void *library = dlopen(soname, RTLD_LAZY);
    for (; library && symbols->name; symbols++) {
        void *address = dlsym(library, symbols->name);
        if (!address) return false;
        memcpy((char *)members + symbols->offset, &address, sizeof address);
    }
    return library != NULL;
}
