/* A shared library that is slow to load and seldom needed is not linked, but opened on demand. Its
 * user lists its symbols in a macro, SYMBOLS(X), and keeps them in a struct:
 *
 *     typedef struct { SYMBOLS(LIBRARY_MEMBER) } Self;
 *     static const LibrarySymbol symbols[] = {SYMBOLS(LIBRARY_SYMBOL){0}};
 *     library_open((Library){SONAME, "libx", "reads x", symbols}, &self, error);
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *name;
    size_t offset;
} LibrarySymbol;

typedef struct {
    const char *soname, *package, *purpose;
    const LibrarySymbol *symbols;
} Library;

#define LIBRARY_MEMBER(name) __typeof__(name) *name;
/* A header may define the name as that of one version of the function. */
#define LIBRARY_QUOTE(name) #name
#define LIBRARY_SYMBOL(name) {LIBRARY_QUOTE(name), offsetof(Self, name)},

/* Fails if it is not installed, or lacks a symbol. It stays open. */
bool library_open(Library library, void *members, Error *error);
