/* The table of TFLite's operators, and what the functions that import them share. */
#pragma once

#include "build/functions.h"
#include "formats/tensorflow.h"
#include "formats/tflite/scope.h"

/* One operator of the file. */
typedef struct {
    Builder *b;
    Scope *scope;
    const struct OpInfo *info;
    FlatTable table, options;
    int input_count, output_count;
    /* By input, padded to the table's `most_inputs`. An absent one has NULL in `in` and `from`. */
    Tensor **in;
    const Declared **from;
    Value *values;
    /* By output. The function's result is the first; it stores any others, or all, in `results`. */
    const Declared **to;
    Value *results;
    Type type; /* of the first output, as it is held */
    Quant quant;
    int64_t macc; /* beyond the table's */
} Op;

enum {
    /* Of the first input, and of the later ones: a constant there counts as parameters... */
    WEIGHTS_FIRST = 1,
    WEIGHTS_LATER = 2,
    /* ...and may have a scale for each channel. */
    SCALES_FIRST = 4,
    SCALES_LATER = 8,
    ANY_VALUE = 16, /* it takes resources, lists, and slices of a run-time size, too */
    USES_VARIABLES = 32,
    FOREIGN_TYPES = 64, /* it knows how complex64, uint32 and uint64 are held */
    WEIGHTS = WEIGHTS_FIRST | WEIGHTS_LATER,
    LAYER = WEIGHTS_LATER | SCALES_LATER,
};
enum { MANY = -1 };

typedef Tensor *ImportOp(Op *op);

typedef struct OpInfo {
    const char *name;
    ImportOp *import; /* NULL if it is not supported */
    int least_inputs, most_inputs, outputs;
    struct {
        int type, slots; /* a field in a later slot is one that is not understood */
    } options;
    int kind; /* for a function that serves several rows */
    int macc; /* for each element of the output */
    unsigned traits;
} OpInfo;

/* NULL if the operator is not supported, and then `refusal` says why. */
const OpInfo *tflite_find_operator(File *file, FlatTable table, const char **name,
                                   const char **refusal);
/* By its name; NULL if there is none. */
const OpInfo *tflite_builtin(const char *name, int *code);
void tflite_list_operators(Region *region, Strings *names);

/* operands.c */

enum { FUSED_NONE, FUSED_RELU, FUSED_RELU_1, FUSED_RELU_6, FUSED_TANH };

/* The bounds of a fused activation that is a clamp; an error for any other. */
Clamp tflite_clamp(Op *op, int activation);
/* Of any type. */
Tensor *tflite_clamp_tensor(Builder *b, Tensor *x, Clamp clamp);
/* Any fused activation, and the same of a float tensor. */
Function tflite_fused_function(Op *op, int activation);
Tensor *tflite_activate(Op *op, Tensor *x, int activation);
/* Adds ST's cost of a fused activation, which is nothing on integers. Returns `y`. */
Tensor *tflite_count_activation(Op *op, Tensor *y, int activation);
/* A constant input. */
int64_t tflite_int(Op *op, int input, const char *what);
/* These are false, with an error, unless the input is as they say. */
bool tflite_has_rank(Op *op, int input, int rank);
bool tflite_is_present(Op *op, int input);
/* An input as weights: with `channel_axis` moved to the front, and with its scales. */
Tensor *tflite_weights(Op *op, int input, int channel_axis);
/* An input as a bias, or NULL. */
Tensor *tflite_bias(Op *op, int input);
/* An input with the numbers that the file would store, and no scale. */
Tensor *tflite_stored(Op *op, int input);
/* An input as float32. */
Tensor *tflite_real(Op *op, int input);
/* False, with an error, unless the inputs and the output are all quantised in one type. */
bool tflite_all_quantized(Op *op);
/* The error for a combination of types that the operator does not have. */
Tensor *tflite_refuse_types(Op *op);

/* integers.c: TFLite's fixed-point steps, from plain int32 arithmetic. */

/* The stored numbers less the zero point, as int32. */
Tensor *tflite_centred(Builder *b, Tensor *x);
/* Integers, less any zero point, times `factor` with TFLite's two roundings, and saturated. */
Tensor *tflite_rescale(Builder *b, Tensor *x, double factor, Type type, Quant quant);
/* Plain int32 over 2^shift, with halves away from zero. */
Tensor *tflite_shift_rounding(Builder *b, Tensor *x, int shift);
/* Plain int32 as a narrower type. */
Tensor *tflite_saturate(Builder *b, Tensor *x, Type type, Quant quant);
/* The sums of products of int8 `x`, less its zero point, with each row of `weights`, as int32. */
Tensor *tflite_integer_sums(Builder *b, Tensor *x, Tensor *weights);
/* Whether TFLite takes the scale for a power of two, which is 2^exponent. */
bool tflite_is_power_of_two(float scale, int *exponent);
/* The stored value of a real bound. */
int32_t tflite_stored_bound(float real, Type type, Quant quant);
/* A float result as the operator's quantised output, with a note that it may be a step off. */
Tensor *tflite_approximate(Op *op, Tensor *real);

/* activations.c, functions_8.c, functions_16.c */

Tensor *tflite_function_8(Op *op, Function function);
Tensor *tflite_function_16(Op *op, Function function);
/* Whether TFLite tabulates the real function, and its value in float32 as it does so. */
bool tflite_is_tabulated(int kind);
float tflite_real_function(const Op *op, int kind, float x);
/* The function on the dequantised input. */
Tensor *tflite_float_function(Op *op, Function function);

/* activations.c */
ImportOp tflite_unary, tflite_prelu, tflite_softmax, tflite_log_softmax, tflite_l2_normalization,
    tflite_local_response;
/* arithmetic.c */
ImportOp tflite_fused_binary, tflite_binary, tflite_compare, tflite_add_n, tflite_square,
    tflite_squared_difference, tflite_reduce, tflite_arg_extreme, tflite_cumsum;
/* conversions.c */
ImportOp tflite_cast, tflite_quantize, tflite_dequantize, tflite_densify_operator,
    tflite_fake_quant;
/* An input that has a scale for each channel, as float32. */
Tensor *tflite_dequantize_channels(Op *op, int input);
/* layers.c */
ImportOp tflite_conv, tflite_depthwise_conv, tflite_transpose_conv, tflite_fully_connected,
    tflite_batch_matmul, tflite_pool, tflite_l2_pool, tflite_resize;
/* volumes.c */
ImportOp tflite_conv_3d, tflite_conv_3d_transpose;
/* lists.c. The second is NULL if the custom operator of that name is none of them. */
ImportOp tflite_on_list;
const ListOperator *tflite_list_operator(const char *name);
/* layout.c */
ImportOp tflite_reshape, tflite_squeeze, tflite_expand_dims, tflite_transpose, tflite_concatenation,
    tflite_pack, tflite_unpack, tflite_split, tflite_split_v, tflite_pad, tflite_mirror_pad,
    tflite_tile, tflite_reverse, tflite_broadcast_to, tflite_depth_to_space, tflite_space_to_depth,
    tflite_move_batch;
/* indexing.c */
ImportOp tflite_slice, tflite_strided_slice, tflite_list_write, tflite_update_slice, tflite_gather,
    tflite_gather_nd, tflite_embedding_lookup, tflite_scatter_nd, tflite_select, tflite_one_hot,
    tflite_top_k;
/* What a SCATTER_ND starts from. */
Tensor *tflite_scatter_zeros(Op *op, Type type);
/* masked_fill.c. Its second stands in for any operator that reads a part of a masked fill. */
ImportOp tflite_where, tflite_continue_masked;
bool tflite_reads_masked(const Op *op);
/* shapes.c */
ImportOp tflite_shape, tflite_rank, tflite_fill, tflite_zeros_like, tflite_range,
    tflite_broadcast_args;
/* recurrent.c */
ImportOp tflite_lstm, tflite_rnn, tflite_svdf;
/* control.c */
ImportOp tflite_if, tflite_while, tflite_call_once, tflite_composite, tflite_var_handle,
    tflite_read_variable, tflite_assign_variable;
/* detection.c, mediapipe.c */
ImportOp tflite_detection_postprocess, tflite_transpose_conv_bias, tflite_max_pool_with_argmax,
    tflite_max_unpool;

/* complex.c. Its last stands in for any operator that has such types and not that trait. */
ImportOp tflite_rfft_2d, tflite_complex_part, tflite_on_foreign_types;
bool tflite_has_foreign_types(const Op *op);
/* uint32 as int64. */
Tensor *tflite_widen_unsigned(Builder *b, Tensor *x);
enum { PART_REAL, PART_IMAGINARY, PART_MAGNITUDE };
/* signal.c. Ends with a row that has no name. */
extern const OpInfo tflite_signal_operators[];

/* Of the recurrent operators. */
enum { ONE_STEP, SEQUENCE };

enum { PADDING_SAME, PADDING_VALID };

/* layers.c. The transposed convolution of input `image` to an output of `height` and `width`. */
typedef struct {
    int image, weights, bias;
    int padding, activation;
    int32_t stride[2];
    int64_t size[2];
} TransposedConv;

Tensor *tflite_transposed(Op *op, TransposedConv conv);
