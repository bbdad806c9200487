/* Quantised arithmetic under any broadcast, for the DSP extension. It has the steps of
 * runtime/mcu/runs.h, with the operands at r0 and r2, the result at r1, and the runs in r3. */
#include "backend/mcu/thumb/assembly.h"
#include "backend/mcu/thumb/sequences.h"

/* Element i of a turn has its operands in FIRST + 2 i and the next. */
enum { FIRST = 4, MULTIPLIERS = 8, OUT_MULTIPLIER = 10, ADDEND = 11, SCALAR = IP, AT_ONCE = 2 };

typedef struct {
    Assembly a;
    const RunWalk *walk;
    const QuantizedPair *p;
    Cursor operands[2], out;
} Walker;

static bool is_sum(const Walker *w) {
    return w->walk->kind == RUN_ADD || w->walk->kind == RUN_SUB;
}

static bool turns_sign(const Walker *w) {
    return !is_sum(w) && w->walk->size == 2;
}

static void load_operand(Walker *w, int reg, int operand, int32_t index) {
    int32_t size = w->walk->size;
    op(&w->a, "ldrs%c r%d, %s", size == 1 ? 'b' : 'h', reg,
       cursor_at(&w->a, &w->operands[operand], index * size));
}

static void make_term(Walker *w, int reg, int operand) {
    Assembly *a = &w->a;
    const Scaling *s = operand ? &w->p->b : &w->p->a;
    bool halves = is_half(s, w->p->shift);
    op_add(a, reg, reg, -s->zero);
    if (w->walk->kind == RUN_MUL) return;
    op(a, "lsls r%d, r%d, #%d", reg, reg, w->p->shift + (halves ? -1 : 1));
    if (halves) return;
    op(a, "smmulr r%d, r%d, r%d", reg, reg, MULTIPLIERS + operand);
    if (!s->exponent) return;
    op(a, "add r%d, r%d, r%d, asr #31", reg, reg, reg);
    op(a, "asrs r%d, r%d, #%d", reg, reg, -s->exponent);
    op(a, "adc r%d, r%d, #0", reg, reg);
}

/* Changes the next register. */
static void limit(Assembly *a, int reg, const char *beyond, int32_t bound) {
    op_move(a, reg + 1, bound);
    op(a, "cmp r%d, r%d", reg, reg + 1);
    op(a, "it %s", beyond);
    op(a, "mov%s r%d, r%d", beyond, reg, reg + 1);
}

static void finish(Walker *w, int reg, int x, int y) {
    Assembly *a = &w->a;
    const QuantizedPair *p = w->p;
    int32_t kind = w->walk->kind, bits = 8 * w->walk->size, shift = -p->out.exponent;
    op(a, "%s r%d, r%d, r%d", kind == RUN_MUL ? "mul" : kind == RUN_ADD ? "add" : "sub", reg, x, y);
    if (kind == RUN_SQUARE) op(a, "mul r%d, r%d, r%d", reg, reg, reg);
    if (turns_sign(w)) op(a, "negs r%d, r%d", reg, reg);
    op(a, "lsls r%d, r%d, #1", reg, reg);
    op(a, "smmulr r%d, r%d, r%d", reg, reg, OUT_MULTIPLIER);
    if (shift) op(a, "add r%d, r%d, r%d, asr #31", reg, reg, reg);
    op(a, "add r%d, r%d", reg, ADDEND);
    op(a, "ssat r%d, #%d, r%d%s", reg, bits, reg,
       shift ? region_format(a->region, ", asr #%d", shift) : "");
    if (p->low > -(1 << (bits - 1))) limit(a, reg, "lt", p->low);
    if (p->high < (1 << (bits - 1)) - 1) limit(a, reg, "gt", p->high);
}

static void turn(void *context, int32_t index) {
    Walker *w = context;
    int32_t first = index * AT_ONCE, count = min_i32(AT_ONCE, w->walk->count - first);
    for (int i = 0; i < 2 * count; i++)
        if (w->walk->operands[i % 2].step) load_operand(w, FIRST + i, i % 2, first + i / 2);
    for (int i = 0; i < count; i++) {
        int reg = FIRST + 2 * i, terms[2];
        for (int k = 0; k < 2; k++) {
            terms[k] = w->walk->operands[k].step ? reg + k : SCALAR;
            if (terms[k] != SCALAR) make_term(w, terms[k], k);
        }
        finish(w, reg, terms[0], terms[1]);
        op(&w->a, "str%c r%d, %s", w->walk->size == 1 ? 'b' : 'h', reg,
           cursor_at(&w->a, &w->out, (first + i) * w->walk->size));
    }
}

/* The zero point, shifted up, must leave room for the product. */
const char *dsp_integer_runs(Region *region, const RunWalk *walk, const QuantizedPair *pair) {
    Walker w = {.a = assembly_begin(region, false), walk, pair};
    Assembly *a = &w.a;
    int32_t size = walk->size, shift = -pair->out.exponent;
    Repeat repeat = {turn, &w, 3, {.reg = LR}, {&w.operands[0], &w.operands[1], &w.out}};
    for (int k = 0; k < 2 && walk->kind != RUN_MUL; k++)
        op_move(a, MULTIPLIERS + k, (k ? pair->b : pair->a).multiplier);
    op_move(a, OUT_MULTIPLIER, turns_sign(&w) ? -pair->out.multiplier : pair->out.multiplier);
    op_move(a, ADDEND, (int32_t)((1 + 2 * pair->out.zero) * ((int64_t)1 << shift) >> 1));
    int runs = op_label(a);
    w.out = (Cursor){1, RANGE_CORE, AT_ONCE * size, 0};
    for (int k = 0; k < 2; k++) {
        w.operands[k] = (Cursor){2 * k, RANGE_CORE, walk->operands[k].step * AT_ONCE * size, 0};
        if (walk->operands[k].step) continue;
        load_operand(&w, SCALAR, k, 0);
        make_term(&w, SCALAR, k);
    }
    repeat_range(a, &repeat, 0, walk->count / AT_ONCE);
    if (walk->count % AT_ONCE) turn(&w, walk->count / AT_ONCE);
    for (int k = 0; k < 2; k++) cursor_move(a, &w.operands[k], walk->operands[k].run * size);
    cursor_move(a, &w.out, walk->out_run * size);
    op_count_down(a, (Counter){.reg = 3}, runs);
    return assembly_end(a);
}
