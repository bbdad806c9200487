/* The emulated boards, and the tools that build for them and run them. A target names its board. */
#pragma once

#include "emulator/listing.h"

typedef struct {
    const char *compiler;     /* a gcc, with what it needs to find its C library */
    const char *disassembler; /* an objdump that knows every instruction */
    const char *emulator;     /* a QEMU, up to its machine */
    const char *packages;     /* Debian's, for all three */
    /* As m4_cycles. Used only for a target that `has_cycles`. */
    int (*cycles)(const Instruction *instruction, const Instruction *before);
} Toolchain;

typedef struct {
    const char *name; /* QEMU's */
    const Toolchain *tools;
    uint32_t code_at, constants_at, ram_at; /* where it has room for each part of the firmware */
} Board;

/* NULL for a name that is NULL or unknown. */
const Board *board_find(const char *name);
