#include "backend/mcu/thumb/clamp.h"

static void clamp_to(Assembly *a, int reg, const char *beyond, int32_t bound) {
    op(a, "%s r%d, #%d", bound < 0 ? "cmn" : "cmp", reg, bound < 0 ? -bound : bound);
    op(a, "it %s", beyond);
    op(a, "%s%s r%d, #%d", bound < 0 ? "mvn" : "mov", beyond, reg, bound < 0 ? ~bound : bound);
}

void clamp_register(Assembly *a, int reg, int32_t shift, int32_t low, int32_t high) {
    if (shift)
        op(a, "ssat r%d, #8, r%d, asr #%d", reg, reg, shift);
    else
        op(a, "ssat r%d, #8, r%d", reg, reg);
    if (low > INT8_MIN) clamp_to(a, reg, "lt", low);
    if (high < INT8_MAX) clamp_to(a, reg, "gt", high);
}

void finish_register(Assembly *a, const McuFilters *f, int sum, int bits, int32_t shift,
                     int spare) {
    bool keeps_negatives = f->low < f->zero;
    if (keeps_negatives) op(a, "asr r%d, r%d, #31", spare, sum);
    op(a, "smmla r%d, r%d, r%d, r%d", sum, sum, SCALE_MULTIPLIER, SCALE_ADDEND);
    if (keeps_negatives) op(a, "add r%d, r%d, r%d, lsl #%d", sum, sum, spare, bits - 1);
    if (!shift) op(a, "asr r%d, r%d, r%d", sum, sum, SCALE_SHIFT);
    clamp_register(a, sum, shift, f->low, f->high);
}

/* The multiplier is at least 2^30, so its double is short by 2^32, and adding the sum itself makes
 * up for that. Sums of 64 bits round only once. */
void finish_register_i16(Assembly *a, const McuFilters *f, int sum, int twice, int shift,
                         int spare) {
    op(a, "smmla%s r%d, r%d, r%d, r%d", f->narrow_sums ? "r" : "", sum, sum, twice, sum);
    if (f->narrow_sums && f->low < 0) op(a, "add r%d, r%d, r%d, asr #31", sum, sum, sum);
    op(a, "asrs r%d, r%d, r%d", sum, sum, shift);
    op(a, "adds r%d, #1", sum);
    op(a, f->low ? "ssat r%d, #16, r%d, asr #1" : "usat r%d, #15, r%d, asr #1", sum, sum);
    for (int above = 0; above < 2; above++) {
        if (above ? f->high == INT16_MAX : !f->low || f->low == INT16_MIN) continue;
        op_move(a, spare, above ? f->high : f->low);
        op(a, "cmp r%d, r%d", sum, spare);
        op(a, "it %s", above ? "gt" : "lt");
        op(a, "mov%s r%d, r%d", above ? "gt" : "lt", sum, spare);
    }
}

void clamp_vector_i16(Assembly *a, int vector, int spare, int temporary, int32_t low,
                      int32_t high) {
    for (int above = 0; above < 2; above++) {
        if (above ? high == INT16_MAX : low == INT16_MIN) continue;
        op_move(a, temporary, above ? high : low);
        op(a, "vdup.32 q%d, r%d", spare, temporary);
        op(a, "%s.s32 q%d, q%d, q%d", above ? "vmin" : "vmax", vector, vector, spare);
    }
    op(a, "vqmovnb.s32 q%d, q%d", vector, vector);
}

static void clamp_lanes(Assembly *a, const char *name, int vector, int spare, int32_t bound) {
    op(a, "%s.i32 q%d, #%d", bound < 0 ? "vmvn" : "vmov", spare, bound < 0 ? ~bound : bound);
    op(a, "%s.s32 q%d, q%d, q%d", name, vector, vector, spare);
}

void clamp_vector(Assembly *a, int vector, int spare, int32_t shift, int32_t low, int32_t high) {
    /* VQSHRN would shift and narrow at once, but binutils 2.40 assembles it as VQRSHRN. */
    if (shift) op(a, "vshr.s32 q%d, q%d, #%d", vector, vector, shift);
    if (low == INT8_MIN && high == INT8_MAX) {
        op(a, "vqmovnb.s32 q%d, q%d", vector, vector);
        op(a, "vqmovnb.s16 q%d, q%d", vector, vector);
    } else {
        clamp_lanes(a, "vmax", vector, spare, low);
        clamp_lanes(a, "vmin", vector, spare, high);
    }
}

void round_away_from_zero(Assembly *a, int vector, int spare) {
    op(a, "vshr.s32 q%d, q%d, #31", spare, vector);
    op(a, "vadd.i32 q%d, q%d, q%d", vector, vector, spare);
}
