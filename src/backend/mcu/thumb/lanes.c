#include "backend/mcu/thumb/lanes.h"

#include "base/arithmetic.h"

enum { FIRST_CONSTANT = 4 };

Lanes lanes_begin(Region *region, bool all_vectors) {
    return (Lanes){.head = assembly_begin(region, all_vectors),
                   {.region = region, .text = text_new(region)}};
}

const char *lanes_end(Lanes *l) {
    text_add(&l->head.text, l->a.text.data);
    return assembly_end(&l->head);
}

int lanes_word(Lanes *l, int32_t value) {
    for (int i = 0; i < l->constant_count; i++)
        if (l->constants[i] == value) return FIRST_CONSTANT + i;
    if (l->constant_count == LANE_CONSTANTS) {
        op_move(&l->a, IP, value);
        return IP;
    }
    l->constants[l->constant_count] = value;
    op_move(&l->head, FIRST_CONSTANT + l->constant_count, value);
    return FIRST_CONSTANT + l->constant_count++;
}

int lanes_float(Lanes *l, float value) {
    return lanes_word(l, float_word(value));
}

int lanes_loop(Lanes *l, int bits, int32_t count) {
    if (count) op_move(&l->a, IP, count);
    op(&l->a, "dlstp.%d lr, r%d", bits, count ? IP : 3);
    return op_label(&l->a);
}

void lanes_again(Lanes *l, int label) {
    op(&l->a, "letp lr, %db", label);
}

void lanes_load(Lanes *l, int vector, int pointer, int32_t size) {
    op(&l->a, "vldr%s q%d, [r%d], #%d",
       size == 1   ? "b.s32"
       : size == 2 ? "h.s32"
                   : "w.32",
       vector, pointer, 4 * size);
}

void lanes_store(Lanes *l, int vector, int pointer, int32_t size) {
    op(&l->a, "vstr%c.32 q%d, [r%d], #%d", "bh w"[size - 1], vector, pointer, 4 * size);
}

void lanes_rewind(Lanes *l, int pointer, int32_t count, int32_t size, int32_t run) {
    op_add(&l->a, pointer, pointer, (run - (int32_t)round_up(count, 4)) * size);
}

const char *lanes_runs(Region *region, const RunWalk *walk, Combiner combiner) {
    Lanes l = lanes_begin(region, false);
    Assembly *a = &l.a;
    int32_t size = walk->size;
    int runs = op_label(a);
    for (int i = 0; i < 2; i++) {
        if (walk->operands[i].step) continue;
        op(a, "ldr%s r12, [r%d]", size == 1 ? "sb" : size == 2 ? "sh" : "", 2 * i);
        op(a, "vdup.32 q%d, r12", i);
        if (combiner.prepare) combiner.prepare(&l, combiner.context, i);
    }
    int label = lanes_loop(&l, 32, walk->count);
    for (int i = 0; i < 2; i++) {
        if (!walk->operands[i].step) continue;
        lanes_load(&l, i, 2 * i, size);
        if (combiner.prepare) combiner.prepare(&l, combiner.context, i);
    }
    combiner.combine(&l, combiner.context);
    lanes_store(&l, 2, 1, size);
    lanes_again(&l, label);
    for (int i = 0; i < 2; i++)
        lanes_rewind(&l, 2 * i, walk->operands[i].step * walk->count, size, walk->operands[i].run);
    lanes_rewind(&l, 1, walk->count, size, walk->out_run);
    op_count_down(a, (Counter){.reg = 3}, runs);
    return lanes_end(&l);
}
