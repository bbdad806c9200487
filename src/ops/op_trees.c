/* Tree ensembles, and the coupling of an SVM's pairs of classes. */
#include "ops/operators.h"
#include "runtime/portable/trees.h"

DEFINE_LAYOUT(Trees, TREES_FIELDS)
DEFINE_LAYOUT(Coupling, COUPLING_FIELDS)
DEFINE_KERNEL(trees_f32, Trees)
DEFINE_KERNEL(couple_f32, Coupling)

static bool infer_trees(const Inference *in) {
    const Tensor *x = in->node->inputs[0];
    const TreeTables *tables = in->node->attributes.trees;
    REQUIRE(x->type == TYPE_F32 && x->shape.rank == 2 && x->shape.dim[1] >= tables->features,
            "the trees read rows of %d float features, not %s", tables->features,
            infer_text(in, 0));
    return infer_result(in, TYPE_F32, SHAPE(x->shape.dim[0], tables->targets), (Quant){0});
}

static void lower_trees(Lowering *l) {
    const Tensor *x = l->node->inputs[0];
    const TreeTables *tables = l->node->attributes.trees;
    Trees *p = lower_begin(l, &kernel_trees_f32, x->shape.dim[0]);
    p->table = lower_constant(l, TYPE_I32, tables->words, tables->word_count);
    if (tables->leaf_count)
        p->leaves = lower_constant(l, TYPE_F32, tables->leaves, tables->leaf_count);
    p->trees = tables->trees;
    p->targets = tables->targets;
    p->feature_bits = tables->feature_bits;
    p->takes_least = tables->takes_least;
    lower_read_rows(l, &p->in, x, false);
    lower_write(l, &p->out);
    lower_work(l, 25.0 * (double)tables->depths + 8.0 * p->trees * (p->leaves ? p->targets : 1));
}

static void describe_trees(const Node *node, Text *text) {
    describe_numbers(text, "trees", &node->attributes.trees->trees, 1);
}

const Operator op_trees = {"trees", 1, 1, 0, infer_trees, lower_trees, describe_trees, NULL};

static bool infer_couple(const Inference *in) {
    Shape shape = in->node->inputs[0]->shape;
    REQUIRE(in->node->inputs[0]->type == TYPE_F32 && shape.rank == 3 &&
                shape.dim[1] == shape.dim[2],
            "%s is no float table of classes against classes", infer_text(in, 0));
    return infer_result(in, TYPE_F32, SHAPE(shape.dim[0], shape.dim[1]), (Quant){0});
}

static void lower_couple(Lowering *l) {
    const Tensor *x = l->node->inputs[0];
    Coupling *p = lower_begin(l, &kernel_couple_f32, x->shape.dim[0]);
    p->classes = x->shape.dim[1];
    lower_read_rows(l, &p->in, x, false);
    lower_memory(l, &p->slopes, ACCESS_SCRATCH, p->classes * (int64_t)sizeof(float));
    lower_write(l, &p->out);
    lower_work(l, 200.0 * p->classes * p->classes);
}

const Operator op_couple = {"couple", 1, 1, 0, infer_couple, lower_couple, NULL, NULL};
