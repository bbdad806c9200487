#include "backend/vector/filters.h"

#include <string.h>

enum { MOST_STAGED_BYTES = 1 << 26, MOST_PACKED_WORDS = 1 << 28 };

static int32_t count_terms(const Tensor *weights) {
    int32_t zero = weights->quant.zero, least = 0, most = 0;
    if (zero == 0) return 1;
    const int8_t *data = tensor_data(weights);
    for (int64_t i = 0, count = tensor_count(weights); i < count; i++) {
        least = MIN(least, data[i] - zero);
        most = MAX(most, data[i] - zero);
    }
    return (int32_t)MAX(1, MAX(div_ceil(most, INT8_MAX), div_ceil(-least, -INT8_MIN)));
}

bool filters_open(Filters *f, const Problem *p) {
    const Conv *c = &p->conv;
    const Build *build = build_of(p);
    *f = (Filters){.l = p->l,
                   .build = build,
                   .in = p->x,
                   .weights = c->weights,
                   .bias = c->bias,
                   .window = &p->window,
                   .geometry = p->geometry,
                   .ints = p->x->type != TYPE_F32,
                   .size = p->x->type == TYPE_F32 ? 4 : 1,
                   .out_height = p->y->shape.dim[1],
                   .in_channels = c->in_channels,
                   .channels = c->channels,
                   .groups = c->groups,
                   .taps = c->taps,
                   .terms = count_terms(c->weights),
                   .bundle = 1};
    int64_t lanes =
        f->channels + (int64_t)(f->groups == f->channels ? 1 : f->groups) * build->lanes;
    return size_mul(lanes, (int64_t)f->taps * f->terms) < MOST_PACKED_WORDS;
}

/* Compilers vectorise a loop whose length they know to be whole vectors. */
static void widen(int16_t *restrict to, const int8_t *restrict from, int32_t count, int16_t zero) {
    const int32_t whole = count & -16;
    for (int32_t i = 0; i < whole; i++) to[i] = (int16_t)(from[i] - zero);
    for (int32_t i = whole; i < count; i++) to[i] = (int16_t)(from[i] - zero);
}

const void *filters_of_channel(const Filters *f, int32_t channel, int32_t term, void *spare) {
    const Tensor *weights = f->weights;
    int64_t first = (int64_t)channel * f->taps;
    if (weights->deferral) {
        tensor_interleave_rows(weights, channel, 1, spare, 1);
        return spare;
    }
    if (weights->type == TYPE_F32) return (const float *)tensor_data(weights) + first;
    const int8_t *stored = (const int8_t *)tensor_data(weights) + first;
    int32_t zero = weights->quant.zero;
    if (!f->ints) {
        float scale = tensor_scale(weights, channel);
        for (int32_t i = 0; i < f->taps; i++)
            ((float *)spare)[i] = (float)(stored[i] - zero) * scale;
        return spare;
    }
    if (f->size == 2) {
        widen(spare, stored, f->taps, (int16_t)zero);
        return spare;
    }
    if (f->size == 4) {
        for (int32_t i = 0; i < f->taps; i++) ((int32_t *)spare)[i] = (int32_t)stored[i];
        return spare;
    }
    if (zero == 0) return stored;
    for (int32_t i = 0; i < f->taps; i++) {
        int32_t rest = stored[i] - zero;
        rest -= clamp_i32(rest, term * INT8_MIN, term * INT8_MAX);
        ((int8_t *)spare)[i] = (int8_t)clamp_i32(rest, INT8_MIN, INT8_MAX);
    }
    return spare;
}

Packer packer_begin(const Filters *f, FillWords *fill, int64_t vectors, int32_t words) {
    Packer p = {.filters = f,
                .fill = fill,
                .words = words,
                .count = vectors * f->build->lanes,
                .temporaries = region_child(f->l->region)};
    p.next = p.packed = region_alloc_aligned(f->l->region, (size_t)p.count * sizeof *p.packed);
    return p;
}

/* The words of `count` channels, a channel after the other, until the next call. */
static const uint32_t *filled(Packer *p, int32_t first, int32_t count) {
    const Filters *f = p->filters;
    if (!p->fill) return (const uint32_t *)tensor_data(f->weights) + (int64_t)first * p->words;
    if (!p->rows) {
        p->rows = NEW_ARRAY(p->temporaries, uint32_t, (int64_t)p->words * f->build->lanes);
        p->spare = NEW_ARRAY(p->temporaries, float, f->taps);
    }
    memset(p->rows, 0, (size_t)count * (size_t)p->words * sizeof *p->rows);
    for (int32_t i = 0; i < count; i++)
        p->fill(f, first + i, p->spare, (uint8_t *)(p->rows + (int64_t)i * p->words));
    return p->rows;
}

static void add_block(Packer *p, int32_t first, int32_t count, uint32_t *to, int64_t width) {
    const uint32_t *rows = filled(p, first, count);
    const int64_t words = p->words;
    if (build_is_native(p->filters->build)) {
        p->filters->build->interleave(to, width, rows, count, p->words);
        return;
    }
    for (int64_t word = 0; word < words; word++)
        for (int64_t i = 0; i < count; i++) to[word * width + i] = rows[i * words + word];
}

void packer_add(Packer *p, int32_t first, int32_t count) {
    const Filters *f = p->filters;
    const int32_t lanes = f->build->lanes;
    const int64_t width = round_up(count, lanes);
    if (f->weights->deferral && p->words == f->taps)
        tensor_interleave_rows(f->weights, first, count, (float *)p->next, width);
    else
        for (int32_t lane = 0; lane < count; lane += lanes)
            add_block(p, first + lane, MIN(lanes, count - lane), p->next + lane, width);
    p->next += width * p->words;
}

void packer_add_pairs(Packer *p, int32_t first, int32_t count, int32_t run_words) {
    const int64_t width = round_up(2 * count, p->filters->build->lanes);
    const int64_t steps = p->words / run_words * div_ceil(run_words, 2);
    for (int32_t i = 0; i < count; i++) {
        const uint32_t *row = filled(p, first + i, 1);
        uint32_t *pair = p->next + 2 * i;
        for (const uint32_t *run = row; run < row + p->words; run += run_words) {
            for (int32_t word = 0; word < run_words; word += 2, pair += width) {
                pair[0] = word + 1 < run_words ? run[word] : 0;
                pair[1] = run[MIN(word + 1, run_words - 1)];
            }
        }
    }
    p->next += width * steps;
}

const void *packer_end(Packer *p) {
    const Filters *f = p->filters;
    region_free(p->temporaries);
    return lower_constant_aligned(f->l, f->ints ? TYPE_I32 : TYPE_F32, p->packed, p->count,
                                  4 * f->build->lanes);
}

const void *filters_pack_by_block(const Filters *f, FillWords *fill, int32_t words) {
    const int32_t lanes = f->build->lanes, channels = f->channels * f->bundle;
    Packer packer = packer_begin(f, fill, div_ceil(channels, lanes) * words, words);
    for (int32_t first = 0; first < channels; first += lanes)
        packer_add(&packer, first, MIN(lanes, channels - first));
    return packer_end(&packer);
}

void interleave_pieces(uint8_t *to, int64_t width, const uint8_t *rows, int64_t count,
                       int64_t bytes, int32_t piece) {
    for (int64_t at = 0; at < bytes; at += piece, to += width * piece)
        for (int64_t i = 0; i < MIN(piece, bytes - at); i++)
            for (int64_t row = 0; row < count; row++)
                to[row * piece + i] = rows[row * bytes + at + i];
}

static int32_t span_of(int32_t taps, int32_t dilation) {
    return (taps - 1) * dilation + 1;
}

int64_t staging_pitch(const Filters *f, int64_t pixel) {
    const Geometry *g = &f->geometry;
    int64_t under_windows =
        (int64_t)(g->out_width - 1) * g->stride_x + span_of(g->width, g->dilation_x);
    return MIN(size_mul(MAX((int64_t)g->pad_left + g->in_width, under_windows), pixel),
               MOST_STAGED_BYTES);
}

Spacing staging_of_rows(const Filters *f) {
    const Geometry *g = &f->geometry;
    int64_t pixel = (int64_t)f->in_channels * f->size, pitch = staging_pitch(f, pixel);
    return (Spacing){pixel, pitch * g->stride_y,
                     pitch * (span_of(g->height, g->dilation_y) - g->stride_y)};
}

bool staging_too_large(Spacing spacing) {
    return spacing.row + MAX(spacing.halo, 0) >= MOST_STAGED_BYTES;
}

/* Chunks are of equal height, and end on a whole tile if a few more rows bring that about. */
static int32_t chunk_rows(const Filters *f, Spacing spacing, int64_t pixels) {
    int64_t width = f->geometry.out_width / f->bundle, height = f->out_height,
            tile = f->build->tile_pixels;
    int64_t rows = f->l->little_ram ? div_ceil(tile, width)
                                    : MAX(div_ceil(pixels, width), spacing.halo / spacing.row);
    rows = div_ceil(height, MAX(height / rows, 1));
    for (int64_t more = rows; more < 2 * rows; more++) {
        if (more * width % tile) continue;
        rows = more;
        break;
    }
    return (int32_t)MIN(MIN(rows, height), MOST_STAGED_BYTES / spacing.row);
}

void staging_plan(const Filters *f, Staging *s, Spacing spacing, int64_t pixels, bool copies) {
    const Geometry *g = &f->geometry;
    s->rows = chunk_rows(f, spacing, pixels);
    s->in_height = g->in_height;
    s->stride = g->stride_y;
    s->pad_top = g->pad_top;
    s->span = span_of(g->height, g->dilation_y);
    s->left_bytes = g->pad_left * f->in_channels * f->size;
    s->row_bytes = g->in_width * f->in_channels * type_size(f->in->type);
    s->pitch = (int32_t)staging_pitch(f, spacing.pixel);
    if (f->in->type == TYPE_I8) memset(&s->padding, f->in->quant.zero, sizeof s->padding);

    int64_t width = g->out_width / f->bundle, count = s->rows * width;
    int32_t *offsets = NEW_ARRAY(f->l->region, int32_t, count);
    for (int64_t y = 0; y < s->rows; y++)
        for (int64_t x = 0; x < width; x++)
            offsets[y * width + x] =
                (int32_t)(y * spacing.row + x * f->bundle * g->stride_x * spacing.pixel);
    s->pixel_offsets = lower_constant(f->l, TYPE_I32, offsets, count);
    /* The last store may be of four vectors. */
    int64_t bytes = s->rows * spacing.row + spacing.halo + 16 * f->build->lanes;
    if (copies) lower_memory(f->l, &s->scratch, ACCESS_SCRATCH, bytes);
}
