/* Operators that work along axes: reductions, softmax, layer norm and top k. */
#include "formats/tflite/write/writer.h"

enum { MOST_AXES = 4 };

/* Over the axes [first, end), which stay. */
static Written *reduced(Writer *w, const char *name, Written *x, int first, int end, Quant quant) {
    Form y = {x->form.type, x->form.shape, quant};
    int32_t axes[LIMIT_RANK];
    for (int k = first; k < end; k++) {
        axes[k - first] = k;
        y.shape.dim[k] = 1;
    }
    Builtin op = {name, .inputs = {x, write_ints(w, axes, end - first)},
                  .options = {FLAT_BYTE(true)}};
    return write_builtin(w, op, y);
}

Written *write_reduce(Writer *w, const Node *node) {
    static const char *const names[REDUCE_COUNT] = {
        [REDUCE_SUM] = "SUM",        [REDUCE_MEAN] = "MEAN",      [REDUCE_PRODUCT] = "REDUCE_PROD",
        [REDUCE_MAX] = "REDUCE_MAX", [REDUCE_MIN] = "REDUCE_MIN", [REDUCE_ARG_MAX] = "ARG_MAX",
        [REDUCE_ARG_MIN] = "ARG_MIN"};
    Tensor *input = node->inputs[0];
    Shape shape = input->shape;
    ReduceKind kind = node->attributes.reduce.kind;
    int first = node->attributes.reduce.first, end = node->attributes.reduce.end;
    bool finds = kind == REDUCE_ARG_MAX || kind == REDUCE_ARG_MIN;
    if (!names[kind]) return writer_refuse_node(w, node);
    if (shape.rank > MOST_AXES || first == end || (finds && end - first > 1)) {
        shape = SHAPE((int32_t)shape_product(shape, 0, first),
                      (int32_t)shape_product(shape, first, end),
                      (int32_t)shape_product(shape, end, shape.rank));
        first = 1;
        end = 2;
    }
    Written *x = write_operand_as(w, input, shape);
    Form y = writer_form(w, node->outputs[0]);
    if (y.type == TYPE_BOOL)
        return reduced(w, kind == REDUCE_MAX ? "REDUCE_ANY" : "REDUCE_ALL", x, first, end, y.quant);
    /* The reference kernel for a quantised sum is wrong for signed types; that of the mean is not.
     */
    if (kind == REDUCE_SUM && y.quant.scale > 0 && !w->options.exact) {
        Quant of_mean = {y.quant.scale / (float)shape_product(shape, first, end), y.quant.zero,
                         NULL};
        return write_relabelled(w, reduced(w, "MEAN", x, first, end, of_mean), y);
    }
    bool is_plain = !tensor_is_quantized(input) || (finds && input->type == TYPE_I16);
    if (is_plain && type_size(input->type) < 4) x = write_cast(w, x, TYPE_I32);
    if (!finds) return write_cast(w, reduced(w, names[kind], x, first, end, y.quant), y.type);
    Builtin op = {names[kind], .inputs = {x, write_ints(w, &first, 1)},
                  .options = {FLAT_BYTE(tflite_type_code(y.type))}};
    return write_builtin(w, op,
                         form_shaped(y, builder_splice(w->b, shape, first, end, (Shape){0})));
}

/* In any shape that has the tensor's last axis. */
static Written *write_rows(Writer *w, Tensor *tensor) {
    Written *x = write_held(w, tensor);
    Shape held = x->form.shape;
    int32_t length = shape_last(tensor->shape);
    if (held.rank && held.rank <= MOST_AXES && shape_last(held) == length) return x;
    return write_reshaped(w, x, SHAPE((int32_t)(tensor_count(tensor) / length), length));
}

Written *write_softmax(Writer *w, const Node *node) {
    Written *x = write_rows(w, node->inputs[0]);
    Builtin op = {"SOFTMAX", .inputs = {x},
                  .options = {flat_field_float(node->attributes.softmax.beta)}};
    return write_builtin(w, op, form_shaped(writer_form(w, node->outputs[0]), x->form.shape));
}

Written *write_layer_norm(Writer *w, const Node *node) {
    /* Float arithmetic does not give the very integers of a quantised one. */
    if (w->options.exact && node->inputs[0]->type != TYPE_F32) return writer_refuse_node(w, node);
    Written *x = write_real(w, write_rows(w, node->inputs[0]));
    int rank = x->form.shape.rank;
    x = write_simple(w, "SUB", x, reduced(w, "MEAN", x, rank - 1, rank, NO_QUANT));
    Written *variance = reduced(w, "MEAN", write_simple(w, "MUL", x, x), rank - 1, rank, NO_QUANT);
    variance = write_with_number(w, "ADD", variance, node->attributes.epsilon);
    x = write_simple(w, "MUL", x, write_simple(w, "RSQRT", variance, NULL));
    Form vector = {.type = TYPE_F32, .shape = SHAPE(shape_last(x->form.shape))};
    if (node->attributes.gains)
        x = write_simple(w, "MUL", x, write_constant(w, vector, node->attributes.gains));
    if (node->attributes.offsets)
        x = write_simple(w, "ADD", x, write_constant(w, vector, node->attributes.offsets));
    return write_quantized(w, x, writer_form(w, node->outputs[0]));
}

Written *write_top_k(Writer *w, const Node *node) {
    Written *x = write_rows(w, node->inputs[0]);
    Shape shape = x->form.shape;
    shape.dim[shape.rank - 1] = node->attributes.k;
    Builtin op = {"TOPK_V2",
                  .inputs = {x, write_constant(w, (Form){.type = TYPE_I32}, &node->attributes.k)}};
    op.second_output = write_tensor(w, (Form){.type = TYPE_I32, .shape = shape});
    write_builtin(w, op, form_shaped(x->form, shape));
    return op.second_output;
}
