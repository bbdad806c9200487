/* Tree ensembles: the classifier and the regressor, and TreeEnsemble, which replaces them.
 *
 * An isolation forest is exported tree by tree, each with some twenty operators that turn its leaf
 * into a path length. Those are worked out here for every leaf, so that one ensemble is left. */
#include "build/trees.h"
#include "base/text.h"
#include "formats/onnx/reader.h"

typedef struct LoneTree {
    Tensor *features;
    Tree tree;
    Tensor *by_node; /* a constant: the value for each node that is a leaf */
} LoneTree;

/* Lists that must be as long as the first one that was read. */
typedef struct {
    Op *op;
    const char *prefix;
    int count; /* negative before the first */
} Columns;

static bool has_length(Columns *c, const char *name, int count) {
    if (c->count < 0) c->count = count;
    if (count != c->count) onnx_fail(c->op, "%s has %d entries, not %d", name, count, c->count);
    return !onnx_failed(c->op);
}

/* These two give zeros after an error. */
static const int64_t *int_column(Columns *c, const char *ending) {
    const char *name = region_format(c->op->b->region, "%s_%s", c->prefix, ending);
    Ints ints = attr_ints(c->op->a, name);
    if (!ints.count && starts_with(ending, "missing")) ints.count = c->count, ints.at = NULL;
    return has_length(c, name, ints.count) && ints.at
               ? ints.at
               : NEW_ARRAY(c->op->b->region, int64_t, c->count);
}

/* From a list or a tensor of that name, or from the tensor NAME_as_tensor. */
static Floats reals_of(Op *op, const char *name) {
    const Attr *attr = attr_find(op->a, name);
    const OnnxTensor *stored = onnx_tensor(
        op, attr && attr->other ? name : region_format(op->b->region, "%s_as_tensor", name));
    if (!stored) return attr_reals(op->a, name);
    const Tensor *x = build_cast(op->b, onnx_constant(op->reader, stored), TYPE_F32);
    return onnx_failed(op) ? (Floats){0} : (Floats){tensor_data(x), (int)tensor_count(x)};
}

static const float *real_column(Columns *c, const char *ending) {
    const char *name = region_format(c->op->b->region, "%s_%s", c->prefix, ending);
    Floats reals = reals_of(c->op, name);
    return has_length(c, name, reals.count) ? reals.at
                                            : NEW_ARRAY(c->op->b->region, float, c->count);
}

static TreeTest test_named(Op *op, const char *name) {
    static const char *const names[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                        "BRANCH_EQ",  "BRANCH_NEQ", "LEAF"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0) return (TreeTest)i;
    onnx_fail(op, "the mode '%.100s' of a node is not supported", name);
    return TEST_NONE;
}

/* A node's place, by its tree's number and its own; or -1. */
static int64_t place_of(const Map *places, const TreeNodes *nodes, int64_t tree, int64_t node) {
    const TreeNode *found = map_get_bytes(places, (int64_t[]){tree, node}, 2 * sizeof tree);
    return found ? found - nodes->items : -1;
}

static void read_votes(Op *op, const char *prefix, const Map *places, TreeNodes *nodes) {
    Columns c = {op, prefix, -1};
    const int64_t *trees = int_column(&c, "treeids"), *ids = int_column(&c, "nodeids"),
                  *targets = int_column(&c, "ids");
    const float *weights = real_column(&c, "weights");
    for (int i = 0; i < c.count && !onnx_failed(op); i++) {
        int64_t place = place_of(places, nodes, trees[i], ids[i]);
        if (place < 0)
            onnx_fail(op, "tree %lld has no node %lld", (long long)trees[i], (long long)ids[i]);
        else
            LIST_PUSH(op->b->region, nodes->items[place].votes, (Vote){targets[i], weights[i]});
    }
}

/* The older form, in which leaves are nodes too. A tree's first node is its root. */
static Forest read_listed(Op *op, const char *vote_prefix) {
    Region *region = op->b->region, *scope = region_child(region);
    Strings modes = attr_texts(op->a, "nodes_modes");
    Columns c = {op, "nodes", modes.count};
    const int64_t *trees = int_column(&c, "treeids"), *ids = int_column(&c, "nodeids");
    const int64_t *features = int_column(&c, "featureids"),
                  *missing = int_column(&c, "missing_value_tracks_true");
    const int64_t *passed = int_column(&c, "truenodeids"), *failed = int_column(&c, "falsenodeids");
    const float *thresholds = real_column(&c, "values");
    TreeNodes nodes = {NEW_ARRAY(region, TreeNode, c.count), c.count, c.count};
    Map places = {0}, roots = {0};
    Forest forest = {0};
    for (int i = 0; i < c.count; i++) {
        size_t bytes = 2 * sizeof *ids;
        void **place = map_place(scope, &places,
                                 region_copy(scope, (int64_t[]){trees[i], ids[i]}, bytes), bytes);
        if (*place)
            onnx_fail(op, "tree %lld has node %lld twice", (long long)trees[i], (long long)ids[i]);
        *place = &nodes.items[i];
        place = map_place(scope, &roots, &trees[i], sizeof *trees);
        if (!*place) LIST_PUSH(region, forest, (Tree){.nodes = nodes, .root = i});
        *place = &nodes.items[i];
    }
    for (int i = 0; i < c.count; i++)
        nodes.items[i] = (TreeNode){.test = test_named(op, modes.items[i]),
                                    .feature = features[i],
                                    .threshold = thresholds[i],
                                    .missing_passes = missing[i],
                                    .passed = place_of(&places, &nodes, trees[i], passed[i]),
                                    .failed = place_of(&places, &nodes, trees[i], failed[i])};
    read_votes(op, vote_prefix, &places, &nodes);
    region_free(scope);
    return forest;
}

/* A set is a test of equality for each member. `members` has a NaN after each set. */
static void expand_set(Op *op, TreeNodes *nodes, int place, Floats *members) {
    TreeNode test = nodes->items[place];
    test.test = TEST_EQUAL;
    if (!members->count || isnan(*members->at))
        onnx_fail(op, "a test of membership has no members");
    for (; members->count && !isnan(*members->at); members->at++, members->count--) {
        bool is_last = members->count == 1 || isnan(members->at[1]);
        test.threshold = *members->at;
        nodes->items[place] = test;
        if (is_last) continue;
        nodes->items[place].failed = nodes->count;
        place = nodes->count;
        LIST_PUSH(op->b->region, *nodes, test);
    }
    if (members->count) members->at++, members->count--;
}

/* Branches come first among the nodes, and then the leaves. */
static int64_t child_place(int64_t id, bool is_leaf, int branches, int leaves) {
    return id < 0 || id >= (is_leaf ? leaves : branches) ? -1 : is_leaf ? branches + id : id;
}

static Forest read_ensemble(Op *op) {
    enum { MEMBER = 6 };
    Region *region = op->b->region;
    Columns c = {op, "nodes", -1}, leaf = {op, "leaf", -1};
    const int64_t *features = int_column(&c, "featureids"),
                  *missing = int_column(&c, "missing_value_tracks_true");
    const int64_t *passed = int_column(&c, "truenodeids"), *failed = int_column(&c, "falsenodeids");
    const int64_t *passed_leaf = int_column(&c, "trueleafs"),
                  *failed_leaf = int_column(&c, "falseleafs");
    const int64_t *targets = int_column(&leaf, "targetids");
    const float *modes = real_column(&c, "modes"), *thresholds = real_column(&c, "splits"),
                *weights = real_column(&leaf, "weights");
    TreeNodes nodes = {0};
    for (int i = 0; i < c.count; i++) {
        bool is_known = modes[i] >= 0 && modes[i] <= MEMBER;
        if (!is_known) onnx_fail(op, "the mode %g of a node is not supported", modes[i]);
        LIST_PUSH(
            region, nodes,
            (TreeNode){.test = is_known ? (TreeTest)modes[i] : TEST_NONE,
                       .feature = features[i],
                       .threshold = thresholds[i],
                       .missing_passes = missing[i],
                       .passed = child_place(passed[i], passed_leaf[i], c.count, leaf.count),
                       .failed = child_place(failed[i], failed_leaf[i], c.count, leaf.count)});
    }
    for (int i = 0; i < leaf.count; i++) {
        Vote *vote = region_copy(region, &(Vote){targets[i], weights[i]}, sizeof *vote);
        LIST_PUSH(region, nodes, (TreeNode){.test = TEST_NONE, .votes = {vote, 1, 1}});
    }
    Floats members = reals_of(op, "membership_values");
    for (int i = 0; i < c.count; i++)
        if (modes[i] == MEMBER) expand_set(op, &nodes, i, &members);
    Ints roots = attr_ints(op->a, "tree_roots");
    Forest forest = {0};
    for (int i = 0; i < roots.count; i++)
        LIST_PUSH(region, forest,
                  (Tree){.nodes = nodes, .root = child_place(roots.at[i], false, c.count, 0)});
    return forest;
}

static Tensor *votes_of(Op *op, Tensor *x, Forest forest, int64_t targets, ReduceKind kind) {
    attr_settle(op->a, "nodes_hitrates*"); /* a hint for speed */
    if (forest.count) op->layer->params = forest.items[0].nodes.count;
    Tensor *votes = build_trees(op->b, x, forest, targets, kind);
    const Node *node = tensor_made_by(votes, OP_TREES);
    if (node) op->layer->macc = node->attributes.trees->depths * x->shape.dim[0];
    return votes;
}

static Tensor *add_base(Op *op, Tensor *scores, Floats base) {
    if (base.count && base.count != shape_last(scores->shape))
        return onnx_fail(op, "it has %d base values for %d scores", base.count,
                         shape_last(scores->shape));
    return base.count ? build_add(op->b, scores, onnx_vector(op->b, base)) : scores;
}

static const ReduceKind aggregates[] = {REDUCE_SUM, REDUCE_MEAN, REDUCE_MIN, REDUCE_MAX};

static Tensor *ensemble(Op *op) {
    int64_t aggregate = attr_int(op->a, "aggregate_function", 1),
            transform = attr_int(op->a, "post_transform", 0);
    if (aggregate < 0 || aggregate >= COUNT_OF(aggregates))
        return attr_refuse(op->a, "aggregate_function");
    if (transform < 0 || transform > SCORES_SOFTMAX_ZERO)
        return attr_refuse(op->a, "post_transform");
    /* This operator numbers the mean before the sum. */
    ReduceKind kind = aggregates[aggregate < 2 ? 1 - aggregate : aggregate];
    Forest forest = read_ensemble(op);
    Tensor *votes =
        votes_of(op, onnx_features(op), forest, attr_required(op->a, "n_targets"), kind);
    return onnx_transform_scores(op->b, votes, (ScoreTransform)transform);
}

static const LoneTree *lone_tree(Builder *b, Tensor *features, Tree tree) {
    Shape shape = SHAPE(tree.nodes.count);
    float *values = builder_alloc(b, TYPE_F32, shape);
    for (int i = 0; values && i < tree.nodes.count; i++)
        for (int k = 0; k < tree.nodes.items[i].votes.count; k++)
            values[i] += tree.nodes.items[i].votes.items[k].weight;
    LoneTree lone = {features, tree, build_constant(b, TYPE_F32, shape, NO_QUANT, values)};
    return region_copy(b->region, &lone, sizeof lone);
}

static Tensor *regressor(Op *op) {
    Forest forest = read_listed(op, "target");
    ReduceKind kind = aggregates[attr_choice(op->a, "aggregate_function", "SUM AVERAGE MIN MAX")];
    Tensor *x = onnx_features(op),
           *votes = votes_of(op, x, forest, attr_required(op->a, "n_targets"), kind);
    Tensor *y = add_base(op, votes, reals_of(op, "base_values"));
    y = onnx_transform_scores(op->b, y, onnx_score_transform(op));
    if (onnx_failed(op) || y != votes || kind != REDUCE_SUM || forest.count > 1 ||
        tensor_count(y) != 1)
        return y;
    op->outputs[0] = (Value){.tensor = y, .tree = lone_tree(op->b, x, forest.items[0])};
    return NULL;
}

/* Of two classes, the trees may vote for just one: then for the second, whatever they call it. */
static bool votes_for_one(TreeNodes nodes, bool *are_shares) {
    int64_t sole = -1;
    *are_shares = true;
    for (int i = 0; i < nodes.count; i++) {
        for (int k = 0; k < nodes.items[i].votes.count; k++) {
            Vote vote = nodes.items[i].votes.items[k];
            if (vote.target < 0 || vote.target > 1 || (sole >= 0 && vote.target != sole))
                return false;
            sole = vote.target;
            *are_shares &= vote.weight >= 0;
        }
    }
    for (int i = 0; i < nodes.count; i++)
        for (int k = 0; k < nodes.items[i].votes.count; k++)
            nodes.items[i].votes.items[k].target = 0;
    return true;
}

static Tensor *classifier(Op *op) {
    Builder *b = op->b;
    Value classes = onnx_classes(op, "classlabels_int64s");
    Forest forest = read_listed(op, "class");
    Floats base = reals_of(op, "base_values");
    ScoreTransform transform = onnx_score_transform(op);
    bool are_shares = false;
    bool is_binary = classes.labels.count == 2 && forest.count &&
                     votes_for_one(forest.items[0].nodes, &are_shares);
    if (is_binary && base.count == 2 && base.at[0] == base.at[1]) base.count = 1;
    Tensor *scores =
        votes_of(op, onnx_features(op), forest, is_binary ? 1 : classes.labels.count, REDUCE_SUM);
    scores = add_base(op, scores, base);
    if (is_binary) {
        if (transform != SCORES_AS_THEY_ARE && transform != SCORES_LOGISTIC)
            return attr_refuse(op->a, "post_transform");
        Tensor *other = build_affine(b, scores, -1, are_shares && transform == SCORES_AS_THEY_ARE);
        scores = build_concat(b, (Tensor *[]){other, scores}, 2, 1);
    }
    return onnx_classified(op, classes, build_reduce(b, REDUCE_ARG_MAX, scores, 2, false),
                           onnx_transform_scores(b, scores, transform));
}

bool onnx_reads_tree(const Op *op) {
    for (int i = 0; i < op->input_count; i++)
        if (op->inputs[i].tree) return true;
    return false;
}

/* The sum of the trees' values, in the shape of `like`. */
static Tensor *sum_trees(Op *op, const Value *values, int count, const Tensor *like) {
    Forest forest = {0};
    for (int i = 0; i < count; i++) {
        Tree tree = values[i].tree->tree;
        tree.weights = tensor_data(values[i].tree->by_node);
        LIST_PUSH(op->b->region, forest, tree);
    }
    return build_reshape(op->b, build_trees(op->b, values->tree->features, forest, 1, REDUCE_SUM),
                         like->shape);
}

static bool are_trees_of_one_input(const Op *op) {
    for (int i = 0; i < op->input_count; i++)
        if (!op->inputs[i].tree || op->inputs[i].tree->features != op->inputs[0].tree->features)
            return false;
    return true;
}

/* What the node makes of each leaf; NULL unless it reads only one tree and single constants. */
static const LoneTree *map_leaves(Op *op) {
    Value *inputs = NEW_ARRAY(op->b->region, Value, op->input_count);
    LoneTree result = {0};
    for (int i = 0; i < op->input_count; i++) {
        const LoneTree *lone = op->inputs[i].tree;
        if (lone && result.features && lone->tree.nodes.items != result.tree.nodes.items)
            return NULL;
        if (lone) result = *lone;
        inputs[i].tensor = lone ? lone->by_node : value_tensor(op->scope, &op->inputs[i]);
        if (inputs[i].tensor->role != ROLE_CONSTANT) return NULL;
    }
    Value mapped = *onnx_import_with(op, inputs);
    if (onnx_failed(op) || mapped.is_text || mapped.tensor->role != ROLE_CONSTANT ||
        tensor_count(mapped.tensor) != result.tree.nodes.count)
        return NULL;
    result.by_node = mapped.tensor;
    return region_copy(op->b->region, &result, sizeof result);
}

Tensor *onnx_continue_tree(Op *op) {
    bool moves = onnx_is(op, "Identity Reshape Flatten Squeeze Unsqueeze");
    if (!moves && !onnx_is_arithmetic(op) && !onnx_is(op, "LabelEncoder"))
        return op->row->import(op);
    Value *y = op->outputs;
    *y = *onnx_import_with(op, op->inputs);
    if (onnx_failed(op) || tensor_count(y->tensor) != 1) return NULL;
    y->tree = moves ? op->inputs[0].tree : map_leaves(op);
    if (moves || y->tensor->type != TYPE_F32) return NULL;
    if (y->tree)
        y->tensor = sum_trees(op, y, 1, y->tensor);
    else if (onnx_is(op, "Sum Add") && are_trees_of_one_input(op))
        y->tensor = sum_trees(op, op->inputs, op->input_count, y->tensor);
    return NULL;
}

const OnnxOperator onnx_trees[] = {
    {"ai.onnx.ml.TreeEnsembleClassifier", classifier, 1, 1, .macc = 0},
    {"ai.onnx.ml.TreeEnsembleRegressor", regressor, 1, 1, .macc = 0},
    {"ai.onnx.ml.TreeEnsemble", ensemble, 1, 1, .macc = 0},
    {0},
};
