/* A temporary folder in which firmware is built for an emulated board, and the tools that work in
 * it. */
#pragma once

#include "emulator/boards.h"
#include "emulator/emulator.h"

#define FIRMWARE_FILE "firmware.elf"

typedef struct {
    Region *region;
    Error *error;
    const Emulation *job;
    const Board *board;
    const char *folder;
} Workshop;

/* These all return false after an error. */
bool workshop_open(Region *region, const Emulation *job, Workshop *w, Error *error);
bool workshop_write(const Workshop *w, const char *name, const void *data, size_t bytes);
/* Reads a file that the emulator wrote, which must have this size. */
bool workshop_read(const Workshop *w, const char *name, void *data, size_t bytes);
/* Generates the model's C, and makes FIRMWARE_FILE of it. */
bool workshop_build(const Workshop *w);
bool workshop_list(const Workshop *w, Listing *listing);
/* Runs the firmware to its end. `counting` loads the plugin. */
bool workshop_emulate(const Workshop *w, bool counting);
