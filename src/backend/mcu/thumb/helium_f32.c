/* Float routines for Helium, on the blocks of runtime/mcu/blocks.h. */
#include "backend/mcu/thumb/loops.h"
#include "base/arithmetic.h"

#include <math.h>

enum { BLOCK_BYTES = 4 * BLOCK_LANES, VECTORS = 8 };

/* Comparisons let NaN pass, which VMAXNM would not. Changes r0 and the `spare` vector. */
static void clamp_vectors(Assembly *a, int first, int count, int spare, float low, float high) {
    for (int above = 0; above < 2; above++) {
        if (above ? high == INFINITY : low == -INFINITY) continue;
        op_move(a, 0, float_word(above ? high : low));
        op(a, "vdup.32 q%d, r0", spare);
        for (int sums = first; sums < first + count; sums++) {
            op(a, "vpt.f32 gt, q%d, q%d", above ? sums : spare, above ? spare : sums);
            op(a, "vorrt q%d, q%d, q%d", sums, spare, spare);
        }
    }
}

/* Pixel i sums in q(i), and has its patch at r(4 + i). */
typedef struct {
    Assembly a;
    const Fit *fit;
    const Strips *p;
    Cursor in[4], weights;
} Tile;

/* Two values of each patch, or the last one. */
static void tile_step(void *context, int32_t step) {
    Tile *t = context;
    Assembly *a = &t->a;
    int32_t count = MIN(2, t->p->filters.depth - 2 * step);
    for (int k = 0; k < count; k++)
        op(a, "vldrw.32 q%d, %s", 4 + k,
           cursor_at(a, &t->weights, (1 + 2 * step + k) * BLOCK_BYTES));
    for (int i = 0; i < t->fit->pixels; i++) {
        op(a, "%s, %s", count == 2 ? "ldrd r8, r9" : "ldr r8", cursor_at(a, &t->in[i], 8 * step));
        for (int k = 0; k < count; k++) op(a, "vfma.f32 q%d, q%d, r%d", i, 4 + k, 8 + k);
    }
}

static void transfer(Assembly *a, const char *name, int vector, const char *address,
                     int32_t lanes) {
    if (lanes < BLOCK_LANES) {
        op_move(a, 0, lanes);
        op(a, "vctp.32 r0");
        op(a, "vpst");
    }
    op(a, "%s%s.32 q%d, %s", name, lanes < BLOCK_LANES ? "t" : "", vector, address);
}

/* r10 is the distance from the result to the residual. */
static void finish_tile(Tile *t, int32_t lanes) {
    Assembly *a = &t->a;
    const McuFilters *f = &t->p->filters;
    int32_t pixels = t->fit->pixels, step = t->p->out_bytes;
    Cursor out = {1, RANGE_VECTOR_WORDS, 0, 0}, skip = {11, RANGE_VECTOR_WORDS, 0, 0};
    clamp_vectors(a, 0, pixels, 4, f->real_low, f->real_high);
    if (t->fit->residual) {
        op(a, "add r11, r1, r10");
        for (int i = 0; i < pixels; i++) {
            transfer(a, "vldrw", 4, cursor_next(a, &skip, i * step, step), lanes);
            op(a, "vadd.f32 q%d, q%d, q4", i, i);
        }
        clamp_vectors(a, 0, pixels, 4, f->sum_low, f->sum_high);
    }
    for (int i = 0; i < pixels; i++)
        transfer(a, "vstrw", i, cursor_next(a, &out, i * step, step), lanes);
    cursor_move(a, &out, pixels * step);
}

static void multiply_group(void *context, int32_t lanes) {
    Tile *t = context;
    Assembly *a = &t->a;
    const Strips *p = t->p;
    int32_t pixels = t->fit->pixels, depth = p->filters.depth;
    Repeat repeat = {tile_step, t, 8, {.reg = 3}, {&t->weights}};
    t->weights = (Cursor){2, RANGE_VECTOR_WORDS, 2 * BLOCK_BYTES, 0};
    op(a, "ldr r4, [sp, #%d]", SLOT_IN);
    op(a, "ldr r1, [sp, #%d]", SLOT_OUT);
    op(a, "ldr r14, [sp, #%d]", SLOT_COUNT);
    op(a, "dls lr, lr");
    int label = op_label(a);
    for (int i = 0; i < pixels; i++) {
        t->in[i] = (Cursor){4 + i, RANGE_WORDS, 8, 0};
        op_add(a, 4 + i, 4, i * p->patch_bytes);
        repeat.cursors[1 + i] = &t->in[i];
        op(a, "vldrw.32 q%d, [r2]", i);
    }
    repeat_range(a, &repeat, 0, depth / 2);
    if (depth % 2) tile_step(t, depth / 2);
    finish_tile(t, lanes);
    cursor_move(a, &t->in[0], pixels * p->patch_bytes);
    cursor_move(a, &t->weights, 0);
    op(a, "le lr, %db", label);
    cursor_move(a, &t->weights, (depth + 1) * BLOCK_BYTES);
}

const char *helium_multiply_f32(const Fit *fit, const Strips *p) {
    Tile t = {.a = assembly_begin(fit->region, true), .fit = fit, .p = p};
    if (fit->residual) {
        op(&t.a, "ldr r10, [sp, #%d]", assembly_extra(&t.a));
        op(&t.a, "sub r10, r10, r1");
    }
    loop_groups(&t.a, p->filters.channels, BLOCK_LANES, 4, multiply_group, &t);
    return assembly_end(&t.a);
}

/* A depthwise block has an input in q0, a fetched weight in q1, its sums from q2, then as many
 * weights as fit. r8 points at its biases. */
enum { SUMS = 2, WEIGHTS = 8 };

static int kept_weights(const Slider *s, int32_t tap) {
    int vector = SUMS + s->accumulators + tap;
    return vector < VECTORS ? vector : 0;
}

static void fetch(Slider *s, int vector, int32_t index) {
    op(&s->a, "vldrw.32 q%d, [r%d, #%d]", vector, WEIGHTS, index * BLOCK_BYTES);
}

static void start_blocks(Slider *s) {
    op_add(&s->a, WEIGHTS, 2, -(s->p->filters.depth + 1) * BLOCK_BYTES);
}

static void load_block(Slider *s) {
    int32_t taps = s->p->filters.depth;
    op_add(&s->a, WEIGHTS, WEIGHTS, (taps + 1) * BLOCK_BYTES);
    for (int32_t tap = 0; tap < taps && kept_weights(s, tap); tap++)
        fetch(s, kept_weights(s, tap), tap + 1);
}

static void depthwise_column(Slider *s, int32_t column) {
    Assembly *a = &s->a;
    const Geometry *g = &s->p->geometry;
    int32_t begun = slider_output(s, column, 0), ended = slider_output(s, column, g->width - 1);
    if (begun >= 0) fetch(s, SUMS + begun % s->accumulators, 0);
    for (int32_t ky = 0; ky < g->height && slider_inside(s, column); ky++) {
        op(a, "vldrw.32 q0, %s", slider_in(s, column, ky));
        for (int32_t kx = g->width - 1; kx >= 0; kx--) {
            int32_t x = slider_output(s, column, kx), tap = kx * g->height + ky;
            if (x < 0) continue;
            int weights = kept_weights(s, tap);
            if (!weights) fetch(s, weights = 1, tap + 1);
            op(a, "vfma.f32 q%d, q0, q%d", SUMS + x % s->accumulators, weights);
        }
    }
    if (ended < 0) return;
    int sums = SUMS + ended % s->accumulators;
    clamp_vectors(a, sums, 1, 1, s->p->filters.real_low, s->p->filters.real_high);
    op(a, "vstrw.32 q%d, %s", sums, slider_out(s, ended));
}

const char *helium_slide_f32(const Fit *fit, const Lines *p) {
    const Geometry *g = &p->geometry;
    int32_t accumulators = (int32_t)div_ceil(g->width, g->stride_x);
    Slider s = {.a = assembly_begin(fit->region, true),
                .p = p,
                .lanes = BLOCK_LANES,
                .accumulators = accumulators,
                .most_columns = 10 * g->stride_x,
                .range = RANGE_VECTOR_WORDS,
                .in_reg = IP,
                .out_reg = LR,
                .row_cursors = true,
                .counter = {.reg = 3},
                .start = start_blocks,
                .channels = load_block,
                .column = depthwise_column};
    return slider_routine(&s);
}
