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
