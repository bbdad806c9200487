#include "formats/tflite/operators.h"

#include "base/arithmetic.h"

#include <string.h>

enum { BUILTIN_CUSTOM = 32, FIRST_STABLEHLO = 162, LAST_KNOWN = 209 };

/* By their code: the name, the function, least and most inputs, outputs, the options' type and
 * slots, the kind, MACC for each element, and traits. */
static const OpInfo builtins[] = {
    [0] = {"ADD", tflite_fused_binary, 2, 2, 1, {11, 2}, BINARY_ADD, 1, WEIGHTS},
    [1] = {"AVERAGE_POOL_2D", tflite_pool, 1, 1, 1, {5, 6}, POOL_AVERAGE, 0, 0},
    [2] = {"CONCATENATION", tflite_concatenation, 1, MANY, 1, {10, 2}, 0, 0, ANY_VALUE},
    [3] = {"CONV_2D", tflite_conv, 2, 3, 1, {1, 7}, 0, 0, LAYER},
    [4] = {"DEPTHWISE_CONV_2D", tflite_depthwise_conv, 2, 3, 1, {2, 7}, 0, 0, LAYER},
    [5] = {"DEPTH_TO_SPACE", tflite_depth_to_space, 1, 1, 1, {94, 1}, 0, 0, 0},
    [6] = {"DEQUANTIZE", tflite_dequantize, 1, 1, 1, {38, 0}, 0, 2, SCALES_FIRST},
    [7] = {"EMBEDDING_LOOKUP", tflite_embedding_lookup, 2, 2, 1, {0, 0}, 0, 0, LAYER},
    [8] = {"FLOOR", tflite_unary, 1, 1, 1, {0, 0}, UNARY_FLOOR, 1, 0},
    [9] = {"FULLY_CONNECTED", tflite_fully_connected, 2, 3, 1, {8, 5}, 0, 0, LAYER},
    [10] = {.name = "HASHTABLE_LOOKUP"},
    [11] = {"L2_NORMALIZATION", tflite_l2_normalization, 1, 1, 1, {12, 1}, 0, 12, 0},
    [12] = {"L2_POOL_2D", tflite_l2_pool, 1, 1, 1, {5, 6}, 0, 0, 0},
    [13] = {"LOCAL_RESPONSE_NORMALIZATION", tflite_local_response, 1, 1, 1, {13, 4}, 0, 12, 0},
    [14] = {"LOGISTIC", tflite_unary, 1, 1, 1, {0, 0}, UNARY_SIGMOID, 10, 0},
    [15] = {.name = "LSH_PROJECTION"},
    [16] = {"LSTM", tflite_lstm, 1, 24, 1, {14, 5}, ONE_STEP, 0, LAYER},
    [17] = {"MAX_POOL_2D", tflite_pool, 1, 1, 1, {5, 6}, POOL_MAX, 0, 0},
    [18] = {"MUL", tflite_fused_binary, 2, 2, 1, {21, 1}, BINARY_MUL, 1, WEIGHTS},
    [19] = {"RELU", tflite_unary, 1, 1, 1, {0, 0}, FUNCTION_RELU, 1, 0},
    [20] = {"RELU_N1_TO_1", tflite_unary, 1, 1, 1, {0, 0}, FUNCTION_HARD_TANH, 2, 0},
    [21] = {"RELU6", tflite_unary, 1, 1, 1, {0, 0}, FUNCTION_RELU_6, 2, 0},
    [22] = {"RESHAPE", tflite_reshape, 1, 2, 1, {17, 1}, 0, 0, 0},
    [23] = {"RESIZE_BILINEAR", tflite_resize, 2, 2, 1, {15, 4}, RESIZE_LINEAR, 4, 0},
    [24] = {"RNN", tflite_rnn, 5, 5, 1, {7, 2}, ONE_STEP, 0, LAYER},
    [25] = {"SOFTMAX", tflite_softmax, 1, 1, 1, {9, 1}, 0, 15, 0},
    [26] = {"SPACE_TO_DEPTH", tflite_space_to_depth, 1, 1, 1, {19, 1}, 0, 0, 0},
    [27] = {"SVDF", tflite_svdf, 3, 5, 1, {6, 3}, 0, 0, WEIGHTS},
    [28] = {"TANH", tflite_unary, 1, 1, 1, {0, 0}, UNARY_TANH, 10, 0},
    [29] = {.name = "CONCAT_EMBEDDINGS"},
    [30] = {.name = "SKIP_GRAM"},
    [31] = {.name = "CALL"},
    [33] = {.name = "EMBEDDING_LOOKUP_SPARSE"},
    [34] = {"PAD", tflite_pad, 2, 3, 1, {22, 0}, 0, 0, 0},
    [35] = {"UNIDIRECTIONAL_SEQUENCE_RNN", tflite_rnn, 5, 5, 1, {31, 3}, SEQUENCE, 0, LAYER},
    [36] = {"GATHER", tflite_gather, 2, 2, 1, {23, 2}, 0, 0, WEIGHTS_FIRST},
    [37] = {"BATCH_TO_SPACE_ND", tflite_move_batch, 3, 3, 1, {24, 0}, false, 0, 0},
    [38] = {"SPACE_TO_BATCH_ND", tflite_move_batch, 3, 3, 1, {25, 0}, true, 0, 0},
    [39] = {"TRANSPOSE", tflite_transpose, 2, 2, 1, {26, 0}, 0, 0, 0},
    [40] = {"MEAN", tflite_reduce, 2, 2, 1, {27, 1}, REDUCE_MEAN, 0, 0},
    [41] = {"SUB", tflite_fused_binary, 2, 2, 1, {28, 2}, BINARY_SUB, 1, WEIGHTS},
    [42] = {"DIV", tflite_fused_binary, 2, 2, 1, {29, 1}, BINARY_DIV, 1, WEIGHTS},
    [43] = {"SQUEEZE", tflite_squeeze, 1, 1, 1, {30, 1}, 0, 0, 0},
    [44] = {"UNIDIRECTIONAL_SEQUENCE_LSTM", tflite_lstm, 1, 24, 1, {71, 6}, SEQUENCE, 0, LAYER},
    [45] = {"STRIDED_SLICE", tflite_strided_slice, 4, 4, 1, {32, 6}, 0, 0, 0},
    [46] = {.name = "BIDIRECTIONAL_SEQUENCE_RNN"},
    [47] = {"EXP", tflite_unary, 1, 1, 1, {33, 0}, UNARY_EXP, 10, 0},
    [48] = {"TOPK_V2", tflite_top_k, 2, 2, 2, {34, 0}, 0, 0, 0},
    [49] = {"SPLIT", tflite_split, 2, 2, MANY, {35, 1}, 0, 0, 0},
    [50] = {"LOG_SOFTMAX", tflite_log_softmax, 1, 1, 1, {36, 0}, 0, 15, 0},
    [51] = {.name = "DELEGATE"},
    [52] = {.name = "BIDIRECTIONAL_SEQUENCE_LSTM"},
    [53] = {"CAST", tflite_cast, 1, 1, 1, {37, 2}, 0, 0, 0},
    [54] = {"PRELU", tflite_prelu, 2, 2, 1, {0, 0}, 0, 2, WEIGHTS},
    [55] = {"MAXIMUM", tflite_binary, 2, 2, 1, {39, 0}, BINARY_MAX, 1, 0},
    [56] = {"ARG_MAX", tflite_arg_extreme, 2, 2, 1, {40, 1}, REDUCE_ARG_MAX, 0, 0},
    [57] = {"MINIMUM", tflite_binary, 2, 2, 1, {39, 0}, BINARY_MIN, 1, 0},
    [58] = {"LESS", tflite_compare, 2, 2, 1, {41, 0}, BINARY_LESS, 1, 0},
    [59] = {"NEG", tflite_unary, 1, 1, 1, {42, 0}, UNARY_NEG, 1, 0},
    [60] = {"PADV2", tflite_pad, 2, 3, 1, {43, 0}, 0, 0, 0},
    [61] = {"GREATER", tflite_compare, 2, 2, 1, {44, 0}, OPERATION_GREATER, 1, 0},
    [62] = {"GREATER_EQUAL", tflite_compare, 2, 2, 1, {45, 0}, OPERATION_GREATER_EQUAL, 1, 0},
    [63] = {"LESS_EQUAL", tflite_compare, 2, 2, 1, {46, 0}, BINARY_LESS_EQUAL, 1, 0},
    [64] = {"SELECT", tflite_select, 3, 3, 1, {47, 0}, 1, 0, 0},
    [65] = {"SLICE", tflite_slice, 3, 3, 1, {48, 0}, 0, 0, 0},
    [66] = {"SIN", tflite_unary, 1, 1, 1, {0, 0}, UNARY_SIN, 10, 0},
    [67] = {"TRANSPOSE_CONV", tflite_transpose_conv, 3, 4, 1, {49, 5}, 0, 0, LAYER},
    [68] = {.name = "SPARSE_TO_DENSE"},
    [69] = {"TILE", tflite_tile, 2, 2, 1, {51, 0}, 0, 0, 0},
    [70] = {"EXPAND_DIMS", tflite_expand_dims, 2, 2, 1, {52, 0}, 0, 0, 0},
    [71] = {"EQUAL", tflite_compare, 2, 2, 1, {53, 0}, BINARY_EQUAL, 1, 0},
    [72] = {"NOT_EQUAL", tflite_compare, 2, 2, 1, {54, 0}, OPERATION_NOT_EQUAL, 1, 0},
    [73] = {"LOG", tflite_unary, 1, 1, 1, {0, 0}, UNARY_LOG, 10, 0},
    [74] = {"SUM", tflite_reduce, 2, 2, 1, {27, 1}, REDUCE_SUM, 0, 0},
    [75] = {"SQRT", tflite_unary, 1, 1, 1, {0, 0}, UNARY_SQRT, 10, 0},
    [76] = {"RSQRT", tflite_unary, 1, 1, 1, {0, 0}, UNARY_RSQRT, 10, 0},
    [77] = {"SHAPE", tflite_shape, 1, 1, 1, {55, 1}, 0, 0, 0},
    [78] = {"POW", tflite_binary, 2, 2, 1, {56, 0}, BINARY_POW, 10, 0},
    [79] = {"ARG_MIN", tflite_arg_extreme, 2, 2, 1, {57, 1}, REDUCE_ARG_MIN, 0, 0},
    [80] = {"FAKE_QUANT", tflite_fake_quant, 1, 1, 1, {58, 4}, 0, 4, 0},
    [81] = {"REDUCE_PROD", tflite_reduce, 2, 2, 1, {27, 1}, REDUCE_PRODUCT, 0, 0},
    [82] = {"REDUCE_MAX", tflite_reduce, 2, 2, 1, {27, 1}, REDUCE_MAX, 0, 0},
    [83] = {"PACK", tflite_pack, 1, MANY, 1, {59, 2}, 0, 0, 0},
    [84] = {"LOGICAL_OR", tflite_binary, 2, 2, 1, {60, 0}, BINARY_MAX, 1, 0},
    [85] = {"ONE_HOT", tflite_one_hot, 4, 4, 1, {61, 1}, 0, 0, 0},
    [86] = {"LOGICAL_AND", tflite_binary, 2, 2, 1, {62, 0}, BINARY_MIN, 1, 0},
    [87] = {"LOGICAL_NOT", tflite_unary, 1, 1, 1, {63, 0}, FUNCTION_NOT, 1, 0},
    [88] = {"UNPACK", tflite_unpack, 1, 1, MANY, {64, 2}, 0, 0, 0},
    [89] = {"REDUCE_MIN", tflite_reduce, 2, 2, 1, {27, 1}, REDUCE_MIN, 0, 0},
    [90] = {"FLOOR_DIV", tflite_binary, 2, 2, 1, {65, 0}, BINARY_FLOOR_DIV, 1, 0},
    [91] = {"REDUCE_ANY", tflite_reduce, 2, 2, 1, {27, 1}, REDUCE_MAX, 0, 0},
    [92] = {"SQUARE", tflite_square, 1, 1, 1, {66, 0}, 0, 1, 0},
    [93] = {"ZEROS_LIKE", tflite_zeros_like, 1, 1, 1, {67, 0}, 0, 0, 0},
    [94] = {"FILL", tflite_fill, 2, 2, 1, {68, 0}, 0, 0, 0},
    [95] = {"FLOOR_MOD", tflite_binary, 2, 2, 1, {72, 0}, BINARY_FLOOR_MOD, 1, 0},
    [96] = {"RANGE", tflite_range, 3, 3, 1, {73, 0}, 0, 0, 0},
    [97] = {"RESIZE_NEAREST_NEIGHBOR", tflite_resize, 2, 2, 1, {74, 2}, RESIZE_NEAREST, 0, 0},
    [98] = {"LEAKY_RELU", tflite_unary, 1, 1, 1, {75, 1}, UNARY_LEAKY_RELU, 1, 0},
    [99] = {"SQUARED_DIFFERENCE",
            tflite_squared_difference,
            2,
            2,
            1,
            {76, 0},
            OPERATION_SQUARED_DIFFERENCE,
            2,
            0},
    [100] = {"MIRROR_PAD", tflite_mirror_pad, 2, 2, 1, {77, 1}, 0, 0, 0},
    [101] = {"ABS", tflite_unary, 1, 1, 1, {78, 0}, UNARY_ABS, 2, 0},
    [102] = {"SPLIT_V", tflite_split_v, 3, 3, MANY, {79, 1}, 0, 0, 0},
    [103] = {.name = "UNIQUE"},
    [104] = {"CEIL", tflite_unary, 1, 1, 1, {0, 0}, UNARY_CEIL, 1, 0},
    [105] = {"REVERSE_V2", tflite_reverse, 2, 2, 1, {81, 0}, 0, 0, 0},
    [106] = {"ADD_N", tflite_add_n, 1, MANY, 1, {82, 0}, 0, 0, 0},
    [107] = {"GATHER_ND", tflite_gather_nd, 2, 2, 1, {83, 0}, 0, 0, 0},
    [108] = {"COS", tflite_unary, 1, 1, 1, {84, 0}, UNARY_COS, 10, 0},
    [109] = {"WHERE", tflite_where, 1, 1, 1, {85, 0}, 0, 0, 0},
    [110] = {"RANK", tflite_rank, 1, 1, 1, {86, 0}, 0, 0, 0},
    [111] = {"ELU", tflite_unary, 1, 1, 1, {0, 0}, UNARY_ELU, 11, 0},
    [112] = {.name = "REVERSE_SEQUENCE"},
    [113] = {.name = "MATRIX_DIAG"},
    [114] = {"QUANTIZE", tflite_quantize, 1, 1, 1, {89, 0}, 0, 2, 0},
    [115] = {.name = "MATRIX_SET_DIAG"},
    [116] = {"ROUND", tflite_unary, 1, 1, 1, {0, 0}, UNARY_ROUND, 1, 0},
    [117] = {"HARD_SWISH", tflite_unary, 1, 1, 1, {91, 0}, UNARY_HARD_SWISH, 4, 0},
    [118] = {"IF", tflite_if, 1, MANY, MANY, {92, 2}, 0, 0, ANY_VALUE},
    [119] = {"WHILE", tflite_while, 0, MANY, MANY, {93, 2}, 0, 0, ANY_VALUE},
    [120] = {.name = "NON_MAX_SUPPRESSION_V4"},
    [121] = {.name = "NON_MAX_SUPPRESSION_V5"},
    [122] = {"SCATTER_ND", tflite_scatter_nd, 3, 3, 1, {97, 0}, 0, 0, 0},
    [123] = {"SELECT_V2", tflite_select, 3, 3, 1, {98, 0}, 2, 0, 0},
    [124] = {"DENSIFY", tflite_densify_operator, 1, 1, 1, {99, 0}, 0, 0, SCALES_FIRST},
    [125] = {.name = "SEGMENT_SUM"},
    [126] = {"BATCH_MATMUL", tflite_batch_matmul, 2, 2, 1, {101, 3}, 0, 0, WEIGHTS | SCALES_LATER},
    [128] = {"CUMSUM", tflite_cumsum, 2, 2, 1, {102, 2}, 0, 1, 0},
    [129] = {"CALL_ONCE", tflite_call_once, 0, 0, 0, {103, 1}, 0, 0, 0},
    [130] = {"BROADCAST_TO", tflite_broadcast_to, 2, 2, 1, {104, 0}, 0, 0, 0},
    [131] = {"RFFT2D", tflite_rfft_2d, 2, 2, 1, {105, 0}, 0, 10, FOREIGN_TYPES},
    [132] = {"CONV_3D", tflite_conv_3d, 2, 3, 1, {106, 8}, 0, 0, WEIGHTS_LATER},
    [133] = {"IMAG", tflite_complex_part, 1, 1, 1, {0, 0}, PART_IMAGINARY, 0, FOREIGN_TYPES},
    [134] = {"REAL", tflite_complex_part, 1, 1, 1, {0, 0}, PART_REAL, 0, FOREIGN_TYPES},
    [135] =
        {"COMPLEX_ABS", tflite_complex_part, 1, 1, 1, {0, 0}, PART_MAGNITUDE, 12, FOREIGN_TYPES},
    [136] = {.name = "HASHTABLE"},
    [137] = {.name = "HASHTABLE_FIND"},
    [138] = {.name = "HASHTABLE_IMPORT"},
    [139] = {.name = "HASHTABLE_SIZE"},
    [140] = {"REDUCE_ALL", tflite_reduce, 2, 2, 1, {27, 1}, REDUCE_MIN, 0, 0},
    [141] = {"CONV_3D_TRANSPOSE", tflite_conv_3d_transpose, 3, 4, 1, {106, 8}, 0, 0, WEIGHTS_LATER},
    [142] = {"VAR_HANDLE", tflite_var_handle, 0, 0, 1, {111, 2}, 0, 0, USES_VARIABLES},
    [143] = {"READ_VARIABLE", tflite_read_variable, 1, 1, 1, {112, 0}, 0, 0, ANY_VALUE},
    [144] = {"ASSIGN_VARIABLE", tflite_assign_variable, 2, 2, 0, {113, 0}, 0, 0, ANY_VALUE},
    [145] = {"BROADCAST_ARGS", tflite_broadcast_args, 2, 2, 1, {0, 0}, 0, 0, 0},
    [146] = {.name = "RANDOM_STANDARD_NORMAL"},
    [147] = {.name = "BUCKETIZE"},
    [148] = {.name = "RANDOM_UNIFORM"},
    [149] = {.name = "MULTINOMIAL"},
    [150] = {"GELU", tflite_unary, 1, 1, 1, {116, 1}, UNARY_GELU, 10, 0},
    [151] = {"DYNAMIC_UPDATE_SLICE", tflite_update_slice, 3, 3, 1, {117, 0}, 0, 0, 0},
    [152] = {"RELU_0_TO_1", tflite_unary, 1, 1, 1, {0, 0}, FUNCTION_CLAMP, 2, 0},
    [153] = {.name = "UNSORTED_SEGMENT_PROD"},
    [154] = {.name = "UNSORTED_SEGMENT_MAX"},
    [155] = {.name = "UNSORTED_SEGMENT_SUM"},
    [156] = {"ATAN2", tflite_binary, 2, 2, 1, {122, 0}, OPERATION_ATAN2, 10, 0},
    [157] = {.name = "UNSORTED_SEGMENT_MIN"},
    [158] = {"SIGN", tflite_unary, 1, 1, 1, {123, 0}, UNARY_SIGN, 1, 0},
    [159] = {.name = "BITCAST"},
    [160] = {.name = "BITWISE_XOR"},
    [161] = {.name = "RIGHT_SHIFT"},
    [203] = {.name = "DILATE"},
    [205] = {.name = "REDUCE_WINDOW"},
    [206] = {"STABLEHLO_COMPOSITE", tflite_composite, 0, MANY, MANY, {0, 0}, 0, 0, ANY_VALUE},
};

static const OpInfo customs[] = {
    {"TFLite_Detection_PostProcess", tflite_detection_postprocess, 3, 3, 4, {0, 0}, 0, 0, 0},
    {"Convolution2DTransposeBias", tflite_transpose_conv_bias, 3, 3, 1, {0, 0}, 0, 0, LAYER},
    {"MaxPoolingWithArgmax2D", tflite_max_pool_with_argmax, 1, 1, 2, {0, 0}, 0, 0, 0},
    {"MaxUnpooling2D", tflite_max_unpool, 2, 2, 1, {0, 0}, 0, 0, 0},
    /* The converter puts these around a dilated convolution over three axes. */
    {"FlexSpaceToBatchND", tflite_move_batch, 3, 3, 1, {0, 0}, true, 0, 0},
    {"FlexBatchToSpaceND", tflite_move_batch, 3, 3, 1, {0, 0}, false, 0, 0},
};

static const OpInfo on_list = {"TensorList", tflite_on_list, 1, MANY, 1, {0, 0}, 0, 0, ANY_VALUE};

#define CUT_BEFORE "end the model before it with --cut-output-tensors"
#define COMPILED_FOR(npu, tool)                                                       \
    "the model is compiled for " npu " NPU, and holds its commands, not the layers\n" \
    "  use the model from before " tool

/* Custom operators whose names begin so. */
static const struct {
    const char *prefix, *refusal;
} refusals[] = {
    {"ethos-u", COMPILED_FOR("an Arm Ethos-U", "Vela")},
    {"edgetpu-custom-op", COMPILED_FOR("an Edge TPU", "edgetpu_compiler")},
    {"Neutron", COMPILED_FOR("an NXP Neutron", "neutron-converter")},
    {"DISPATCH_OP", COMPILED_FOR("a vendor's", "that compilation")},
    {"Flex", "this is an operator of TensorFlow, not of TFLite\n"
             "  convert the model without SELECT_TF_OPS, or " CUT_BEFORE},
    {"", "this custom operator is not supported\n  " CUT_BEFORE},
};

static const OpInfo *find_custom(const char *name, const char **refusal) {
    for (int i = 0; i < COUNT_OF(customs); i++)
        if (!strcmp(customs[i].name, name)) return &customs[i];
    for (const OpInfo *info = tflite_signal_operators; info->name; info++)
        if (!strcmp(info->name, name)) return info;
    if (tflite_list_operator(name)) return &on_list;
    int i = 0;
    while (strncmp(name, refusals[i].prefix, strlen(refusals[i].prefix)) != 0) i++;
    *refusal = refusals[i].refusal;
    return NULL;
}

const OpInfo *tflite_find_operator(File *file, FlatTable table, const char **name,
                                   const char **refusal) {
    FlatTable entry =
        flat_table_at(flat_vector(file->root, MODEL_CODES, 4), flat_int(table, OPERATOR_CODE, 0));
    /* Old files have only the first field; in new ones it stops at 127. */
    int32_t code = MAX(flat_byte(entry, CODE_OLD_BUILTIN), flat_int(entry, CODE_BUILTIN, 0));
    *refusal = "this operator is not supported\n  " CUT_BEFORE;
    if (code == BUILTIN_CUSTOM) {
        const char *custom = flat_string(entry, CODE_CUSTOM_NAME);
        *name = custom ? custom : "CUSTOM";
        return find_custom(*name, refusal);
    }
    const OpInfo *info = code < COUNT_OF(builtins) && builtins[code].name ? &builtins[code] : NULL;
    const char *family = code >= FIRST_STABLEHLO && code <= LAST_KNOWN ? "STABLEHLO" : "BUILTIN";
    *name = info ? info->name : region_format(file->im->region, "%s_%d", family, code);
    return info && info->import ? info : NULL;
}

const OpInfo *tflite_builtin(const char *name, int *code) {
    for (*code = 0; *code < COUNT_OF(builtins); ++*code)
        if (builtins[*code].name && !strcmp(builtins[*code].name, name)) return &builtins[*code];
    return NULL;
}

void tflite_list_operators(Region *region, Strings *names) {
    for (int i = 0; i < COUNT_OF(builtins); i++)
        if (builtins[i].import) LIST_PUSH(region, *names, builtins[i].name);
    for (int i = 0; i < COUNT_OF(customs); i++) LIST_PUSH(region, *names, customs[i].name);
    for (const OpInfo *info = tflite_signal_operators; info->name; info++)
        LIST_PUSH(region, *names, info->name);
    Strings on_lists = {0};
    list_operator_names(region, &on_lists);
    for (int i = 0; i < on_lists.count; i++)
        if (tflite_list_operator(on_lists.items[i]))
            LIST_PUSH(region, *names, region_format(region, "Flex%s", on_lists.items[i]));
}
