/* Cuts a header of runtime/ into its top-level items. This is no parser of C: it knows comments,
 * strings and brackets, and relies on the habits that runtime/portable/core.h states. */
#pragma once

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"

typedef enum {
    ITEM_DEFINITION, /* a function, type, constant or macro */
    ITEM_INCLUDE,    /* of another file in runtime/, whose path is its one name */
    ITEM_COMPANION,  /* needed with any definition beside it: a system header, a pragma */
    ITEM_IF,
    ITEM_ELSE, /* or #elif */
    ITEM_ENDIF,
} ItemKind;

typedef struct {
    ItemKind kind;
    const char *text; /* with the comments before it */
    size_t length;
    bool spaced;         /* a blank line comes before it */
    Strings names, uses; /* what it defines, and every name that it mentions */
} Item;

typedef LIST(Item) Items;

Items items_of(Region *region, const char *text);
/* Every identifier outside comments and strings, but for members. */
Strings names_in(Region *region, const char *text);
/* Those that are defined at any depth, within functions too. */
Strings macros_and_enumerators(Region *region, const char *text);
/* Appends the text, with each identifier that is a key of the map replaced by its value. */
void print_renamed(Text *out, const char *text, const Map *new_names);
