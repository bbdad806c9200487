/* Products of integer matrices, as runtime/vector/integer_matmul.h takes them. */
#include "backend/vector/vector.h"

DEFINE_LAYOUT(Matmul, MATMUL_FIELDS)
DEFINE_LAYOUT(IntegerMatmul, INTEGER_MATMUL_FIELDS)

/* The products of two digits must add up within a word. */
enum { MOST_TERMS = 1 << 15, MOST_SCRATCH_BYTES = 1 << 28 };

typedef struct {
    int64_t digits, words, vector_bytes;
    int64_t vectors; /* in a row of the packed right matrix */
} Sizes;

static Sizes sizes_of(const Problem *p) {
    const Build *build = build_of(p);
    const int64_t digits = type_size(p->x->type);
    return (Sizes){digits, div_ceil(shape_last(p->x->shape), build->dot_widens ? 2 : 4),
                   4 * (int64_t)build->lanes,
                   digits * div_ceil((int64_t)shape_last(p->y->shape) + 1, build->lanes)};
}

/* Of packing one right matrix. */
static double packing_cycles(Sizes s) {
    return 100 + 6.0 * (double)(s.words * s.vectors);
}

/* Of all the left rows. */
static double product_cycles(const Problem *p, Sizes s) {
    const double rows = (double)shape_product(p->y->shape, 0, p->y->shape.rank - 1);
    const double finishing = s.digits > 1 ? 5.0 * shape_last(p->y->shape) : 5.0 * (double)s.vectors;
    return rows * (15 + 0.6 * (double)(s.digits * s.words * s.vectors) + finishing);
}

static int64_t matrices_of(const Problem *p) {
    return shape_product(p->y->shape, 0, p->y->shape.rank - 2);
}

static double cost(Problem *p, const Method *method) {
    (void)method;
    const Sizes s = sizes_of(p);
    const int32_t terms = shape_last(p->x->shape);
    if (terms < 1 || terms > MOST_TERMS ||
        (s.words + 2 * RAW_PIXELS) * s.vectors * s.vector_bytes > MOST_SCRATCH_BYTES)
        return DECLINED;
    return (double)matrices_of(p) * packing_cycles(s) + product_cycles(p, s);
}

static void lower(Problem *problem, const Method *method) {
    Lowering *l = problem->l;
    const Sizes s = sizes_of(problem);
    IntegerMatmul *p = lower_extended(problem, method->details, layout_IntegerMatmul);
    const Requant *q = &p->matmul.requant;
    if (s.digits == 1)
        p->epilogue = epilogue_of_factor(problem, (Factor){q->multipliers[0], q->exponents[0]},
                                         (int64_t)p->matmul.k * 255 * 255);
    lower_memory(l, &p->right, ACCESS_SCRATCH, s.words * s.vectors * s.vector_bytes);
    lower_memory(l, &p->left, ACCESS_SCRATCH, RAW_PIXELS * 4 * s.words + s.vector_bytes);
    lower_memory(l, &p->sums, ACCESS_SCRATCH, s.digits * RAW_PIXELS * s.vectors * s.vector_bytes);
    const bool shares_right = matrices_of(problem) == 1;
    const double packing = (double)matrices_of(problem) * packing_cycles(s);
    l->call->cost =
        (Cost){shares_right ? packing : 40,
               (product_cycles(problem, s) + (shares_right ? 0 : packing)) / l->call->rows, 1};
}

const Method vector_matmuls[] = {
    {"vector-panels", OP_MATMUL, ANY_KIND, WITH_INT8, 0, cost, lower, "packed_matmul_i8"},
    {"vector-panels", OP_MATMUL, ANY_KIND, WITH_INT16, 0, cost, lower, "packed_matmul_i16"},
    {0},
};
