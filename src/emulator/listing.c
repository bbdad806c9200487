/* A function starts with "00000400 <name>:". An instruction is an address and a colon, its bytes, a
 * mnemonic and operands, between tabs, and perhaps a comment. */
#include "emulator/listing.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char *next_field(const char *text) {
    text += strcspn(text, "\t\n");
    return text + (*text == '\t');
}

static Instruction parse_instruction(Region *region, const char *bytes) {
    const char *name = next_field(bytes), *operands = next_field(name);
    Instruction instruction = {.name = region_string(region, name, strcspn(name, ".\t\n")),
                               .operands =
                                   region_string(region, operands, strcspn(operands, "\t\n@;"))};
    for (; bytes < name; bytes++) instruction.bytes += isxdigit((unsigned char)*bytes) != 0;
    instruction.bytes /= 2;
    return instruction;
}

Listing listing_parse(Region *region, const char *text) {
    Listing listing = {0};
    const char *function = "";
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        char *rest;
        if (*line == '\n') continue;
        uint32_t address = (uint32_t)strtoul(line, &rest, 16);
        if (strncmp(rest, " <", 2) == 0)
            function = region_string(region, rest + 2, strcspn(rest + 2, ">\n"));
        if (strncmp(rest, ":\t", 2) != 0) continue;
        Instruction instruction = parse_instruction(region, rest + 2);
        instruction.address = address;
        instruction.function = function;
        LIST_PUSH(region, listing, instruction);
    }
    return listing;
}

const char *listing_function_at(const Listing *listing, uint32_t address) {
    for (int i = 0; i < listing->count; i++)
        if (listing->items[i].address == address) return listing->items[i].function;
    return NULL;
}
