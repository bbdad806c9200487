/* Copies runs of bytes into working memory, in the form that an inner loop reads. */
#pragma once

#include "routine.h"

/* The last two make two words of each four int8 values, for the two-way multiply of the DSP
 * extension; dsp.h explains them. */
enum { GATHER_BYTES, GATHER_SPLIT, GATHER_PAIRED };

/* Runs of `bytes` land `to_step` apart. */
#define GATHERING_FIELDS(X) \
    X(Constant, routine)    \
    X(int32_t, bytes)       \
    X(int32_t, to_step)     \
    X(int32_t, form)
typedef struct {
    GATHERING_FIELDS(FIELD)
} Gathering;

typedef void GatherRoutine(const void *from, void *to, int32_t from_step, int32_t count);

/* At any address. */
INLINE uint32_t load_word(const void *from) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

/* Bytes 0 and 2, as an int16 pair. */
INLINE uint32_t even_bytes(uint32_t word) {
#if defined(INGOT_DSP)
    __asm__("sxtb16 %0, %1" : "=r"(word) : "r"(word));
    return word;
#else
    return (word & 0x00ff00ffu) | (word & 0x00800080u) * 0x1feu;
#endif
}

INLINE void widen_word(uint32_t word, int32_t form, uint32_t *wide) {
    uint32_t biased = word ^ 0x00800080u;
    wide[0] = form == GATHER_PAIRED ? ~biased | 0xff00ff00u : even_bytes(word);
    wide[1] = form == GATHER_PAIRED ? biased : even_bytes(word >> 8);
}

INLINE void gather_words(const uint8_t *from, uint32_t *to, int32_t bytes, int32_t form) {
    for (int32_t i = 0; i < bytes; i += 4, to += 2) widen_word(load_word(from + i), form, to);
}

STAND_IN void gather_in_c(const Gathering *g, const uint8_t *from, int32_t from_step, uint8_t *to,
                          int32_t count) {
    const int32_t bytes = g->bytes, to_step = g->to_step, form = g->form;
    for (int32_t i = 0; i < count; i++) {
        const uint8_t *source = from + i * from_step;
        uint8_t *run = to + i * to_step;
        if (form != GATHER_BYTES)
            gather_words(source, (uint32_t *)(void *)run, bytes, form);
        else if (bytes < 8)
            for (int32_t j = 0; j < bytes; j++) run[j] = source[j];
        else
            memcpy(run, source, (size_t)bytes);
    }
}

INLINE void gather_runs(const Gathering *g, const uint8_t *from, int32_t from_step, uint8_t *to,
                        int32_t count) {
    if (can_call(g->routine))
        AS_FUNCTION(GatherRoutine, g->routine)(from, to, from_step, count);
    else
        gather_in_c(g, from, from_step, to, count);
}
