/* AVX-512 F, BW, DQ and VL, with VNNI where present. */
#pragma once

#include "select.h"

#ifdef SIMD_AVX512
#include <immintrin.h>

typedef __m512 Vector;
typedef __mmask16 Part;

#define AS_INTS _mm512_castps_si512
#define FROM_INTS _mm512_castsi512_ps

INLINE Vector v_load(const void *from) {
    return _mm512_loadu_ps((const float *)from);
}

INLINE void v_store(void *to, Vector v) {
    _mm512_storeu_ps((float *)to, v);
}

INLINE Vector vf_splat(float x) {
    return _mm512_set1_ps(x);
}

INLINE Vector vi_splat(int32_t x) {
    return FROM_INTS(_mm512_set1_epi32(x));
}

INLINE Vector vf_add(Vector a, Vector b) {
    return _mm512_add_ps(a, b);
}

INLINE Vector vf_sub(Vector a, Vector b) {
    return _mm512_sub_ps(a, b);
}

INLINE Vector vf_mul(Vector a, Vector b) {
    return _mm512_mul_ps(a, b);
}

INLINE Vector vf_div(Vector a, Vector b) {
    return _mm512_div_ps(a, b);
}

INLINE Vector vf_min(Vector a, Vector b) {
    return _mm512_min_ps(a, b);
}

INLINE Vector vf_max(Vector a, Vector b) {
    return _mm512_max_ps(a, b);
}

INLINE Vector vf_sqrt(Vector a) {
    return _mm512_sqrt_ps(a);
}

INLINE Vector vf_fma(Vector a, Vector b, Vector c) {
    return _mm512_fmadd_ps(a, b, c);
}

INLINE Vector vf_from_int(Vector a) {
    return _mm512_cvtepi32_ps(AS_INTS(a));
}

INLINE Vector vi_from_float(Vector a) {
    return FROM_INTS(_mm512_cvttps_epi32(a));
}

INLINE Vector vi_add(Vector a, Vector b) {
    return FROM_INTS(_mm512_add_epi32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector vi_sub(Vector a, Vector b) {
    return FROM_INTS(_mm512_sub_epi32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector vi_mul(Vector a, Vector b) {
    return FROM_INTS(_mm512_mullo_epi32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector vi_min(Vector a, Vector b) {
    return FROM_INTS(_mm512_min_epi32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector vi_max(Vector a, Vector b) {
    return FROM_INTS(_mm512_max_epi32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector vi_shift_left(Vector a, int32_t bits) {
    return FROM_INTS(_mm512_sllv_epi32(AS_INTS(a), _mm512_set1_epi32(bits)));
}

INLINE Vector vi_shift_right_each(Vector a, Vector bits) {
    return FROM_INTS(_mm512_srav_epi32(AS_INTS(a), AS_INTS(bits)));
}

INLINE Vector vi_shift_right(Vector a, int32_t bits) {
    return vi_shift_right_each(a, vi_splat(bits));
}

INLINE Vector v_and(Vector a, Vector b) {
    return _mm512_and_ps(a, b);
}

INLINE Vector v_xor(Vector a, Vector b) {
    return _mm512_xor_ps(a, b);
}

INLINE Part v_part(int32_t lanes) {
    return (Part)((1u << clamp_i32(lanes, 0, 16)) - 1);
}

INLINE Vector v_load_part(const void *from, Part part) {
    return _mm512_maskz_loadu_ps(part, from);
}

INLINE void v_store_part(void *to, Vector v, Part part) {
    _mm512_mask_storeu_ps(to, part, v);
}

INLINE Vector v_load_bytes(const void *from, int32_t count) {
    return FROM_INTS(_mm512_maskz_loadu_epi8(~(uint64_t)0 >> (64 - count), from));
}

INLINE Vector vi_load_i8(const void *from, Part part) {
    return FROM_INTS(_mm512_cvtepi8_epi32(_mm_maskz_loadu_epi8(part, from)));
}

INLINE void vi_store_i8(void *to, Vector v, Part part) {
    _mm_mask_storeu_epi8(to, part, _mm512_cvtepi32_epi8(AS_INTS(v)));
}

INLINE Vector vi_load_i16(const void *from, Part part) {
    return FROM_INTS(_mm512_cvtepi16_epi32(_mm256_maskz_loadu_epi16(part, from)));
}

INLINE void vi_store_i16(void *to, Vector v, Part part) {
    _mm256_mask_storeu_epi16(to, part, _mm512_cvtepi32_epi16(AS_INTS(v)));
}

INLINE Vector vf_load_f16(const void *from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)from));
}

INLINE Vector v_gather(const void *table, Vector offsets) {
/* Unoptimised, GCC's intrinsic is a macro that draws this warning. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"
    return _mm512_i32gather_ps(AS_INTS(offsets), table, 1);
#pragma GCC diagnostic pop
}

/* For each half of a word, the pair of entries that holds the one for its low byte. */
INLINE __m512i entry_pairs(const uint8_t *table, __m512i halves) {
    const __m512i pair = _mm512_srli_epi16(halves, 1);
    return _mm512_mask_blend_epi16(
        _mm512_test_epi16_mask(halves, _mm512_set1_epi16(128)),
        _mm512_permutex2var_epi16(AS_INTS(v_load(table)), pair, AS_INTS(v_load(table + 64))),
        _mm512_permutex2var_epi16(AS_INTS(v_load(table + 128)), pair,
                                  AS_INTS(v_load(table + 192))));
}

INLINE Vector v_lookup_bytes(const void *table, Vector v) {
    const __m512i x = AS_INTS(v);
    __m512i even = entry_pairs((const uint8_t *)table, x);
    __m512i odd = entry_pairs((const uint8_t *)table, _mm512_srli_epi16(x, 8));
    even = _mm512_mask_srli_epi16(even, _mm512_test_epi16_mask(x, _mm512_set1_epi16(1)), even, 8);
    odd = _mm512_mask_slli_epi16(odd, _mm512_testn_epi16_mask(x, _mm512_set1_epi16(256)), odd, 8);
    return FROM_INTS(_mm512_mask_blend_epi8(0xaaaaaaaaaaaaaaaau, even, odd));
}

INLINE Vector v_by_sign(Vector sign, Vector negative, Vector positive) {
    return _mm512_mask_blend_ps(_mm512_movepi32_mask(AS_INTS(sign)), positive, negative);
}

INLINE Vector v_swap(Vector v, int distance) {
    return distance == 1   ? _mm512_permute_ps(v, 0xb1)
           : distance == 2 ? _mm512_permute_ps(v, 0x4e)
           : distance == 4 ? _mm512_shuffle_f32x4(v, v, 0xb1)
                           : _mm512_shuffle_f32x4(v, v, 0x4e);
}

INLINE Vector v_alternate(Vector a, Vector b, int odd) {
    __m512i even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    return _mm512_permutex2var_ps(a, _mm512_add_epi32(even, _mm512_set1_epi32(odd)), b);
}

INLINE Vector v_permute(Vector v, Vector lanes) {
    return _mm512_permutexvar_ps(AS_INTS(lanes), v);
}

INLINE Vector v_splat_pair(const void *from) {
    double pair;
    memcpy(&pair, from, sizeof pair);
    return _mm512_castpd_ps(_mm512_set1_pd(pair));
}

INLINE Vector vi_mul_q31(Vector a, Vector b) {
    __m512i factor = AS_INTS(b), half = _mm512_set1_epi64(1 << 30);
    __m512i even = _mm512_add_epi64(_mm512_mul_epi32(AS_INTS(a), factor), half);
    __m512i odd = _mm512_add_epi64(
        _mm512_mul_epi32(_mm512_srli_epi64(AS_INTS(a), 32), _mm512_srli_epi64(factor, 32)), half);
    return FROM_INTS(
        _mm512_mask_blend_epi32(0xaaaa, _mm512_srli_epi64(even, 31), _mm512_slli_epi64(odd, 1)));
}

INLINE Vector v_keep(Vector v, Part part, Vector others) {
    return _mm512_mask_blend_ps(part, others, v);
}

INLINE int vi_any_less(Vector a, Vector b) {
    return _mm512_cmplt_epi32_mask(AS_INTS(a), AS_INTS(b)) != 0;
}

INLINE Vector vf_fma_down(Vector a, Vector b, Vector c) {
    return _mm512_fmadd_round_ps(a, b, c, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

INLINE Vector vf_add_down(Vector a, Vector b) {
    return _mm512_add_round_ps(a, b, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

INLINE uint64_t rounding_down(void) {
    return 0;
}

INLINE void rounding_restore(uint64_t mode) {
    (void)mode;
}

INLINE void v_store_interleaved(uint8_t *to, const Vector rows[4]) {
    /* Unpacking works within 128 bits, so first deal the words out to where it wants them. */
    __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), r[4];
    UNROLL
    for (int i = 0; i < 4; i++) r[i] = _mm512_permutexvar_epi32(order, AS_INTS(rows[i]));
    __m512i low01 = _mm512_unpacklo_epi8(r[0], r[1]), high01 = _mm512_unpackhi_epi8(r[0], r[1]);
    __m512i low23 = _mm512_unpacklo_epi8(r[2], r[3]), high23 = _mm512_unpackhi_epi8(r[2], r[3]);
    v_store(to, FROM_INTS(_mm512_unpacklo_epi16(low01, low23)));
    v_store(to + VECTOR_BYTES, FROM_INTS(_mm512_unpackhi_epi16(low01, low23)));
    v_store(to + 2 * VECTOR_BYTES, FROM_INTS(_mm512_unpacklo_epi16(high01, high23)));
    v_store(to + 3 * VECTOR_BYTES, FROM_INTS(_mm512_unpackhi_epi16(high01, high23)));
}

INLINE Vector v_widen(Vector bytes) {
    return FROM_INTS(_mm512_cvtepi8_epi16(_mm512_castsi512_si256(AS_INTS(bytes))));
}

INLINE Vector vi_dot_wide(Vector sum, Vector a, Vector b) {
#ifdef __GNUC__
    /* With intrinsics, GCC makes all a tile's products first, and spills its sums. */
    Vector product;
    __asm__ volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                     : "+v"(sum), "=&v"(product)
                     : "v"(a), "v"(b));
    return sum;
#else
    return vi_add(sum, FROM_INTS(_mm512_madd_epi16(AS_INTS(a), AS_INTS(b))));
#endif
}

INLINE Vector vi_dot(Vector sum, Vector a, Vector b) {
#if defined(__AVX512VNNI__) && defined(__GNUC__)
    /* With the intrinsic, GCC copies every sum twice in each step. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    __m512i x = AS_INTS(a), w = AS_INTS(b);
    __m512i even = _mm512_madd_epi16(_mm512_and_si512(x, _mm512_set1_epi16(255)),
                                     _mm512_srai_epi16(_mm512_slli_epi16(w, 8), 8));
    __m512i odd = _mm512_madd_epi16(_mm512_srli_epi16(x, 8), _mm512_srai_epi16(w, 8));
    return vi_add(sum, FROM_INTS(_mm512_add_epi32(even, odd)));
#endif
}
#endif
