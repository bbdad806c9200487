/* Two output channels of a strip of runtime/mcu/winograd.h, in three loops: it transforms their
 * weights, multiplies, and transforms the products. The three fit a flash cache together, since
 * pointers and operands have the low registers, whose loads are short. */
#include "backend/mcu/thumb/clamp.h"
#include "backend/mcu/thumb/routines.h"

enum { RECORD_BYTES = 4 * WINOGRAD_RECORD, MOST_STEPS = 15 };

typedef struct {
    Assembly a;
    const DspWinograd *p;
    int32_t weights_at, records_at; /* in the scratch */
    Cursor in, weights;
} Points;

static void begin_count(Assembly *a, int spare, Slot slot, int32_t count) {
    op_move(a, spare, count);
    op(a, "str r%d, [sp, #%d]", spare, slot);
}

/* Three weights in registers become the four points from `first`. */
static void store_points(Points *w, const int *g, int32_t first) {
    Assembly *a = &w->a;
    int32_t point = 4 * w->p->depth;
    op(a, "sadd16 r11, r%d, r%d", g[0], g[2]);
    op(a, "ssub16 r12, r11, r%d", g[1]);
    op(a, "sadd16 r11, r11, r%d", g[1]);
    const int points[] = {g[0], 11, IP, g[2]};
    for (int i = 0; i < 4; i++)
        op(a, "str r%d, %s", points[i], cursor_at(a, &w->weights, (first + i) * point));
}

static void combine_rows(Assembly *a, const char *name, const int *to, const int *x, const int *y) {
    for (int i = 0; i < 3; i++) op(a, "%s r%d, r%d, r%d", name, to[i], x[i], y[i]);
}

/* r0 walks the packed weights and r1 their points. r14 has their offset, or counts. */
static void transform_pair(Points *w) {
    static const int taps[WINOGRAD_TAPS] = {2, 7, 3, 8, 4, 9, 5, 10, 6};
    const int *top = taps, *middle = taps + 3, *bottom = taps + 6;
    Assembly *a = &w->a;
    for (int tap = 0; tap < WINOGRAD_TAPS; tap += 2)
        op(a, "ldr%s r%d, [r0, #%d]", tap == 8 ? "h" : "", taps[tap], 2 * tap);
    op(a, "pkhbt r%d, r%d, r%d, lsl #8", taps[8], taps[8], taps[8]);
    for (int tap = WINOGRAD_TAPS - 1; tap >= 0; tap--)
        op(a, w->p->filters.weight_zero ? "sxtab16 r%d, r14, r%d%s" : "sxtb16 r%d, r%d%s",
           taps[tap], taps[tap - tap % 2], tap % 2 ? ", ror #8" : "");
    store_points(w, top, 0);
    store_points(w, bottom, 12);
    combine_rows(a, "sadd16", top, top, bottom);
    combine_rows(a, "ssub16", bottom, top, middle);
    combine_rows(a, "sadd16", top, top, middle);
    store_points(w, top, 4);
    store_points(w, bottom, 8);
    op(a, "adds r0, #%d", 2 * WINOGRAD_TAPS);
    cursor_move(a, &w->weights, 8);
}

static void transform_channels(Points *w) {
    Assembly *a = &w->a;
    int32_t zero = w->p->filters.weight_zero, pairs = w->p->depth / 2;
    w->weights = (Cursor){1, RANGE_CORE, 0, 0};
    op_add(a, 1, 0, w->weights_at);
    op(a, "mov r0, r2");
    begin_count(a, 2, SLOT_GROUPS, 2);
    if (zero) op_move(a, LR, (int32_t)((uint16_t)-zero * 0x10001u));
    int channels = op_label(a);
    op(a, "adds r0, #%d", 4 * WINOGRAD_HEAD);
    if (zero)
        begin_count(a, 2, SLOT_TURNS, pairs);
    else
        op_move(a, LR, pairs);
    int label = op_label(a);
    transform_pair(w);
    op_count_down(a, (Counter){zero ? 2 : LR, zero, SLOT_TURNS, 0}, label);
    op_add(a, 1, 1, 4 - 8 * pairs);
    op_count_down(a, (Counter){2, true, SLOT_GROUPS, 0}, channels);
}

/* Tile i of channel c sums in sums[2 i + c]. The weights are in r2 and r3, two inputs in r4 and r5.
 */
static const int sums[] = {6, 7, 8, 9, 10, 11, IP, LR};

static void multiply_step(void *context, int32_t step) {
    Points *w = context;
    Assembly *a = &w->a;
    for (int c = 0; c < 2; c++)
        op(a, "ldr r%d, %s", 2 + c, cursor_at(a, &w->weights, 8 * step + 4 * c));
    for (int tile = 0; tile < WINOGRAD_GROUP; tile += 2) {
        for (int i = 0; i < 2; i++)
            op(a, "ldr r%d, %s", 4 + i, cursor_at(a, &w->in, 16 * step + 4 * (tile + i)));
        for (int i = 0; i < 4; i++) {
            int sum = sums[2 * tile + i];
            if (step)
                op(a, "smlad r%d, r%d, r%d, r%d", sum, 4 + i / 2, 2 + i % 2, sum);
            else
                op(a, "smuad r%d, r%d, r%d", sum, 4 + i / 2, 2 + i % 2);
        }
    }
}

/* SLOT_AT walks the records, and SLOT_ROWS is the end of the weights. */
static void multiply_points(Points *w) {
    Assembly *a = &w->a;
    int32_t depth = w->p->depth;
    w->in = (Cursor){0, RANGE_CORE, 16, 0};
    w->weights = (Cursor){1, RANGE_CORE, 8, 0};
    Repeat repeat = {multiply_step, w, MOST_STEPS, {2, true, SLOT_TURNS, 0}, {&w->in, &w->weights}};
    op(a, "ldr r0, [sp, #%d]", SLOT_IN);
    op(a, "ldr r4, [sp, #%d]", SLOT_COUNT);
    op_add(a, 2, 0, w->records_at);
    op(a, "str r2, [sp, #%d]", SLOT_ROWS);
    op(a, "mov r3, r2");
    int groups = op_label(a);
    op(a, "str r4, [sp, #%d]", SLOT_LEFT);
    op(a, "str r2, [sp, #%d]", SLOT_AT);
    op_add(a, 1, 3, w->weights_at - w->records_at);
    int points = op_label(a);
    multiply_step(w, 0);
    repeat_range(a, &repeat, 1, depth / 2);
    cursor_move(a, &w->in, 8 * depth);
    cursor_move(a, &w->weights, 4 * depth);
    op(a, "ldr r2, [sp, #%d]", SLOT_AT);
    op(a, "ldr r3, [sp, #%d]", SLOT_ROWS);
    for (int i = 0; i < 2 * WINOGRAD_GROUP; i++)
        op(a, "str r%d, [r2, #%d]", sums[i], (i % 2 * w->p->strip + i / 2) * RECORD_BYTES);
    op(a, "adds r2, #4");
    op(a, "cmp r1, r3");
    op(a, "str r2, [sp, #%d]", SLOT_AT);
    op(a, "bne %db", points);
    op(a, "ldr r4, [sp, #%d]", SLOT_LEFT);
    op_add(a, 2, 2, WINOGRAD_GROUP * RECORD_BYTES - 4 * WINOGRAD_POINTS);
    op(a, "subs r4, #%d", WINOGRAD_GROUP);
    op(a, "bgt %db", groups);
}

/* The next four products, as their two results. Point 5 goes once into each, and so takes the bias.
 */
static void reduce_row(Assembly *a, int left, int right, bool biased) {
    op(a, "ldm r0!, {r1-r4}");
    if (biased) op(a, "add r2, r12");
    op(a, "add r%d, r2, r1, lsl #1", left);
    op(a, "sub r%d, r2, r4, lsl #1", right);
    op(a, "adds r%d, r3", left);
    op(a, "subs r%d, r3", right);
}

/* r0 walks the records, r12 is the bias, and r14 the channel's first result. */
static void finish_tile(Points *w) {
    static const int results[] = {5, 6, 7, 11}, row[] = {1, 4};
    Assembly *a = &w->a;
    reduce_row(a, results[0], results[1], false);
    reduce_row(a, results[2], results[3], true);
    for (int i = 0; i < 2; i++)
        op(a, "add r%d, r%d, r%d, lsl #1", results[i], results[2 + i], results[i]);
    reduce_row(a, row[0], row[1], false);
    for (int i = 0; i < 4; i++)
        op(a, "%s r%d, r%d", i < 2 ? "adds" : "subs", results[i], row[i % 2]);
    reduce_row(a, row[0], row[1], false);
    for (int i = 2; i < 4; i++)
        op(a, "sub r%d, r%d, r%d, lsl #1", results[i], results[i], row[i % 2]);
    for (int i = 0; i < 4; i++)
        finish_register(a, &w->p->filters, results[i], DSP_SPLIT_BITS, 0, 1);
    op(a, "ldm r0!, {r1-r4}");
    for (int i = 3; i >= 0; i--) op(a, "strb r%d, [r14, r%d]", results[i], 1 + i);
}

static void finish_channels(Points *w) {
    Assembly *a = &w->a;
    op(a, "ldr r14, [sp, #%d]", SLOT_OUT);
    begin_count(a, 2, SLOT_GROUPS, 2);
    int channels = op_label(a);
    op(a, "ldr r0, [sp, #%d]", SLOT_ROWS);
    op(a, "ldr r2, [sp, #%d]", SLOT_COUNT);
    op(a, "ldr r1, [sp, #%d]", SLOT_WEIGHTS);
    op(a, "movs r3, #%d", RECORD_BYTES);
    op(a, "ldm r1, {r%d-r%d, r12}", SCALE_MULTIPLIER, SCALE_SHIFT);
    op(a, "mla r2, r2, r3, r0");
    op_add(a, 3, 0, w->p->strip * RECORD_BYTES);
    op_add(a, 1, 1, w->p->channel_bytes);
    op(a, "str r2, [sp, #%d]", SLOT_LEFT);
    op(a, "str r3, [sp, #%d]", SLOT_ROWS);
    op(a, "str r1, [sp, #%d]", SLOT_WEIGHTS);
    int tiles = op_label(a);
    finish_tile(w);
    op(a, "ldr r1, [sp, #%d]", SLOT_LEFT);
    op(a, "cmp r0, r1");
    op(a, "bne %db", tiles);
    op_add(a, LR, LR, 1);
    op_count_down(a, (Counter){2, true, SLOT_GROUPS, 0}, channels);
}

const char *dsp_winograd(Region *region, const DspWinograd *p) {
    Points w = {.a = assembly_begin(region, false),
                .p = p,
                .weights_at = p->strip * WINOGRAD_POINTS * 2 * p->depth};
    w.records_at = w.weights_at + WINOGRAD_POINTS * 4 * p->depth;
    const Slot arguments[] = {SLOT_IN, SLOT_OUT, SLOT_WEIGHTS, SLOT_COUNT};
    for (int i = 0; i < 4; i++) op(&w.a, "str r%d, [sp, #%d]", i, arguments[i]);
    transform_channels(&w);
    multiply_points(&w);
    finish_channels(&w);
    return assembly_end(&w.a);
}
