/* The operators, and what each needs to know beyond its inputs. Spatial operators take
 * [batch, height, width, channels]; index 0 of a pair is the height, 1 the width. Integer
 * arithmetic is on signed types: uint8 exists at a model's edges, and in operators that move data.
 */
#pragma once

#include "base/element.h"

/* real = (stored - zero) * scale. All zeros means that the values are plain numbers. A constant may
 * have `scales`, one for each index of its first axis, in place of `scale`. */
typedef struct {
    float scale;
    int32_t zero;
    const float *scales;
} Quant;

/* Bounds on a result, in real units. All zeros means none. */
typedef struct {
    bool on;
    float low, high;
} Clamp;

typedef enum {
    OP_RESHAPE, /* x */
    OP_COPY,    /* x: transpose, slice, reverse and broadcast */
    OP_CONCAT,  /* x... */
    OP_PAD,     /* x */
    OP_GATHER,  /* x, int32 indices. Negative ones count from the end; the rest are clamped */
    OP_SCATTER, /* x [n, ...], int32 indices [k], updates [k, ...]. Those outside are dropped */
    OP_SELECT,  /* bool condition, a, b, broadcast */
    OP_UNARY,   /* float x */
    OP_BINARY,  /* a, b, broadcast */
    OP_CONVERT, /* x: cast, quantise, dequantise and requantise */
    OP_LOOKUP,  /* int8 x, a constant table of 256 values for x = -128 to 127 */
    OP_CURVE,   /* int16 x: any function of it; see CurveAttributes */
    OP_CONV,    /* x, weights [out, height, width, in / groups], and maybe a bias [out] */
    OP_CONV_TRANSPOSE, /* the same */
    OP_MATMUL,         /* a [..., m, k], b [..., k, n], with equal leading axes */
    OP_PROJECT,        /* a dense layer from int8 to int16; see below */
    OP_POOL,           /* x */
    OP_RESIZE,         /* x */
    OP_REDUCE,         /* x */
    OP_SOFTMAX,        /* x, along its last axis */
    OP_LAYER_NORM,     /* x, along its last axis: (x - mean) / sqrt(variance + epsilon) */
    OP_TOP_K,          /* float x: the int32 indices of the k largest along the last axis, stable */
    OP_SUPPRESS, /* boxes, scores, most overlap, maybe a least score: runtime/portable/suppress.h */
    OP_TREES,    /* float x [rows, features]: the votes for each target */
    OP_COUPLE,   /* float [rows, classes, classes]: the classes' probabilities, from their duels' */
    OP_LSTM,     /* see LstmAttributes */
    OP_FRAMES,   /* x [..., samples], as [..., count, size]: a Framing that needs no padding */
    OP_FFT,      /* see SpectrumAttributes */
    OP_FILTER_BANK, /* float x, constant weights [out, in] that are mostly 0, and maybe a bias */
    OP_SIGNAL,      /* see SignalKind */
    OP_BATCH_NORM,  /* x, gamma, beta, mean, variance, along the last axis; gone after freezing */
    OP_DROPOUT,     /* x; gone after freezing */
    OP_SCAN,        /* see ScanAttributes */
    OP_TAPS,        /* for training: see TapsKind */
    OP_GATE,        /* for training: see GateAttributes */
    OP_COUNT
} OpKind;

typedef enum {
    UNARY_IDENTITY, /* with a clamp, this is ReLU and its kin */
    UNARY_ABS,
    UNARY_NEG,
    UNARY_SIGN,
    UNARY_FLOOR,
    UNARY_CEIL,
    UNARY_ROUND, /* ties to even */
    UNARY_SQRT,
    UNARY_RSQRT,
    UNARY_EXP,
    UNARY_LOG,
    UNARY_SIN,
    UNARY_COS,
    UNARY_ATAN,
    UNARY_ERF,
    UNARY_TANH,
    UNARY_SIGMOID,
    UNARY_SOFTPLUS,
    UNARY_SWISH,
    UNARY_GELU,
    UNARY_GELU_TANH,
    UNARY_HARD_SWISH, /* x * clip(x + 3, 0, 6) / 6 */
    UNARY_LEAKY_RELU, /* alpha * x below 0 */
    UNARY_ELU,        /* alpha * (exp(x) - 1) below 0 */
    UNARY_COUNT
} UnaryKind;

/* On float32, int32 and int64; the first three and the squared difference also on quantised int8
 * and int16. Integers wrap, and a division by zero gives 0. */
typedef enum {
    BINARY_ADD,
    BINARY_SUB,
    BINARY_MUL,
    BINARY_DIV, /* of integers, toward zero */
    BINARY_MIN,
    BINARY_MAX,
    BINARY_POW,
    BINARY_FLOOR_DIV,
    BINARY_FLOOR_MOD, /* has the divisor's sign */
    BINARY_REMAINDER, /* has the dividend's sign */
    BINARY_PRELU,     /* a, times b where a is below 0 */
    BINARY_SQUARED_DIFFERENCE,
    BINARY_EQUAL, /* from here on the result is bool */
    BINARY_LESS,
    BINARY_LESS_EQUAL,
    BINARY_COUNT
} BinaryKind;

/* Sum and mean also take quantised int8 and int16. The two last give the first int32 index. */
typedef enum {
    REDUCE_SUM,
    REDUCE_MEAN,
    REDUCE_PRODUCT,
    REDUCE_MAX,
    REDUCE_MIN,
    REDUCE_ARG_MAX,
    REDUCE_ARG_MIN,
    REDUCE_COUNT
} ReduceKind;

typedef enum { POOL_MAX, POOL_AVERAGE } PoolKind;
typedef enum { RESIZE_NEAREST, RESIZE_LINEAR } ResizeKind;

typedef struct {
    int32_t size[2], stride[2], dilation[2];
    int32_t before[2], after[2]; /* padding; a transposed convolution crops by it, and there `after`
                                    may be negative */
} Window;

/* Along its axis k, the output walks the input's axis `axis[k]` from `start[k]` by `step[k]`. The
 * ranks are equal, and `axis` is a permutation. */
typedef struct {
    Shape shape;
    int32_t axis[LIMIT_RANK], start[LIMIT_RANK], step[LIMIT_RANK];
} CopyAttributes;

typedef struct {
    int32_t before[LIMIT_RANK], after[LIMIT_RANK];
    double value; /* as stored: for a quantised zero, the zero point */
} PadAttributes;

/* Float input takes float weights, or quantised int8 ones. int8 input takes int8 weights and an
 * int32 bias; int16 input takes int8 weights and an int64 bias. A bias is in units of the input's
 * scale times the weights'. A dense layer is a 1x1 convolution. */
typedef struct {
    Window window;
    int32_t groups;
    bool float_product; /* the two scales are multiplied in float32, not float64 */
    bool narrow_sums;   /* int16 is summed in 32 bits, and rounded as int8 is */
} ConvAttributes;

typedef struct {
    PoolKind kind;
    Window window;
    bool count_padding;  /* an average divides by the padding too... */
    int32_t overhang[2]; /* ...but for this much of `after` */
    bool was_unsigned;   /* an integer average rounds ties up, not away from zero */
} PoolAttributes;

/* Output position i samples the input at `at[axis][i]`, which lies in [0, size - 1] and, for
 * RESIZE_NEAREST, is whole. Signed integers interpolate with 10 fraction bits. */
typedef struct {
    ResizeKind kind;
    int32_t size[2];
    const float *at[2];
    bool was_unsigned; /* int8 interpolates as uint8 does: in float, with ties up */
} ResizeAttributes;

enum { CURVE_PIECES = 512 };

/* Straight lines between CURVE_PIECES + 1 knots, which are stored values of the result. They lie
 * 2^bits apart, with the middle one at 0, along x * multiplier / 2^shift, which is rounded. */
typedef struct {
    const int16_t *knots;
    int32_t multiplier, shift, bits;
    bool halved;    /* the result is half of the line's height above INT16_MIN */
    bool symmetric; /* below 0 ties round down, not up */
} CurveAttributes;

/* OP_PROJECT makes the sums of an integer recurrent layer. It takes int8 x [..., in], int8 weights
 * [out, in] with no zero point, an int32 bias [out], and maybe an int16 tensor like its result,
 * which is added before that saturates. It honours `quant` and `conv.float_product`. */

#define LSTM_SUMS_QUANT ((Quant){.scale = 0x1p-12f})

typedef enum { LSTM_NEXT_CELL, LSTM_NEXT_OUTPUT } LstmKind;

/* The gates of an integer LSTM. The inputs are their sums, int16 [batch, gates * units] under
 * LSTM_SUMS_QUANT, and the int16 cell [batch, units]. The result is the next cell; or, from that,
 * the int8 output under `quant`. runtime/portable/lstm.h has the order of the gates. */
typedef struct {
    LstmKind kind;
    float cell_clip; /* 0 for none */
} LstmAttributes;

/* `count` frames of `size` samples, `hop` apart, the first from sample `first`. Outside the signal
 * there are zeros, or its mirror images about its first and last samples. */
typedef struct {
    int32_t first, hop, size, count;
    bool reflects;
} Framing;

typedef enum { SPECTRUM_COMPLEX, SPECTRUM_POWER, SPECTRUM_MAGNITUDE } SpectrumForm;

/* The inputs are x [..., samples], of floats or of int16 that count as they are stored, and maybe a
 * float window [size]. Each frame is windowed, and padded with zeros to `length`. The result is
 * float [..., count, length / 2 + 1], with a further axis of 2 if it is complex. */
typedef struct {
    Framing framing;
    int32_t length;
    SpectrumForm form;
} SpectrumAttributes;

/* TFLite Micro's front end, on plain integers; runtime/portable/signal.h has the arithmetic. */
typedef enum {
    SIGNAL_WINDOW,      /* int16 x [..., n], int16 weights [n] */
    SIGNAL_HEADROOM,    /* int16 x: an int32 scalar, the bits that it can be shifted left by */
    SIGNAL_SCALE_UP,    /* int16 x, those bits */
    SIGNAL_ENERGY,      /* int16 [2 * n]: int32 [n] */
    SIGNAL_BANK,        /* int32 x, int16 weights, constant int16 spans [n, 3]: int64 [n] */
    SIGNAL_ROOT,        /* int64 x, the bits to shift the int32 result right by */
    SIGNAL_NOISE,       /* int32 x, the last estimate, int32 shares [2, 2]: the next estimate */
    SIGNAL_DENOISE,     /* int32 x, the estimate */
    SIGNAL_GAIN,        /* int32 x, the estimate, an int16 table */
    SIGNAL_LOG,         /* int32 x, an int16 table: int16 */
    SIGNAL_FFT,         /* int16 or int32 [..., n], with n up to `length`: [..., length + 2] */
    SIGNAL_INVERSE_FFT, /* the other way */
} SignalKind;

typedef struct {
    SignalKind kind;
    int32_t shift, fraction_bits, factor, length;
    bool clamps;
} SignalAttributes;

/* An ensemble in the form that runtime/portable/trees.h describes. Only build_trees makes one. */
typedef struct {
    const int32_t *words;
    const float *leaves;
    int32_t word_count, leaf_count, trees, targets, features, feature_bits;
    int64_t depths; /* of all the trees, each at its deepest */
    bool takes_least;
} TreeTables;

/* Runs `body` `trips` times. The node's inputs, and the body's, are: `carried` initial values;
 * `sliced` sequences, of which trip t sees index t of the first axis; and tensors that every trip
 * sees whole. The body's outputs are the next carried values, then values to stack along a new
 * first axis; the node's are the last carried values, then those stacks. */
typedef struct {
    const struct Graph *body;
    int32_t trips, carried, sliced;
    bool reverse; /* t counts down, in reading and in stacking */
    /* Its last input is an int32 of state, and its one trip is left out unless that is 0. */
    bool guarded;
} ScanAttributes;

/* Windows over float images, a channel at a time, with weights [height, width, channels] that may
 * be run-time data. x is an image, and dy is shaped like the result of a window over it. */
typedef enum {
    TAPS_FILTER,    /* x, weights, bias: a depthwise convolution. It honours `clamp` */
    TAPS_SPREAD,    /* dy, weights: the gradient of that by x */
    TAPS_CORRELATE, /* x, dy: its gradient by the weights */
    TAPS_ROUTE,     /* x, dy: a max pool's gradient by x */
} TapsKind;

typedef struct {
    TapsKind kind;
    Window window;
    int32_t size[2]; /* of x, for TAPS_SPREAD */
} TapsAttributes;

/* Passes some elements of its first input, which is float, and zeroes the rest. If the second is
 * float too, those pass where it lies strictly between the bounds. If it is an int32 seed, each is
 * dropped with the probability `rate`, and the rest are scaled to make up for it. */
typedef struct {
    float low, high, rate;
    int32_t salt; /* gates with one seed and one salt drop the same elements */
} GateAttributes;

typedef struct {
    Clamp clamp; /* conv, transposed conv, pool, unary, and a float or quantised binary */
    Quant quant; /* of the result, for convert, lookup and arithmetic on quantised values */
    union {
        Shape shape;  /* reshape */
        int32_t axis; /* concat, gather */
        CopyAttributes copy;
        PadAttributes pad;
        ConvAttributes conv;
        PoolAttributes pool;
        ResizeAttributes resize;
        CurveAttributes curve;
        LstmAttributes lstm;
        SpectrumAttributes spectrum; /* of which OP_FRAMES reads the framing */
        SignalAttributes signal;
        ScanAttributes scan;
        const TreeTables *trees;
        TapsAttributes taps;
        GateAttributes gate;
        BinaryKind binary;
        bool scatter_adds;
        int32_t k; /* top k; the most of a class that suppression keeps */
        /* Of a layer norm. A quantised one goes on to a real gain and offset for each channel,
         * where they are not NULL, and rounds once. */
        struct {
            float epsilon;
            const float *gains, *offsets;
        };
        struct {
            UnaryKind kind;
            float alpha;
        } unary;
        struct {
            Type type;
            bool ties_to_even; /* in quantising; else away from zero */
            bool raw;          /* a cast of the stored numbers, whatever the scales say */
            double factor; /* if not 0, what requantising multiplies by, for the scales' ratio */
        } convert;
        struct {
            ReduceKind kind;
            int32_t first, end; /* the axes [first, end), which keep a size of 1 */
        } reduce;
        struct {
            Type type; /* of the result: the input's, or int16 from int8 */
            float beta;
        } softmax;
        struct {
            float epsilon, momentum;
            bool trains; /* training uses the batch's statistics, and updates the moving ones */
        } batch_norm;
        float dropout_rate;
    };
} Attributes;
