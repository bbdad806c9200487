#include "backend/linear_add.h"

#include "base/arithmetic.h"

#include <math.h>
#include <stdlib.h>

enum { VALUES = 256, PAIRS = VALUES * VALUES, RADIUS = 12 };

typedef struct {
    int8_t x, y, result;
} Pair;

typedef struct {
    Pair *pairs;
    IntBounds bounds;
    int32_t shift;
} Search;

static double real_of(Factor factor) {
    return ldexp(factor.multiplier, factor.exponent - 31);
}

static int32_t scaled_term(int32_t value, const Tensor *tensor, int32_t shift, Factor factor) {
    return rescale((value - tensor->quant.zero) * (1 << shift), factor.multiplier, factor.exponent);
}

static Pair *all_pairs(Region *region, const Node *node, int32_t sign) {
    AddFactors f = add_factors(node);
    IntBounds bounds = int_bounds(node);
    int32_t zero = node->outputs[0]->quant.zero;
    Pair *pairs = NEW_ARRAY(region, Pair, PAIRS), *pair = pairs;
    for (int32_t x = INT8_MIN; x <= INT8_MAX; x++) {
        int32_t first = scaled_term(x, node->inputs[0], f.shift, f.a);
        for (int32_t y = INT8_MIN; y <= INT8_MAX; y++) {
            int32_t sum = first + sign * scaled_term(y, node->inputs[1], f.shift, f.b);
            int32_t scaled = rescale(sum, f.out.multiplier, f.out.exponent);
            int32_t result = clamp_i32(scaled, bounds.low - zero, bounds.high - zero) + zero;
            *pair++ = (Pair){(int8_t)x, (int8_t)y, (int8_t)result};
        }
    }
    return pairs;
}

/* Each pair bounds the constant from both sides. The pairs that close the gap move to the front,
 * where they soon refute the next candidate too. */
static bool find_constant(const Search *s, int64_t a, int64_t b, int64_t *constant) {
    int64_t unit = (int64_t)1 << s->shift, least = INT32_MIN, most = INT32_MAX;
    int deciding[2] = {0, 0};
    for (int i = 0; i < PAIRS && least <= most; i++) {
        Pair pair = s->pairs[i];
        int64_t from = pair.result * unit - pair.x * a - pair.y * b, to = from + unit - 1;
        if (pair.result > s->bounds.low && from > least) least = from, deciding[0] = i;
        if (pair.result < s->bounds.high && to < most) most = to, deciding[1] = i;
    }
    *constant = (least + most) / 2;
    if (least <= most) return true;
    for (int side = 0; side < 2; side++) {
        Pair pair = s->pairs[deciding[side]];
        memmove(s->pairs + 1, s->pairs, (size_t)deciding[side] * sizeof pair);
        s->pairs[0] = pair;
        deciding[1] += deciding[1] < deciding[0];
    }
    return false;
}

bool linear_add_find(Region *region, const Node *node, LinearAdd *found) {
    AddFactors f = add_factors(node);
    int32_t sign = node->attributes.binary == BINARY_SUB ? -1 : 1;
    double a = ldexp(real_of(f.a) * real_of(f.out), f.shift);
    double b = ldexp(real_of(f.b) * real_of(f.out), f.shift) * sign;
    double offset = node->outputs[0]->quant.zero - a * node->inputs[0]->quant.zero -
                    b * node->inputs[1]->quant.zero;
    double reach = (a + fabs(b)) * -INT8_MIN + fabs(offset) + 2;
    if (reach > 1 << 16) return false;

    Region *temporary = region_child(region);
    Search search = {all_pairs(temporary, node, sign), int_bounds(node), 30 - ilogb(reach)};
    bool exists = false;
    for (int i = 0; i < 4 * RADIUS * RADIUS && !exists; i++) {
        /* Nearest first: 0, -1, 1, -2... */
        int32_t m = i / (2 * RADIUS), n = i % (2 * RADIUS);
        int64_t try_a = llround(ldexp(a, search.shift)) + (m % 2 ? -(m + 1) / 2 : m / 2);
        int64_t try_b = llround(ldexp(b, search.shift)) + (n % 2 ? -(n + 1) / 2 : n / 2), constant;
        exists = find_constant(&search, try_a, try_b, &constant) &&
                 (llabs(try_a) + llabs(try_b)) * -INT8_MIN + llabs(constant) <= INT32_MAX;
        *found =
            (LinearAdd){saturate_i32(try_a), saturate_i32(try_b), (int32_t)constant, search.shift};
    }
    region_free(temporary);
    return exists;
}
