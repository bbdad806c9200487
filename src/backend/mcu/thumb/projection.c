/* The sums of recurrent layers, for the DSP extension and for Helium. runtime/mcu/cells.h has the
 * packing. */
#include "backend/mcu/thumb/loops.h"
#include "backend/mcu/thumb/sequences.h"
#include "base/arithmetic.h"

/* Vector v of channel c sums in register v * lanes + c. The weights follow, then the inputs. */
typedef struct {
    Assembly a;
    const Projector *projector;
    const PackedProjection *p;
    Cursor in, weights;
} Tile;

static void fetch_word(Tile *t, int reg, Cursor *cursor, int32_t offset) {
    op(&t->a, "ldr r%d, %s", reg, cursor_at(&t->a, cursor, offset));
}

/* Four values of each vector. One vector alone has the registers for both its words. */
static void step(void *context, int32_t index) {
    Tile *t = context;
    int32_t lanes = t->p->lanes, vectors = t->projector->vectors;
    int weights = vectors * lanes, inputs = weights + lanes;
    bool paired = t->p->form == GATHER_PAIRED;
    for (int half = 0; half < 2; half++) {
        for (int c = 0; c < lanes && !(half && paired); c++)
            fetch_word(t, weights + c, &t->weights, 4 * ((index + 1) * lanes + c));
        for (int v = 0; v < vectors && vectors > 1; v++)
            fetch_word(t, inputs + v, &t->in,
                       v * widened_bytes(t->p->depth) + 8 * index + 4 * half);
        for (int i = 0; i < 2 && vectors == 1 && !half; i++)
            fetch_word(t, inputs + i, &t->in, 8 * index + 4 * i);
        for (int w = weights; w < inputs && (half || !paired); w++)
            op(&t->a, "sxtb16 r%d, r%d%s", w, w, half && !paired ? ", ror #8" : "");
        for (int sum = 0; sum < weights; sum++)
            op(&t->a, "smlad r%d, r%d, r%d, r%d", sum, weights + sum % lanes,
               inputs + (vectors > 1 ? sum / lanes : half), sum);
    }
}

enum { MULTIPLIER = 6, EXPONENT = 7, LEFT = 8, RIGHT = 9, OUT = 10, ADDENDS = 11 };

/* What the sums are shifted by, ahead of the multiplier and after it. */
static void find_shifts(Tile *t) {
    Assembly *a = &t->a;
    if (t->projector->scales_down) {
        op(a, "rsb r%d, r%d, #0", RIGHT, EXPONENT);
        return;
    }
    op(a, "bic r%d, r%d, r%d, asr #31", LEFT, EXPONENT, EXPONENT);
    op(a, "sub r%d, r%d, r%d", RIGHT, LEFT, EXPONENT);
    if (t->p->form == GATHER_PAIRED)
        op(a, "rsb r%d, r%d, #%d", LEFT, LEFT, DSP_PAIRED_BITS - 1);
    else
        op(a, "add r%d, #1", LEFT);
}

/* As `rescale`: a negative product loses one, and the bit that the shift drops last rounds it. A
 * shift by 0 leaves the carry, which is then clear. */
static void finish_sum(Tile *t, int sum, Cursor *addends, Cursor *out, int32_t offset) {
    Assembly *a = &t->a;
    bool paired = t->p->form == GATHER_PAIRED, down = t->projector->scales_down;
    const char *shift = paired ? "asr" : "lsl";
    if (down)
        op(a, "%ss r%d, r%d, #%d", shift, sum, sum, paired ? DSP_PAIRED_BITS - 1 : 1);
    else
        op(a, "%s r%d, r%d, r%d", shift, sum, sum, LEFT);
    op(a, "smmulr r%d, r%d, r%d", sum, sum, MULTIPLIER);
    if (!down) op(a, "and r12, r%d, r%d", sum, EXPONENT);
    op(a, "adds r%d, r%d, r%d, asr #31", sum, sum, down ? sum : IP);
    op(a, "asrs r%d, r%d, r%d", sum, sum, RIGHT);
    if (t->projector->adds) op(a, "ldrsh r12, %s", cursor_at(a, addends, offset));
    op(a, "adc r%d, r%d, %s", sum, sum, t->projector->adds ? "r12" : "#0");
    op(a, "ssat r%d, #16, r%d", sum, sum);
    op(a, "strh r%d, %s", sum, cursor_at(a, out, offset));
}

/* SLOT_AT has the distance from the result to the addend. */
static void dsp_group(void *context, int32_t stored) {
    Tile *t = context;
    Assembly *a = &t->a;
    const PackedProjection *p = t->p;
    int32_t lanes = p->lanes, vectors = t->projector->vectors;
    int32_t multipliers = 4 * (lanes + projection_words(p)), exponents = multipliers + 4 * lanes;
    t->in = (Cursor){IP, RANGE_CORE, 8, 0};
    t->weights = (Cursor){LR, RANGE_CORE, 4 * lanes, 0};
    Repeat repeat = {step, t, p->form == GATHER_PAIRED ? 8 : 6, {.reg = 11}, {&t->in, &t->weights}};
    op(a, "ldr r12, [sp, #%d]", SLOT_IN);
    for (int sum = 0; sum < vectors * lanes; sum++)
        fetch_word(t, sum, &t->weights, sum % lanes * 4);
    repeat_range(a, &repeat, 0, (int32_t)div_ceil(p->depth, 4));

    Cursor out = {OUT, RANGE_CORE, 0, 0}, addends = {ADDENDS, RANGE_CORE, 0, 0};
    op(a, "ldr r%d, [sp, #%d]", OUT, SLOT_OUT);
    if (t->projector->adds) {
        op(a, "ldr r%d, [sp, #%d]", ADDENDS, SLOT_AT);
        op(a, "add r%d, r%d", ADDENDS, OUT);
    }
    for (int c = 0; c < stored; c++) {
        fetch_word(t, MULTIPLIER, &t->weights, multipliers + 4 * c);
        op(a, "ldrsb r%d, %s", EXPONENT, cursor_at(a, &t->weights, exponents + c));
        find_shifts(t);
        for (int v = 0; v < vectors; v++)
            finish_sum(t, v * lanes + c, &addends, &out, 2 * (v * p->channels + c));
    }
    cursor_move(a, &t->weights, exponents + 4);
}

const char *dsp_project(Region *region, const Projector *projector) {
    Tile t = {.a = assembly_begin(region, false), projector, projector->p};
    op(&t.a, "mov r14, r2");
    if (projector->adds) {
        op(&t.a, "ldr r2, [sp, #%d]", assembly_extra(&t.a));
        op(&t.a, "sub r2, r2, r1");
        op(&t.a, "str r2, [sp, #%d]", SLOT_AT);
    }
    loop_groups(&t.a, t.p->channels, t.p->lanes, 2, dsp_group, &t);
    return assembly_end(&t.a);
}

/* A load or store of the group's results, which are the first `stored` lanes. */
static void transfer(Assembly *a, const char *name, const char *rest, int32_t stored) {
    if (stored < PROJECTION_LANES) {
        op_move(a, IP, stored);
        op(a, "vctp.32 r12");
        op(a, "vpst");
    }
    op(a, "%s%s%s", name, stored < PROJECTION_LANES ? "t" : "", rest);
}

/* Sums that cross lanes need even registers. r3 has the addends, r5 the depth, and q3 zeros. */
static void helium_group(Assembly *a, const Projector *projector, int32_t stored) {
    op(a, "ldm r2!, {r4, r6, r8, r10}");
    op(a, "mov r7, r0");
    op(a, "dlstp.8 lr, r5");
    int label = op_label(a);
    op(a, "vldrb.8 q0, [r7], #16");
    for (int lane = 0; lane < PROJECTION_LANES; lane++) {
        op(a, "vldrb.8 q1, [r2], #16");
        op(a, "vmladava.s8 r%d, q0, q1", 4 + 2 * lane);
    }
    op(a, "letp lr, %db", label);
    op(a, "vmov q0[2], q0[0], r4, r8");
    op(a, "vmov q0[3], q0[1], r6, r10");
    op(a, "vldrb.s32 q2, [r2, #16]");
    if (!projector->scales_down) {
        op(a, "vmax.s32 q1, q2, q3");
        op(a, "vmin.s32 q2, q2, q3");
        op(a, "vshl.s32 q0, q0, q1");
    }
    op(a, "vldrw.32 q1, [r2], #20");
    op(a, "vqrdmulh.s32 q0, q0, q1");
    if (!projector->scales_down) op(a, "vand q1, q0, q2");
    op(a, "vshr.s32 q1, q%d, #31", !projector->scales_down);
    op(a, "vadd.i32 q0, q0, q1");
    op(a, "vrshl.s32 q0, q0, q2");
    if (projector->adds) {
        transfer(a, "vldrh", ".s32 q1, [r3], #8", stored);
        op(a, "vadd.i32 q0, q0, q1");
    }
    op(a, "vqmovnb.s32 q0, q0");
    transfer(a, "vstrh", ".32 q0, [r1], #8", stored);
}

const char *helium_project(Region *region, const Projector *projector) {
    Assembly assembly = assembly_begin(region, false), *a = &assembly;
    int32_t channels = projector->p->channels;
    op(a, "ldr r3, [sp, #%d]", assembly_extra(a));
    op_move(a, 5, projector->p->depth);
    op(a, "vmov.i32 q3, #0");
    if (channels >= PROJECTION_LANES) {
        op_move(a, 9, channels / PROJECTION_LANES);
        int label = op_label(a);
        helium_group(a, projector, PROJECTION_LANES);
        op_count_down(a, (Counter){.reg = 9}, label);
    }
    if (channels % PROJECTION_LANES) helium_group(a, projector, channels % PROJECTION_LANES);
    return assembly_end(a);
}
