/* TFLite_Detection_PostProcess: boxes decoded from their anchors, then greedy non-maximum
 * suppression. Each trip of a loop takes the best candidate that is left and strikes out those that
 * overlap it. Places past the count of detections hold zeros. */
#include "formats/tflite/operators.h"

#include <float.h>

typedef struct {
    int32_t detections, classes, classes_per_detection, detections_per_class;
    bool by_class; /* a box suppresses only those of its own class */
    float score_threshold, overlap_threshold, scales[4];
} Settings;

static int32_t read_count(Op *op, FlatVector map, const char *key, double otherwise) {
    double count = flex_number(map, key, otherwise);
    if (count >= 1 && count <= LIMIT_TRIPS) return (int32_t)count;
    builder_fail(op->b, "its option %s cannot be %g", key, count);
    return 1;
}

static Settings read_settings(Op *op) {
    FlatVector map = flat_vector(op->table, OPERATOR_CUSTOM_OPTIONS, 1);
    Settings s = {.detections = read_count(op, map, "max_detections", 0),
                  .classes = read_count(op, map, "num_classes", 0),
                  .classes_per_detection = read_count(op, map, "max_classes_per_detection", 1),
                  .by_class = flex_number(map, "use_regular_nms", 0) != 0,
                  .score_threshold = (float)flex_number(map, "nms_score_threshold", 0),
                  .overlap_threshold = (float)flex_number(map, "nms_iou_threshold", 0)};
    s.detections_per_class =
        s.by_class ? read_count(op, map, "detections_per_class", 100) : s.detections;
    static const char *const keys[] = {"y_scale", "x_scale", "h_scale", "w_scale"};
    for (int i = 0; i < 4; i++) s.scales[i] = (float)flex_number(map, keys[i], 0);
    if (s.classes_per_detection > 1)
        builder_fail(op->b, "a max_classes_per_detection above 1 is not supported");
    return s;
}

static Tensor *pair(Builder *b, Tensor *x, int first) {
    return build_slice(b, x, -1, first, 2, 1);
}

/* [anchors, 4]: top, left, bottom, right. */
static Tensor *decode_boxes(Builder *b, const Settings *s, Tensor *codes, Tensor *anchors) {
    const float *scales = region_copy(b->region, s->scales, sizeof s->scales);
    codes = build_div(b, codes, build_constant(b, TYPE_F32, SHAPE(4), NO_QUANT, scales));
    Tensor *centre = build_mul(b, pair(b, codes, 0), pair(b, anchors, 2));
    centre = build_add(b, centre, pair(b, anchors, 0));
    Tensor *half = build_mul(b, build_unary(b, UNARY_EXP, pair(b, codes, 2)),
                             build_binary_scalar(b, BINARY_MUL, pair(b, anchors, 2), 0.5));
    Tensor *corners[2] = {build_sub(b, centre, half)};
    corners[1] = build_add(b, centre, half);
    return build_concat(b, corners, 2, -1);
}

static Tensor *area(Builder *b, Tensor *low, Tensor *high) {
    Tensor *sides = build_clamp(b, build_sub(b, high, low), RELU);
    return build_reduce(b, REDUCE_PRODUCT, sides, 1u << 1, false);
}

/* Intersection over union. It is NaN for two empty boxes, which is above no threshold. */
static Tensor *overlap(Builder *b, Tensor *low, Tensor *high, Tensor *areas, Tensor *anchor) {
    Tensor *inner_low = build_binary(b, BINARY_MAX, low, build_gather(b, low, anchor, 0, 0));
    Tensor *shared =
        area(b, inner_low, build_binary(b, BINARY_MIN, high, build_gather(b, high, anchor, 0, 0)));
    Tensor *both = build_add(b, areas, build_gather(b, areas, anchor, 0, 0));
    return build_div(b, shared, build_sub(b, both, shared));
}

/* The detections, best first: each one's place in `scores` [groups, anchors], and its score, which
 * is minus infinity once there are no more. Candidates suppress those of their own group. */
static Tensor *suppress(Builder *b, const Settings *s, Tensor *boxes, Tensor *scores,
                        Tensor **best) {
    int32_t groups = scores->shape.dim[0], anchors = scores->shape.dim[1];
    Tensor *low = pair(b, boxes, 0), *high = pair(b, boxes, 2), *areas = area(b, low, high);
    Tensor *struck = build_scalar(b, -INFINITY);
    Scan *scan = scan_begin(b, s->detections, false);
    Builder *body = scan_body(scan);
    Tensor *left = scan_carry(scan, scores), *flat = build_reshape(body, left, SHAPE(-1));

    Tensor *place = build_reduce(body, REDUCE_ARG_MAX, flat, 1, true);
    Tensor *score = build_gather(body, flat, place, 0, 0);
    Tensor *group = build_binary_scalar(body, BINARY_DIV, place, anchors);
    Tensor *anchor = build_binary_scalar(body, BINARY_REMAINDER, place, anchors);
    Tensor *gone = build_binary(body, BINARY_LESS, build_scalar(b, s->overlap_threshold),
                                overlap(body, low, high, areas, anchor));
    gone = build_binary(body, BINARY_MAX, gone,
                        build_binary(body, BINARY_EQUAL, build_iota(b, anchors), anchor));
    if (s->by_class) {
        Tensor *is_own =
            build_binary(body, BINARY_EQUAL, build_expand_dims(b, build_iota(b, groups), 1), group);
        Tensor *taken = scan_carry(scan, build_filled(b, TYPE_I32, SHAPE(groups, 1), NO_QUANT, 0));
        Tensor *now = build_add(body, taken, build_cast(body, is_own, TYPE_I32));
        scan_next(scan, taken, now);
        Tensor *is_full = build_binary_scalar(body, BINARY_EQUAL, now, s->detections_per_class);
        gone =
            build_binary(body, BINARY_MIN, is_own, build_binary(body, BINARY_MAX, gone, is_full));
    }
    scan_next(scan, left, build_select(body, gone, struck, left));
    scan_collect(scan, place);
    scan_collect(scan, score);
    scan_end(scan);
    *best = build_reshape(b, scan_stack(scan, score), SHAPE(1, -1));
    return build_reshape(b, scan_stack(scan, place), SHAPE(1, -1));
}

Tensor *tflite_detection_postprocess(Op *op) {
    Builder *b = op->b;
    Settings s = read_settings(op);
    if (!tflite_has_rank(op, 0, 3) || !tflite_has_rank(op, 1, 3) || !tflite_has_rank(op, 2, 2))
        return NULL;
    int32_t anchors = op->in[2]->shape.dim[0], columns = op->in[1]->shape.dim[2];
    if (op->in[0]->shape.dim[1] != anchors || op->in[1]->shape.dim[1] != anchors ||
        columns < s.classes || columns > s.classes + 1)
        return builder_fail(b, "its boxes, scores and anchors do not fit each other");
    Tensor *codes = build_slice(b, build_squeeze(b, tflite_real(op, 0), 0), 1, 0, 4, 1);
    Tensor *boxes = decode_boxes(b, &s, codes, tflite_real(op, 2));

    /* A first column beyond the classes is the background. */
    Tensor *all =
        build_slice(b, build_squeeze(b, op->in[1], 0), 1, columns - s.classes, s.classes, 1);
    Tensor *scores = s.by_class ? all : build_reduce(b, REDUCE_MAX, all, 1u << 1, true);
    scores = build_move_axis(b, scores, 1, 0);
    if (scores->type != TYPE_F32) scores = build_dequantize(b, scores);
    if (builder_failed(b)) return NULL;
    Tensor *best, *places = suppress(b, &s, boxes, scores, &best);
    Tensor *picked = build_binary_scalar(b, BINARY_REMAINDER, places, anchors);
    Tensor *classes =
        s.by_class
            ? build_binary_scalar(b, BINARY_DIV, places, anchors)
            : build_gather(b, build_reduce(b, REDUCE_ARG_MAX, all, 1u << 1, false), picked, 0, 0);

    Tensor *zero = build_scalar(b, 0);
    Tensor *found = build_binary(b, BINARY_LESS_EQUAL,
                                 build_scalar(b, fmaxf(s.score_threshold, -FLT_MAX)), best);
    op->results[1].tensor = build_select(b, found, build_cast(b, classes, TYPE_F32), zero);
    op->results[2].tensor = build_select(b, found, best, zero);
    op->results[3].tensor =
        build_reduce(b, REDUCE_SUM, build_cast(b, found, TYPE_F32), 1u << 1, false);
    return build_select(b, build_expand_dims(b, found, 2), build_gather(b, boxes, picked, 0, 0),
                        zero);
}
