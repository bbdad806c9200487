/* Functions of int16, for the DSP extension. Each routine takes r3 values from r0 to r1. */
#include "backend/mcu/thumb/assembly.h"
#include "backend/mcu/thumb/sequences.h"
#include "base/arithmetic.h"

static const char *end_values(Assembly *a, int result, int label) {
    op(a, "strh r%d, [r1], #2", result);
    op_count_down(a, (Counter){.reg = 3}, label);
    return assembly_end(a);
}

/* Two neighbouring knots, at r2, are one word, and meet their shares in one multiply. */
const char *dsp_curve(Region *region, const Curve *p) {
    Assembly assembly = assembly_begin(region, false), *a = &assembly;
    const int32_t constants[] = {p->multiplier, 1 << p->shift >> 1, 0xffff, 1 << p->bits,
                                 p->addend};
    for (int i = 0; i < COUNT_OF(constants); i++) op_move(a, 8 + i, constants[i]);
    op_add(a, 2, 2, CURVE_PIECES);
    int label = op_label(a);
    op(a, "ldrsh r4, [r0], #2");
    if (p->multiplier != 1 || p->shift) op(a, "mla r4, r4, r8, r9");
    op(a, "ssat r4, #%d, r4%s", 9 + p->bits,
       p->shift ? region_format(region, ", asr #%d", p->shift) : "");
    op(a, "asrs r5, r4, #%d", p->bits);
    op(a, "ubfx r6, r4, #0, #%d", p->bits);
    op(a, "ldr r5, [r2, r5, lsl #1]");
    op(a, "mla r6, r6, r10, r11");
    if (p->lean) op(a, "add r4, r12, r4, asr #31");
    op(a, "smlad r4, r5, r6, r%d", p->lean ? 4 : IP);
    op(a, "asrs r4, r4, #%d", p->drop);
    return end_values(a, 4, label);
}

/* A rounded high multiply is product_q15 if one operand is shifted up by 17. A factor of a half or
 * more is too large for that, so it goes in less one, and the other operand is added. */
enum { UP = 17, KEPT = 5, FIRST_KEPT = 8 };

typedef struct {
    Assembly a, head; /* the second loads the constants that the first asks for */
    int kept;
} Squash;

/* The register of a factor, shifted up: one of r8 to r12, or else r14, whose low half is 0. */
static int factor_register(Squash *s, int32_t factor) {
    int32_t word = (factor >= 1 << 14 ? factor - (1 << 15) : factor) * (1 << UP);
    if (s->kept == KEPT) {
        op(&s->a, "movt r14, #%u", (uint32_t)word >> 16);
        return LR;
    }
    op_move(&s->head, FIRST_KEPT + s->kept, word);
    return FIRST_KEPT + s->kept++;
}

/* decay_q15 of the magnitude of r4, into r6. r5 is minus that magnitude, whose bits are the
 * opposites of those of the magnitude less one; a shift puts two of them in the flags. */
static void decay(Squash *s, int32_t whole_bits) {
    static const int32_t factors[] = {DECAY_FACTORS};
    Assembly *a = &s->a;
    op(a, "negs r5, r4");
    op(a, "it gt");
    op(a, "movgt r5, r4");
    op(a, "lsls r7, r5, #%d", 19 + whole_bits);
    op(a, "eor r7, r7, #0x80000000");
    op(a, "asrs r6, r7, #19");
    op(a, "asrs r7, r7, #2");
    op(a, "smmulr r2, r7, r6");
    op(a, "smmulr r7, r7, r2");
    op(a, "lsl r14, r2, #%d", UP);
    op(a, "smmulr r14, r14, r2");
    op(a, "add r14, #2");
    op(a, "add r7, r7, r14, asr #2");
    op(a, "smmlar r7, r7, r%d, r2", factor_register(s, 10923));
    op(a, "adds r7, #1");
    op(a, "add r6, r6, r7, asr #1");
    op(a, "smmlar r6, r6, r%d, r6", factor_register(s, 28918));
    op_add(a, 6, 6, 28918);
    op(a, "ssat r6, #16, r6");
    op(a, "mov r14, #0");
    for (int bit = 0; bit < whole_bits + 2; bit++) {
        int32_t factor = factors[MIN(bit, COUNT_OF(factors) - 1)];
        int reg = factor_register(s, factor);
        const char *clear = bit % 2 ? "cc" : "pl";
        if (bit % 2 == 0) op(a, "lsls r7, r5, #%d", 18 + whole_bits - bit);
        op(a, "it %s", clear);
        op(a, factor >= 1 << 14 ? "smmlar%s r6, r6, r%d, r6" : "smmulr%s r6, r6, r%d", clear, reg);
    }
}

/* inverse_q13 of r6, in place. r5 is its `half`, less one and shifted up. */
static void invert(Assembly *a) {
    op(a, "mov r2, #%d", 1 << 30);
    op(a, "lsrs r5, r6, #1");
    op(a, "lsls r5, r5, #%d", UP);
    op(a, "eor r5, r5, r2, lsl #1");
    op_move(a, 6, 23130 - 15420);
    op_move(a, 7, 15420);
    op(a, "smmlsr r6, r5, r7, r6");
    for (int i = 0; i < 3; i++) {
        op(a, "smmlar r7, r5, r6, r6");
        op(a, "sub r7, r2, r7, lsl #%d", UP);
        op(a, "smmulr r7, r7, r6");
        op(a, "add r6, r6, r7, lsl #2");
    }
}

const char *dsp_squash(Region *region, bool is_tanh, int32_t whole_bits) {
    Squash s = {.a = {.region = region, .text = text_new(region)}, assembly_begin(region, false)};
    Assembly *a = &s.a;
    int label = op_label(a);
    op(a, "ldrsh r4, [r0], #2");
    decay(&s, whole_bits + is_tanh);
    invert(a);
    if (is_tanh) op(a, "sub r6, #%d", 1 << 13);
    op(a, "ssat r6, #16, r6, lsl #%d", 1 + is_tanh);
    op(a, "eor r6, r6, r4, %s", is_tanh ? "asr #31" : "lsr #17");
    if (is_tanh) op(a, "sub r6, r6, r4, asr #31");
    op(a, "cmp r4, #0");
    op(a, "it eq");
    op(a, "moveq r6, #%d", is_tanh ? 0 : 1 << 14);
    text_add(&s.head.text, a->text.data);
    return end_values(&s.head, 6, label);
}
