/* A tree is written depth first: a branch, all that follows if the walk goes on, then all that
 * follows if it jumps. Branches in a row that jump to one node, as a test of membership does, share
 * it; any other node with two parents is written twice. */
#include "build/trees.h"

#include "base/map.h"
#include "runtime/portable/trees.h"

enum { WORDS_A_NODE = 16, MOST_FEATURE_BITS = 20, MOST_TARGETS = 1 << 16 };

/* A node still to be written, and the words [first, end) of the branches that jump to it. */
typedef struct {
    int64_t node;
    int first, end, depth;
} Jump;

typedef struct {
    int word;
    int64_t node;
} Leaf;

typedef struct {
    Builder *b;
    Region *scope;
    TreeTables tables;
    float sign; /* the largest vote is the least of the negated ones */
    int64_t most_words;
    LIST(int32_t) words;
    LIST(float) leaves;
    Map leaf_places; /* by their values */
    /* Of the tree at hand. */
    const Tree *tree;
    LIST(Jump) jumps;
    LIST(Leaf) ends;
} Packer;

static int32_t bits_of(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static const TreeNode *node_at(Packer *p, int64_t place) {
    static const TreeNode none = {.test = TEST_NONE};
    if (place >= 0 && place < p->tree->nodes.count) return &p->tree->nodes.items[place];
    builder_fail(p->b, "a branch leads to no node");
    return &none;
}

/* The kernel tests only "at most" and "equal". The other tests are their opposites. */
static bool is_opposite(const TreeNode *node) {
    return node->test == TEST_AT_LEAST || node->test == TEST_ABOVE || node->test == TEST_UNEQUAL;
}

static int64_t jump_of(const TreeNode *node) {
    return is_opposite(node) ? node->failed : node->passed;
}

static void write_branch(Packer *p, const TreeNode *node) {
    bool tests_equal = node->test == TEST_EQUAL || node->test == TEST_UNEQUAL;
    bool missing_passes = node->missing_passes || node->test == TEST_UNEQUAL;
    if (node->feature < 0 || node->feature >= p->tables.features || isnan(node->threshold)) {
        builder_fail(p->b, "a branch holds feature %lld of %d against %g", (long long)node->feature,
                     p->tables.features, node->threshold);
        return;
    }
    LIST_PUSH(p->scope, p->words,
              (int32_t)node->feature << BRANCH_FLAG_BITS | (tests_equal ? BRANCH_TESTS_EQUAL : 0) |
                  (missing_passes != is_opposite(node) ? BRANCH_MISSING_JUMPS : 0));
    LIST_PUSH(p->scope, p->words,
              ordered_bits(bits_of(node->threshold)) -
                  (node->test == TEST_BELOW || node->test == TEST_AT_LEAST));
}

static void land(Packer *p, Jump jump) {
    int shift = BRANCH_FLAG_BITS + p->tables.feature_bits;
    uint32_t flag = node_at(p, jump.node)->test == TEST_NONE ? BRANCH_JUMPS_TO_LEAF : 0;
    for (int word = jump.first; word < jump.end; word += 2) {
        uint32_t distance = (uint32_t)(p->words.count - word);
        if (distance >> (32 - shift))
            builder_fail(p->b, "with %d features, one side of a branch may take at most %lld bytes",
                         p->tables.features, 4LL << (32 - shift));
        p->words.items[word] = (int32_t)((uint32_t)p->words.items[word] | distance << shift | flag);
    }
}

/* Writes the nodes from a jump's on, down to the leaf that no further jump leads to. Returns its
 * depth. */
static int write_path(Packer *p, Jump from) {
    land(p, from);
    int64_t place = from.node;
    int depth = from.depth;
    for (const TreeNode *node; (node = node_at(p, place))->test != TEST_NONE; depth++) {
        if (p->words.count > p->most_words)
            builder_fail(p->b, "its branches lead in a circle, or join again too often");
        write_branch(p, node);
        if (builder_failed(p->b)) return 0;
        if (depth == from.depth || p->jumps.items[p->jumps.count - 1].node != jump_of(node))
            LIST_PUSH(p->scope, p->jumps,
                      (Jump){.node = jump_of(node), .first = p->words.count - 2});
        p->jumps.items[p->jumps.count - 1].end = p->words.count;
        p->jumps.items[p->jumps.count - 1].depth = depth + 1;
        place = is_opposite(node) ? node->passed : node->failed;
    }
    if (depth > from.depth) p->words.items[p->words.count - 2] |= BRANCH_PRECEDES_LEAF;
    LIST_PUSH(p->scope, p->ends, (Leaf){p->words.count, place});
    LIST_PUSH(p->scope, p->words, 0);
    return depth;
}

/* The one target that all of a tree's leaves vote for, or -1. */
static int32_t sole_target(Packer *p) {
    int64_t sole = -1;
    bool several = false;
    for (int i = 0; !p->tree->weights && i < p->ends.count; i++) {
        const TreeNode *leaf = node_at(p, p->ends.items[i].node);
        for (int k = 0; k < leaf->votes.count; k++) {
            int64_t target = leaf->votes.items[k].target;
            if (target < 0 || target >= p->tables.targets)
                builder_fail(p->b, "a leaf votes for target %lld of %d", (long long)target,
                             p->tables.targets);
            several |= sole >= 0 && target != sole;
            sole = target;
        }
    }
    return several ? -1 : (int32_t)MAX(sole, 0);
}

/* A leaf's votes for `count` targets: all of them, or the tree's sole one. */
static void tally(Packer *p, int64_t place, float *values, int32_t count) {
    const TreeNode *leaf = node_at(p, place);
    for (int32_t k = 0; k < count; k++) values[k] = p->tables.takes_least ? INFINITY : 0;
    if (p->tree->weights) *values = p->sign * p->tree->weights[place];
    for (int k = 0; !p->tree->weights && k < leaf->votes.count; k++) {
        float *value = &values[count > 1 ? leaf->votes.items[k].target : 0];
        float vote = p->sign * leaf->votes.items[k].weight;
        *value = p->tables.takes_least ? fminf(*value, vote) : *value + vote;
    }
}

/* Equal leaves, such as a forest's pure ones, are kept once. */
static int32_t place_leaf(Packer *p, const float *values) {
    size_t bytes = (size_t)p->tables.targets * sizeof *values;
    const int32_t *known = map_get_bytes(&p->leaf_places, values, bytes);
    if (known) return *known;
    int32_t place = p->leaves.count;
    if (!builder_reserve(p->b, TYPE_F32, SHAPE(p->tables.targets))) return 0;
    if (place > LIMIT_TENSOR_BYTES / 4)
        builder_fail(p->b, "its leaves are past the limit of a tensor");
    for (int32_t k = 0; k < p->tables.targets; k++) LIST_PUSH(p->scope, p->leaves, values[k]);
    map_put_bytes(p->scope, &p->leaf_places, region_copy(p->scope, values, bytes), bytes,
                  region_copy(p->scope, &place, sizeof place));
    return place;
}

static void write_tree(Packer *p, const Tree *tree, float *values) {
    int start = p->words.count, depth = 0;
    p->tree = tree;
    p->ends.count = 0;
    for (int i = 0; i < 2; i++) LIST_PUSH(p->scope, p->words, 0);
    /* A walk starts at a branch, so a lone leaf gets one that leads to it either way. */
    if (node_at(p, tree->root)->test == TEST_NONE) {
        LIST_PUSH(p->scope, p->words, BRANCH_PRECEDES_LEAF);
        LIST_PUSH(p->scope, p->words, 0);
    }
    LIST_PUSH(p->scope, p->jumps, (Jump){tree->root, start + 2, p->words.count, 0});
    while (p->jumps.count && !builder_failed(p->b)) {
        int reached = write_path(p, p->jumps.items[--p->jumps.count]);
        depth = MAX(depth, reached);
    }
    int32_t target = sole_target(p);
    p->words.items[start] = p->words.count - start;
    p->words.items[start + 1] = target;
    p->tables.depths += depth;
    for (int i = 0; i < p->ends.count && !builder_failed(p->b); i++) {
        tally(p, p->ends.items[i].node, values, target < 0 ? p->tables.targets : 1);
        p->words.items[p->ends.items[i].word] =
            target < 0 ? place_leaf(p, values) : bits_of(*values);
    }
}

static const TreeTables *pack(Packer *p, Forest forest) {
    TreeTables *t = &p->tables;
    while (t->features > 1 << t->feature_bits) t->feature_bits++;
    for (int i = 0; i < forest.count; i++) {
        const Tree *tree = &forest.items[i];
        bool is_counted = i && tree->nodes.items == tree[-1].nodes.items && !tree->weights;
        p->most_words += WORDS_A_NODE * (is_counted ? 1 : 1 + (int64_t)tree->nodes.count);
    }
    p->most_words = MIN(p->most_words, LIMIT_TENSOR_BYTES / 4);
    float *values = NEW_ARRAY(p->scope, float, t->targets);
    for (int i = 0; i < forest.count && !builder_failed(p->b); i++)
        write_tree(p, &forest.items[i], values);
    if (!builder_reserve(p->b, TYPE_I32, SHAPE(p->words.count))) return NULL;
    Region *region = p->b->region;
    t->word_count = p->words.count;
    t->leaf_count = p->leaves.count;
    t->words = region_copy(region, p->words.items, (size_t)t->word_count * sizeof *t->words);
    if (t->leaf_count)
        t->leaves = region_copy(region, p->leaves.items, (size_t)t->leaf_count * sizeof *t->leaves);
    return region_copy(region, t, sizeof *t);
}

Tensor *build_trees(Builder *b, Tensor *x, Forest forest, int64_t targets, ReduceKind kind) {
    int32_t features = shape_last(x->shape);
    if (builder_failed(b) || !forest.count || targets < 1 || targets > MOST_TARGETS ||
        features < 1 || features > 1 << MOST_FEATURE_BITS)
        return builder_fail(b,
                            "it has %d trees, %d features and %lld targets; there may be 1 to %d "
                            "features, and 1 to %d targets",
                            forest.count, features, (long long)targets, 1 << MOST_FEATURE_BITS,
                            MOST_TARGETS);
    Packer p = {.b = b,
                .scope = region_child(b->region),
                .sign = kind == REDUCE_MAX ? -1 : 1,
                .tables = {.trees = forest.count,
                           .targets = (int32_t)targets,
                           .features = features,
                           .takes_least = kind == REDUCE_MIN || kind == REDUCE_MAX}};
    const TreeTables *tables = pack(&p, forest);
    region_free(p.scope);
    if (builder_failed(b)) return x;
    Tensor *y = build_node(b, OP_TREES, &(Attributes){.trees = tables}, &x, 1);
    if (kind == REDUCE_MEAN) return build_binary_scalar(b, BINARY_DIV, y, forest.count);
    if (!p.tables.takes_least) return y;
    return build_select(b, build_binary_scalar(b, BINARY_EQUAL, y, INFINITY), build_scalar(b, 0),
                        build_affine(b, y, p.sign, 0));
}
