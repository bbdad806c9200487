/* Matrix products. */
#include "build/einsum.h"
#include "formats/onnx/reader.h"

/* With weights [in, out], or [out, in] if `out_axis` is 0. */
static Tensor *dense(Op *op, Tensor *x, Tensor *weights, int out_axis, Tensor *bias) {
    Tensor *arranged = build_move_axis(op->b, weights, out_axis, 0);
    return build_dense(op->b, x, build_as_int8(op->b, arranged, true), bias, (Attributes){0});
}

static bool is_fixed_matrix(const Tensor *x) {
    return tensor_is_fixed(x) && x->shape.rank == 2 && x->type == TYPE_F32;
}

Tensor *onnx_matmul(Op *op, Tensor *x, Tensor *y) {
    Tensor *product =
        is_fixed_matrix(y) ? dense(op, x, y, 1, NULL) : build_matmul(op->b, x, y, NO_QUANT);
    op->layer->macc = tensor_count(product) * shape_last(x->shape);
    onnx_count_weights(op, y, x);
    return product;
}

static Tensor *matmul(Op *op) {
    return onnx_matmul(op, onnx_input(op, 0), onnx_input(op, 1));
}

Tensor *onnx_gemm(Op *op, Tensor *x, Tensor *y, Tensor *addend, float beta) {
    Builder *b = op->b;
    if (x->shape.rank != 2 || y->shape.rank != 2) return onnx_fail(op, "it takes two matrices");
    if (attr_flag(op->a, "transA", false)) x = build_move_axis(b, x, 0, 1);
    int out_axis = attr_flag(op->a, "transB", false) ? 0 : 1;
    int32_t columns = y->shape.dim[out_axis];
    float alpha = attr_real(op->a, "alpha", 1);
    if (op->opset < 7) attr_settle(op->a, "broadcast");
    addend = addend && beta != 0 ? build_affine(b, addend, beta, 0) : NULL;
    onnx_count_weights(op, y, addend);
    op->layer->macc = x->shape.dim[0] * (tensor_count(y) + (addend ? columns : 0));
    Tensor *product;
    if (is_fixed_matrix(y)) {
        bool is_bias = addend && tensor_is_fixed(addend) && tensor_count(addend) == columns &&
                       shape_last(addend->shape) == columns;
        Tensor *bias = is_bias ? build_reshape(b, addend, SHAPE(columns)) : NULL;
        product = dense(op, x, build_affine(b, y, alpha, 0), out_axis, bias);
        if (is_bias) return product;
    } else {
        product = build_affine(b, build_matmul(b, x, build_move_axis(b, y, out_axis, 1), NO_QUANT),
                               alpha, 0);
    }
    return addend ? build_add(b, product, addend) : product;
}

static Tensor *gemm(Op *op) {
    return onnx_gemm(op, onnx_input(op, 0), onnx_input(op, 1), onnx_input(op, 2),
                     attr_real(op->a, "beta", 1));
}

static Tensor *fused_gemm(Op *op) {
    return onnx_fused_activation(op, gemm(op));
}

/* A vector is not transposed. */
static Tensor *fused_operand(Op *op, int index, const char *batch_flag, const char *flag) {
    Tensor *x = onnx_input(op, index);
    if (attr_flag(op->a, batch_flag, false)) x = build_move_axis(op->b, x, 0, -2);
    return attr_flag(op->a, flag, false) && x->shape.rank > 1 ? build_move_axis(op->b, x, -2, -1)
                                                              : x;
}

static Tensor *fused_matmul(Op *op) {
    Tensor *x = fused_operand(op, 0, "transBatchA", "transA");
    Tensor *y = fused_operand(op, 1, "transBatchB", "transB");
    return build_affine(op->b, onnx_matmul(op, x, y), attr_real(op->a, "alpha", 1), 0);
}

static Tensor *einsum(Op *op) {
    int first_new = op->b->graph->nodes.count;
    Tensor *y =
        build_einsum(op->b, attr_text(op->a, "equation", ""), onnx_inputs(op), op->input_count);
    for (int n = first_new; n < op->b->graph->nodes.count; n++) {
        const Node *node = op->b->graph->nodes.items[n];
        if (node->op == OP_MATMUL || node->op == OP_CONV)
            op->layer->macc += tensor_count(node->outputs[0]) * shape_last(node->inputs[0]->shape);
    }
    return y;
}

const OnnxOperator onnx_products[] = {
    {"MatMul", matmul, 2, 2, .macc = 0},
    {"Gemm", gemm, 2, 3, .macc = 0},
    {"Einsum", einsum, 1, MANY, .traits = WEIGHTED},
    {"com.microsoft.FusedMatMul", fused_matmul, 2, 2, .macc = 0},
    {"com.microsoft.TransposeMatMul", fused_matmul, 2, 2, .macc = 0},
    {"com.microsoft.FusedGemm", fused_gemm, 2, 3, .macc = 1},
    {0},
};
