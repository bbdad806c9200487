#include "formats/tensor_list.h"

#include "base/arithmetic.h"

#include <string.h>

/* `items` is worked out only when it is needed. So a loop that just writes item t in trip t needs
 * no list at all, and collects the items. */
struct TensorList {
    Builder *b;
    int32_t count;
    bool grows;
    bool was_measured;  /* its length has been read */
    Tensor *items;      /* NULL if they are still to be worked out, or nothing has written one */
    Tensor *item_shape; /* as declared, with -1 for what is open; may be NULL */
    /* It is `before` with a write; or, with a scan and no write, `before` as a trip begins. */
    TensorList *before;
    Tensor *index, *item;
    Scan *scan;
};

static TensorList *new_list(TensorList list) {
    return region_copy(list.b->region, &list, sizeof list);
}

static Operand list_of(Builder *b, Tensor *items) {
    if (!items->shape.rank) builder_fail(b, "a scalar cannot be a list");
    return (Operand){
        .list = new_list((TensorList){.b = b, .count = items->shape.dim[0], .items = items})};
}

static bool is_number(const Tensor *x, int64_t number) {
    return tensor_is_fixed(x) && tensor_count(x) == 1 && tensor_real(x, 0) == (double)number;
}

static void refuse_growth(const TensorList *list) {
    if (!list->item || !list->grows) return;
    if (!tensor_is_fixed(list->index) || tensor_real(list->index, 0) >= list->count)
        builder_fail(list->b, "a list may grow only by one item in each trip of a loop\n"
                              "  give the TensorArray its size");
}

/* `like` has the type and shape of an item. Those that nothing has written are zeros. */
static Tensor *items_of(TensorList *list, const Tensor *like) {
    Builder *b = list->b;
    if (list->items) return list->items;
    if (list->item) {
        refuse_growth(list);
        Tensor *items = items_of(list->before, list->item);
        Tensor *row = build_expand_dims(b, list->item, 0);
        bool is_all = list->count == 1 && is_number(list->index, 0);
        return list->items =
                   is_all ? row
                          : build_scatter_nd(b, items, build_reshape(b, list->index, SHAPE(1, 1)),
                                             row, false);
    }
    if (list->scan) return list->items = scan_carry(list->scan, items_of(list->before, like));
    if (!like) return builder_fail(b, "a list is read before a write gives its items a shape");
    Shape shape = builder_splice(b, like->shape, 0, 0, SHAPE(list->count));
    return build_filled(b, like->type, shape, like->quant, like->quant.zero);
}

/* `declared` is the reader's own word on the shape of an item, or NULL. */
static Tensor *read_items(const ListCall *call, TensorList *list, const Tensor *declared) {
    const Tensor *shapes[] = {declared, list->item_shape};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        if (!shapes[i] || !tensor_is_fixed(shapes[i]) || shapes[i]->shape.rank != 1) continue;
        Tensor like = {.type = call->type, .shape = import_shape(call->b, shapes[i], "the shape")};
        bool is_whole = true;
        for (int k = 0; k < like.shape.rank; k++) is_whole &= like.shape.dim[k] >= 0;
        if (is_whole) return items_of(list, &like);
    }
    return items_of(list, NULL);
}

static Operand reserved(const ListCall *call, const Tensor *size, Tensor *item_shape) {
    int64_t count = *import_exactly(call->b, size, "the list's length", 1);
    if (count < 0 || count > LIMIT_TRIPS)
        builder_fail(call->b, "a list of %lld items is outside the limit of %d", (long long)count,
                     LIMIT_TRIPS);
    return (Operand){.list = new_list((TensorList){.b = call->b,
                                                   .count = saturate_i32(count),
                                                   .grows = call->grows,
                                                   .item_shape = item_shape})};
}

static Operand written(const ListCall *call, TensorList *before, Tensor *index, Tensor *item) {
    if (before->item) items_of(before, NULL);
    return (Operand){.list = new_list((TensorList){.b = call->b,
                                                   .count = before->count,
                                                   .grows = before->grows || call->grows,
                                                   .item_shape = before->item_shape,
                                                   .before = before,
                                                   .index = index,
                                                   .item = item})};
}

static Operand measured(Builder *b, TensorList *list) {
    refuse_growth(list);
    Operand count = {.tensor = build_number(b, TYPE_I32, list->count)};
    for (; list && !list->was_measured; list = list->before) list->was_measured = true;
    return count;
}

static Operand reserve(const ListCall *call) {
    return reserved(call, call->in[1].tensor, call->in[0].tensor);
}

static Operand from_tensor(const ListCall *call) {
    return list_of(call->b, call->in[0].tensor);
}

static Operand set_item(const ListCall *call) {
    return written(call, call->in[0].list, call->in[1].tensor, call->in[2].tensor);
}

static Operand gather(const ListCall *call) {
    Tensor *items = read_items(call, call->in[0].list, call->in[2].tensor);
    return (Operand){.tensor = build_gather(call->b, items, call->in[1].tensor, 0, 0)};
}

static Operand stack(const ListCall *call) {
    return (Operand){.tensor = read_items(call, call->in[0].list, call->in[1].tensor)};
}

static Operand length(const ListCall *call) {
    return measured(call->b, call->in[0].list);
}

/* TensorFlow 1's arrays have a handle, and a "flow" that orders their writes. That is the list. */

static Operand array_new(const ListCall *call) {
    return reserved(call, call->in[0].tensor, NULL);
}

static Operand array_write(const ListCall *call) {
    return written(call, call->in[3].list, call->in[1].tensor, call->in[2].tensor);
}

static Operand array_scatter(const ListCall *call) {
    int32_t count = call->in[3].list->count;
    const int64_t *indices = import_exactly(call->b, call->in[1].tensor, "the indices", count);
    for (int32_t i = 0; i < count && !builder_failed(call->b); i++)
        if (indices[i] != i) builder_fail(call->b, "it must write all items, in order");
    return list_of(call->b, call->in[2].tensor);
}

static Operand array_gather(const ListCall *call) {
    Tensor *items = read_items(call, call->in[2].list, NULL);
    return (Operand){.tensor = build_gather(call->b, items, call->in[1].tensor, 0, 0)};
}

static Operand array_size(const ListCall *call) {
    return measured(call->b, call->in[1].list);
}

static const ListOperator table[] = {
    {"TensorListReserve", reserve, "tt"},        {"TensorListFromTensor", from_tensor, "t-"},
    {"TensorListSetItem", set_item, "ltt"},      {"TensorListGetItem", gather, "ltt"},
    {"TensorListGather", gather, "ltt"},         {"TensorListStack", stack, "lt"},
    {"TensorListLength", length, "l"},           {"TensorArrayV3", array_new, "t"},
    {"TensorArrayWriteV3", array_write, "-ttl"}, {"TensorArrayScatterV3", array_scatter, "-ttl"},
    {"TensorArrayReadV3", array_gather, "-tl"},  {"TensorArrayGatherV3", array_gather, "-tl"},
    {"TensorArraySizeV3", array_size, "-l"},     {0},
};
static const OperatorTables operators = {sizeof(ListOperator), (const void *const[]){table, NULL}};

const ListOperator *list_operator(const char *name) {
    return operators_find(&operators, name);
}

void list_operator_names(Region *region, Strings *names) {
    operators_list(&operators, region, names);
}

Operand list_apply(const ListOperator *op, const ListCall *call, int input_count) {
    Builder *b = call->b;
    if (input_count != (int)strlen(op->inputs))
        builder_fail(b, "it cannot have %d inputs", input_count);
    for (int i = 0; i < input_count && !builder_failed(b); i++) {
        if (op->inputs[i] == 't') operand_tensor(b, call->in[i]);
        if (op->inputs[i] == 'l' && !call->in[i].list)
            builder_fail(b, "its input %d is not a list", i);
    }
    return builder_failed(b) ? (Operand){0} : op->build(call);
}

Tensor *operand_tensor(Builder *b, Operand operand) {
    return operand.tensor ? operand.tensor
                          : builder_fail(b, "a list or a resource stands where numbers are needed");
}

bool loop_goes_on(Builder *b, Tensor *condition, int64_t trips) {
    const Tensor *flag = build_reshape(b, condition, (Shape){0});
    if (!tensor_is_fixed(flag))
        builder_fail(b, "how often it runs depends on run-time data\n"
                        "  fix the input that decides that with --input-value");
    if (builder_failed(b) || is_number(flag, 0)) return false;
    return trips < LIMIT_COUNTED_TRIPS ||
           FAIL(b->error, "it runs more often than the limit of %d times", LIMIT_COUNTED_TRIPS);
}

void loop_enter(Scan *scan, LoopVariable *v) {
    TensorList *list = v->initial.list;
    v->inside = v->initial;
    if (!v->is_carried) return;
    if (!list) {
        v->inside.tensor = scan_carry(scan, v->initial.tensor);
        return;
    }
    v->inside.list = new_list((TensorList){.b = scan_body(scan),
                                           .count = list->count,
                                           .grows = list->grows,
                                           .item_shape = list->item_shape,
                                           .before = list,
                                           .scan = scan});
}

/* Whether `index` is a variable that starts at 0, and grows by 1 in each trip. */
static bool is_trip_number(Tensor *index, const LoopVariable *variables, int count) {
    const LoopVariable *v = variables;
    while (v < variables + count && !(v->is_carried && v->inside.tensor == index)) v++;
    if (v == variables + count || !v->next.tensor || !is_number(v->initial.tensor, 0)) return false;
    const Node *add = tensor_made_by(tensor_before_reshapes(v->next.tensor), OP_BINARY);
    if (!add || add->attributes.binary != BINARY_ADD) return false;
    int one = is_number(add->inputs[1], 1);
    return is_number(add->inputs[one], 1) && tensor_before_reshapes(add->inputs[!one]) == index;
}

/* Whether the trips write all of a list that none of them reads, each at its own number. */
static bool is_collected(const LoopVariable *v, int64_t trips, const LoopVariable *all, int count) {
    const TensorList *inside = v->inside.list, *next = v->next.list;
    bool is_filled =
        trips == inside->count || (trips > inside->count && next->grows && !inside->was_measured);
    return is_filled && next->item && next->before == inside && !inside->items &&
           is_trip_number(next->index, all, count);
}

/* Returns the tensor that the scan collects for it, or NULL if it carries one. */
static Tensor *end_trip(Scan *scan, int64_t trips, LoopVariable *v, const LoopVariable *all,
                        int count) {
    Builder *b = scan_body(scan);
    TensorList *next = v->next.list;
    if (!v->inside.list) {
        scan_next(scan, v->inside.tensor, operand_tensor(b, v->next));
        return NULL;
    }
    const TensorList *source = next && next->item ? next->before : next;
    if (!source || (source->scan == scan && source != v->inside.list))
        return builder_fail(b, "a list must keep its place among a loop's values");
    if (is_collected(v, trips, all, count)) {
        scan_collect(scan, next->item);
        return next->item;
    }
    Tensor *items = items_of(next, NULL);
    Tensor like = {.type = items->type,
                   .quant = items->quant,
                   .shape =
                       builder_splice(b, items->shape, 0, MIN(items->shape.rank, 1), (Shape){0})};
    scan_next(scan, items_of(v->inside.list, &like), items);
    return NULL;
}

void loop_close(Builder *b, Scan *scan, int64_t trips, LoopVariable *variables, int count) {
    Builder *body = scan_body(scan);
    Tensor **collected = NEW_ARRAY(body->region, Tensor *, count);
    for (int i = 0; i < count && !builder_failed(body); i++)
        if (variables[i].is_carried)
            collected[i] = end_trip(scan, trips, &variables[i], variables, count);
    scan_end(scan);
    for (int i = 0; i < count; i++) {
        LoopVariable *v = &variables[i];
        v->last = v->initial;
        if (!v->is_carried || builder_failed(body)) continue;
        if (!v->inside.list) {
            v->last.tensor = scan_last(scan, v->inside.tensor);
            continue;
        }
        v->last = list_of(b, collected[i] ? scan_stack(scan, collected[i])
                                          : scan_last(scan, v->inside.list->items));
        v->last.list->grows = v->next.list->grows;
    }
}
