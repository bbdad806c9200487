/* NonMaxSuppression. counted.c follows its result through the nodes after it. */
#include "formats/onnx/counted.h"

/* From centres and sizes. */
static Tensor *corners(Builder *b, Tensor *boxes) {
    if (shape_last(boxes->shape) != 4) return boxes;
    Tensor *centres = build_slice(b, boxes, -1, 0, 2, 1);
    Tensor *halves = build_affine(b, build_slice(b, boxes, -1, 2, 2, 1), 0.5, 0);
    Tensor *low = build_sub(b, centres, halves);
    return build_concat(b, (Tensor *[]){low, build_add(b, centres, halves)}, 2, -1);
}

/* Rows of image, class and box, from places among the scores. */
static Tensor *coordinates(Builder *b, Tensor *places, Shape scores) {
    Tensor *columns[3];
    for (int k = 2; k >= 0; k--) {
        columns[k] = build_binary_scalar(b, BINARY_REMAINDER, places, scores.dim[k]);
        places = build_binary_scalar(b, BINARY_DIV, places, scores.dim[k]);
    }
    return build_cast(b, build_stack(b, columns, 3, 1), TYPE_I64);
}

/* Candidates that do not exist get a score that passes no threshold. */
static void take_counted(Op *op, Tensor **threshold) {
    Value *boxes = &op->inputs[0], *scores = &op->inputs[1];
    if (!boxes->count && !scores->count) return;
    if (!boxes->count || !scores->count || boxes->count_axis != 1 || scores->count_axis != 2) {
        count_refuse(op->b, boxes->count ? boxes->count : scores->count);
        return;
    }
    Tensor *never = build_scalar(op->b, -INFINITY);
    *scores = (Value){.tensor = counted_fill(op->b, *scores, never)};
    boxes->count = NULL;
    if (!*threshold) *threshold = never;
}

static Tensor *suppress(Op *op) {
    Builder *b = op->b;
    Tensor *overlap = onnx_has_input(op, 3) ? onnx_input(op, 3) : build_scalar(b, 0),
           *threshold = onnx_input(op, 4);
    take_counted(op, &threshold);
    Tensor *boxes = onnx_input(op, 0), *scores = onnx_input(op, 1);
    if (attr_flag(op->a, "center_point_box", false)) boxes = corners(b, boxes);
    int64_t most = onnx_one_int(op, "max_output_boxes_per_class", 2, 0);
    if (most < 1) return onnx_fail(op, "its max_output_boxes_per_class lets it keep no box");
    most = MIN(most, shape_last(scores->shape));
    Tensor *places = build_node(b, OP_SUPPRESS, &(Attributes){.k = (int32_t)most},
                                (Tensor *[]){boxes, scores, overlap, threshold}, threshold ? 4 : 3);
    if (onnx_failed(op)) return places;
    Value *y = op->outputs;
    y->tensor = coordinates(b, places, scores->shape);
    bool keeps_all = tensor_is_fixed(overlap) && tensor_real(overlap, 0) >= 1;
    if (threshold || (most > 1 && !keeps_all))
        y->count = count_of(b, build_binary(b, BINARY_LESS, build_number(b, TYPE_I32, -1), places),
                            (Masked){0});
    return NULL;
}

const OnnxOperator onnx_detection[] = {
    {"NonMaxSuppression", suppress, 2, 5, .macc = 0},
    {0},
};
