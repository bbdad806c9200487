#pragma once

#include "formats/import.h"
#include "ingot.h"

struct ingot_model {
    Region *region;
    const Model *model;
};

/* Every format that is read, in the order in which they are tried. */
extern const Format *const formats[];
extern const int format_count;

/* Whether a user means this format, whatever the case and the spaces. NULL means any. */
bool is_format(const char *wanted, const char *name);
