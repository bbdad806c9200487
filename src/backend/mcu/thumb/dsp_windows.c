/* The integer depthwise routine for any window, on the blocks of runtime/mcu/blocks.h. Its rows
 * hold their own padding, so every output is alike: it sums four channels in r0 to r3. */
#include "backend/mcu/thumb/clamp.h"
#include "backend/mcu/thumb/loops.h"

/* Two taps are loaded at once, each an input and a weight, from r4. */
enum { LOADED = 4, EVEN_INPUT = 8, EVEN_WEIGHT = 9, SCALES = 10, OFFSET = 11 };
enum { TAP_INSTRUCTIONS = 10, EPILOGUE_INSTRUCTIONS = 80 };

typedef struct {
    Assembly a;
    const Lines *p;
    Cursor in, weights;
} Windows;

static void unpack_weights(Windows *w, int to, int from, const char *rotation) {
    if (w->p->filters.weight_zero)
        op(&w->a, "sxtab16 r%d, r%d, r%d%s", to, OFFSET, from, rotation);
    else
        op(&w->a, "sxtb16 r%d, r%d%s", to, from, rotation);
}

static int32_t pixel_bytes(const Lines *p) {
    return p->filters.channels * p->element;
}

static int32_t tap_offset(const Lines *p, int32_t tap) {
    const Geometry *g = &p->geometry;
    return tap / g->height * g->dilation_x * pixel_bytes(p) + tap % g->height * p->pitch;
}

/* Two words of input, and one of weights. */
static void multiply_tap_i16(Windows *w, int32_t tap) {
    Assembly *a = &w->a;
    int odd_weight = LOADED + 2;
    for (int i = 0; i < 2; i++)
        op(a, "ldr r%d, %s", LOADED + i, cursor_at(a, &w->in, tap_offset(w->p, tap) + 4 * i));
    op(a, "ldr r%d, %s", odd_weight, cursor_at(a, &w->weights, tap * BLOCK_LANES));
    unpack_weights(w, EVEN_WEIGHT, odd_weight, "");
    unpack_weights(w, odd_weight, odd_weight, ", ror #8");
    for (int c = 0; c < BLOCK_LANES; c++)
        op(a, "smla%c%c r%d, r%d, r%d, r%d", "bt"[c % 2], "bt"[c / 2], c, LOADED + c / 2,
           c % 2 ? odd_weight : EVEN_WEIGHT, c);
}

static void multiply_taps(Windows *w, int32_t first, int32_t count) {
    Assembly *a = &w->a;
    if (w->p->element == 2) {
        for (int i = 0; i < count; i++) multiply_tap_i16(w, first + i);
        return;
    }
    for (int i = 0; i < count; i++) {
        int32_t tap = first + i;
        op(a, "ldr r%d, %s", LOADED + 2 * i, cursor_at(a, &w->in, tap_offset(w->p, tap)));
        op(a, "ldr r%d, %s", LOADED + 2 * i + 1, cursor_at(a, &w->weights, tap * BLOCK_LANES));
    }
    for (int x = LOADED; x < LOADED + 2 * count; x += 2) {
        for (int odd = 0; odd < 2; odd++) {
            op(a, "sxtb16 r%d, r%d%s", EVEN_INPUT, x, odd ? ", ror #8" : "");
            unpack_weights(w, EVEN_WEIGHT, x + 1, odd ? ", ror #8" : "");
            op(a, "smlabb r%d, r%d, r%d, r%d", odd, EVEN_INPUT, EVEN_WEIGHT, odd);
            op(a, "smlatt r%d, r%d, r%d, r%d", odd + 2, EVEN_INPUT, EVEN_WEIGHT, odd + 2);
        }
    }
}

static void multiply_column(void *context, int32_t kx) {
    Windows *w = context;
    int32_t height = w->p->geometry.height;
    for (int32_t ky = 0; ky < height; ky += 2)
        multiply_taps(w, kx * height + ky, min_i32(2, height - ky));
}

static void multiply_two_rows(void *context, int32_t pair) {
    multiply_taps(context, 2 * pair, 2);
}

/* The loop runs over the columns, or down the only one. */
static void sum_window(Windows *w) {
    const Lines *p = w->p;
    const Geometry *g = &p->geometry;
    bool down = g->width == 1;
    int32_t taps = down ? 2 : g->height,
            most = (CACHED_INSTRUCTIONS - EPILOGUE_INSTRUCTIONS) / TAP_INSTRUCTIONS / taps;
    w->in = (Cursor){IP, RANGE_CORE, down ? 2 * p->pitch : g->dilation_x * pixel_bytes(p), 0};
    w->weights = (Cursor){LR, RANGE_CORE, taps * BLOCK_LANES, 0};
    bool spilled = p->filters.weight_zero;
    Repeat repeat = {down ? multiply_two_rows : multiply_column,
                     w,
                     most,
                     {spilled ? LOADED : OFFSET, spilled, SLOT_TURNS, 0},
                     {&w->in, &w->weights}};
    op(&w->a, "ldm r%d, {r0-r3}", SCALES);
    repeat_range(&w->a, &repeat, 0, down ? g->height / 2 : g->width);
    if (down && g->height % 2) multiply_taps(w, g->height - 1, 1);
}

/* As scale_down has it, with the zero point inside the last halving. */
static void requantize(Assembly *a, const McuFilters *f, bool int16s) {
    if (!int16s) op_move(a, 8, 1 + 2 * f->zero);
    for (int c = 0; c < BLOCK_LANES; c++) {
        int multiplier = LOADED + 2 * (c % 2), exponent = multiplier + 1;
        for (int i = 0; i < 4 && c % 2 == 0; i++)
            op(a, "ldr r%d, [r%d, #%d]", LOADED + i, SCALES,
               4 * ((1 + i % 2) * BLOCK_LANES + c + i / 2));
        op(a, "mvns r%d, r%d", exponent, exponent);
        if (int16s) {
            op(a, "lsls r%d, r%d, #1", multiplier, multiplier);
            finish_register_i16(a, f, c, multiplier, exponent, 8);
            continue;
        }
        op(a, "lsls r%d, r%d, #1", c, c);
        op(a, "smmulr r%d, r%d, r%d", c, c, multiplier);
        if (f->low < f->zero) op(a, "add r%d, r%d, r%d, asr #31", c, c, c);
        op(a, "asrs r%d, r%d", c, exponent);
        op(a, "add r%d, r8", c);
        clamp_register(a, c, 1, f->low, f->high);
    }
}

static void convolve_block(void *context, int32_t lanes) {
    Windows *w = context;
    Assembly *a = &w->a;
    const Lines *p = w->p;
    const Geometry *g = &p->geometry;
    int32_t step = min_i32(g->stride_x, g->in_width) * pixel_bytes(p);
    op(a, "ldr r12, [sp, #%d]", SLOT_IN);
    op(a, "ldr r4, [sp, #%d]", SLOT_OUT);
    op(a, "ldr r6, [sp, #%d]", SLOT_COUNT);
    int rows = op_label(a);
    op(a, "str r6, [sp, #%d]", SLOT_ROWS);
    op_move(a, 5, g->out_width);
    int pixels = op_label(a);
    op(a, "str r4, [sp, #%d]", SLOT_AT);
    op(a, "str r5, [sp, #%d]", SLOT_LEFT);
    sum_window(w);
    requantize(a, &p->filters, p->element == 2);
    op(a, "ldr r4, [sp, #%d]", SLOT_AT);
    op(a, "ldr r5, [sp, #%d]", SLOT_LEFT);
    for (int c = 0; c < lanes; c++)
        op(a, "str%c r%d, [r4, #%d]", " bh"[p->element], c, c * p -> element);
    op_add(a, 4, 4, p->filters.out_step * p->element);
    cursor_move(a, &w->in, step);
    cursor_move(a, &w->weights, 0);
    op_count_down(a, (Counter){.reg = 5}, pixels);
    op_add(a, IP, IP, min_i32(g->stride_y, g->in_height) * p->pitch - g->out_width * step);
    op(a, "ldr r6, [sp, #%d]", SLOT_ROWS);
    op_count_down(a, (Counter){.reg = 6}, rows);
    cursor_move(a, &w->weights, p->filters.depth * lanes);
    op_add(a, SCALES, SCALES, 4 * BLOCK_SCALES);
    op(a, "ldr r0, [sp, #%d]", SLOT_IN);
    op(a, "adds r0, #%d", lanes * p->element);
    op(a, "str r0, [sp, #%d]", SLOT_IN);
}

const char *dsp_windows(const Fit *fit, const Lines *p) {
    Windows w = {.a = assembly_begin(fit->region, false), .p = p};
    op(&w.a, "mov r14, r2");
    op(&w.a, "ldr r%d, [sp, #%d]", SCALES, assembly_extra(&w.a));
    if (p->filters.weight_zero)
        op_move(&w.a, OFFSET, (int32_t)((uint16_t)-p->filters.weight_zero * 0x10001u));
    loop_groups(&w.a, p->filters.channels, BLOCK_LANES, p->element, convolve_block, &w);
    return assembly_end(&w.a);
}
