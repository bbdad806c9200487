/* What the library and its QEMU plugin tell each other, through files in the working folder. */
#pragma once

#include <stdint.h>

#define PRICES_FILE "prices.bin"
#define TALLIES_FILE "tallies.bin"

/* The file of prices is this, then a Price for each halfword of the code. */
typedef struct {
    uint32_t code_at, halfwords;
    uint32_t constants_at;
    uint32_t accounts;
    uint32_t times; /* whether anything but instructions is to be counted */
} PricesHeader;

/* Code that has no account works for whichever code ran before it. */
enum { ACCOUNT_OF_CALLER = -1, ACCOUNT_NONE = -2 };

typedef struct {
    int32_t account;
    uint8_t bytes;
    uint8_t alone;    /* its cycles after a jump to it */
    uint8_t in_order; /* its cycles after the instruction that lies before it */
} Price;

/* The file of tallies has one for each account. */
typedef struct {
    uint64_t instructions;
    uint64_t cycles;      /* with no wait states */
    uint64_t flash_waits; /* in cycles too */
} Tally;

static inline void tally_add(Tally *sum, Tally more) {
    sum->instructions += more.instructions;
    sum->cycles += more.cycles;
    sum->flash_waits += more.flash_waits;
}
