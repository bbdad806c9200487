/* A .tflite file: its subgraphs, and what they declare of their tensors. A quantised uint8 tensor
 * is held as the int8 one of the same real values, and is uint8 again only at the model's edges. */
#pragma once

#include "base/map.h"
#include "codec/flatbuffers.h"
#include "formats/import.h"
#include "formats/tflite/schema.h"

/* A resource variable, or a tensor marked as a variable. */
typedef struct {
    const char *name;
    Tensor *state, *current; /* NULL before the first value */
} Variable;

typedef struct {
    FlatTable table;
    const char *name;
    int code; /* of its type in the file */
    Type type;
    Shape shape;
    Quant quant;        /* as in the file; none if there is a scale for each channel... */
    FlatVector scales;  /* ...in which case these are they, */
    FlatVector zeros;   /* with their zero points, */
    int channel_axis;   /* along this axis */
    bool is_resource;   /* it names a variable or is a list, and has no numbers */
    bool is_complex;    /* its shape has a further axis, for the two parts */
    bool is_unsigned;   /* uint32 or uint64, held as `type` */
    Tensor *constant;   /* NULL if the file has no data for it */
    Variable *variable; /* NULL unless it is marked as one */
} Declared;

typedef struct {
    FlatVector tensors, inputs, outputs, operators;
    Declared **declared; /* each is read when first asked for */
} Subgraph;

typedef struct {
    Importer *im;
    Flat flat;
    FlatTable root;
    Subgraph **subgraphs; /* each is read when first asked for */
    LIST(Variable *) variables;
    Map variables_by_name;
    /* Tables and buffers can be shared, so a small file may ask for any amount of either. */
    int64_t work, decoded_bytes;
} File;

/* These return NULL, or false, with an error. */
Subgraph *tflite_subgraph(File *file, int64_t index);
const Declared *tflite_declared(File *file, Subgraph *subgraph, int64_t index);
/* Counts tensors and operators that are about to be visited against a limit. */
bool tflite_spend(File *file, int64_t work);

/* NULL if it has none. */
const char *tflite_tensor_name(const Subgraph *subgraph, int64_t index);
/* The sizes of an input, with -1 for a free axis. */
Shape tflite_input_shape(const Declared *declared);
Bytes tflite_buffer(File *file, int64_t index);
/* A new variable, with no value. */
Variable *tflite_variable(File *file, const char *name);

/* The type and scale in which the tensor is held. */
Type tflite_held_type(const Declared *declared);
Quant tflite_held_quant(const Declared *declared);
/* Whether it is float16, bfloat16 or int4, which only a constant may be. */
bool tflite_is_narrow(const Declared *declared);
const char *tflite_type_name(const Declared *declared);
int tflite_type_code(Type type);

/* sparse.c. Spreads `values` over `dense`, which is zeroed and has elements of `size` bytes. */
void tflite_densify(File *file, FlatTable sparsity, Shape shape, int size, Bytes values,
                    uint8_t *dense);

/* metadata.c. The contents of a metadata entry; empty if there is none. */
Bytes tflite_metadata(File *file, const char *name);
/* Gives the ports labels and normalisation. They are the subgraph's own, by index, or NULL. */
void tflite_describe_ports(File *file, Port *const *inputs, int input_count, Port *const *outputs,
                           int output_count);
