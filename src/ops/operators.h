/* The rows of the operator table, and what their shape rules and lowerings share. */
#pragma once

#include "base/arithmetic.h"
#include "ops/table.h"
#include "runtime/portable/binary.h"

extern const Operator op_reshape, op_copy, op_concat, op_pad, op_gather, op_scatter, op_select,
    op_unary, op_binary, op_convert, op_lookup, op_conv, op_conv_transpose, op_matmul, op_pool,
    op_resize, op_reduce, op_softmax, op_layer_norm, op_top_k, op_lstm, op_batch_norm, op_dropout,
    op_scan, op_curve, op_project, op_taps, op_gate;
extern const Operator op_suppress, op_trees, op_couple;

extern const Operator op_frames, op_fft, op_filter_bank, op_signal;

DEFINE_LAYOUT(Extent, EXTENT_FIELDS)
DEFINE_LAYOUT(Strides, STRIDES_FIELDS)
DEFINE_LAYOUT(Operands, OPERANDS_FIELDS)

/* In a shape rule, whose argument is called `in`. */
#define REQUIRE(condition, ...)                                \
    do {                                                       \
        if (!(condition)) return FAIL(in->error, __VA_ARGS__); \
    } while (0)

/* Sets the first output, and is true. */
bool infer_result(const Inference *in, Type type, Shape shape, Quant quant);
/* The same with the first input's type and scale. */
bool infer_moved(const Inference *in, Shape shape);
const char *infer_text(const Inference *in, int input);
/* int8 or int16 with one scale; int16 has no zero point. */
bool is_signed_quantized(const Tensor *tensor);
/* Whether a scale and zero point suit a result of that type; if not, with an error. */
bool infer_check_quant(const Inference *in, Type type, Quant quant);
/* Checks a window over an image, and gives the result's height and width in `shape`. */
bool infer_window(const Inference *in, const Window *window, bool transposed, Shape *shape);
/* False if the shapes do not broadcast. */
bool shape_broadcast(Shape a, Shape b, Shape *result);

void describe_numbers(Text *text, const char *name, const int32_t *numbers, int count);
void describe_window(Text *text, const Window *window);

/* As runtime/portable/integers.h has it. */
int32_t integer_width(Type type);

enum { MAX_WALKERS = 3 };

/* The axes of a walk, and how many elements each operand moves along them. */
typedef struct {
    Shape shape;
    int32_t stride[MAX_WALKERS][LIMIT_RANK];
} Axes;

/* The strides of a dense array. */
void dense_strides(Shape shape, int32_t stride[LIMIT_RANK]);
/* The walk over the axes from `first` on, with neighbours merged wherever all operands allow. */
Extent lower_walk(Lowering *l, const Axes *axes, int first, Strides *const *strides, int count);
/* Reads operands that broadcast to the result, and gives the walk through one of its rows. */
Extent lower_broadcast(Lowering *l, Tensor *const *operands, Rows *const *views,
                       Strides *const *strides, int count);
/* A pool whose window is the whole image, as a reduction. */
void lower_global_pool(Lowering *l);
