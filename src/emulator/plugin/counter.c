/* A QEMU plugin that adds up the prices of the instructions that run, and models a flash memory:
 * each miss in a small cache of code or of constants waits five cycles, roughly as on an STM32L4+
 * at 120 MHz. It runs in QEMU's process, with one core, and is no part of the library. */
#include "emulator/plugin/files.h"

#include <stdio.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

/* Debian has no package with QEMU's header. */
enum { NO_REGISTERS = 0, READS_AND_WRITES = 3 };
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, void *));
void qemu_plugin_register_vcpu_tb_exec_cb(void *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_mem_cb(void *, void (*)(unsigned, uint32_t, uint64_t, void *), int,
                                      int, void *);
void qemu_plugin_register_atexit_cb(uint64_t, void (*)(uint64_t, void *), void *);
size_t qemu_plugin_tb_n_insns(const void *);
void *qemu_plugin_tb_get_insn(const void *, size_t);
uint64_t qemu_plugin_insn_vaddr(const void *);
unsigned qemu_plugin_mem_size_shift(uint32_t);

/* These calls are the same in every version of the interface, but a QEMU that has scoreboards takes
 * no plugin of the first. */
void qemu_plugin_scoreboard_new(void) __attribute__((weak));
EXPORTED int qemu_plugin_version;

__attribute__((constructor)) static void choose_version(void) {
    qemu_plugin_version = qemu_plugin_scoreboard_new ? 2 : 1;
}

enum { REFILL_CYCLES = 2, WAIT_CYCLES = 5, LINE_BYTES = 8, WINDOW_BYTES = 1 << 24 };

/* First in, first out. */
typedef struct {
    uint64_t lines, fills, filled_at[WINDOW_BYTES / LINE_BYTES];
} Cache;

typedef struct {
    uint32_t start, end, instructions;
    uint32_t cycles; /* of all but the first */
    Price first;
} Block;

static PricesHeader list;
static Price *prices;
static Tally *tallies, *current;
static Cache code, constants;
static uint32_t previous_end;

static void fetch(Cache *cache, uint32_t address) {
    uint64_t *filled_at = &cache->filled_at[address % WINDOW_BYTES / LINE_BYTES];
    if (*filled_at && cache->fills - *filled_at < cache->lines) return;
    *filled_at = ++cache->fills;
    current->flash_waits += WAIT_CYCLES;
}

static void on_block(unsigned core, void *data) {
    const Block *block = data;
    (void)core;
    if (block->first.account != ACCOUNT_OF_CALLER)
        current = block->first.account == ACCOUNT_NONE ? NULL : &tallies[block->first.account];
    if (!current) return;
    current->instructions += block->instructions;
    if (!list.times) return;
    current->cycles += block->cycles;
    current->cycles += block->start == previous_end ? block->first.in_order
                                                    : block->first.alone + (uint32_t)REFILL_CYCLES;
    previous_end = block->end;
    for (uint32_t at = block->start / LINE_BYTES * LINE_BYTES; at < block->end; at += LINE_BYTES)
        fetch(&code, at);
}

static void on_access(unsigned core, uint32_t kind, uint64_t address, void *data) {
    (void)core, (void)data;
    if (!current) return;
    uint32_t size = 1u << qemu_plugin_mem_size_shift(kind), at = (uint32_t)address;
    if (size <= 4 && at % size) current->cycles += size == 4 && at % 2 ? 2 : 1;
    if (at - list.constants_at >= WINDOW_BYTES) return;
    fetch(&constants, at);
    fetch(&constants, at + size - 1);
}

static void on_translation(uint64_t plugin, void *translated) {
    Block *block = calloc(1, sizeof *block);
    (void)plugin;
    if (!block) abort();
    block->instructions = (uint32_t)qemu_plugin_tb_n_insns(translated);
    for (size_t i = 0; i < block->instructions; i++) {
        void *instruction = qemu_plugin_tb_get_insn(translated, i);
        uint32_t at = (uint32_t)qemu_plugin_insn_vaddr(instruction),
                 index = (at - list.code_at) / 2;
        Price price = index < list.halfwords ? prices[index] : (Price){.account = ACCOUNT_NONE};
        if (i == 0)
            block->start = at, block->first = price;
        else
            block->cycles += price.in_order;
        block->end = at + price.bytes;
        if (list.times)
            qemu_plugin_register_vcpu_mem_cb(instruction, on_access, NO_REGISTERS, READS_AND_WRITES,
                                             NULL);
    }
    qemu_plugin_register_vcpu_tb_exec_cb(translated, on_block, NO_REGISTERS, block);
}

/* The library notices a file that is missing or short. */
static void on_end(uint64_t plugin, void *data) {
    (void)plugin, (void)data;
    FILE *file = fopen(TALLIES_FILE, "wb");
    if (!file) return;
    (void)fwrite(tallies, sizeof *tallies, list.accounts, file);
    (void)fclose(file);
}

static int read_prices(FILE *file) {
    if (fread(&list, sizeof list, 1, file) != 1) return 0;
    prices = calloc(list.halfwords, sizeof *prices);
    tallies = calloc(list.accounts, sizeof *tallies);
    return prices && tallies &&
           fread(prices, sizeof *prices, list.halfwords, file) == list.halfwords;
}

EXPORTED int qemu_plugin_install(uint64_t plugin, const void *about, int count, char **arguments) {
    (void)about, (void)count, (void)arguments;
    FILE *file = fopen(PRICES_FILE, "rb");
    if (!file) return -1;
    int complete = read_prices(file);
    (void)fclose(file);
    code.lines = 1024 / LINE_BYTES;
    constants.lines = 256 / LINE_BYTES;
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
    qemu_plugin_register_atexit_cb(plugin, on_end, NULL);
    return complete ? 0 : -1;
}
