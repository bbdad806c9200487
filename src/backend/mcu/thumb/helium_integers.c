/* Int8 and int16 routines for Helium, on the blocks of runtime/mcu/blocks.h. */
#include "backend/mcu/thumb/clamp.h"
#include "backend/mcu/thumb/loops.h"
#include "base/arithmetic.h"
#include "runtime/mcu/blocks.h"

/* Core registers. Sums that cross lanes need even ones: r4, r6, r8 and r10, and r12 for the input's
 * own sum. */
enum { TEMPORARY = 3, SCALES = 5, ZERO = 9, WEIGHT_OFFSET = 11 };

enum { SCALE_BYTES = 4 * BLOCK_SCALES, MOST_CHUNKS = 10 };

static void limit_lanes(Assembly *a, int bits, int32_t lanes) {
    op_move(a, TEMPORARY, lanes);
    op(a, "vctp.%d r%d", bits, TEMPORARY);
}

/* Where the multipliers and the exponents are: in the registers from `kept`, or, if that is 0,
 * behind the biases at `scales`. */
typedef struct {
    int kept, scales, zero;
    int32_t size; /* of a result */
} Scaler;

static int scale_vector(Assembly *a, Scaler scaler, int which, int spare) {
    if (scaler.kept) return scaler.kept + which;
    op(a, "vldrw.32 q%d, [r%d, #%d]", spare, scaler.scales, 16 * (1 + which));
    return spare;
}

static void requantize(Assembly *a, const McuFilters *f, Scaler scaler, int sums, int spare) {
    bool rounds_twice = scaler.size == 1 || f->narrow_sums;
    op(a, "vq%sdmulh.s32 q%d, q%d, q%d", rounds_twice ? "r" : "", sums, sums,
       scale_vector(a, scaler, 0, spare));
    if (rounds_twice && f->low < f->zero) round_away_from_zero(a, sums, spare);
    op(a, "vrshl.s32 q%d, q%d, q%d", sums, sums, scale_vector(a, scaler, 1, spare));
    if (f->zero) op(a, "vadd.i32 q%d, q%d, r%d", sums, sums, scaler.zero);
    /* Int16 has no zero point, so that register is free. */
    if (scaler.size == 2)
        clamp_vector_i16(a, sums, spare, scaler.zero, f->low, f->high);
    else
        clamp_vector(a, sums, spare, 0, f->low, f->high);
}

/* One pixel by four channels. The vectors from q2 keep what is used again: the first chunk of the
 * weights and the scales, or, if there is only one pixel, the first chunks of that. */
typedef struct {
    Assembly a;
    const Strips *p;
    int32_t size, lanes; /* of an element, and the elements of a chunk */
    bool one_pixel, partial;
    Cursor in, weights;
} Dot;

enum { KEPT = 2, KEPT_INPUTS = 6, KEPT_SCALES = 6 };

static int32_t chunk_length(const Dot *d, int32_t chunk) {
    return MIN(d->lanes, d->p->filters.depth - chunk * d->lanes);
}

/* Lanes past the end are zero, so the weights there may be anything. */
static void load_input(Dot *d, int vector, int32_t chunk) {
    int32_t length = chunk_length(d, chunk), offset = chunk * HELIUM_BYTES;
    bool last = chunk * d->lanes + length == d->p->filters.depth && !d->one_pixel;
    int32_t step = last ? d->p->patch_bytes - offset : HELIUM_BYTES;
    const char *address = step > 0 && !d->one_pixel ? cursor_next(&d->a, &d->in, offset, step)
                                                    : cursor_at(&d->a, &d->in, offset);
    if (length < d->lanes && d->partial) limit_lanes(&d->a, 8, length * d->size);
    if (length < d->lanes) op(&d->a, "vpst");
    op(&d->a, "vldrb%s.8 q%d, %s", length < d->lanes ? "t" : "", vector, address);
}

static void load_weights(Dot *d, int vector, int32_t chunk, int lane) {
    int32_t length = chunk_length(d, chunk),
            offset = chunk * d->lanes * BLOCK_LANES + lane * length;
    op(&d->a, "vldrb.%s q%d, %s", d->size == 1 ? "8" : "s16", vector,
       cursor_next(&d->a, &d->weights, offset, length));
}

static void multiply_chunk(void *context, int32_t chunk) {
    Dot *d = context;
    int input = d->one_pixel && chunk < KEPT_INPUTS ? KEPT + chunk : 0;
    if (!input) load_input(d, input, chunk);
    for (int lane = 0; lane < BLOCK_LANES; lane++) {
        int weights = !d->one_pixel && !chunk ? KEPT + lane : 1;
        if (weights == 1) load_weights(d, weights, chunk, lane);
        op(&d->a, "vmladava.s%d r%d, q%d, q%d", 8 * d->size, 4 + 2 * lane, input, weights);
    }
    if (d->p->filters.weight_zero) op(&d->a, "vaddv%s.s8 r12, q%d", chunk ? "a" : "", input);
}

static void multiply_pixel(Dot *d, int32_t lanes, Cursor *out, int32_t out_step) {
    Assembly *a = &d->a;
    const McuFilters *f = &d->p->filters;
    int32_t chunks = (int32_t)div_ceil(f->depth, d->lanes), whole = f->depth / d->lanes;
    int32_t special = MIN(chunks, d->one_pixel ? KEPT_INPUTS : 1),
            alike = MAX(special, MIN(whole, chunks - 1));
    Repeat repeat = {multiply_chunk, d, MOST_CHUNKS, {.reg = TEMPORARY}, {&d->in, &d->weights}};
    op(a, "ldm r%d, {r4, r6, r8, r10}", SCALES);
    for (int32_t chunk = 0; chunk < special; chunk++) multiply_chunk(d, chunk);
    repeat_range(a, &repeat, special, alike);
    if (alike < chunks) multiply_chunk(d, alike);
    for (int sum = 4; sum <= 10 && f->weight_zero; sum += 2)
        op(a, "mla r%d, r12, r%d, r%d", sum, WEIGHT_OFFSET, sum);
    op(a, "vmov q1[2], q1[0], r4, r8");
    op(a, "vmov q1[3], q1[1], r6, r10");
    requantize(a, f, (Scaler){d->one_pixel ? 0 : KEPT_SCALES, SCALES, ZERO, d->size}, 1, 0);
    const char *address = cursor_next(a, out, 0, out_step);
    if (d->partial) {
        limit_lanes(a, 32, lanes);
        op(a, "vpst");
    }
    op(a, "vstr%c%s.32 q1, %s", " bh"[d->size], d -> partial ? "t" : "", address);
    cursor_move(a, out, out_step);
}

/* r2 points at the block's weights, and r7 walks them. */
static void multiply_group(void *context, int32_t lanes) {
    Dot *d = context;
    Assembly *a = &d->a;
    const Strips *p = d->p;
    d->partial = lanes < BLOCK_LANES;
    d->in = (Cursor){0, RANGE_VECTOR_BYTES, HELIUM_BYTES, 0};
    d->weights = (Cursor){2, RANGE_VECTOR_BYTES, d->lanes * BLOCK_LANES, 0};
    Cursor out = {1, RANGE_VECTOR_BYTES, 0, 0};
    for (int lane = 0; lane < BLOCK_LANES; lane++) load_weights(d, KEPT + lane, 0, lane);
    for (int which = 0; which < 2; which++)
        scale_vector(a, (Scaler){.scales = SCALES}, which, KEPT_SCALES + which);
    Cursor block = d->weights;
    op(a, "ldm sp, {r0, r1, r3, r14}");
    op(a, "dls lr, lr");
    int label = op_label(a);
    d->weights.reg = 7;
    if (p->filters.depth > d->lanes) op(a, "mov r7, r2");
    multiply_pixel(d, lanes, &out, p->out_bytes);
    cursor_move(a, &d->in, p->patch_bytes);
    op(a, "le lr, %db", label);
    cursor_move(a, &block, BLOCK_LANES * p->filters.depth);
    op(a, "adds r%d, #%d", SCALES, SCALE_BYTES);
}

static void multiply_block_of_pixel(Dot *d, int32_t lanes) {
    Cursor out = {1, RANGE_VECTOR_BYTES, 0, 0};
    int32_t start = d->in.at;
    d->partial = lanes < BLOCK_LANES;
    d->weights = (Cursor){2, RANGE_VECTOR_BYTES, d->lanes * BLOCK_LANES, 0};
    multiply_pixel(d, lanes, &out, BLOCK_LANES * d->size);
    cursor_move(&d->a, &d->in, start);
    op(&d->a, "adds r%d, #%d", SCALES, SCALE_BYTES);
}

static void multiply_one_pixel(Dot *d) {
    const McuFilters *f = &d->p->filters;
    d->in = (Cursor){0, RANGE_VECTOR_BYTES, HELIUM_BYTES, 0};
    for (int32_t chunk = 0; chunk < KEPT_INPUTS && chunk_length(d, chunk) > 0; chunk++)
        load_input(d, KEPT + chunk, chunk);
    cursor_move(&d->a, &d->in, KEPT_INPUTS * HELIUM_BYTES);
    if (f->channels >= BLOCK_LANES) {
        op_move(&d->a, LR, f->channels / BLOCK_LANES);
        op(&d->a, "dls lr, lr");
        int label = op_label(&d->a);
        multiply_block_of_pixel(d, BLOCK_LANES);
        op(&d->a, "le lr, %db", label);
    }
    if (f->channels % BLOCK_LANES) multiply_block_of_pixel(d, f->channels % BLOCK_LANES);
}

static const char *multiply_routine(const Fit *fit, const Strips *p, int32_t size) {
    const McuFilters *f = &p->filters;
    Dot d = {.a = assembly_begin(fit->region, true),
             .p = p,
             .size = size,
             .lanes = HELIUM_BYTES / size,
             .one_pixel = fit->one_pixel};
    Assembly *a = &d.a;
    op(a, "ldr r%d, [sp, #%d]", SCALES, assembly_extra(a));
    op_move(a, ZERO, f->zero);
    if (f->weight_zero) op_move(a, WEIGHT_OFFSET, -f->weight_zero);
    if (f->depth % d.lanes) {
        op_move(a, IP, f->depth % d.lanes * size);
        op(a, "vctp.8 r12");
    }
    if (d.one_pixel)
        multiply_one_pixel(&d);
    else
        loop_groups(a, f->channels, BLOCK_LANES, size, multiply_group, &d);
    return assembly_end(a);
}

const char *helium_multiply_i8(const Fit *fit, const Strips *p) {
    return multiply_routine(fit, p, 1);
}

const char *helium_multiply_i16(const Fit *fit, const Strips *p) {
    return multiply_routine(fit, p, 2);
}

/* A depthwise block has an input in q0, a product in q1, its sums from q2, then as many weights as
 * fit. r8 points at its weights and r9 at its scales; r10 and r11 are the zero points. */
enum { SUMS = 2, VECTORS = 8, BLOCK_WEIGHTS = 8, BLOCK_SCALES_AT = 9, OUT_ZERO = 10, IN_ZERO = 11 };

static int kept_weights(const Slider *s, int32_t tap) {
    int vector = SUMS + s->accumulators + tap;
    return vector < VECTORS ? vector : 0;
}

/* Widening loads take only a low register as their base, so r1 holds the weights' pointer too. */
static void fetch_weights(Slider *s, int vector, int32_t tap) {
    op(&s->a, "vldrb.s32 q%d, [r1, #%d]", vector, tap * BLOCK_LANES);
    if (s->p->filters.weight_zero) op(&s->a, "vsub.i32 q%d, q%d, r12", vector, vector);
}

static void start_blocks(Slider *s) {
    Assembly *a = &s->a;
    const McuFilters *f = &s->p->filters;
    op_add(a, BLOCK_WEIGHTS, 2, -f->depth * BLOCK_LANES);
    op(a, "ldr r%d, [sp, #%d]", BLOCK_SCALES_AT, assembly_extra(a));
    op_add(a, BLOCK_SCALES_AT, BLOCK_SCALES_AT, -SCALE_BYTES);
    op_move(a, OUT_ZERO, f->zero);
    op_move(a, IN_ZERO, f->in_zero);
}

static void load_block(Slider *s) {
    const McuFilters *f = &s->p->filters;
    op_add(&s->a, BLOCK_WEIGHTS, BLOCK_WEIGHTS, f->depth * BLOCK_LANES);
    op_add(&s->a, BLOCK_SCALES_AT, BLOCK_SCALES_AT, SCALE_BYTES);
    op(&s->a, "mov r1, r%d", BLOCK_WEIGHTS);
    if (f->weight_zero) op_move(&s->a, IP, f->weight_zero);
    for (int32_t tap = 0; tap < f->depth && kept_weights(s, tap); tap++)
        fetch_weights(s, kept_weights(s, tap), tap);
}

static void depthwise_column(Slider *s, int32_t column) {
    Assembly *a = &s->a;
    const Geometry *g = &s->p->geometry;
    int32_t begun = slider_output(s, column, 0), ended = slider_output(s, column, g->width - 1);
    int32_t size = s->p->element;
    bool inside = slider_inside(s, column);
    if (begun >= 0) op(a, "vldrw.32 q%d, [r%d]", SUMS + begun % s->accumulators, BLOCK_SCALES_AT);
    /* Padding of 0 adds nothing. */
    bool counts = inside || s->p->filters.in_zero;
    if (!inside && counts) op(a, "vdup.32 q0, r%d", IN_ZERO);
    for (int32_t ky = 0; ky < g->height && counts; ky++) {
        if (inside) op(a, "vldr%c.s32 q0, %s", " bh"[size], slider_in(s, column, ky));
        for (int32_t kx = g->width - 1; kx >= 0; kx--) {
            int32_t x = slider_output(s, column, kx), tap = kx * g->height + ky;
            if (x < 0) continue;
            int sums = SUMS + x % s->accumulators, weights = kept_weights(s, tap);
            if (!weights) fetch_weights(s, weights = 1, tap);
            op(a, "vmul.i32 q1, q0, q%d", weights);
            op(a, "vadd.i32 q%d, q%d, q1", sums, sums);
        }
    }
    if (ended < 0) return;
    int sums = SUMS + ended % s->accumulators;
    requantize(a, &s->p->filters, (Scaler){0, BLOCK_SCALES_AT, OUT_ZERO, size}, sums, 1);
    op(a, "vstr%c.32 q%d, %s", " bh"[size], sums, slider_out(s, ended));
}

const char *helium_slide_integers(const Fit *fit, const Lines *p) {
    const Geometry *g = &p->geometry;
    int32_t accumulators = (int32_t)div_ceil(g->width, g->stride_x);
    Slider s = {.a = assembly_begin(fit->region, true),
                .p = p,
                .lanes = BLOCK_LANES,
                .accumulators = accumulators,
                .most_columns = 10 * g->stride_x,
                .range = RANGE_VECTOR_BYTES,
                .in_reg = 2,
                .out_reg = 0,
                .row_cursors = true,
                .counter = {.reg = 3},
                .start = start_blocks,
                .channels = load_block,
                .column = depthwise_column};
    return slider_routine(&s);
}
