/* Start-up and measuring harness. Prints "@ key hex" lines by semihosting.
   It uses nothing from libc, so whatever is linked from there is the program's.
   FPGAIO is the address of the board's counter block, given by `measure`. */
#include "bench.h"
#include <stdint.h>

#define REG(address) (*(volatile uint32_t *)(address))
#define CCR REG(0xE000ED14)
#define CFSR REG(0xE000ED28)
#define CPACR REG(0xE000ED88)
#define COUNT_100HZ REG(FPGAIO + 0x14)
#define COUNT_FAST REG(FPGAIO + 0x18)
#define PAINT 0xC5A3E1B7u

enum { SYS_WRITE0 = 0x04, SYS_EXIT = 0x18, APPLICATION_EXIT = 0x20026 };

extern uint32_t bench_stack[], bench_stack_end[];
extern void (*bench_ctors[])(void), (*bench_ctors_end[])(void);
int bench_check(void) __attribute__((weak));

/* In assembly, so that their instruction counts do not depend on the compiler. */
uint32_t bench_timed(void (*function)(void), volatile uint32_t *counter);
void bench_nothing(void); /* 1 instruction */
void bench_million(void); /* 1,000,001 instructions */
void bench_fault(void);
#define FUNCTION(name) ".global " #name "\n.type " #name ",%function\n.thumb_func\n" #name ":\n"
/* clang-format off */
__asm__(".syntax unified\n.text\n.balign 4\n"
        FUNCTION(bench_timed)
        "  push {r4, r5, r6, lr}\n  mov r4, r1\n  ldr r5, [r4]\n  blx r0\n"
        "  ldr r0, [r4]\n  subs r0, r0, r5\n  pop {r4, r5, r6, pc}\n"
        FUNCTION(bench_nothing) "  bx lr\n"
        FUNCTION(bench_million)
        "  ldr r0, =499999\n  nop\n1: subs r0, #1\n  bne 1b\n  bx lr\n"
        FUNCTION(bench_fault)
        "  mov r0, sp\n  ldr r1, =bench_stack_end\n  mov sp, r1\n  bl bench_report_fault\n"
        ".ltorg\n");
/* clang-format on */

static void semihost(uint32_t operation, const void *argument) {
    register uint32_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void report(const char *prefix, const char *key, uint32_t value) {
    char text[11];
    text[0] = ' ';
    for (int i = 0; i < 8; i++) text[1 + i] = "0123456789abcdef"[value >> (28 - 4 * i) & 15];
    text[9] = '\n';
    text[10] = 0;
    semihost(SYS_WRITE0, prefix);
    semihost(SYS_WRITE0, key);
    semihost(SYS_WRITE0, text);
}

void bench_value(const char *name, long value) {
    report("= ", name, (uint32_t)value);
}

static void stop(void) {
    for (;;) semihost(SYS_EXIT, (const void *)APPLICATION_EXIT);
}

void bench_report_fault(const uint32_t *frame) {
    int on_stack = frame >= bench_stack && frame < bench_stack_end;
    report("@ ", "fault_pc", on_stack ? frame[6] : 0);
    report("@ ", "fault_status", CFSR);
    stop();
}

/* Runs the function on a painted stack and reports its time and depth. */
static void measure(const char *prefix, void (*function)(void)) {
    volatile uint32_t *top, *p;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (p = bench_stack; p < top; p++) *p = PAINT;
    uint32_t slow = COUNT_100HZ;
    uint32_t ticks = bench_timed(function, &COUNT_FAST);
    slow = COUNT_100HZ - slow;
    for (p = bench_stack; *p == PAINT; p++) {
    }
    report(prefix, "ticks", ticks);
    report(prefix, "centiseconds", slow);
    report(prefix, "stack", 4 * (uint32_t)(top - p) - 16); /* 16: bench_timed's own */
    if (p == bench_stack) report("@ ", "stack_overflow", 1);
}

void bench_reset(void) {
#if defined __ARM_FP || defined __ARM_FEATURE_MVE
    CPACR |= 0xFu << 20;
#endif
#if __ARM_ARCH == 6
    CCR |= 1u << 3; /* run on a larger core: trap unaligned accesses as an M0 does */
#endif
    __asm__ volatile("dsb\n isb" ::: "memory");
    for (void (**ctor)(void) = bench_ctors; ctor < bench_ctors_end; ctor++) (*ctor)();

    report("@ ", "nothing_ticks", bench_timed(bench_nothing, &COUNT_FAST));
    report("@ ", "million_ticks", bench_timed(bench_million, &COUNT_FAST));
    measure("@ setup_", bench_setup);
    measure("@ run_", bench_run);
    if (bench_check) report("@ ", "check", (uint32_t)bench_check());
    report("@ ", "done", 1);
    stop();
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[7])(void);
} vectors = {
    bench_stack_end,
    {bench_reset, bench_fault, bench_fault, bench_fault, bench_fault, bench_fault, bench_fault}};
