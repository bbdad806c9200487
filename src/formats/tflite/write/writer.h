/* The writer takes the graph's nodes in order, and appends builtin operators for each. A reshape
 * appends none: a tensor stays in the shape that it was made in until some operator needs another.
 * So it is with int8 and uint8, which hold the same real values.
 *
 * As with the builder, the first error is kept and later calls are harmless. */
#pragma once

#include "base/text.h"
#include "codec/flatbuffers_write.h"
#include "formats/tflite/operators.h"
#include "formats/tflite/write.h"

typedef struct {
    Type type;
    Shape shape;
    Quant quant;
} Form;

/* A tensor of the file. */
typedef struct Written {
    Form form;
    int32_t index, buffer;
    int code;         /* of its type in the file */
    int channel_axis; /* along which `form.quant.scales` lie */
    const char *name; /* may be NULL */
    bool is_port;
    bool is_from_halves;          /* it is a float16 constant, widened */
    struct Written *first, *next; /* all that hold the same values */
} Written;

/* A subgraph of the file. */
typedef struct {
    LIST(Written *) tensors;
    LIST(Written *) inputs, outputs;
    FlatRefs operators;
    Map constants, memos;
} Part;

typedef struct {
    Region *region;
    Builder *b; /* for arithmetic on constants; it has the error */
    TfliteOptions options;
    TfliteFile *file;
    FlatWriter flat;
    FlatRefs buffers, codes;
    Map buffers_by_content, builtins, notes;
    Part *part;
    Written **values; /* by the id of a tensor of the graph, or the loop's body, being written */
    bool is_unsigned; /* the present node's quantised int8 tensors are written as uint8 */
    bool has_integer_layers, has_unsigned_layers;
} Writer;

typedef struct {
    const char *name;
    Written *inputs[4]; /* up to the first NULL... */
    Written **pieces;   /* ...or these */
    int piece_count;
    FlatField options[7]; /* by slot */
    int typed_input;      /* the one whose type decides the version */
    int version;          /* the least that its options need */
    Written *second_output;
    bool has_no_output;
} Builtin;

/* tensors.c */

/* Of a tensor of the graph, as the present node reads or writes it. */
Form writer_form(const Writer *w, const Tensor *tensor);
Form form_shaped(Form form, Shape shape);
Written *write_tensor(Writer *w, Form form);
/* Returns the index. `data` lives as long as the region. */
int32_t write_buffer(Writer *w, const void *data, size_t bytes);
/* `data` is copied. */
Written *write_constant(Writer *w, Form form, const void *data);
Written *write_ints(Writer *w, const int32_t *ints, int count);
/* A scalar of the type and scale of `like`, with that stored value. */
Written *write_scalar(Writer *w, const Written *like, double stored);
/* Where the present subgraph remembers what was written for `owner`. */
Written **writer_memo(Writer *w, const void *owner, int which);

typedef struct {
    Shape shape;
    bool channels_last; /* the first axis of the tensor becomes the last */
    bool as_float;
    bool takes_int4; /* the operator does, if it computes in integers */
} Arrangement;

/* A constant of the graph, in as few bits as it allows. */
Written *write_weights(Writer *w, Tensor *constant, Arrangement layout);
/* A constant of floats that are all float16 numbers, stored as such. */
Written *write_halves(Writer *w, Tensor *constant);
Written *write_reshaped(Writer *w, Written *x, Shape shape);
/* The same stored numbers under another scale, in a tensor of their own. */
Written *write_relabelled(Writer *w, Written *x, Form form);
/* A tensor of the graph: in that shape; in its own; in whichever it has been written in. */
Written *write_operand_as(Writer *w, Tensor *tensor, Shape shape);
Written *write_operand(Writer *w, Tensor *tensor);
Written *write_held(Writer *w, Tensor *tensor);

/* builtins.c */

FlatRef write_indices(Writer *w, Written *const *tensors, int count);
Written *write_builtin(Writer *w, Builtin op, Form result);
/* The result is like x, and y broadcasts to it. `y` may be NULL. */
Written *write_simple(Writer *w, const char *name, Written *x, Written *y);
Written *write_with_number(Writer *w, const char *name, Written *x, double stored);
/* With the clamp as the fused activation in `slot`, as far as that goes, and the rest after it. */
Written *write_activated(Writer *w, Builtin op, int slot, Form result, Clamp clamp);
Written *write_clamped(Writer *w, Written *x, Clamp clamp);
/* An error which says that TFLite has no such thing. Returns a dummy. */
Written *writer_refuse(Writer *w, const char *what);
Written *writer_refuse_node(Writer *w, const Node *node);
/* Said once. */
void writer_note(Writer *w, const char *note);

/* conversions.c */

Written *write_cast(Writer *w, Written *x, Type type);
/* For an operator that TFLite has only in float: these two do nothing to floats. */
Written *write_real(Writer *w, Written *x);
Written *write_quantized(Writer *w, Written *x, Form like);

/* functions.c. With ties to even. */

Written *write_rounded(Writer *w, Written *x);

/* layout.c. A step may be negative. */

Written *write_slice(Writer *w, Written *x, const int32_t *start, const int32_t *step, Shape shape);
Written *write_padded(Writer *w, Written *x, const int32_t *before, const int32_t *after,
                      double stored);
/* Of equal ranks. */
Written *write_broadcast(Writer *w, Written *x, Shape shape);
Written *write_joined(Writer *w, Written **pieces, int count, int axis);
Written *write_picked(Writer *w, Written *x, Written *indices, int axis);

/* Each writes a node and returns its result, in any shape. */
typedef Written *WriteNode(Writer *w, const Node *node);

WriteNode write_convert;                                                    /* conversions.c */
WriteNode write_copy, write_concat, write_pad, write_gather, write_scatter; /* layout.c */
WriteNode write_conv, write_conv_transpose, write_matmul;                   /* filters.c */
WriteNode write_pool, write_resize;                                         /* windows.c */
WriteNode write_unary, write_curve;                                         /* functions.c */
WriteNode write_binary, write_select;                                       /* arithmetic.c */
WriteNode write_reduce, write_softmax, write_layer_norm, write_top_k;       /* reductions.c */
WriteNode write_lookup;                                                     /* tables.c */

/* composed.c: an integer operator of a TFLite source, which its reader spelt in several nodes. */
typedef struct {
    const char *name;
    Tensor *operands[2];
    int count;
} Composed;

/* NULL unless the node is the last of those. */
const Composed *composed_ending_in(Writer *w, const Node *node);
Written *write_composed(Writer *w, const Composed *composed, const Node *node);

/* nodes.c. Fills in `main`, and `reset` if the graph has state. */
void write_graph(Writer *w, const Graph *graph, Part *main, Part *reset);

/* metadata.c. Empty if there is nothing to tell. Adds the label files that it names. */
Bytes write_metadata(Writer *w, const Graph *graph, OutputFiles *labels);
