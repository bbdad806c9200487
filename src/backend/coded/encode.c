#include "backend/coded/encode.h"

#include "backend/coded/lattice.h"
#include "base/arithmetic.h"

#include <math.h>

Codes codes_for(const int8_t *values, int64_t count) {
    int lowest = 0, highest = 0;
    for (int64_t i = 0; i < count; i++) {
        lowest = MIN(lowest, values[i]);
        highest = MAX(highest, values[i]);
    }
    Codes codes = {.bits = 1, .lowest = lowest};
    while ((highest - lowest) >> codes.bits) codes.bits++;
    return codes;
}

Codes encode_values(Lowering *l, const int8_t *values, int64_t count) {
    Codes codes = codes_for(values, count);
    int64_t length = div_ceil(count / CODE_LANES * codes.bits, 8);
    uint32_t *words = NEW_ARRAY(l->region, uint32_t, length + 1);
    for (int64_t i = 0; i < count; i++) {
        int64_t at = i / CODE_LANES * codes.bits, lane = 8 * (i % CODE_LANES);
        uint32_t code = (uint32_t)(values[i] - codes.lowest) << at % 8;
        words[at / 8] |= (code & 0xff) << lane;
        words[at / 8 + 1] |= code >> 8 << lane;
    }
    codes.words = lower_constant(l, TYPE_I32, words, length);
    return codes;
}

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The inverse of float_of_half, for a value that is one. */
static uint16_t half_of(float value) {
    float size = fabsf(value);
    uint32_t magnitude =
        size < 0x1p-14f ? (uint32_t)(size * 0x1p24f) : (bits_of(size) - (112u << 23)) >> 13;
    return (uint16_t)((bits_of(value) >> 16 & 0x8000) | (magnitude & 0x7fff));
}

static bool weights_are_narrow(const Node *node) {
    const Tensor *weights = node->inputs[1];
    if (weights->type == TYPE_I8) return weights->quant.zero == 0;
    const float *values = tensor_data(weights);
    for (int64_t i = 0, n = weights->was_half ? tensor_count(weights) : 0; i < n; i++)
        if (float_of_half((uint32_t)half_of(values[i]) << 16) != values[i]) return false;
    return weights->was_half;
}

static Node *copy_of(Region *region, const Node *node) {
    Node *copy = region_copy(region, node, sizeof *node);
    copy->inputs = NEW_ARRAY(region, Tensor *, 3);
    memcpy(copy->inputs, node->inputs, (size_t)node->input_count * sizeof(Tensor *));
    return copy;
}

Narrow narrow_layer(Region *region, const Node *node) {
    if (weights_are_narrow(node)) return (Narrow){.node = node};
    const float *offsets;
    Tensor *bytes = weights_on_lattice(region, node->inputs[1], &offsets);
    if (!bytes) return (Narrow){0};
    Node *copy = copy_of(region, node);
    copy->inputs[1] = bytes;
    return (Narrow){copy, offsets};
}

static Tensor *float_constant(Region *region, Shape shape, float **data) {
    *data = region_alloc_aligned(region, (size_t)shape_count(shape) * sizeof(float));
    Tensor *tensor = NEW(region, Tensor);
    *tensor = (Tensor){.role = ROLE_CONSTANT, .type = TYPE_F32, .shape = shape, .held = *data};
    return tensor;
}

const Node *node_with_floats(Region *region, const Node *node, bool real) {
    const Tensor *weights = node->inputs[1];
    Node *copy = copy_of(region, node);
    float *values;
    copy->inputs[1] = float_constant(region, weights->shape, &values);
    for (int64_t i = 0, n = tensor_count(weights); i < n; i++)
        values[i] = (float)(real ? tensor_real(weights, i)
                                 : element_get(weights->type, tensor_data(weights), i));
    if (real) return copy;
    copy->input_count = 3;
    copy->inputs[2] = float_constant(region, SHAPE(weights->shape.dim[0]), &values);
    for (int32_t c = 0; c < weights->shape.dim[0]; c++) values[c] = (float)(c + 1);
    return copy;
}

static void encode_channels(Lowering *l, Narrow layer, const float *blocks, int32_t places,
                            CodedFloats *f) {
    const Node *node = layer.node;
    float *offsets = NEW_ARRAY(l->region, float, places);
    float *biases = NEW_ARRAY(l->region, float, places);
    float *scales = NEW_ARRAY(l->region, float, places);
    uint16_t *shorts = NEW_ARRAY(l->region, uint16_t, places);
    bool biased = false, scaled = node->inputs[1]->type == TYPE_I8;
    f->short_scales = scaled;
    for (int32_t i = 0; i < places; i++) {
        int32_t lane = i % CODE_LANES;
        int32_t channel = (int32_t)blocks[(int64_t)(i - lane) * (f->depth + 1) + lane] - 1;
        if (channel < 0) continue;
        if (node->input_count > 2)
            biases[i] = ((const float *)tensor_data(node->inputs[2]))[channel];
        if (layer.offsets) offsets[i] = layer.offsets[channel];
        if (scaled) scales[i] = tensor_scale(node->inputs[1], channel);
        shorts[i] = (uint16_t)(bits_of(scales[i]) >> 16);
        f->short_scales &= !(bits_of(scales[i]) & 0xffff);
        biased |= biases[i] != 0;
    }
    if (layer.offsets) f->offsets = lower_constant(l, TYPE_F32, offsets, places);
    if (biased) f->biases = lower_constant(l, TYPE_F32, biases, places);
    if (scaled)
        f->scales = f->short_scales ? lower_constant(l, TYPE_I16, shorts, places)
                                    : lower_constant(l, TYPE_F32, scales, places);
}

CodedFloats encode_floats(Lowering *l, Narrow layer, const float *blocks, int32_t places,
                          int32_t depth) {
    CodedFloats f = {.depth = depth};
    int64_t count = (int64_t)places * depth, block = (int64_t)depth * CODE_LANES;
    bool halves = layer.node->inputs[1]->type == TYPE_F32;
    uint32_t *words = NEW_ARRAY(l->region, uint32_t, halves ? count / 2 : 0);
    int8_t *values = NEW_ARRAY(l->region, int8_t, halves ? 0 : count);
    for (int64_t i = 0; i < count; i++) {
        float value = blocks[i + (i / block + 1) * CODE_LANES];
        if (halves)
            words[i / 2] |= (uint32_t)half_of(value) << i % 2 * 16;
        else
            values[i] = (int8_t)value;
    }
    f.codes = halves ? (Codes){lower_constant(l, TYPE_I32, words, count / 2), HALF_BITS, 0}
                     : encode_values(l, values, count);
    encode_channels(l, layer, blocks, places, &f);
    return f;
}
