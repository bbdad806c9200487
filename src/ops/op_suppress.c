/* Non-maximum suppression. */
#include "ops/operators.h"
#include "runtime/portable/suppress.h"

DEFINE_LAYOUT(Suppression, SUPPRESSION_FIELDS)
DEFINE_KERNEL(suppress_f32, Suppression)

static bool infer_suppress(const Inference *in) {
    const Node *node = in->node;
    Shape boxes = node->inputs[0]->shape, scores = node->inputs[1]->shape;
    for (int i = 0; i < node->input_count; i++) {
        REQUIRE(node->inputs[i]->type == TYPE_F32, "it takes floats, not %s", infer_text(in, i));
        REQUIRE(i < 2 || tensor_count(node->inputs[i]) == 1, "a threshold is one number, not %s",
                infer_text(in, i));
    }
    REQUIRE(scores.rank == 3 && shape_equal(boxes, SHAPE(scores.dim[0], scores.dim[2], 4)),
            "the boxes %s do not fit the scores %s", infer_text(in, 0), infer_text(in, 1));
    int32_t most = node->attributes.k;
    REQUIRE(most >= 0 && most <= scores.dim[2], "cannot keep %d of %d boxes", most, scores.dim[2]);
    return infer_result(in, TYPE_I32, SHAPE(scores.dim[0] * scores.dim[1] * most), (Quant){0});
}

static void lower_suppress(Lowering *l) {
    Tensor *const *inputs = l->node->inputs;
    Suppression *p = lower_begin(l, &kernel_suppress_f32, 1);
    p->images = inputs[1]->shape.dim[0];
    p->classes = inputs[1]->shape.dim[1];
    p->count = inputs[1]->shape.dim[2];
    p->most = l->node->attributes.k;
    Rows *views[] = {&p->boxes, &p->scores, &p->overlap, &p->threshold};
    for (int i = 0; i < MIN(l->node->input_count, COUNT_OF(views)); i++)
        lower_read_whole(l, views[i], inputs[i]);
    lower_memory(l, &p->candidates, ACCESS_SCRATCH, p->count * (int64_t)sizeof(int32_t));
    lower_write(l, &p->out);
    lower_work(l, (double)tensor_count(inputs[1]) * (8.0 + 4.0 * p->most));
}

static void describe_suppress(const Node *node, Text *text) {
    describe_numbers(text, "most", &node->attributes.k, 1);
}

const Operator op_suppress = {"suppress",        3,   4, 0, infer_suppress, lower_suppress,
                              describe_suppress, NULL};
