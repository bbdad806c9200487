/* A scope is one use of a subgraph: the model itself, a branch, or a loop's body. It holds the
 * value of each of the subgraph's tensors, and imports its operators in order. */
#pragma once

#include "formats/masked.h"
#include "formats/tensor_list.h"
#include "formats/tflite/file.h"

/* All zeros is a tensor that nothing has written. */
typedef struct {
    Tensor *tensor;
    Variable *variable; /* of a resource */
    TensorList *list;
    /* Of a dequantised constant: the integers, which a layer can keep as its weights. */
    const Declared *packed;
    Tensor *packed_values;
    /* Of a SLICE whose size is known only at run time: its operands. */
    Tensor *whole, *begin, *size;
    Masked masked;   /* of a part of a masked fill */
    bool is_blocked; /* the operator that writes it failed */
} Value;

static inline Operand tflite_operand(Value value) {
    return (Operand){value.tensor, value.list};
}

typedef struct {
    File *file;
    Subgraph *subgraph;
    Builder *b;
    Value *values;
    Layer *layer;    /* that counts its parameters and MACC; NULL for the model, and for a trial */
    int64_t repeats; /* how often it runs for each run of that layer */
    int depth;
    bool initialises; /* it runs once, before the first inference */
} Scope;

/* NULL with an error. */
Scope *tflite_model_scope(File *file);
Scope *tflite_inner_scope(const Scope *outer, Subgraph *subgraph, Builder *b);

/* Of a subgraph's tensors and operators, those that some tensors depend on. */
typedef struct {
    bool *tensors, *operators;
} Needs;

Needs tflite_needs(File *file, const Subgraph *subgraph);
void tflite_need(Needs *needs, const Subgraph *subgraph, int64_t tensor);
/* Adds all that the tensors needed so far depend on. */
void tflite_need_sources(File *file, Needs *needs, const Subgraph *subgraph);

/* The value that an operator or an input gave the tensor, or else the file. */
Value tflite_value(Scope *scope, int64_t index);
/* Gives the tensor a value, under the type and scale that it is declared with. */
void tflite_set_value(Scope *scope, int64_t index, Value value);
/* The value's tensor, with an error if it has none. */
Tensor *tflite_tensor(Builder *b, Value value);
/* Imports the operators, or those of `needs`. In the model's scope each is a source layer. */
void tflite_run(Scope *scope, const Needs *needs);
