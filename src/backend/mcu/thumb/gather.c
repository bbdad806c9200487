/* The routine of a Gathering: r0 is the source, r1 the destination, r2 the source's step and r3 the
 * count. It is called often and for little, so it saves only the registers that it uses. */
#include "backend/mcu/thumb/assembly.h"
#include "backend/mcu/thumb/routines.h"
#include "base/arithmetic.h"

enum { BLOCK_BYTES = 16, FIRST_WORD = 4, TURNS = LR, MASK = 8, MOST_BLOCKS = 4 };

typedef struct {
    Assembly a;
    int32_t form;
    bool vectors;
    Cursor from, to;
} Copier;

static void store_word(Copier *c, int word, int32_t offset) {
    Assembly *a = &c->a;
    if (c->form == GATHER_BYTES) {
        op(a, "str r%d, %s", word, cursor_at(a, &c->to, offset));
        return;
    }
    if (c->form == GATHER_PAIRED) {
        op(a, "eor r%d, r%d, #0x00800080", word, word);
        op(a, "orn r12, r%d, r%d", MASK, word);
    } else {
        op(a, "sxtb16 r12, r%d", word);
        op(a, "sxtb16 r%d, r%d, ror #8", word, word);
    }
    op(a, "str r12, %s", cursor_at(a, &c->to, 2 * offset));
    op(a, "str r%d, %s", word, cursor_at(a, &c->to, 2 * offset + 4));
}

/* Loads that follow each other overlap, so they all come first. */
static void copy_piece(Copier *c, int32_t offset, int32_t bytes) {
    Assembly *a = &c->a;
    int32_t words = bytes / 4;
    for (int i = 0; i < words; i++)
        op(a, "ldr r%d, %s", FIRST_WORD + i, cursor_at(a, &c->from, offset + 4 * i));
    for (int i = 0; i < words; i++) store_word(c, FIRST_WORD + i, offset + 4 * i);
    for (int32_t done = 4 * words, size = 2; size > 0; size--) {
        if (bytes - done < size) continue;
        op(a, "ldr%c r12, %s", " bh"[size], cursor_at(a, &c->from, offset + done));
        op(a, "str%c r12, %s", " bh"[size], cursor_at(a, &c->to, offset + done));
        done += size;
    }
}

static void copy_block(void *context, int32_t index) {
    Copier *c = context;
    int32_t offset = index * BLOCK_BYTES;
    if (!c->vectors) {
        copy_piece(c, offset, BLOCK_BYTES);
        return;
    }
    op(&c->a, "vldrb.8 q0, %s", cursor_at(&c->a, &c->from, offset));
    op(&c->a, "vstrb.8 q0, %s", cursor_at(&c->a, &c->to, offset));
}

typedef struct {
    Copier c;
    int32_t size, times;
} Repeater;

static void repeat_elements(Repeater *r, int32_t first, int32_t count) {
    Assembly *a = &r->c.a;
    const char *width = r->size == 1 ? "b" : r->size == 2 ? "h" : "";
    for (int i = 0; i < count; i++)
        op(a, "ldr%s r%d, %s", width, FIRST_WORD + i,
           cursor_at(a, &r->c.from, (first + i) * r->size));
    for (int i = 0; i < count * r->times; i++)
        op(a, "str%s r%d, %s", width, FIRST_WORD + i / r->times,
           cursor_at(a, &r->c.to, (first * r->times + i) * r->size));
}

static void repeat_four(void *context, int32_t index) {
    repeat_elements(context, 4 * index, 4);
}

static void next_run(Copier *c, int32_t to_step, int label) {
    cursor_move(&c->a, &c->from, 0);
    op(&c->a, "add r0, r2");
    cursor_move(&c->a, &c->to, to_step);
    op_count_down(&c->a, (Counter){.reg = 3}, label);
}

const char *repeat_routine(Region *region, const Lines *p) {
    Repeater r = {{.a = {.region = region, .text = text_new(region)},
                   .from = {0, RANGE_CORE, 4 * p->element, 0},
                   .to = {1, RANGE_CORE, 4 * p->element * p->multiplier, 0}},
                  p->element,
                  p->multiplier};
    int32_t count = p->gather.bytes / p->element;
    op(&r.c.a, "push {r4-r7, lr}");
    int label = op_label(&r.c.a);
    Repeat repeat = {repeat_four, &r, 8 / p->multiplier, {.reg = TURNS}, {&r.c.from, &r.c.to}};
    repeat_range(&r.c.a, &repeat, 0, count / 4);
    repeat_elements(&r, count - count % 4, count % 4);
    next_run(&r.c, p->gather.to_step, label);
    op(&r.c.a, "pop {r4-r7, pc}");
    return r.c.a.text.data;
}

const char *gather_routine(Region *region, const Gathering *g, bool vectors) {
    int32_t range = vectors ? RANGE_VECTOR_BYTES : RANGE_CORE,
            growth = g->form == GATHER_BYTES ? 1 : 2;
    Copier c = {.a = {.region = region, .text = text_new(region)},
                .form = g->form,
                .vectors = vectors,
                .from = {0, range, BLOCK_BYTES, 0},
                .to = {1, range, growth * BLOCK_BYTES, 0}};
    Assembly *a = &c.a;
    int32_t blocks = g->bytes / BLOCK_BYTES;
    int last = g->form == GATHER_PAIRED ? MASK : FIRST_WORD + MAX(MIN(g->bytes / 4, 4), 2) - 1;
    bool saves = g->bytes >= 4;
    if (saves) op(a, "push {r4-r%d, lr}", last);
    if (g->form == GATHER_PAIRED) op(a, "mov r%d, #0xff00ff00", MASK);
    int label = op_label(a);
    Repeat repeat = {copy_block, &c, vectors ? 8 : MOST_BLOCKS, {.reg = TURNS}, {&c.from, &c.to}};
    repeat_range(a, &repeat, 0, blocks);
    copy_piece(&c, blocks * BLOCK_BYTES, g->bytes % BLOCK_BYTES);
    next_run(&c, g->to_step, label);
    if (saves)
        op(a, "pop {r4-r%d, pc}", last);
    else
        op(a, "bx lr");
    return a->text.data;
}
