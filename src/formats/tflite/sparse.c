/* A sparse tensor is a tree with a level for each axis, and for each axis of its blocks. A level is
 * dense, or lists the indices that each node has. The values are the leaves, in order. */
#include "formats/tflite/file.h"

#include <string.h>

enum { SPARSITY_ORDER, SPARSITY_BLOCKED_AXES, SPARSITY_LEVELS };
enum { LEVEL_IS_SPARSE, LEVEL_SIZE, LEVEL_SEGMENTS_TYPE, LEVEL_INDICES_TYPE = 4 };

typedef struct {
    bool is_sparse;
    int64_t size, stride;
    FlatVector segments, indices;
} Level;

typedef struct {
    Level levels[2 * LIMIT_RANK];
    int depth, element_size;
    Bytes values; /* those not yet placed */
    uint8_t *dense;
} Tree;

/* A union of vectors of int32, uint16 and uint8. */
static FlatVector index_vector(FlatTable level, int type_slot) {
    int type = flat_byte(level, type_slot);
    return flat_vector(flat_table(level, type_slot + 1), 0, type == 1 ? 4 : type == 2 ? 2 : 1);
}

/* Indices must rise, so no element is visited twice. */
static bool spread(Tree *tree, int depth, int64_t node, int64_t offset) {
    size_t size = (size_t)tree->element_size;
    if (depth == tree->depth) {
        if (tree->values.size < size) return false;
        memcpy(tree->dense + (size_t)offset * size, tree->values.data, size);
        tree->values = (Bytes){tree->values.data + size, tree->values.size - size};
        return true;
    }
    const Level *level = &tree->levels[depth];
    if (level->is_sparse && node + 1 >= level->segments.count) return false;
    int64_t first = level->is_sparse ? flat_int_at(level->segments, node) : node * level->size;
    int64_t end = level->is_sparse ? flat_int_at(level->segments, node + 1) : first + level->size;
    if (level->is_sparse && (first < 0 || end > level->indices.count)) return false;
    for (int64_t child = first, previous = -1; child < end; child++) {
        int64_t index = level->is_sparse ? flat_int_at(level->indices, child) : child - first;
        if (index <= previous || index >= level->size) return false;
        if (!spread(tree, depth + 1, child, offset + index * level->stride)) return false;
        previous = index;
    }
    return true;
}

static bool read_levels(Tree *tree, FlatTable sparsity, Shape shape) {
    FlatVector order = flat_vector(sparsity, SPARSITY_ORDER, 4);
    FlatVector blocked = flat_vector(sparsity, SPARSITY_BLOCKED_AXES, 4);
    FlatVector tables = flat_vector(sparsity, SPARSITY_LEVELS, 4);
    tree->depth = order.count;
    if (blocked.count > shape.rank || order.count != shape.rank + blocked.count ||
        tables.count != order.count)
        return false;

    Level *by_axis[2 * LIMIT_RANK] = {0};
    for (int i = 0; i < tree->depth; i++) {
        FlatTable table = flat_table_at(tables, i);
        int64_t axis = flat_int_at(order, i);
        if (axis < 0 || axis >= tree->depth || by_axis[axis]) return false;
        Level *level = by_axis[axis] = &tree->levels[i];
        level->is_sparse = flat_byte(table, LEVEL_IS_SPARSE);
        level->segments = index_vector(table, LEVEL_SEGMENTS_TYPE);
        level->indices = index_vector(table, LEVEL_INDICES_TYPE);
        level->size = axis < shape.rank ? shape.dim[axis] : flat_int(table, LEVEL_SIZE, 0);
        level->stride = axis < shape.rank ? shape_product(shape, (int)axis + 1, shape.rank) : 0;
    }
    for (int i = 0; i < blocked.count; i++) {
        int64_t axis = flat_int_at(blocked, i);
        if (axis < 0 || axis >= shape.rank) return false;
        Level *outer = by_axis[axis], *inner = by_axis[shape.rank + i];
        if (inner->size < 1 || outer->size % inner->size) return false;
        inner->stride = outer->stride;
        outer->size /= inner->size;
        outer->stride *= inner->size;
    }
    return true;
}

void tflite_densify(File *file, FlatTable sparsity, Shape shape, int size, Bytes values,
                    uint8_t *dense) {
    Tree tree = {.element_size = size, .values = values, .dense = dense};
    if (!read_levels(&tree, sparsity, shape) || !spread(&tree, 0, 0, 0))
        flat_fail(&file->flat, "sparse layout", sparsity.at);
}
