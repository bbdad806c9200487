/* The costs follow Arm's technical reference manual of the Cortex-M4. Where that gives a range, the
 * middle is taken. */
#include "emulator/cycles.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { DIVIDE_CYCLES = 7, FLOAT_DIVIDE_CYCLES = 14, MOST_REGISTERS = 16 };
/* Registers are numbered from these. */
enum { CORE = 0, SINGLE = 32, DOUBLE = 64, NO_REGISTER = -1 };

typedef struct {
    int numbers[MOST_REGISTERS], count;
    int words; /* that they hold, with those that a range leaves out */
} Registers;

/* `prefixes` are separated by spaces. */
static bool starts(const Instruction *instruction, const char *prefixes) {
    while (*prefixes) {
        size_t length = strcspn(prefixes, " ");
        if (strncmp(instruction->name, prefixes, length) == 0) return true;
        prefixes += length + (prefixes[length] == ' ');
    }
    return false;
}

static int register_named(const char *word, size_t length) {
    static const char *const names[] = {"sb", "sl", "fp", "ip", "sp", "lr", "pc"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (length == 2 && strncmp(word, names[i], 2) == 0) return 9 + i;
    if (length < 2 || length > 3 || !strchr("rsd", *word) ||
        strspn(word + 1, "0123456789") != length - 1)
        return NO_REGISTER;
    return (*word == 'r' ? CORE : *word == 's' ? SINGLE : DOUBLE) + (int)strtol(word + 1, NULL, 10);
}

static Registers registers_in(const char *text) {
    Registers found = {0};
    for (const char *at = text; at && *at && found.count < MOST_REGISTERS;) {
        size_t length = 0;
        while (isalnum((unsigned char)at[length])) length++;
        int number = register_named(at, length);
        if (number != NO_REGISTER) {
            int span = found.count && at[-1] == '-' ? number - found.numbers[found.count - 1] : 1;
            found.words += span * (number >= DOUBLE ? 2 : 1);
            found.numbers[found.count++] = number;
        }
        at += length ? length : 1;
    }
    return found;
}

static bool holds(const Registers *registers, int from, int number) {
    for (int i = from; i < registers->count; i++)
        if (registers->numbers[i] == number) return true;
    return false;
}

static int first_register(const Instruction *instruction) {
    Registers all = registers_in(instruction->operands);
    return all.count ? all.numbers[0] : NO_REGISTER;
}

static bool is_load(const Instruction *instruction) {
    return starts(instruction, "ldr ldm pop vldr vldm vpop");
}

static bool is_store(const Instruction *instruction) {
    return starts(instruction, "str stm push vstr vstm vpush");
}

static bool is_branch(const Instruction *instruction) {
    return starts(instruction, "b cbz cbnz tbb tbh") && !starts(instruction, "bic bf bkpt");
}

/* 0 for a load or store of one word or less. */
static int words_moved(const Instruction *instruction) {
    const char *list = strchr(instruction->operands, '{');
    if (list) return registers_in(list).words;
    return starts(instruction, "ldrd strd") || first_register(instruction) >= DOUBLE ? 2 : 0;
}

static bool overlaps_next(const Instruction *before, const Registers *address) {
    return before && is_load(before) && !words_moved(before) &&
           !holds(address, 0, first_register(before)) && !strstr(before->operands, "]!") &&
           !strstr(before->operands, "],");
}

static bool computes_address(const Instruction *before, const Registers *address) {
    return before && !is_load(before) && !is_store(before) && !is_branch(before) &&
           !starts(before, "v cmp cmn tst teq") && holds(address, 0, first_register(before));
}

static int memory_cycles(const Instruction *instruction, const Instruction *before) {
    Registers address = registers_in(strchr(instruction->operands, '['));
    int words = words_moved(instruction), wait = computes_address(before, &address);
    if (words) return 1 + words + wait;
    bool simple_store = starts(instruction, "str") && address.count == 1;
    return (simple_store || overlaps_next(before, &address) ? 1 : 2) + wait;
}

static int own_cycles(const Instruction *instruction, const Instruction *before) {
    if (is_load(instruction) || is_store(instruction)) return memory_cycles(instruction, before);
    if (starts(instruction, "sdiv udiv")) return DIVIDE_CYCLES;
    if (starts(instruction, "vdiv vsqrt")) return FLOAT_DIVIDE_CYCLES;
    if (starts(instruction, "tbb tbh vmla vmls vnmla vnmls vfma vfms vfnma vfnms")) return 3;
    if (starts(instruction, "vmov")) return registers_in(instruction->operands).count > 2 ? 2 : 1;
    /* It folds onto a 16-bit instruction. */
    if (starts(instruction, "it")) return !(before && before->bytes == 2 && !is_branch(before));
    return 1;
}

/* The result of float arithmetic comes a cycle late. */
static bool waits_for_float(const Instruction *instruction, const Instruction *before) {
    if (!before || !starts(before, "vadd vsub vmul vnmul vml vnml vfm vfnm vdiv vsqrt vcvt"))
        return false;
    Registers all = registers_in(instruction->operands);
    return holds(&all, !is_store(instruction) && !starts(instruction, "vcmp"),
                 first_register(before));
}

int m4_cycles(const Instruction *instruction, const Instruction *before) {
    return own_cycles(instruction, before) + waits_for_float(instruction, before);
}
