/* AArch64 NEON, with the dot product extension where present. */
#pragma once

#include "select.h"

#ifdef SIMD_NEON
#include <arm_neon.h>

typedef float32x4_t Vector;
typedef int32_t Part;

#define AS_INTS vreinterpretq_s32_f32
#define FROM_INTS vreinterpretq_f32_s32

INLINE Vector v_load(const void *from) {
    return vreinterpretq_f32_u8(vld1q_u8((const uint8_t *)from));
}

INLINE void v_store(void *to, Vector v) {
    vst1q_u8((uint8_t *)to, vreinterpretq_u8_f32(v));
}

INLINE Vector vf_splat(float x) {
    return vdupq_n_f32(x);
}

INLINE Vector vi_splat(int32_t x) {
    return FROM_INTS(vdupq_n_s32(x));
}

INLINE Vector vf_add(Vector a, Vector b) {
    return vaddq_f32(a, b);
}

INLINE Vector vf_sub(Vector a, Vector b) {
    return vsubq_f32(a, b);
}

INLINE Vector vf_mul(Vector a, Vector b) {
    return vmulq_f32(a, b);
}

INLINE Vector vf_div(Vector a, Vector b) {
    return vdivq_f32(a, b);
}

INLINE Vector vf_min(Vector a, Vector b) {
    return vminq_f32(a, b);
}

INLINE Vector vf_max(Vector a, Vector b) {
    return vmaxq_f32(a, b);
}

INLINE Vector vf_sqrt(Vector a) {
    return vsqrtq_f32(a);
}

INLINE Vector vf_fma(Vector a, Vector b, Vector c) {
    return vfmaq_f32(c, a, b);
}

INLINE Vector vf_from_int(Vector a) {
    return vcvtq_f32_s32(AS_INTS(a));
}

INLINE Vector vi_from_float(Vector a) {
    return FROM_INTS(vcvtq_s32_f32(a));
}

INLINE Vector vi_add(Vector a, Vector b) {
    return FROM_INTS(vaddq_s32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector vi_sub(Vector a, Vector b) {
    return FROM_INTS(vsubq_s32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector vi_mul(Vector a, Vector b) {
    return FROM_INTS(vmulq_s32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector vi_min(Vector a, Vector b) {
    return FROM_INTS(vminq_s32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector vi_max(Vector a, Vector b) {
    return FROM_INTS(vmaxq_s32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector v_and(Vector a, Vector b) {
    return FROM_INTS(vandq_s32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector v_xor(Vector a, Vector b) {
    return FROM_INTS(veorq_s32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector vi_shift_left(Vector a, int32_t bits) {
    return FROM_INTS(vshlq_s32(AS_INTS(a), vdupq_n_s32(bits)));
}

INLINE Vector vi_shift_right(Vector a, int32_t bits) {
    return vi_shift_left(a, -bits);
}

INLINE Vector vi_shift_right_each(Vector a, Vector bits) {
    return FROM_INTS(vshlq_s32(AS_INTS(a), vnegq_s32(AS_INTS(bits))));
}

INLINE Part v_part(int32_t lanes) {
    return lanes;
}

INLINE Vector v_load_part(const void *from, Part part) {
    if (USUALLY(part >= 4)) return v_load(from);
    const float *words = (const float *)from;
    Vector v = vf_splat(0);
    if (part > 0) v = vld1q_lane_f32(words, v, 0);
    if (part > 1) v = vld1q_lane_f32(words + 1, v, 1);
    return part > 2 ? vld1q_lane_f32(words + 2, v, 2) : v;
}

INLINE void v_store_part(void *to, Vector v, Part part) {
    float *words = (float *)to;
    if (USUALLY(part >= 4)) {
        v_store(to, v);
        return;
    }
    if (part > 0) vst1q_lane_f32(words, v, 0);
    if (part > 1) vst1q_lane_f32(words + 1, v, 1);
    if (part > 2) vst1q_lane_f32(words + 2, v, 2);
}

INLINE Vector v_load_bytes(const void *from, int32_t count) {
    uint8_t bytes[16] = {0};
    memcpy(bytes, from, (size_t)count);
    return v_load(bytes);
}

INLINE Vector vi_load_i8(const void *from, Part part) {
    return FROM_INTS(vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(bytes_get(from, part, 4))))));
}

INLINE void vi_store_i8(void *to, Vector v, Part part) {
    uint8x8_t low = vqtbl1_u8(vreinterpretq_u8_f32(v), vcreate_u8(0x0c080400));
    bytes_put(to, vget_lane_u32(vreinterpret_u32_u8(low), 0), part, 4);
}

INLINE Vector vi_load_i16(const void *from, Part part) {
    return FROM_INTS(vmovl_s16(vcreate_s16(bytes_get(from, 2 * min_i32(part, 4), 8))));
}

INLINE void vi_store_i16(void *to, Vector v, Part part) {
    bytes_put(to, vget_lane_u64(vreinterpret_u64_s16(vmovn_s32(AS_INTS(v))), 0),
              2 * min_i32(part, 4), 8);
}

INLINE Vector vf_load_f16(const void *from) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16((const uint16_t *)from)));
}

INLINE Vector v_gather(const void *table, Vector offsets) {
    int32_t words[4];
    v_store(words, offsets);
    UNROLL
    for (int n = 0; n < 4; n++) memcpy(words + n, (const uint8_t *)table + words[n], 4);
    return v_load(words);
}

INLINE Vector v_lookup_bytes(const void *table, Vector v) {
    uint8x16_t x = vreinterpretq_u8_f32(v), found = x;
    UNROLL
    for (int k = 0; k < 4; k++) {
        found = vqtbx4q_u8(found, vld1q_u8_x4((const uint8_t *)table + 64 * k), x);
        x = vsubq_u8(x, vdupq_n_u8(64));
    }
    return vreinterpretq_f32_u8(found);
}

INLINE Vector v_by_sign(Vector sign, Vector negative, Vector positive) {
    return vbslq_f32(vcltzq_s32(AS_INTS(sign)), negative, positive);
}

INLINE Vector v_swap(Vector v, int distance) {
    return distance == 1 ? vrev64q_f32(v) : vextq_f32(v, v, 2);
}

INLINE Vector v_alternate(Vector a, Vector b, int odd) {
    return odd ? vuzp2q_f32(a, b) : vuzp1q_f32(a, b);
}

INLINE Vector v_permute(Vector v, Vector lanes) {
    int32x4_t bytes = vmlaq_n_s32(vdupq_n_s32(0x03020100), AS_INTS(lanes), 0x04040404);
    return vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(v), vreinterpretq_u8_s32(bytes)));
}

INLINE Vector v_splat_pair(const void *from) {
    double pair;
    memcpy(&pair, from, sizeof pair);
    return vreinterpretq_f32_f64(vdupq_n_f64(pair));
}

INLINE Vector vi_mul_q31(Vector a, Vector b) {
    return FROM_INTS(vqrdmulhq_s32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector v_keep(Vector v, Part part, Vector others) {
    const int32x4_t lanes = {0, 1, 2, 3};
    return vbslq_f32(vcltq_s32(lanes, vdupq_n_s32(part)), v, others);
}

INLINE int vi_any_less(Vector a, Vector b) {
    return vmaxvq_u32(vcltq_s32(AS_INTS(a), AS_INTS(b))) != 0;
}

INLINE Vector vf_fma_down(Vector a, Vector b, Vector c) {
    return vf_fma(a, b, c);
}

INLINE Vector vf_add_down(Vector a, Vector b) {
    return vf_add(a, b);
}

INLINE void rounding_restore(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

INLINE uint64_t rounding_down(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    rounding_restore((mode & ~((uint64_t)3 << 22)) | (uint64_t)2 << 22);
    return mode;
}

INLINE void v_store_interleaved(uint8_t *to, const Vector rows[4]) {
    uint8x16x4_t bytes;
    UNROLL
    for (int i = 0; i < 4; i++) bytes.val[i] = vreinterpretq_u8_f32(rows[i]);
    vst4q_u8(to, bytes);
}

INLINE Vector vi_dot(Vector sum, Vector a, Vector b) {
    int8x16_t x = vreinterpretq_s8_f32(a), w = vreinterpretq_s8_f32(b);
#ifdef __ARM_FEATURE_DOTPROD
    return FROM_INTS(vdotq_s32(AS_INTS(sum), x, w));
#else
    int32x4_t low = vpaddlq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(w)));
    return vi_add(sum, FROM_INTS(vpaddq_s32(low, vpaddlq_s16(vmull_high_s8(x, w)))));
#endif
}
#endif
