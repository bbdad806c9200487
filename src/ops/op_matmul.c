/* The product of two matrices that are both data. */
#include "ops/operators.h"
#include "runtime/portable/matmul.h"

DEFINE_LAYOUT(Matmul, MATMUL_FIELDS)
DEFINE_KERNEL(matmul_f32, Matmul)
DEFINE_KERNEL(matmul_i8, Matmul)
DEFINE_KERNEL(matmul_i16, Matmul)

static bool infer_matmul(const Inference *in) {
    const Tensor *a = in->node->inputs[0], *b = in->node->inputs[1];
    Quant quant = in->node->attributes.quant;
    Shape shape = a->shape;
    int rank = shape.rank;
    bool fits = rank >= 2 && b->shape.rank == rank &&
                shape.dim[rank - 1] == b->shape.dim[rank - 2] && a->type == b->type &&
                (a->type == TYPE_F32 || (is_signed_quantized(a) && is_signed_quantized(b)));
    for (int axis = 0; axis < rank - 2; axis++)
        fits = fits && shape.dim[axis] == b->shape.dim[axis];
    REQUIRE(fits, "cannot multiply the matrices %s and %s", infer_text(in, 0), infer_text(in, 1));
    shape.dim[rank - 1] = b->shape.dim[rank - 1];
    if (a->type == TYPE_F32) return infer_result(in, TYPE_F32, shape, (Quant){0});
    if (!infer_check_quant(in, a->type, quant)) return false;
    REQUIRE(a->type == TYPE_I8 || a->quant.scale * b->quant.scale < 8192 * quant.scale,
            "the result's scale, %g, is too small", quant.scale);
    return infer_result(in, a->type, shape, quant);
}

static void lower_matmul(Lowering *l) {
    const Tensor *a = l->node->inputs[0], *b = l->node->inputs[1], *y = l->node->outputs[0];
    const Kernel *kernel = y->type == TYPE_F32  ? &kernel_matmul_f32
                           : y->type == TYPE_I8 ? &kernel_matmul_i8
                                                : &kernel_matmul_i16;
    int rank = y->shape.rank;
    int32_t rows = shape_rows(y->shape), batch = (int32_t)shape_product(y->shape, 0, rank - 2);
    Matmul *p = lower_begin(l, kernel, rows);
    p->batch = batch > 1 ? batch / rows : 1;
    p->m = batch > 1 ? y->shape.dim[rank - 2] : 1;
    p->k = shape_last(a->shape);
    p->n = shape_last(y->shape);
    p->a_zero = a->quant.zero;
    p->b_zero = b->quant.zero;
    if (y->type != TYPE_F32)
        p->requant = lower_requant(
            l, l->node, factor_of((double)(a->quant.scale * b->quant.scale) / y->quant.scale));
    lower_read_rows(l, &p->a, a, false);
    lower_read(l, &p->b, b, batch > 1 ? rows : 1, (Reach){batch > 1, 1, 0, 0});
    lower_write(l, &p->out);
    l->call->macs = tensor_count(y) * p->k;
    lower_work(l, 6.0 * (double)l->call->macs / rows);
}

const Operator op_matmul = {"matmul", 2, 2, 0, infer_matmul, lower_matmul, NULL, NULL};
