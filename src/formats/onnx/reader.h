/* What the files of the ONNX importer share. A Reader lasts for the model, a Scope for one graph,
 * function call or trip of a loop, and an Op for one node. */
#pragma once

#include "base/arithmetic.h"
#include "build/functions.h"
#include "codec/protobuf.h"
#include "formats/attributes.h"
#include "formats/import.h"
#include "formats/masked.h"

#include <schema.pb-c.h>
#include <string.h>

typedef Ingot__Onnx__Model OnnxModel;
typedef Ingot__Onnx__Opset OnnxOpset;
typedef Ingot__Onnx__Function OnnxFunction;
typedef Ingot__Onnx__Graph OnnxGraph;
typedef Ingot__Onnx__Node OnnxNode;
typedef Ingot__Onnx__Attribute OnnxAttribute;
typedef Ingot__Onnx__Tensor OnnxTensor;
typedef Ingot__Onnx__Port OnnxPort;

typedef struct {
    Importer *im;
    Map functions; /* by domain, name and overload */
    Map graphs;    /* unpacked, by the address of their bytes */
    Map constants; /* decoded, by the address of their message */
    Map counts;    /* see counted.c */
    Map files;     /* of external data, by name */
    Unpacker unpacker;
    int64_t nodes_left;
    int depth;
} Reader;

/* What a name stands for: a tensor, a constant that is not decoded yet, a sequence, a part of
 * a masked fill, or nothing because its node has failed. */
typedef struct {
    Tensor *tensor;
    const OnnxTensor *stored;
    const Tensors *sequence;
    bool is_unsigned; /* the file's tensor is unsigned, and this is its quantised signed twin */
    bool left_out;    /* an optional input */
    Strings labels;
    bool is_text; /* the file's tensor holds strings, and this their places among the labels */
    const struct LoneTree *tree; /* its one element is a function of the leaf that this reaches */
    const struct Count *count;   /* of the entries along `count_axis` that exist */
    int count_axis;
    const struct Sizes *sizes; /* it is worked out from a shape that has such a count in it */
    Masked masked;             /* unless its kind is MASKED_NOT */
} Value;

typedef struct Scope {
    Reader *reader;
    Builder *b;
    const struct Scope *outer;
    const struct Op *call; /* whose attributes a function's nodes may refer to */
    int64_t opset;
    int64_t repeats; /* the trips of the loops around it */
    Map values;
} Scope;

typedef struct Op {
    Reader *reader;
    Scope *scope;
    Builder *b;
    const OnnxNode *node;
    const struct OnnxOperator *row;
    Layer *layer;
    int64_t opset;
    Attrs *a;
    Value *inputs, *outputs;
    int input_count, output_count;
    bool blocked; /* a node inside it has failed, and that has been reported */
} Op;

enum {
    MANY = INT32_MAX,
    /* It only moves or picks elements of its first input, which may therefore stay quantised. */
    KEEPS_SCALE = 1,
    /* Its float constants count as parameters. */
    WEIGHTED = 2,
    /* Of its MANY inputs some are optional. */
    HAS_GAPS = 4,
};

typedef struct OnnxOperator {
    const char *name; /* "Conv", or with a domain "com.microsoft.QGemm" */
    /* Returns the first output, or NULL if it has set `op->outputs` itself. */
    Tensor *(*import)(Op *op);
    int least_inputs, most_inputs;
    int variant; /* for a function that serves several rows */
    int macc;    /* for each element of the output */
    unsigned traits;
} OnnxOperator;

/* Each ends with a row of zeros. */
extern const OnnxOperator onnx_arithmetic[], onnx_activations[], onnx_shaping[], onnx_indexing[],
    onnx_creating[], onnx_reductions[], onnx_normalizations[], onnx_windows[], onnx_resizing[],
    onnx_products[], onnx_recurrent[], onnx_control[], onnx_sequences[], onnx_quantized[],
    onnx_classical[], onnx_spectra[], onnx_trees[], onnx_vector_machines[], onnx_detection[],
    onnx_attention[], onnx_fused_attention[], onnx_grids[];

/* messages.c */

/* NULL, with an error, if the bytes are damaged. */
void *onnx_unpack(Reader *reader, const ProtobufCMessageDescriptor *type, Bytes bytes);
const OnnxGraph *onnx_unpack_graph(Reader *reader, const ProtobufCBinaryData *bytes);
/* There is no uint16 in the graph. Its numbers are held as int32, or less this as int16. */
enum { UINT16_MIDDLE = 32768, ONNX_UINT16 = 4 };
/* The type that computes for an ONNX element type; an error if there is none. */
Type onnx_type(Reader *reader, int64_t element);
/* Four-bit integers, which only constants may hold. */
bool onnx_is_narrow(int32_t element);
Tensor *onnx_constant(Reader *reader, const OnnxTensor *stored);

/* scope.c */

/* The part of a graph or function that says what to compute. */
typedef struct {
    OnnxNode *const *nodes;
    size_t node_count;
    Strings results;
} Body;

void onnx_list_operators(Region *region, Strings *names);
const char *onnx_function_key(Region *region, const char *domain, const char *name,
                              const char *overload);
/* The version of the standard operators in a list of imports, or `otherwise`. */
int64_t onnx_opset(OnnxOpset *const *opsets, size_t count, int64_t otherwise);
void scope_define(Scope *scope, const char *name, Value value);
/* NULL if the name is not defined. */
const Value *scope_find(const Scope *scope, const char *name);
/* Defines the graph's initializers, and returns its nodes and outputs. */
Body scope_open_graph(Scope *scope, const OnnxGraph *graph);
/* Imports the nodes that the results need, and returns those. NULL if there is a blocker, or else
 * an error. */
Value *scope_run(Scope *scope, const Body *body);

/* The second line of an error, for a node that the user could leave out. */
const char *onnx_cut_advice(const Op *op);

/* order.c */

/* The indices of the nodes that the results need, each after those it reads, and else in the
 * file's order. */
int *onnx_order_nodes(Reader *reader, const Body *body, int *count);

/* op.c */

/* As the file has it, with its scale if it has one. The dummy, with an error, for a sequence. */
Tensor *value_tensor(Scope *scope, const Value *value);
/* As plain numbers. */
Tensor *value_numbers(Scope *scope, const Value *value);

void onnx_bind_attributes(Op *op);
void onnx_add_attribute(Op *op, const OnnxAttribute *given);
bool onnx_failed(const Op *op);
#define onnx_fail(op, ...) builder_fail((op)->b, __VA_ARGS__)

bool onnx_has_input(const Op *op, int index);
bool onnx_wants_output(const Op *op, int index);
/* NULL if it is left out. */
Tensor *onnx_input(Op *op, int index);
/* All of them. */
Tensor **onnx_inputs(Op *op);
/* Does nothing if the node has no such output. */
void onnx_output(Op *op, int index, Tensor *tensor);

/* What the node's operator makes of other inputs. The node itself stays as it is. */
Value *onnx_import_with(const Op *op, Value *inputs);
/* Whether the node's operator is one of the words; and whether it is elementwise arithmetic. */
bool onnx_is(const Op *op, const char *words);
bool onnx_is_arithmetic(const Op *op);

/* NULL if it is left out. */
const OnnxTensor *onnx_tensor(Op *op, const char *name);
/* NULL after an error. */
const OnnxGraph *onnx_graph(Op *op, const char *name);
/* The attribute "axis", as an index below `rank`. */
int onnx_axis(Op *op, int64_t otherwise, int rank);

/* These take an attribute or, as later opsets have it, the constant input `index`. */
Ints onnx_ints(Op *op, const char *name, int index);
Floats onnx_floats(Op *op, const char *name, int index);
int64_t onnx_one_int(Op *op, const char *name, int index, int64_t otherwise);
/* A bit for each of the axes; an error if one is repeated. */
unsigned onnx_axis_set(Op *op, Ints axes, int rank);
/* Sizes may be negative. */
Shape onnx_shape(Op *op, Ints sizes);

/* activations.c: by its operator's name, with the next of `alphas` and `betas` if it takes them. */
Function onnx_find_activation(Builder *b, const char *name, Floats *alphas, Floats *betas);
/* The activation that ONNX Runtime has fused into a layer, if any, applied to x. */
Tensor *onnx_fused_activation(Op *op, Tensor *x);
/* The operator whose row holds a Function's kind. */
Tensor *onnx_function(Op *op);

/* shaping.c */

/* A matrix whose columns are the axes from `axis` on. */
Tensor *onnx_flatten(Builder *b, Tensor *x, int axis);
Tensors onnx_split(Op *op, Tensor *x, int axis, Ints sizes);
/* Sizes of `step` that cover `length`; the last may be less. */
Ints onnx_even_sizes(Op *op, int64_t length, int64_t step);

/* creating.c */
Tensor *onnx_vector(Builder *b, Floats values);
Tensor *onnx_index(Builder *b, int64_t value);
/* The scalar that a ConstantOfShape repeats. */
Tensor *onnx_fill_value(Op *op);

/* masked_fill.c */

/* NULL if the node reads no part of a masked fill. */
const Masked *onnx_masked_input(const Op *op);
/* Refuses an operator that reads a part of a masked fill and can have no place in one. */
void onnx_check_masked(Op *op);
/* Stands in for the `import` of an operator that has passed that check. */
Tensor *onnx_continue_masked(Op *op);

/* Values that are more than their tensor. For each kind there is a test of whether a node reads
 * one, and a function that then stands in for its operator's `import`. */

/* text.c */
bool onnx_reads_text(const Op *op);
Tensor *onnx_continue_text(Op *op);
/* The same value, with a constant of strings decoded. */
Value onnx_decode_text(Scope *scope, Value value);

/* trees.c */
bool onnx_reads_tree(const Op *op);
Tensor *onnx_continue_tree(Op *op);

/* counted.c */
bool onnx_reads_count(const Op *op);
Tensor *onnx_continue_counted(Op *op);

/* classical.c */

/* The first input, as a float matrix. */
Tensor *onnx_features(Op *op);
/* The node's classes, as integers in the attribute `numbers` or as strings. */
Value onnx_classes(Op *op, const char *numbers);
/* Sets a classifier's two outputs, from the winner's place among the classes. */
Tensor *onnx_classified(Op *op, Value classes, Tensor *winner, Tensor *scores);
typedef enum {
    SCORES_AS_THEY_ARE,
    SCORES_SOFTMAX,
    SCORES_LOGISTIC,
    SCORES_SOFTMAX_ZERO
} ScoreTransform;
ScoreTransform onnx_score_transform(Op *op);
Tensor *onnx_transform_scores(Builder *b, Tensor *scores, ScoreTransform transform);

/* normalizations.c */
Tensor *onnx_softmax(Op *op, Tensor *x, int64_t opset, int64_t usual_axis);
/* Divides x by that reduction along the axis, unless it is 0. */
Tensor *onnx_normalize(Builder *b, Tensor *x, int reduction, int64_t axis);

/* windows.c. Channels are first; `bias` may be NULL. */
Tensor *onnx_conv(Op *op, Tensor *x, Tensor *weights, Tensor *bias);
/* Sets the layer's params to the elements of those of the two that are fixed. */
void onnx_count_weights(Op *op, const Tensor *weights, const Tensor *bias);
Tensor *onnx_average_pool(Op *op, Tensor *x);
Tensor *onnx_global_pool(Op *op, ReduceKind kind, Tensor *x);

/* products.c */
Tensor *onnx_matmul(Op *op, Tensor *x, Tensor *y);
Tensor *onnx_gemm(Op *op, Tensor *x, Tensor *y, Tensor *addend, float beta);

/* quantized.c */

/* The real values of the input `index`. Its scale and zero point are the inputs of those numbers,
 * which hold one in all, one for each index of `axis`, or a tensor that broadcasts. */
Tensor *onnx_real_input(Op *op, int index, int scale, int zero, int64_t axis);
/* The scale that the nodes which read an 8-bit input give it, if any. */
Quant onnx_input_quant(Scope *scope, const OnnxGraph *graph, const char *name, Type type);
