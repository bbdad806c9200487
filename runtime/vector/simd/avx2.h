/* AVX2 with FMA. */
#pragma once

#include "select.h"

#ifdef SIMD_AVX2
#include <immintrin.h>

typedef __m256 Vector;
typedef int32_t Part;

#define AS_INTS _mm256_castps_si256
#define FROM_INTS _mm256_castsi256_ps

INLINE Vector v_load(const void *from) {
    return _mm256_loadu_ps((const float *)from);
}

INLINE void v_store(void *to, Vector v) {
    _mm256_storeu_ps((float *)to, v);
}

INLINE Vector vf_splat(float x) {
    return _mm256_set1_ps(x);
}

INLINE Vector vi_splat(int32_t x) {
    return FROM_INTS(_mm256_set1_epi32(x));
}

INLINE Vector vf_add(Vector a, Vector b) {
    return _mm256_add_ps(a, b);
}

INLINE Vector vf_sub(Vector a, Vector b) {
    return _mm256_sub_ps(a, b);
}

INLINE Vector vf_mul(Vector a, Vector b) {
    return _mm256_mul_ps(a, b);
}

INLINE Vector vf_div(Vector a, Vector b) {
    return _mm256_div_ps(a, b);
}

INLINE Vector vf_min(Vector a, Vector b) {
    return _mm256_min_ps(a, b);
}

INLINE Vector vf_max(Vector a, Vector b) {
    return _mm256_max_ps(a, b);
}

INLINE Vector vf_sqrt(Vector a) {
    return _mm256_sqrt_ps(a);
}

INLINE Vector vf_fma(Vector a, Vector b, Vector c) {
    return _mm256_fmadd_ps(a, b, c);
}

INLINE Vector vf_from_int(Vector a) {
    return _mm256_cvtepi32_ps(AS_INTS(a));
}

INLINE Vector vi_from_float(Vector a) {
    return FROM_INTS(_mm256_cvttps_epi32(a));
}

INLINE Vector vi_add(Vector a, Vector b) {
    return FROM_INTS(_mm256_add_epi32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector vi_sub(Vector a, Vector b) {
    return FROM_INTS(_mm256_sub_epi32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector vi_mul(Vector a, Vector b) {
    return FROM_INTS(_mm256_mullo_epi32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector vi_min(Vector a, Vector b) {
    return FROM_INTS(_mm256_min_epi32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector vi_max(Vector a, Vector b) {
    return FROM_INTS(_mm256_max_epi32(AS_INTS(a), AS_INTS(b)));
}

INLINE Vector vi_shift_left(Vector a, int32_t bits) {
    return FROM_INTS(_mm256_sllv_epi32(AS_INTS(a), _mm256_set1_epi32(bits)));
}

INLINE Vector vi_shift_right_each(Vector a, Vector bits) {
    return FROM_INTS(_mm256_srav_epi32(AS_INTS(a), AS_INTS(bits)));
}

INLINE Vector vi_shift_right(Vector a, int32_t bits) {
    return vi_shift_right_each(a, vi_splat(bits));
}

INLINE Vector v_and(Vector a, Vector b) {
    return _mm256_and_ps(a, b);
}

INLINE Vector v_xor(Vector a, Vector b) {
    return _mm256_xor_ps(a, b);
}

INLINE Part v_part(int32_t lanes) {
    return lanes;
}

INLINE __m256i part_mask(Part part) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(part), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

INLINE Vector v_load_part(const void *from, Part part) {
    if (USUALLY(part >= 8)) return v_load(from);
    return _mm256_maskload_ps((const float *)from, part_mask(part));
}

INLINE void v_store_part(void *to, Vector v, Part part) {
    if (USUALLY(part >= 8))
        v_store(to, v);
    else
        _mm256_maskstore_ps((float *)to, part_mask(part), v);
}

INLINE Vector v_load_bytes(const void *from, int32_t count) {
    if (count == 16) return _mm256_zextps128_ps256(_mm_loadu_ps((const float *)from));
    uint8_t bytes[32] = {0};
    memcpy(bytes, from, (size_t)count);
    return v_load(bytes);
}

INLINE Vector vi_load_i8(const void *from, Part part) {
    return FROM_INTS(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128((int64_t)bytes_get(from, part, 8))));
}

INLINE void vi_store_i8(void *to, Vector v, Part part) {
    __m256i order = _mm256_setr_epi32(0x0c080400, -1, -1, -1, -1, 0x0c080400, -1, -1);
    __m256i low = _mm256_shuffle_epi8(AS_INTS(v), order);
    __m128i both = _mm_or_si128(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
    bytes_put(to, (uint64_t)_mm_cvtsi128_si64(both), part, 8);
}

INLINE Vector vi_load_i16(const void *from, Part part) {
    if (USUALLY(part >= 8))
        return FROM_INTS(_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)from)));
    const uint64_t low = bytes_get(from, 2 * part, 8),
                   high = part > 4 ? bytes_get((const uint8_t *)from + 8, 2 * part - 8, 8) : 0;
    return FROM_INTS(_mm256_cvtepi16_epi32(_mm_set_epi64x((int64_t)high, (int64_t)low)));
}

INLINE void vi_store_i16(void *to, Vector v, Part part) {
    __m256i low = _mm256_and_si256(AS_INTS(v), _mm256_set1_epi32(0xffff));
    __m128i both = _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
    if (USUALLY(part >= 8)) {
        _mm_storeu_si128((__m128i *)to, both);
        return;
    }
    bytes_put(to, (uint64_t)_mm_cvtsi128_si64(both), 2 * part, 8);
    if (part > 4)
        bytes_put((uint8_t *)to + 8, (uint64_t)_mm_extract_epi64(both, 1), 2 * part - 8, 8);
}

/* Every CPU with AVX2 has this instruction, but its intrinsic needs a compiler flag of its own. */
INLINE Vector vf_load_f16(const void *from) {
    Vector v;
    __asm__("vcvtph2ps %1, %0" : "=x"(v) : "xm"(_mm_loadu_si128((const __m128i *)from)));
    return v;
}

INLINE Vector v_gather(const void *table, Vector offsets) {
    return _mm256_i32gather_ps((const float *)table, AS_INTS(offsets), 1);
}

/* Sixteen entries at a time. The other bytes get their top bit set, which shuffles in a zero. */
INLINE Vector v_lookup_bytes(const void *table, Vector v) {
    __m256i x = AS_INTS(v), found = _mm256_setzero_si256();
    UNROLL
    for (int k = 0; k < 16; k++) {
        __m256i entries = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table + k));
        found = _mm256_or_si256(
            found, _mm256_shuffle_epi8(entries, _mm256_adds_epu8(x, _mm256_set1_epi8(0x70))));
        x = _mm256_sub_epi8(x, _mm256_set1_epi8(16));
    }
    return FROM_INTS(found);
}

INLINE Vector v_by_sign(Vector sign, Vector negative, Vector positive) {
    return _mm256_blendv_ps(positive, negative, sign);
}

INLINE Vector v_swap(Vector v, int distance) {
    return distance == 1   ? _mm256_permute_ps(v, 0xb1)
           : distance == 2 ? _mm256_permute_ps(v, 0x4e)
                           : _mm256_permute2f128_ps(v, v, 1);
}

INLINE Vector v_alternate(Vector a, Vector b, int odd) {
    Vector halves = odd ? _mm256_shuffle_ps(a, b, 0xdd) : _mm256_shuffle_ps(a, b, 0x88);
    return _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(halves), 0xd8));
}

INLINE Vector v_permute(Vector v, Vector lanes) {
    return _mm256_permutevar8x32_ps(v, AS_INTS(lanes));
}

INLINE Vector v_splat_pair(const void *from) {
    double pair;
    memcpy(&pair, from, sizeof pair);
    return _mm256_castpd_ps(_mm256_set1_pd(pair));
}

INLINE Vector vi_mul_q31(Vector a, Vector b) {
    __m256i factor = AS_INTS(b), half = _mm256_set1_epi64x(1 << 30);
    __m256i even = _mm256_add_epi64(_mm256_mul_epi32(AS_INTS(a), factor), half);
    __m256i odd = _mm256_add_epi64(
        _mm256_mul_epi32(_mm256_srli_epi64(AS_INTS(a), 32), _mm256_srli_epi64(factor, 32)), half);
    return FROM_INTS(
        _mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_slli_epi64(odd, 1), 0xaa));
}

INLINE Vector v_keep(Vector v, Part part, Vector others) {
    return v_by_sign(FROM_INTS(part_mask(part)), v, others);
}

INLINE int vi_any_less(Vector a, Vector b) {
    return _mm256_movemask_epi8(_mm256_cmpgt_epi32(AS_INTS(b), AS_INTS(a))) != 0;
}

INLINE Vector vf_fma_down(Vector a, Vector b, Vector c) {
    return vf_fma(a, b, c);
}

INLINE Vector vf_add_down(Vector a, Vector b) {
    return vf_add(a, b);
}

INLINE void rounding_restore(uint64_t mode) {
    uint32_t word = (uint32_t)mode;
    __asm__ volatile("ldmxcsr %0" : : "m"(word) : "memory");
}

INLINE uint64_t rounding_down(void) {
    uint32_t mode = _mm_getcsr();
    rounding_restore((mode & ~0x6000u) | 0x2000u);
    return mode;
}

INLINE void v_store_interleaved(uint8_t *to, const Vector rows[4]) {
    /* Unpacking works within 128 bits, so first deal the words out to where it wants them. */
    __m256i order = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7), r[4];
    UNROLL
    for (int i = 0; i < 4; i++) r[i] = _mm256_permutevar8x32_epi32(AS_INTS(rows[i]), order);
    __m256i low01 = _mm256_unpacklo_epi8(r[0], r[1]), high01 = _mm256_unpackhi_epi8(r[0], r[1]);
    __m256i low23 = _mm256_unpacklo_epi8(r[2], r[3]), high23 = _mm256_unpackhi_epi8(r[2], r[3]);
    v_store(to, FROM_INTS(_mm256_unpacklo_epi16(low01, low23)));
    v_store(to + VECTOR_BYTES, FROM_INTS(_mm256_unpackhi_epi16(low01, low23)));
    v_store(to + 2 * VECTOR_BYTES, FROM_INTS(_mm256_unpacklo_epi16(high01, high23)));
    v_store(to + 3 * VECTOR_BYTES, FROM_INTS(_mm256_unpackhi_epi16(high01, high23)));
}

INLINE Vector v_widen(Vector bytes) {
    return FROM_INTS(_mm256_cvtepi8_epi16(_mm256_castsi256_si128(AS_INTS(bytes))));
}

INLINE Vector vi_dot_wide(Vector sum, Vector a, Vector b) {
    /* With intrinsics, GCC makes all a tile's products first, and spills its sums. */
    Vector product;
    __asm__ volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                     : "+x"(sum), "=&x"(product)
                     : "x"(a), "x"(b));
    return sum;
}

/* In 16 bits, since vpmaddubsw saturates. */
INLINE Vector vi_dot(Vector sum, Vector a, Vector b) {
    __m256i x = AS_INTS(a), w = AS_INTS(b);
    __m256i even = _mm256_madd_epi16(_mm256_and_si256(x, _mm256_set1_epi16(255)),
                                     _mm256_srai_epi16(_mm256_slli_epi16(w, 8), 8));
    __m256i odd = _mm256_madd_epi16(_mm256_srli_epi16(x, 8), _mm256_srai_epi16(w, 8));
    return vi_add(sum, FROM_INTS(_mm256_add_epi32(even, odd)));
}
#endif
