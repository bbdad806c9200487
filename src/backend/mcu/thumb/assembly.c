#include "backend/mcu/thumb/assembly.h"

#include "base/arithmetic.h"

#include <stdlib.h>
#include <string.h>

enum { SAVED_CORE_BYTES = 36, SAVED_FLOAT_BYTES = 64, RANGE_BACK = 252 };

Assembly assembly_begin(Region *region, bool saves_floats) {
    Assembly a = {region, text_new(region), 0, saves_floats};
    op(&a, "push {r4-r11, lr}");
    if (saves_floats) op(&a, "vpush {d8-d15}");
    op(&a, "sub sp, #%d", FRAME_BYTES);
    return a;
}

const char *assembly_end(Assembly *a) {
    op(a, "add sp, #%d", FRAME_BYTES);
    if (a->saves_floats) op(a, "vpop {d8-d15}");
    op(a, "pop {r4-r11, pc}");
    return a->text.data;
}

int assembly_extra(const Assembly *a) {
    return FRAME_BYTES + SAVED_CORE_BYTES + (a->saves_floats ? SAVED_FLOAT_BYTES : 0);
}

void op(Assembly *a, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_add(&a->text, region_vformat(a->region, format, arguments));
    va_end(arguments);
    text_add(&a->text, "\n");
}

int op_label(Assembly *a) {
    op(a, "%d:", ++a->labels);
    return a->labels;
}

void op_move(Assembly *a, int to, int32_t value) {
    uint32_t bits = (uint32_t)value;
    if (value >= -256 && value < 0) {
        op(a, "mvn r%d, #%u", to, ~bits);
        return;
    }
    op(a, "movw r%d, #%u", to, bits & 0xffff);
    if (bits >> 16) op(a, "movt r%d, #%u", to, bits >> 16);
}

void op_add(Assembly *a, int to, int from, int32_t value) {
    const char *name = value < 0 ? "sub" : "add";
    uint32_t left = (uint32_t)abs(value);
    if (!left && to != from) op(a, "mov r%d, r%d", to, from);
    for (; left > RANGE_CORE; from = to) {
        /* An immediate is any eight neighbouring bits. */
        uint32_t top = left & 0xff000000u >> __builtin_clz(left);
        op(a, "%s r%d, r%d, #%u", name, to, from, top);
        left -= top;
    }
    if (left) op(a, "%sw r%d, r%d, #%u", name, to, from, left);
}

int32_t float_word(float value) {
    int32_t word;
    memcpy(&word, &value, sizeof word);
    return word;
}

void cursor_move(Assembly *a, Cursor *cursor, int32_t offset) {
    op_add(a, cursor->reg, cursor->reg, offset - cursor->at);
    cursor->at = offset;
}

const char *cursor_at(Assembly *a, Cursor *cursor, int32_t offset) {
    int32_t distance = offset - cursor->at;
    if (distance > cursor->range || distance < -MIN(cursor->range, RANGE_BACK))
        cursor_move(a, cursor, offset);
    return region_format(a->region, "[r%d, #%d]", cursor->reg, offset - cursor->at);
}

const char *cursor_next(Assembly *a, Cursor *cursor, int32_t offset, int32_t step) {
    if (offset != cursor->at || step > cursor->range) return cursor_at(a, cursor, offset);
    cursor->at += step;
    return region_format(a->region, "[r%d], #%d", cursor->reg, step);
}

void op_count_down(Assembly *a, Counter counter, int label) {
    if (counter.spilled) op(a, "ldr r%d, [sp, #%d]", counter.reg, counter.slot);
    if (counter.pointer) {
        op(a, "cmp r%d, r%d", counter.reg, counter.pointer);
    } else {
        op(a, "subs r%d, #1", counter.reg);
        if (counter.spilled) op(a, "str r%d, [sp, #%d]", counter.reg, counter.slot);
    }
    op(a, "bne %db", label);
}

/* The longest body that, with what it leaves over, stays within `most` copies. */
static int32_t body_length(const Repeat *repeat, int32_t count) {
    int32_t length = MAX(repeat->most, 1);
    while (length > 1 && (length + count % length > repeat->most || count < 2 * length)) length--;
    return length;
}

int32_t repeat_lead(const Repeat *repeat, int32_t count) {
    return count <= MAX(repeat->most, 1) ? count : count % body_length(repeat, count);
}

void repeat_range(Assembly *a, const Repeat *repeat, int32_t first, int32_t end) {
    int32_t length = body_length(repeat, end - first);
    for (int32_t lead = repeat_lead(repeat, end - first); lead > 0; lead--)
        repeat->emit(repeat->context, first++);
    if (first >= end) return;

    Cursor *const *cursors = repeat->cursors;
    int32_t turns = (end - first) / length, starts[MAX_CURSORS], count = 0;
    for (; count < MAX_CURSORS && cursors[count]; count++) starts[count] = cursors[count]->at;
    Counter counter = repeat->counter;
    if (!counter.pointer) op_move(a, counter.reg, turns);
    if (!counter.pointer && counter.spilled) op(a, "str r%d, [sp, #%d]", counter.reg, counter.slot);
    int label = op_label(a);
    for (int32_t i = 0; i < length; i++) repeat->emit(repeat->context, first + i);
    for (int i = 0; i < count; i++) {
        cursor_move(a, cursors[i], starts[i] + length * cursors[i]->stride);
        cursors[i]->at = starts[i] + turns * length * cursors[i]->stride;
    }
    op_count_down(a, counter, label);
}
