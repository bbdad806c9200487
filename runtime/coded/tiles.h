/* Convolutions whose weights are decoded a tile of output channels at a time. A tile is written to
 * working memory just as one of the kernels of ../mcu would find it in flash, and that kernel then
 * computes those channels for the whole band. */
#pragma once

#include "../mcu/blocks.h"
#include "../mcu/dsp.h"
#include "matrix.h"

/* A tile of an int8 layer is runs of words, by turns `plain` ones (biases and factors) and coded
 * ones. `runs` has their lengths, which all tiles share. */
#define CODED_WORDS_FIELDS(X) \
    X(Codes, codes)           \
    X(Constant, plain)        \
    X(Constant, runs)         \
    X(int32_t, tile_words)    \
    X(int32_t, all_words)     \
    X(int32_t, scale_step)
typedef struct {
    CODED_WORDS_FIELDS(FIELD)
} CodedWords;

/* `strips` is for a full tile. A smaller last one has routines of its own. */
#define CODED_STRIPS_FIELDS(X) \
    X(Strips, strips)          \
    X(Rows, tile)              \
    X(int32_t, channels)       \
    X(Constant, last_tiles)    \
    X(Constant, last_singles)  \
    X(CodedFloats, floats)     \
    X(CodedWords, words)
typedef struct {
    CODED_STRIPS_FIELDS(FIELD)
} CodedStrips;

/* A depthwise layer's weights are few beside its rows, and are one tile of `places` channels. */
#define CODED_LINES_FIELDS(X) \
    X(Lines, lines)           \
    X(Rows, tile)             \
    X(int32_t, places)        \
    X(CodedFloats, floats)
typedef struct {
    CODED_LINES_FIELDS(FIELD)
} CodedLines;

/* The same two, with their weights in a matrix in place of `floats`. */
#define MATRIX_STRIPS_FIELDS(X) \
    X(CodedStrips, coded)       \
    X(CodedMatrix, matrix)
typedef struct {
    MATRIX_STRIPS_FIELDS(FIELD)
} MatrixStrips;

#define MATRIX_LINES_FIELDS(X) \
    X(CodedLines, coded)       \
    X(CodedMatrix, matrix)
typedef struct {
    MATRIX_LINES_FIELDS(FIELD)
} MatrixLines;

/* The channels [first, end), which the reader has reached. */
DECODER void decode_floats(const CodedFloats *f, CodeReader *reader, int32_t first, int32_t end,
                           float *to) {
    CodeReader r = *reader;
    for (int32_t c = first; c < end; c += CODE_LANES) {
        const FourFloats scale = {coded_scale(f, c), coded_scale(f, c + 1), coded_scale(f, c + 2),
                                  coded_scale(f, c + 3)};
        for (int32_t i = 0; i < CODE_LANES; i++) *to++ = f->biases ? f->biases[c + i] : 0;
        const float *last = to + f->depth * CODE_LANES;
        if (r.bits == HALF_BITS && !f->scales) {
            for (; to != last; to += CODE_LANES) {
                const FourFloats w = next_floats(&r, 1);
                to[0] = w.a, to[1] = w.b, to[2] = w.c, to[3] = w.d;
            }
        } else if (r.bits == HALF_BITS) {
            for (; to != last; to += CODE_LANES) {
                const FourFloats w = next_floats(&r, 1);
                to[0] = w.a * scale.a, to[1] = w.b * scale.b;
                to[2] = w.c * scale.c, to[3] = w.d * scale.d;
            }
        }
        for (; to != last; to += CODE_LANES) {
            const FourFloats w = next_floats(&r, 0);
            to[0] = w.a * scale.a, to[1] = w.b * scale.b;
            to[2] = w.c * scale.c, to[3] = w.d * scale.d;
        }
        if (!f->offsets) continue;
        const FourFloats offset = {f->offsets[c], f->offsets[c + 1], f->offsets[c + 2],
                                   f->offsets[c + 3]};
        for (float *w = to - f->depth * CODE_LANES; w != to; w += CODE_LANES)
            w[0] += offset.a, w[1] += offset.b, w[2] += offset.c, w[3] += offset.d;
    }
    *reader = r;
}

/* Returns where the next tile's plain words start. */
DECODER const uint32_t *decode_words(const uint16_t *runs, const uint32_t *plain,
                                     CodeReader *reader, uint32_t *to, int32_t count) {
    CodeReader r = *reader;
    for (const uint32_t *end = to + count; to != end; runs += 2) {
        for (int32_t n = min_i32(runs[0], (int32_t)(end - to)); n > 0; n--) *to++ = *plain++;
        for (int32_t n = min_i32(runs[1], (int32_t)(end - to)); n > 0; n--) *to++ = next_values(&r);
    }
    *reader = r;
    return plain;
}

enum { TILE_OF_WORDS, TILE_OF_FLOATS, TILE_OF_MATRIX };

INLINE void convolve_tiles(const CodedStrips *p, uint8_t *arena, int32_t begin, int32_t end,
                           int32_t form, StripsKernel *kernel) {
    const int32_t floats = form != TILE_OF_WORDS;
    const CodedWords *w = &p->words;
    const int32_t step = p->strips.filters.channels, bytes = step * (floats ? 4 : 1);
    const uint32_t *plain = w->plain;
    void *tile = rows_out(arena, &p->tile, 0);
    CodeReader reader = code_reader(floats ? &p->floats.codes : &w->codes);
    Strips s = p->strips;
    s.filters.weights = tile;
    for (int32_t first = 0, words = w->all_words; first < p->channels; first += step) {
        if (p->channels % step && first + step > p->channels) {
            s.filters.channels = p->channels - first;
            s.tiles = p->last_tiles;
            s.singles = p->last_singles;
        }
        if (form == TILE_OF_MATRIX)
            decode_rows(&((const MatrixStrips *)p)->matrix, first, first + s.filters.channels,
                        tile);
        else if (floats)
            decode_floats(&p->floats, &reader, first, first + s.filters.channels, tile);
        else
            plain = decode_words(w->runs, plain, &reader, tile, min_i32(w->tile_words, words));
        kernel(&s, arena, begin, end);
        words -= w->tile_words;
        s.out.offset += bytes;
        s.skip.offset += bytes;
        if (w->scale_step) s.filters.scales += w->scale_step;
    }
}

KERNEL void conv_coded_f32(const CodedStrips *p, uint8_t *arena, int32_t begin, int32_t end) {
    convolve_tiles(p, arena, begin, end, TILE_OF_FLOATS, conv_blocks_f32);
}

KERNEL void conv_matrix_f32(const MatrixStrips *p, uint8_t *arena, int32_t begin, int32_t end) {
    convolve_tiles(&p->coded, arena, begin, end, TILE_OF_MATRIX, conv_blocks_f32);
}

KERNEL void conv_coded_i8(const CodedStrips *p, uint8_t *arena, int32_t begin, int32_t end) {
    convolve_tiles(p, arena, begin, end, TILE_OF_WORDS, conv_blocks_i8);
}

KERNEL void conv_coded_dsp(const CodedStrips *p, uint8_t *arena, int32_t begin, int32_t end) {
    convolve_tiles(p, arena, begin, end, TILE_OF_WORDS, conv_dsp_i8);
}

KERNEL void conv_coded_helium(const CodedStrips *p, uint8_t *arena, int32_t begin, int32_t end) {
    convolve_tiles(p, arena, begin, end, TILE_OF_WORDS, conv_helium_i8);
}

KERNEL void depthwise_coded_f32(const CodedLines *p, uint8_t *arena, int32_t begin, int32_t end) {
    float *tile = rows_out(arena, &p->tile, 0);
    CodeReader reader = code_reader(&p->floats.codes);
    Lines lines = p->lines;
    decode_floats(&p->floats, &reader, 0, p->places, tile);
    lines.filters.weights = tile;
    depthwise_blocks_f32(&lines, arena, begin, end);
}

KERNEL void depthwise_matrix_f32(const MatrixLines *p, uint8_t *arena, int32_t begin, int32_t end) {
    float *tile = rows_out(arena, &p->coded.tile, 0);
    Lines lines = p->coded.lines;
    decode_rows(&p->matrix, 0, p->coded.places, tile);
    lines.filters.weights = tile;
    depthwise_blocks_f32(&lines, arena, begin, end);
}
