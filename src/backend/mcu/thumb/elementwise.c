/* The routines of int8 sums, products, tables and pools, for the DSP extension and for Helium. */
#include "backend/mcu/thumb/clamp.h"
#include "backend/mcu/thumb/routines.h"
#include "runtime/mcu/table.h"

/* Pairs have x in r0, the result in r1, y in r2 and the count of blocks in r3. */
enum { A = 10, B = 11, CONSTANT = IP, ADDEND = LR };

/* A product is scaled by four, and then rounded as in runtime/mcu/dsp.h. */
static void combine_registers(Assembly *a, const BytePairs *p, bool multiplies, int x, int y) {
    if (multiplies) {
        op(a, "add r%d, r%d, r%d, lsl #2", x, A, x);
        op(a, "add r%d, r%d", y, B);
        op(a, "mul r%d, r%d, r%d", y, x, y);
        op(a, "smmla r%d, r%d, r%d, r%d", x, y, CONSTANT, ADDEND);
        for (int i = 0; i < 2 && p->low < p->zero; i++)
            op(a, "sub r%d, r%d, r%d, lsr #31", x, x, y);
    } else {
        op(a, "mla r%d, r%d, r%d, r%d", x, x, A, CONSTANT);
        op(a, "mla r%d, r%d, r%d, r%d", x, y, B, x);
    }
    clamp_register(a, x, p->shift + multiplies, p->low, p->high);
}

const char *dsp_pairs(Region *region, const BytePairs *p, bool multiplies) {
    enum { FIRST = 4, AT_ONCE = 3 };
    Assembly a = assembly_begin(region, false);
    op_move(&a, A, multiplies ? 4 * p->a : p->a);
    op_move(&a, B, p->b);
    op_move(&a, CONSTANT, p->constant);
    if (multiplies) op_move(&a, ADDEND, 1 + (1 + 2 * p->zero) * (1 << p->shift));
    int label = op_label(&a);
    for (int first = 0; first < PAIR_BLOCK; first += AT_ONCE) {
        int end = min_i32(first + AT_ONCE, PAIR_BLOCK);
        for (int i = first, x = FIRST; i < end; i++, x += 2) {
            op(&a, "ldrsb r%d, [r0, #%d]", x, i);
            op(&a, "ldrsb r%d, [r2, #%d]", x + 1, i);
        }
        for (int i = first, x = FIRST; i < end; i++, x += 2) {
            combine_registers(&a, p, multiplies, x, x + 1);
            op(&a, "strb r%d, [r1, #%d]", x, i);
        }
    }
    for (int pointer = 0; pointer < 3; pointer++) op(&a, "adds r%d, #%d", pointer, PAIR_BLOCK);
    op_count_down(&a, (Counter){.reg = 3}, label);
    return assembly_end(&a);
}

/* Of q0 and q1, into q0. r4 is the zero point, and q3 holds a sum's `a`. */
static void combine_vectors(Assembly *a, const BytePairs *p, bool multiplies) {
    if (multiplies) {
        op(a, "vadd.i32 q0, q0, r%d", A);
        op(a, "vadd.i32 q1, q1, r%d", B);
        op(a, "vmul.i32 q0, q0, q1");
        op(a, "vqrdmulh.s32 q0, q0, r%d", CONSTANT);
        if (p->low < p->zero) round_away_from_zero(a, 0, 1);
        op(a, "vrshr.s32 q0, q0, #%d", p->shift);
        op(a, "vadd.i32 q0, q0, r4");
    } else {
        op(a, "vmlas.s32 q0, q3, r%d", CONSTANT);
        op(a, "vmla.s32 q0, q1, r%d", B);
    }
    clamp_vector(a, 0, 1, multiplies ? 0 : p->shift, p->low, p->high);
}

const char *helium_pairs(Region *region, const BytePairs *p, bool multiplies) {
    Assembly a = assembly_begin(region, false);
    op_move(&a, A, p->a);
    op_move(&a, B, p->b);
    op_move(&a, CONSTANT, p->constant);
    op_move(&a, 4, p->zero);
    op(&a, "vdup.32 q3, r%d", A);
    op(&a, "dls lr, r3");
    int label = op_label(&a);
    for (int i = 0; i < PAIR_BLOCK; i += BLOCK_LANES) {
        op(&a, "vldrb.s32 q0, [r0], #%d", BLOCK_LANES);
        op(&a, "vldrb.s32 q1, [r2], #%d", BLOCK_LANES);
        combine_vectors(&a, p, multiplies);
        op(&a, "vstrb.32 q0, [r1], #%d", BLOCK_LANES);
    }
    op(&a, "le lr, %db", label);
    return assembly_end(&a);
}

/* A table has its input in r0, the result in r1, itself in r2 and the count of blocks in r3. */
const char *dsp_table(Region *region) {
    enum { FIRST = 4, AT_ONCE = 8 };
    Assembly a = assembly_begin(region, false);
    op(&a, "adds r2, #%d", -INT8_MIN);
    int label = op_label(&a);
    for (int first = 0; first < TABLE_BLOCK; first += AT_ONCE) {
        for (int i = 0; i < AT_ONCE; i++) op(&a, "ldrsb r%d, [r0, #%d]", FIRST + i, first + i);
        for (int i = 0; i < AT_ONCE; i++) op(&a, "ldrb r%d, [r2, r%d]", FIRST + i, FIRST + i);
        for (int i = 0; i < AT_ONCE; i++) op(&a, "strb r%d, [r1, #%d]", FIRST + i, first + i);
    }
    for (int pointer = 0; pointer < 2; pointer++) op(&a, "adds r%d, #%d", pointer, TABLE_BLOCK);
    op_count_down(&a, (Counter){.reg = 3}, label);
    return assembly_end(&a);
}

const char *helium_table(Region *region) {
    Assembly a = assembly_begin(region, false);
    op(&a, "vmov.i8 q2, #%d", -INT8_MIN);
    op(&a, "dls lr, r3");
    int label = op_label(&a);
    op(&a, "vldrb.8 q0, [r0], #%d", TABLE_BLOCK);
    op(&a, "veor q0, q0, q2");
    op(&a, "vldrb.u8 q1, [r2, q0]");
    op(&a, "vstrb.8 q1, [r1], #%d", TABLE_BLOCK);
    op(&a, "le lr, %db", label);
    return assembly_end(&a);
}

/* A pool has its rows in r4 to r7, the result in r1, and its start, reciprocal and constant in r8
 * to r10. */
typedef struct {
    Assembly a;
    const SmallPool *p;
    Cursor rows[SMALL_POOL_SIDE], out;
} Pooler;

static const char *tap_address(Pooler *o, int32_t block, int32_t tap) {
    int32_t width = o->p->geometry.width;
    return cursor_at(&o->a, &o->rows[tap / width],
                     tap % width * o->p->channels + block * BLOCK_LANES);
}

/* A maximum takes four bytes at once. An average sums channels 0 and 2 in r2, and 1 and 3 in r11.
 */
static void dsp_pool_block(void *context, int32_t block) {
    Pooler *o = context;
    Assembly *a = &o->a;
    const SmallPool *p = o->p;
    for (int32_t tap = 0; tap < p->geometry.height * p->geometry.width; tap++) {
        op(a, "ldr r%d, %s", tap || p->reciprocal ? 0 : 2, tap_address(o, block, tap));
        if (p->reciprocal) {
            op(a, "sxtab16 r2, r%d, r0", tap ? 2 : 8);
            op(a, "sxtab16 r11, r%d, r0, ror #8", tap ? 11 : 8);
        } else if (tap) {
            op(a, "ssub8 r11, r0, r2");
            op(a, "sel r2, r0, r2");
        }
    }
    if (!p->reciprocal && p->low == INT8_MIN && p->high == INT8_MAX) {
        op(a, "str r2, %s", cursor_at(a, &o->out, block * BLOCK_LANES));
        return;
    }
    for (int c = 0; c < BLOCK_LANES; c++) {
        if (p->reciprocal)
            op(a, "smlaw%c r0, r9, r%d, r10", c < 2 ? 'b' : 't', c % 2 ? 11 : 2);
        else
            op(a, "sbfx r0, r2, #%d, #8", 8 * c);
        clamp_register(a, 0, p->reciprocal ? AVERAGE_SHIFT - 16 : 0, p->low, p->high);
        op(a, "strb r0, %s", cursor_at(a, &o->out, block * BLOCK_LANES + c));
    }
}

static void helium_pool_block(void *context, int32_t block) {
    Pooler *o = context;
    Assembly *a = &o->a;
    const SmallPool *p = o->p;
    for (int32_t tap = 0; tap < p->geometry.height * p->geometry.width; tap++) {
        op(a, "vldrb.s32 q%d, %s", tap > 0, tap_address(o, block, tap));
        if (tap) op(a, "%s q0, q0, q1", p->reciprocal ? "vadd.i32" : "vmax.s32");
    }
    if (p->reciprocal) op(a, "vmlas.s32 q0, q3, r10");
    clamp_vector(a, 0, 1, p->reciprocal ? AVERAGE_SHIFT : 0, p->low, p->high);
    op(a, "vstrb.32 q0, %s", cursor_at(a, &o->out, block * BLOCK_LANES));
}

static const char *pool_routine(Pooler *o, int32_t range, void (*block)(void *, int32_t)) {
    Assembly *a = &o->a;
    const SmallPool *p = o->p;
    const Geometry *g = &p->geometry;
    Repeat repeat = {block, o, 16 / (g->height * g->width), {.reg = IP}, {&o->out}};
    o->out = (Cursor){1, range, BLOCK_LANES, 0};
    for (int ky = 0; ky < g->height; ky++) {
        op(a, "ldr r%d, [r0, #%d]", 4 + ky, 4 * ky);
        o->rows[ky] = (Cursor){4 + ky, range, BLOCK_LANES, 0};
        repeat.cursors[1 + ky] = &o->rows[ky];
    }
    int label = op_label(a);
    repeat_range(a, &repeat, 0, p->channels / BLOCK_LANES);
    for (int ky = 0; ky < g->height; ky++)
        cursor_move(a, &o->rows[ky], min_i32(g->stride_x, g->in_width) * p->channels);
    cursor_move(a, &o->out, p->channels);
    op_count_down(a, (Counter){.reg = 3}, label);
    return assembly_end(a);
}

const char *dsp_pool(Region *region, const SmallPool *p) {
    Pooler o = {.a = assembly_begin(region, false), .p = p};
    if (p->reciprocal) {
        op_move(&o.a, 8, p->start * 0x10001);
        op_move(&o.a, 9, p->reciprocal);
        op_move(&o.a, 10, p->constant >> 16);
    }
    return pool_routine(&o, RANGE_CORE, dsp_pool_block);
}

const char *helium_pool(Region *region, const SmallPool *p) {
    Pooler o = {.a = assembly_begin(region, false), .p = p};
    if (p->reciprocal) {
        op_move(&o.a, 9, p->reciprocal);
        op_move(&o.a, 10, p->constant + p->start * p->reciprocal);
        op(&o.a, "vdup.32 q3, r9");
    }
    return pool_routine(&o, RANGE_VECTOR_BYTES, helium_pool_block);
}
