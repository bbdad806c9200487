#include "backend/mcu/thumb/loops.h"

#include "base/arithmetic.h"

static void store_arguments(Assembly *a, int32_t groups) {
    op_move(a, IP, groups);
    op(a, "strd r0, r1, [sp, #%d]", SLOT_IN);
    op(a, "strd r12, r3, [sp, #%d]", SLOT_GROUPS);
}

void loop_groups(Assembly *a, int32_t channels, int32_t lanes, int32_t element,
                 void (*body)(void *context, int32_t lanes), void *context) {
    store_arguments(a, channels / lanes);
    if (channels >= lanes) {
        int label = op_label(a);
        body(context, lanes);
        op(a, "ldr r0, [sp, #%d]", SLOT_OUT);
        op(a, "ldr r1, [sp, #%d]", SLOT_GROUPS);
        op(a, "adds r0, #%d", lanes * element);
        op(a, "subs r1, #1");
        op(a, "str r0, [sp, #%d]", SLOT_OUT);
        op(a, "str r1, [sp, #%d]", SLOT_GROUPS);
        op(a, "bne %db", label);
    }
    if (channels % lanes) body(context, channels % lanes);
}

int32_t slider_output(const Slider *s, int32_t column, int32_t kx) {
    const Geometry *g = &s->p->geometry;
    int32_t origin = column - kx;
    if (origin < 0 || origin % g->stride_x || origin / g->stride_x >= g->out_width) return -1;
    return origin / g->stride_x;
}

bool slider_inside(const Slider *s, int32_t column) {
    const Geometry *g = &s->p->geometry;
    return column >= g->pad_left && column - g->pad_left < g->in_width;
}

static int32_t row_cursors(const Slider *s) {
    return s->row_cursors && s->p->geometry.height <= MAX_ROW_CURSORS ? s->p->geometry.height : 1;
}

static const char *operand(Slider *s, Cursor *cursor, int32_t offset, int32_t step) {
    return s->lanes > 1 ? cursor_next(&s->a, cursor, offset, step)
                        : cursor_at(&s->a, cursor, offset);
}

const char *slider_in(Slider *s, int32_t column, int32_t ky) {
    const Lines *p = s->p;
    int32_t step = p->filters.channels * p->element,
            offset = (column - p->geometry.pad_left) * step;
    if (row_cursors(s) == 1) return operand(s, &s->in[0], offset + ky * p->pitch, step);
    return operand(s, &s->in[ky], offset, step);
}

const char *slider_out(Slider *s, int32_t x) {
    int32_t step = s->p->filters.out_step * s->p->element;
    return operand(s, &s->out, x * step, step);
}

/* After this many columns, the accumulators are where they were. */
static int32_t period(const Slider *s) {
    return s->accumulators * s->p->geometry.stride_x;
}

static void columns(Slider *s, int32_t first, int32_t end) {
    for (int32_t column = first; column < end; column++) s->column(s, column);
}

static void one_period(void *context, int32_t index) {
    Slider *s = context;
    int32_t first = s->first_column + index * period(s);
    columns(s, first, first + period(s));
}

/* Columns are all alike once every tap has an output, and until the row or the outputs end. */
static void slide_row(Slider *s) {
    const Lines *p = s->p;
    const Geometry *g = &p->geometry;
    int32_t total = (g->out_width - 1) * g->stride_x + g->width;
    int32_t first = MIN(MAX(g->pad_left, g->width - g->stride_x), total);
    int32_t end = MIN(MIN(g->pad_left + g->in_width, g->out_width * g->stride_x), total);
    int32_t periods = MAX(end - first, 0) / period(s), rest = total - periods * period(s);
    Repeat repeat = {one_period, s, (s->most_columns - rest) / period(s), s->counter, {&s->out}};
    s->first_column = first;
    s->out = (Cursor){s->out_reg, s->range, s->accumulators * p->filters.out_step * p->element, 0};
    for (int32_t ky = 0; ky < row_cursors(s); ky++) {
        s->in[ky] = (Cursor){ky ? 3 + ky : s->in_reg, s->range,
                             period(s) * p->filters.channels * p->element, 0};
        op_add(&s->a, s->in[ky].reg, s->in_reg, ky * p->pitch);
        repeat.cursors[1 + ky] = &s->in[ky];
    }
    columns(s, 0, first);
    repeat_range(&s->a, &repeat, 0, periods);
    columns(s, first + periods * period(s), total);
    cursor_move(&s->a, &s->in[0], MIN(g->stride_y, g->in_height) * p->pitch);
    cursor_move(&s->a, &s->out, g->out_width * p->filters.out_step * p->element);
}

const char *slider_routine(Slider *s) {
    Assembly *a = &s->a;
    store_arguments(a, s->p->filters.channels / s->lanes);
    s->start(s);
    int channels = op_label(a);
    s->channels(s);
    op(a, "ldr r%d, [sp, #%d]", s->in_reg, SLOT_IN);
    op(a, "ldr r%d, [sp, #%d]", s->out_reg, SLOT_OUT);
    op(a, "ldr r3, [sp, #%d]", SLOT_COUNT);
    int rows = op_label(a);
    op(a, "str r3, [sp, #%d]", SLOT_LEFT);
    slide_row(s);
    op(a, "ldr r3, [sp, #%d]", SLOT_LEFT);
    op(a, "subs r3, #1");
    op(a, "bne %db", rows);
    op(a, "ldm sp, {r0-r2}");
    op(a, "adds r0, #%d", s->lanes * s->p->element);
    op(a, "adds r1, #%d", s->lanes * s->p->element);
    op(a, "subs r2, #1");
    op(a, "stm sp, {r0-r2}");
    op(a, "bne %db", channels);
    return assembly_end(a);
}
