/* The nodes that read a tensor of varying length, or sizes that were taken from one.
 *
 * An operator that treats each entry on its own is imported as usual, on the whole capacity. It is
 * then imported once more, on inputs that are one entry longer: the axis of the result that grows
 * with them is the counted one. Nothing reads that second result, so it leaves no node behind. */
#include "formats/onnx/counted.h"

#define BY_ENTRY                                                                              \
    "Identity Reshape Flatten Squeeze Unsqueeze Transpose Expand Concat Split Slice Gather "  \
    "GatherND Relu Clip Sigmoid Tanh MatMul ReduceMax ReduceMin ReduceSum ReduceMean ArgMax " \
    "ArgMin"
/* Through these, each size stays a monotonic function of the count. */
#define MOVES_SIZES "Identity Reshape Squeeze Unsqueeze Transpose Slice Gather Cast"
#define COMPUTES_SIZES "Add Sub Mul Min Max"

Tensor *count_refuse(Builder *b, const Count *count) {
    if (count->mask.kind != MASKED_NOT) return masked_refuse(b, count->mask);
    return builder_fail(b,
                        "the number of detections depends on run-time data, and this use of them "
                        "has no fixed size\n  end the model before it, with --cut-output-tensors");
}

static const Count *new_count(Builder *b, Tensor *value, int64_t capacity, Masked mask) {
    Count count = {build_reshape(b, build_cast(b, value, TYPE_I32), SHAPE(1)), (int32_t)capacity,
                   mask};
    return region_copy(b->region, &count, sizeof count);
}

const Count *count_of(Builder *b, Tensor *exists, Masked mask) {
    return new_count(b, build_reduce(b, REDUCE_SUM, build_cast(b, exists, TYPE_I32), 1, true),
                     tensor_count(exists), mask);
}

Tensor *counted_fill(Builder *b, Value value, Tensor *filler) {
    Tensor *exists =
        build_binary(b, BINARY_LESS, build_iota(b, value.count->capacity), value.count->value);
    return build_select(b, build_along_axis(b, exists, value.count_axis, value.tensor->shape.rank),
                        value.tensor, filler);
}

Tensor *counted_output(Scope *scope, Value value) {
    if (value.count->mask.kind != MASKED_NOT) return count_refuse(scope->b, value.count);
    Value whole = value;
    whole.count = NULL;
    const Tensor *x = value.tensor = value_tensor(scope, &whole);
    bool is_index =
        x->type != TYPE_F32 && !tensor_is_quantized(x) && type_info(x->type)->lowest < 0;
    return counted_fill(
        scope->b, value,
        build_filled(scope->b, x->type, (Shape){0}, x->quant, is_index ? -1 : x->quant.zero));
}

/* Where what was made from an object and a number is kept, so that it is made once. */
static void **memo(Op *op, const void *object, int64_t number) {
    const int64_t key[] = {(int64_t)(intptr_t)object, number};
    Region *region = op->b->region;
    return map_place(region, &op->reader->counts, region_copy(region, key, sizeof key), sizeof key);
}

static const Count *count_at_most(Op *op, const Count *count, int64_t most) {
    if (most >= count->capacity) return count;
    void **known = memo(op, count, most);
    if (!*known)
        *known = (void *)new_count(
            op->b, build_binary_scalar(op->b, BINARY_MIN, count->value, (double)most), most,
            count->mask);
    return *known;
}

static bool lists_cells(const Value *value) {
    return (value->masked.kind == MASKED_COORDINATES || value->masked.kind == MASKED_TRANSPOSED) &&
           value->masked.tensor->shape.rank == 1;
}

/* The places of a mask's true cells, in order. */
static Value cells_of(Op *op, Masked part) {
    Builder *b = op->b;
    void **known = memo(op, part.tensor, -1);
    if (!*known) {
        Tensor *places =
            build_cast(b, build_top_k(b, part.tensor, tensor_count(part.tensor)), TYPE_I64);
        *known = region_copy(b->region,
                             &(Value){.tensor = places, .count = count_of(b, part.tensor, part)},
                             sizeof(Value));
    }
    Value cells = *(const Value *)*known;
    cells.count_axis = part.kind == MASKED_TRANSPOSED;
    cells.tensor = build_expand_dims(b, cells.tensor, !cells.count_axis);
    return cells;
}

bool onnx_reads_count(const Op *op) {
    for (int i = 0; i < op->input_count; i++)
        if (op->inputs[i].count || op->inputs[i].sizes ||
            (lists_cells(&op->inputs[i]) && onnx_is(op, "Gather GatherND Squeeze Reshape")))
            return true;
    return false;
}

/* The node's inputs as plain values, for one of the counts. Only sizes have all four. */
static Value *inputs_at(Op *op, int at) {
    Value *inputs = region_copy(op->b->region, op->inputs, (size_t)op->input_count * sizeof(Value));
    for (Value *x = inputs; x < inputs + op->input_count; x++) {
        if (x->sizes) *x = (Value){.tensor = x->sizes->at[at]};
        if (x->count && at == AT_ONE_MORE) {
            int32_t before[LIMIT_RANK] = {0}, after[LIMIT_RANK] = {0};
            after[x->count_axis] = 1;
            x->tensor = build_pad(op->b, x->tensor, before, after, PAD_CONSTANT, 0);
        }
        x->count = NULL;
    }
    return inputs;
}

static Value *import_at(Op *op, int at) {
    Layer layer = *op->layer;
    Value *outputs = onnx_import_with(op, inputs_at(op, at));
    if (at != AT_CAPACITY) *op->layer = layer;
    return outputs;
}

static bool are_equal(const Tensor *x, const Tensor *y) {
    return shape_equal(x->shape, y->shape) &&
           (!tensor_count(x) ||
            memcmp(tensor_data(x), tensor_data(y), (size_t)tensor_bytes(x)) == 0);
}

/* Sizes that are the same at both ends of the count's range no longer depend on it. */
static Tensor *set_sizes(Op *op, Sizes sizes) {
    if (onnx_failed(op)) return NULL;
    for (int at = 0; at < AT_RUN_TIME; at++)
        if (sizes.at[at]->role != ROLE_CONSTANT) return sizes.at[AT_RUN_TIME];
    if (are_equal(sizes.at[AT_ONE_MORE], sizes.at[AT_ZERO])) return sizes.at[AT_CAPACITY];
    op->outputs[0] = (Value){.tensor = sizes.at[AT_CAPACITY],
                             .sizes = region_copy(op->b->region, &sizes, sizeof sizes)};
    return NULL;
}

static Tensor *measure(Op *op, const Count *count) {
    Builder *b = op->b;
    Sizes sizes = {count, {import_at(op, AT_CAPACITY)->tensor, import_at(op, AT_ONE_MORE)->tensor}};
    Tensor *slopes = build_sub(b, sizes.at[AT_ONE_MORE], sizes.at[AT_CAPACITY]);
    Tensor *value = build_reshape(b, build_cast(b, count->value, TYPE_I64), (Shape){0});
    sizes.at[AT_ZERO] =
        build_sub(b, sizes.at[AT_CAPACITY], build_affine(b, slopes, count->capacity, 0));
    sizes.at[AT_RUN_TIME] = build_add(b, sizes.at[AT_ZERO], build_mul(b, slopes, value));
    return set_sizes(op, sizes);
}

/* PyTorch's `expand` asks which sizes are -1. */
static bool asks_for_negatives(Op *op) {
    if (!onnx_is(op, "Equal") || !op->inputs[0].sizes) return false;
    const Tensor *other = onnx_input(op, 1);
    const Sizes *sizes = op->inputs[0].sizes;
    for (int64_t i = 0; i < tensor_count(sizes->at[AT_ZERO]); i++)
        if (tensor_real(sizes->at[AT_ZERO], i) != tensor_real(sizes->at[AT_ONE_MORE], i) &&
            MIN(tensor_real(sizes->at[AT_ZERO], i), tensor_real(sizes->at[AT_ONE_MORE], i)) < 0)
            return false;
    return tensor_is_all(other, -1);
}

/* Whether the node makes sizes of sizes. To any other, they are numbers that are known at run time.
 */
static bool keeps_sizes(Op *op, const Count *count) {
    int found = 0;
    for (int i = 0; i < op->input_count; i++) {
        const Sizes *sizes = op->inputs[i].sizes;
        if (sizes && sizes->count != count) return false;
        found += sizes != NULL;
    }
    bool is_first = op->inputs[0].sizes;
    return onnx_is(op, "Concat") || (onnx_is(op, "Where") && !is_first) ||
           (found == 1 && (onnx_is(op, COMPUTES_SIZES) || (is_first && onnx_is(op, MOVES_SIZES)) ||
                           asks_for_negatives(op)));
}

static Tensor *continue_sizes(Op *op, const Count *count) {
    if (!keeps_sizes(op, count)) return op->row->import(op);
    Sizes sizes = {.count = count};
    for (int at = 0; at < AT_COUNT && !onnx_failed(op); at++)
        sizes.at[at] = import_at(op, at)->tensor;
    return set_sizes(op, sizes);
}

/* The one axis that has grown from the capacity by one; or -1. */
static int grown_axis(const Count *count, Shape shape, Shape longer) {
    for (int axis = 0; axis < shape.rank; axis++) {
        Shape wanted = shape;
        wanted.dim[axis]++;
        if (shape.dim[axis] == count->capacity && shape_equal(wanted, longer)) return axis;
    }
    return -1;
}

static Tensor *by_entry(Op *op, const Count *count) {
    const Value *x = &op->inputs[0], *results = import_at(op, AT_CAPACITY);
    if (onnx_failed(op)) return NULL;
    const Value *longer = import_at(op, AT_ONE_MORE);
    bool fits = !onnx_failed(op);
    error_clear(op->b->error);
    for (int k = 0; fits && k < op->output_count && results[k].tensor; k++) {
        Shape shape = results[k].tensor->shape;
        int axis = grown_axis(count, shape, longer[k].tensor->shape);
        fits = axis >= 0 && (!onnx_is(op, "Reshape Flatten") ||
                             (x->count && shape_product(shape, 0, axis) ==
                                              shape_product(x->tensor->shape, 0, x->count_axis)));
        op->outputs[k] = results[k];
        op->outputs[k].count = count;
        op->outputs[k].count_axis = axis;
    }
    return fits ? NULL : count_refuse(op->b, count);
}

/* Indices of varying number pick among the entries that exist, so the table's own count is of no
 * further use. */
static Tensor *gather(Op *op, const Count *count) {
    Value *table = &op->inputs[0];
    const Value *indices = &op->inputs[1];
    if (!table->count || !indices->count) return by_entry(op, count);
    int axis = onnx_is(op, "Gather") ? onnx_axis(op, 0, table->tensor->shape.rank)
                                     : (int)attr_int(op->a, "batch_dims", 0);
    if (table->count_axis != axis) return by_entry(op, count);
    /* What a mask leaves of detections is detections still. */
    count = indices->count;
    if (table->count->mask.kind == MASKED_NOT && count->mask.kind != MASKED_NOT) {
        void **known = memo(op, count, -1);
        if (!*known) *known = (void *)new_count(op->b, count->value, count->capacity, (Masked){0});
        count = *known;
    }
    table->count = NULL;
    return by_entry(op, count);
}

/* Along the counted axis, only the first entries can be asked for. */
static Tensor *slice(Op *op) {
    Value x = op->inputs[0];
    Ints starts = onnx_ints(op, "starts", 1), ends = onnx_ints(op, "ends", 2);
    Ints axes = onnx_ints(op, "axes", 3), steps = onnx_ints(op, "steps", 4);
    Value y = *import_at(op, AT_CAPACITY);
    y.count = x.count;
    y.count_axis = x.count_axis;
    for (int i = 0; i < starts.count && !onnx_failed(op); i++) {
        if (builder_axis(op->b, axes.given ? axes.at[i] : i, x.tensor->shape.rank) != x.count_axis)
            continue;
        if (starts.at[i] || ends.at[i] < 1 || (steps.given && steps.at[i] != 1))
            return count_refuse(op->b, x.count);
        y.count = count_at_most(op, x.count, ends.at[i]);
    }
    op->outputs[0] = y;
    return NULL;
}

static Tensor *top_k(Op *op) {
    Value x = op->inputs[0];
    const Sizes *k = onnx_has_input(op, 1) ? op->inputs[1].sizes : NULL;
    if (onnx_axis(op, -1, x.tensor->shape.rank) != x.count_axis) return by_entry(op, x.count);
    Value *inputs = inputs_at(op, AT_CAPACITY);
    double last = attr_flag(op->a, "largest", true) ? -INFINITY : INFINITY;
    inputs[0].tensor = counted_fill(op->b, x, build_number(op->b, x.tensor->type, last));
    const Value *results = onnx_import_with(op, inputs);
    if (onnx_failed(op)) return NULL;
    int32_t capacity = results->tensor->shape.dim[x.count_axis];
    const Count *count = k ? new_count(op->b, k->at[AT_RUN_TIME], capacity, x.count->mask)
                           : count_at_most(op, x.count, capacity);
    if (k && tensor_real(k->at[AT_ZERO], 0) > capacity) return count_refuse(op->b, x.count);
    for (int i = 0; i < op->output_count; i++)
        op->outputs[i] =
            (Value){.tensor = results[i].tensor, .count = count, .count_axis = x.count_axis};
    return NULL;
}

/* Whether the pads are constants, but for one that fills the counted axis up to a fixed length. */
static bool pads_to_a_length(const Op *op, const Value *x) {
    const Sizes *pads = onnx_has_input(op, 1) ? op->inputs[1].sizes : NULL;
    int rank = x->tensor->shape.rank;
    if (!pads || pads->count != x->count || onnx_has_input(op, 3) ||
        tensor_count(pads->at[AT_ZERO]) != rank + rank)
        return false;
    for (int i = 0; i < 2 * rank; i++) {
        double slope = i == rank + x->count_axis, start = tensor_real(pads->at[AT_ZERO], i);
        if (tensor_real(pads->at[AT_CAPACITY], i) != start - slope * x->count->capacity ||
            tensor_real(pads->at[AT_ONE_MORE], i) != start - slope * (x->count->capacity + 1))
            return false;
    }
    return true;
}

static Tensor *pad(Op *op) {
    Builder *b = op->b;
    Value x = op->inputs[0];
    if (!pads_to_a_length(op, &x) || attr_choice(op->a, "mode", "constant reflect edge wrap"))
        return count_refuse(b, x.count);
    Tensor *filler = onnx_input(op, 2);
    filler = filler && tensor_count(filler) ? build_reshape(b, filler, (Shape){0})
                                            : build_number(b, x.tensor->type, 0);
    Value *inputs = inputs_at(op, AT_CAPACITY);
    inputs[0].tensor = counted_fill(b, x, filler);
    return onnx_import_with(op, inputs)->tensor;
}

static Tensor *non_zero(Op *op) {
    Value x = op->inputs[0];
    if (x.tensor->shape.rank != 1) return count_refuse(op->b, x.count);
    op->inputs[0] =
        (Value){.tensor = counted_fill(op->b, x, build_number(op->b, x.tensor->type, 0))};
    return op->row->import(op);
}

Tensor *onnx_continue_counted(Op *op) {
    const Count *count = NULL, *of_sizes = NULL;
    for (Value *x = op->inputs + op->input_count; x-- > op->inputs;) {
        if (lists_cells(x)) *x = cells_of(op, x->masked);
        if (x->count) count = x->count;
        if (x->sizes) of_sizes = x->sizes->count;
    }
    if (onnx_failed(op)) return NULL;
    if (!count && onnx_is(op, "ConstantOfShape")) return by_entry(op, of_sizes);
    if (!count && onnx_is(op, "Expand") && !op->inputs[0].sizes) return by_entry(op, of_sizes);
    if (!count) return continue_sizes(op, of_sizes);
    bool is_first = op->inputs[0].count;
    if (onnx_is(op, "NonMaxSuppression")) return op->row->import(op);
    if (onnx_is(op, "Shape Size")) return measure(op, count);
    if (onnx_is(op, "NonZero")) return non_zero(op);
    if (is_first && onnx_is(op, "Pad")) return pad(op);
    if (is_first && onnx_is(op, "TopK")) return top_k(op);
    /* Sizes are a shape to these two. To the rest they are numbers. */
    for (int i = 0; !onnx_is(op, "Reshape Expand") && i < op->input_count; i++)
        if (op->inputs[i].sizes)
            op->inputs[i] = (Value){.tensor = op->inputs[i].sizes->at[AT_RUN_TIME]};
    if (is_first && onnx_is(op, "Slice")) return slice(op);
    if (onnx_is(op, "Gather GatherND")) return gather(op, count);
    return onnx_is(op, BY_ENTRY) || onnx_is_arithmetic(op) ? by_entry(op, count)
                                                           : count_refuse(op->b, count);
}
