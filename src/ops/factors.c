/* The constants of integer arithmetic. Each ratio is formed in the precision that TensorFlow Lite
 * uses for it: the other one changes about one result in a million. */
#include "base/arithmetic.h"
#include "ops/lower.h"

#include <math.h>

static int32_t stored_bound(const Tensor *tensor, float bound) {
    const TypeInfo *type = type_info(tensor->type);
    float scale = tensor_is_quantized(tensor) ? tensor->quant.scale : 1;
    double stored = (double)roundf(bound / scale) + tensor->quant.zero;
    return saturate_i32((int64_t)fmax((double)type->lowest, fmin(stored, (double)type->highest)));
}

IntBounds int_bounds(const Node *node) {
    FloatBounds real = float_bounds(node->attributes.clamp);
    const Tensor *result = node->outputs[0];
    return (IntBounds){stored_bound(result, real.low), stored_bound(result, real.high)};
}

Factor factor_of(double real) {
    int exponent;
    int64_t multiplier = llround(frexp(fmin(real, 0x1.fffffffp29), &exponent) * 0x1p31);
    if (multiplier == (int64_t)1 << 31) {
        multiplier /= 2;
        exponent++;
    }
    return exponent < -31 ? (Factor){0, 0} : (Factor){(int32_t)multiplier, exponent};
}

Factor conv_factor(const Node *node, int32_t channel) {
    float in = node->inputs[0]->quant.scale, weight = tensor_scale(node->inputs[1], channel);
    double product = node->attributes.conv.float_product ? in * weight : (double)in * weight;
    return factor_of(product / node->outputs[0]->quant.scale);
}

Requant lower_conv_requant(Lowering *l, const Node *node) {
    const Tensor *weights = node->inputs[1];
    int32_t count = weights->quant.scales ? weights->shape.dim[0] : 1;
    int32_t *multipliers = NEW_ARRAY(l->region, int32_t, count);
    int8_t *exponents = NEW_ARRAY(l->region, int8_t, count);
    for (int32_t channel = 0; channel < count; channel++) {
        Factor factor = conv_factor(node, channel);
        multipliers[channel] = factor.multiplier;
        exponents[channel] = (int8_t)factor.exponent;
    }
    IntBounds bounds = int_bounds(node);
    return (Requant){.multipliers = lower_constant(l, TYPE_I32, multipliers, count),
                     .exponents = lower_constant(l, TYPE_I8, exponents, count),
                     .per_channel = count > 1,
                     .zero = node->outputs[0]->quant.zero,
                     .low = bounds.low,
                     .high = bounds.high};
}

Requant lower_requant(Lowering *l, const Node *node, Factor factor) {
    int32_t *multiplier = region_copy(l->region, &factor.multiplier, sizeof(int32_t));
    int8_t *exponent = region_copy(l->region, &(int8_t){(int8_t)factor.exponent}, 1);
    IntBounds bounds = int_bounds(node);
    return (Requant){.multipliers = lower_constant(l, TYPE_I32, multiplier, 1),
                     .exponents = lower_constant(l, TYPE_I8, exponent, 1),
                     .zero = node->outputs[0]->quant.zero,
                     .low = bounds.low,
                     .high = bounds.high};
}

AddFactors add_factors(const Node *node) {
    double a = node->inputs[0]->quant.scale, b = node->inputs[1]->quant.scale;
    double common = 2 * fmax(a, b);
    bool squares = node->attributes.binary == BINARY_SQUARED_DIFFERENCE;
    bool wide = node->outputs[0]->type == TYPE_I16;
    int32_t shift = squares ? (wide ? 0 : 7) : wide ? 15 : 20;
    double unit = ldexp(common, -shift);
    return (AddFactors){shift, factor_of(a / common), factor_of(b / common),
                        factor_of((squares ? unit * unit : unit) / node->outputs[0]->quant.scale)};
}

Factor reduce_factor(const Node *node) {
    const Tensor *in = node->inputs[0], *out = node->outputs[0];
    Factor factor = factor_of((double)in->quant.scale / out->quant.scale);
    if (node->attributes.reduce.kind != REDUCE_MEAN) return factor;
    int64_t count = tensor_count(in) / tensor_count(out);
    int shift = MIN(ilogb((double)count), 31 + factor.exponent);
    return (Factor){(int32_t)(((int64_t)factor.multiplier << shift) / count),
                    factor.exponent - shift};
}
