/* What the lowerings of convolutions share: packed weights, the epilogue's table, and staging. */
#pragma once

#include "backend/vector/vector.h"

/* A convolution as the vector kernels see it. */
typedef struct {
    Lowering *l;
    const Build *build;
    const Tensor *in, *weights, *bias;
    const Window *window;
    Geometry geometry;
    bool ints;
    /* Of a staged element, and of a packed weight. Below 4, an int16 is staged as two digits. */
    int32_t size;
    int32_t out_height, in_channels, channels, groups;
    int32_t taps; /* the weights of one output channel */
    /* An 8-bit weight less its zero point may not fit a byte. It is the sum of this many that do.
     */
    int32_t terms;
    /* This many neighbouring pixels count as one, with all their channels, to fill the vectors. */
    int32_t bundle;
} Filters;

/* False if the packed weights would be unreasonably large. */
bool filters_open(Filters *f, const Problem *p);
/* One term of an output channel's `taps` weights, of `size` bytes each. They may be put in `spare`.
 */
const void *filters_of_channel(const Filters *f, int32_t channel, int32_t term, void *spare);

/* Of an output channel's 8-bit weights, as they are stored. */
int64_t filters_sum(const Filters *f, int32_t channel);

/* A panel's weights. `fill` writes one bundled channel's words, over zeros. Float weights that take
 * a word each keep their order, so deferred ones are packed without it. It is NULL where the words
 * are the weights as they are stored. */
typedef void FillWords(const Filters *f, int32_t channel, void *spare, uint8_t *words);

typedef struct {
    const Filters *filters;
    FillWords *fill;
    int32_t words;
    uint32_t *packed, *next;
    int64_t count;
    Region *temporaries;
    uint32_t *rows;
    void *spare;
} Packer;

Packer packer_begin(const Filters *f, FillWords *fill, int64_t vectors, int32_t words);
/* Appends the bundled channels [first, first + count) as [word][lane], up to a whole block. */
void packer_add(Packer *p, int32_t first, int32_t count);
/* The same for a paired panel, whose words come in runs. */
void packer_add_pairs(Packer *p, int32_t first, int32_t count, int32_t run_words);
const void *packer_end(Packer *p);
/* All bundled channels, as [block][word][lane]. */
const void *filters_pack_by_block(const Filters *f, FillWords *fill, int32_t words);

/* The table for `groups` runs of bundled channels, each starting a block. Absorbs the followers
 * that the epilogue can do; a residual only if `skip` is there to receive it. */
Epilogue filters_epilogue(const Filters *f, int32_t groups, const Tensor **skip);

/* Lays `count` rows of `bytes` side by side, as [piece][row] with `width` places for rows, in
 * pieces of `piece` bytes. What they do not fill is left as it is. */
void interleave_pieces(uint8_t *to, int64_t width, const uint8_t *rows, int64_t count,
                       int64_t bytes, int32_t piece);

/* Where a chunk's windows lie, in bytes. */
typedef struct {
    int64_t pixel; /* one input pixel */
    int64_t row;   /* from one output row's windows to the next's */
    int64_t halo;  /* what the last row's windows need beyond that */
} Spacing;

/* The bytes of a staged row, at `pixel` bytes each. */
int64_t staging_pitch(const Filters *f, int64_t pixel);
/* For input that is staged row for row. */
Spacing staging_of_rows(const Filters *f);
/* Whether even one output row's scratch would be unreasonably large. */
bool staging_too_large(Spacing spacing);
/* Fills in all but the runs, for chunks of about `pixels` bundled pixels. */
void staging_plan(const Filters *f, Staging *s, Spacing spacing, int64_t pixels, bool copies);
