/* A program's instructions, as objdump lists them. */
#pragma once

#include "base/region.h"

#include <stdint.h>

typedef struct {
    uint32_t address;
    int bytes;
    const char *function;
    const char *name; /* the mnemonic, up to its first dot */
    const char *operands;
} Instruction;

typedef LIST(Instruction) Listing;

/* From the output of `objdump -d`, in its order. */
Listing listing_parse(Region *region, const char *text);
/* NULL if no instruction is there. */
const char *listing_function_at(const Listing *listing, uint32_t address);
