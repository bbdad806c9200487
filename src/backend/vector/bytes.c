/* Kernels on bytes that need more than their portable ones' parameters: the product of
 * runtime/vector/quantized.h, and the softmax of fixed_softmax.h. */
#include "backend/vector/vector.h"

DEFINE_LAYOUT(Extent, EXTENT_FIELDS)
DEFINE_LAYOUT(Strides, STRIDES_FIELDS)
DEFINE_LAYOUT(Operands, OPERANDS_FIELDS)
DEFINE_LAYOUT(Scaling, SCALING_FIELDS)
DEFINE_LAYOUT(QuantizedPair, QUANTIZED_PAIR_FIELDS)
DEFINE_LAYOUT(ByteProduct, BYTE_PRODUCT_FIELDS)
DEFINE_LAYOUT(FixedSoftmax, FIXED_SOFTMAX_FIELDS)
DEFINE_LAYOUT(ByteSoftmax, BYTE_SOFTMAX_FIELDS)

/* A group's exponentials should stay in the first cache. */
enum { GROUP_ELEMENTS = 1024, MOST_ELEMENTS = 1 << 26 };

static double product_cost(Problem *p, const Method *method) {
    (void)method;
    return extended_cost(p);
}

static void lower_product(Problem *problem, const Method *method) {
    ByteProduct *p = lower_extended(problem, method->details, layout_ByteProduct);
    p->epilogue = epilogue_of_factor(
        problem, (Factor){p->pair.out.multiplier, p->pair.out.exponent}, 255 * 255);
}

static double softmax_cost(Problem *p, const Method *method) {
    (void)method;
    return p->x->type == TYPE_I8 && shape_last(p->x->shape) <= MOST_ELEMENTS ? extended_cost(p)
                                                                             : DECLINED;
}

static void lower_softmax(Problem *problem, const Method *method) {
    (void)method;
    const char *kernel =
        problem->y->type == TYPE_I8 ? "grouped_softmax_i8" : "grouped_softmax_i8_to_i16";
    ByteSoftmax *p = lower_extended(problem, kernel, layout_ByteSoftmax);
    const int32_t count = p->softmax.count;
    const int32_t most = MIN(p->softmax.vectors * problem->l->call->rows, MOST_SOFTMAX_GROUP);
    p->group = problem->l->little_ram ? 1 : clamp_i32(GROUP_ELEMENTS / count, 1, most);
    lower_memory(problem->l, &p->exps, ACCESS_SCRATCH,
                 4 * ((int64_t)p->group * count + build_of(problem)->lanes));
}

const Method vector_on_bytes[] = {
    {"vector-product", OP_BINARY, KIND(BINARY_MUL), WITH_INT8 | WITH_ANY_OPERANDS, 0, product_cost,
     lower_product, "scaled_mul_i8"},
    {"vector-softmax", OP_SOFTMAX, ANY_KIND, WITH_INT8 | WITH_INT16, .cost = softmax_cost,
     .lower = lower_softmax},
    {0},
};
