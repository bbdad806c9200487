#include "emulator/boards.h"

#include "emulator/cycles.h"

#include <string.h>

/* The newest architecture holds all the others. */
static const Toolchain arm = {
    .compiler = "arm-none-eabi-gcc",
    .disassembler = "arm-none-eabi-objdump -m armv8.1-m.main",
    .emulator = "qemu-system-arm",
    .packages = "gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm",
    .cycles = m4_cycles,
};

static const Board boards[] = {
    {"mps2-an385", &arm, 0x400, 0x21000000, 0x20000000},
    {"mps2-an386", &arm, 0x400, 0x21000000, 0x20000000},
    {"mps2-an500", &arm, 0x400, 0x60000000, 0x20000000},
    {"mps3-an547", &arm, 0x60000000, 0x61000000, 0x21000000},
};

const Board *board_find(const char *name) {
    for (int i = 0; name && i < COUNT_OF(boards); i++)
        if (strcmp(boards[i].name, name) == 0) return &boards[i];
    return NULL;
}
