#include "compile/front_end.h"

#include "base/arithmetic.h"
#include "base/text.h"
#include "build/spectra.h"
#include "passes/rewrite.h"

/* A flat tensor takes the order of the other. Frames and features may change places. */
static Tensor *in_shape(Builder *b, Tensor *x, const Port *port) {
    Shape have = shape_without_ones(x->shape), want = shape_without_ones(port->tensor->shape);
    if (have.rank == 2 && !shape_equal(have, want) &&
        shape_equal(SHAPE(have.dim[1], have.dim[0]), want))
        x = build_move_axis(b, build_reshape(b, x, have), 0, 1);
    else if (tensor_count(x) != shape_count(want) ||
             (have.rank > 1 && want.rank > 1 && !shape_equal(have, want)))
        return builder_fail(b, "it gives %s, which does not fit the model's input '%.200s', %s",
                            shape_text(b->region, x->shape), port->name,
                            shape_text(b->region, port->tensor->shape));
    return build_reshape(b, x, port->tensor->shape);
}

/* Integers with no scale are the model's stored values. */
static Tensor *in_type(Builder *b, Tensor *x, const Tensor *like) {
    if (x->type == like->type && (!tensor_is_quantized(x) || quant_equal(x->quant, like->quant)))
        return build_with_quant(b, x, like->quant);
    bool is_real = x->type == TYPE_F32 || tensor_is_quantized(x);
    if (like->type != TYPE_F32 && !(is_real && tensor_is_quantized(like)))
        return builder_fail(b, "it gives %s%s, and the model takes %s%s", type_name(x->type),
                            is_real ? "" : " with no scale", type_name(like->type),
                            tensor_is_quantized(like) ? "" : " with no scale");
    x = tensor_is_quantized(x) ? build_dequantize(b, build_to_signed(b, x))
                               : build_cast(b, x, TYPE_F32);
    if (like->type == TYPE_F32) return x;
    if (like->type != TYPE_U8) return build_quantize(b, x, like->type, like->quant, false);
    Quant quant = {.scale = like->quant.scale, .zero = like->quant.zero - 128};
    return build_to_unsigned(b, build_quantize(b, x, TYPE_I8, quant, false));
}

/* Builds the front end on x. In a loop, its state is carried from one frame to the next. */
static Tensor *apply(Builder *b, Scan *scan, const Graph *front, Tensor *x) {
    Rewrite *r = rewrite_into(b, front);
    r->mapped[front->inputs.items[0].tensor->id] = x;
    for (int id = 0; id < front->tensors.count; id++) {
        const Tensor *old = front->tensors.items[id];
        if (old->role != ROLE_STATE) continue;
        Tensor *initial = build_constant(b, old->type, old->shape, old->quant, tensor_data(old));
        r->mapped[id] = scan ? scan_carry(scan, initial) : build_state(b, initial);
    }
    rewrite_nodes(r);
    for (int i = 0; i < front->updates.count && !builder_failed(b); i++) {
        Update update = front->updates.items[i];
        if (scan)
            scan_next(scan, r->mapped[update.state->id], rewrite_mapped(r, update.next));
        else
            build_update(b, r->mapped[update.state->id], rewrite_mapped(r, update.next));
    }
    return builder_failed(b) ? x : rewrite_mapped(r, front->outputs.items[0].tensor);
}

static Tensor *frame_by_frame(Rewrite *r, const Graph *front, int64_t count, int32_t step) {
    Builder *b = r->b;
    const Port *port = &front->inputs.items[0];
    const Tensor *frame = port->tensor;
    if (shape_without_ones(frame->shape).rank > 1)
        return builder_fail(b, "its input, %s, is no frame of one signal",
                            tensor_text(b->region, frame));
    if (!step)
        return builder_fail(
            b,
            "it gives one frame of features from %lld samples, and the model takes %lld frames\n"
            "  give the samples from one frame to the next, for example: --frame-step 320",
            (long long)tensor_count(frame), (long long)count);
    Shape shape = SHAPE(1, saturate_i32((count - 1) * step + tensor_count(frame)));
    Tensor *x = rewrite_input_as(r, port, frame->type, shape, frame->quant);
    Tensor *frames = build_frames(b, x, framing_of(b, x, tensor_count(frame), step, 0, 0, false));
    Scan *scan = scan_begin(b, count, false);
    Builder *body = scan_body(scan);
    x = build_reshape(body, scan_slice(scan, build_squeeze(b, frames, 0)), frame->shape);
    Tensor *features = apply(body, scan, front, x);
    scan_collect(scan, features);
    scan_end(scan);
    return scan_stack(scan, features);
}

static Tensor *features_for(Rewrite *r, const Graph *front, const Tensor *wanted, int32_t step) {
    const Port *port = &front->inputs.items[0];
    int64_t each = MAX(tensor_count(front->outputs.items[0].tensor), 1),
            count = tensor_count(wanted) / each;
    if (count > 1 && count * each == tensor_count(wanted) &&
        shape_without_ones(front->outputs.items[0].tensor->shape).rank < 2)
        return frame_by_frame(r, front, count, step);
    if (step)
        return builder_fail(r->b,
                            "--frame-step is for a front end that gives one frame of the model's "
                            "input at a time\n  leave it out");
    const Tensor *x = port->tensor;
    return apply(r->b, NULL, front, rewrite_input_as(r, port, x->type, x->shape, x->quant));
}

static const Graph *join_graphs(Region *region, const Graph *front, const Graph *graph,
                                int32_t step, Error *error) {
    Rewrite *r = rewrite_begin(region, graph, NULL, NULL, error);
    const Port *fed = &graph->inputs.items[0];
    Tensor *features = features_for(r, front, fed->tensor, step);
    r->mapped[fed->tensor->id] = in_shape(r->b, in_type(r->b, features, fed->tensor), fed);
    for (int i = 1; i < graph->inputs.count; i++) rewrite_input(r, &graph->inputs.items[i]);
    rewrite_nodes(r);
    for (int k = 0; k < graph->outputs.count && !error->failed; k++)
        rewrite_output(r, &graph->outputs.items[k],
                       rewrite_mapped(r, graph->outputs.items[k].tensor));
    return rewrite_finish(r);
}

/* Each keeps the index that it has in its own file. */
static void join_layers(Region *region, Model *joined, const Model *part, const char *prefix) {
    for (int i = 0; i < part->layers.count; i++) {
        Layer *layer = part->layers.items[i];
        layer->position = joined->layers.count;
        if (prefix)
            layer->name =
                region_format(region, "%s%s%s", prefix, *layer->name ? "/" : "", layer->name);
        LIST_PUSH(region, joined->layers, layer);
    }
    for (int i = 0; i < part->notes.count; i++)
        LIST_PUSH(region, joined->notes, part->notes.items[i]);
}

const Model *join_front_end(Region *region, const Model *front, const Model *model, int32_t step,
                            Error *error) {
    if (front->missing_weights) error_set(error, "%s", front->missing_weights);
    if (!front->graph || front->graph->inputs.count != 1 || front->graph->outputs.count != 1)
        error_set(error, "a front end must have one input and one output");
    Model *joined = NEW(region, Model);
    *joined = (Model){
        .path = model->path, .format = model->format, .missing_weights = model->missing_weights};
    if (!error->failed)
        joined->graph = join_graphs(region, front->graph, model->graph, step, error);
    join_layers(region, joined, front, "front-end");
    join_layers(region, joined, model, NULL);
    error_prefix(error, "%s", front->path);
    return error->failed ? NULL : joined;
}
