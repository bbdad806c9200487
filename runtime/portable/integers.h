/* Integers of any width, for the kernels that are rarely hot. A width is a signed type's size in
 * bytes, or 0 for uint8 and bool. */
#pragma once

#include "fixed.h"

INLINE int64_t load_integer(const void *data, int32_t index, int32_t width) {
    return width == 0   ? ((const uint8_t *)data)[index]
           : width == 8 ? ((const int64_t *)data)[index]
                        : load_signed(data, index, width);
}

/* Keeps the low bits. */
INLINE void store_integer(void *data, int32_t index, int32_t width, int64_t value) {
    if (width == 8)
        ((int64_t *)data)[index] = value;
    else
        store_signed(data, index, width ? width : 1, (int32_t)value);
}

INLINE int64_t wrapping_sum(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

INLINE int64_t wrapping_product(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

INLINE int64_t safe_quotient(int64_t a, int64_t b) {
    return b == 0 || b == -1 ? wrapping_product(a, b) : a / b;
}

INLINE int64_t safe_remainder(int64_t a, int64_t b) {
    return b == 0 || b == -1 ? 0 : a % b;
}

/* Whether dividing toward zero rounded up. */
INLINE int quotient_rounds_up(int64_t a, int64_t b) {
    return safe_remainder(a, b) != 0 && (a < 0) != (b < 0);
}

KERNEL int64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    int64_t result = 1;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1) {
        if (bits & 1) result = wrapping_product(result, base);
        base = wrapping_product(base, base);
    }
    return result;
}
