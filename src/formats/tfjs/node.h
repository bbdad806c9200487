/* One node of a TensorFlow graph, as JSON: in a TF.js graph model, or inside an old Keras layer. */
#pragma once

#include "formats/attributes.h"
#include "formats/import.h"

typedef struct {
    Builder *b;
    Layer *row;
    const char *op;
    const json_t *attributes;
    Tensors inputs, outputs;
    /* tf_build sets these two. */
    int variant;
    Attrs *a;
} TfNode;

typedef struct {
    const char *name;
    /* Returns the first output, and adds any others to `outputs`. */
    Tensor *(*build)(TfNode *);
    int inputs; /* the least */
    int variant;
    int macc; /* for each element of the first output */
} TfOperator;

/* An input of the node `n`. */
#define IN(index) (n->inputs.items[index])

/* Each table ends with a row that has no name. */
extern const TfOperator tf_layer_operators[], tf_tensor_operators[];

void tf_list_operators(Region *region, Strings *names);
/* NULL, with an error, if it is not supported. */
const TfOperator *tf_operator(Builder *b, const char *name);
/* Sets `a`, for an operator that is in neither table. */
void tf_read_attributes(TfNode *n);
/* Fills in `outputs`. An attribute that the operator did not read is an error. */
void tf_build(TfNode *n);

/* A string, which the file holds in base64, or if it is old as a list of bytes. */
const char *tf_decoded(Region *region, const json_t *value);
/* An integer, which the file may hold as a string. */
bool tf_to_int(const json_t *value, int64_t *result);
/* "DT_FLOAT" or its number. TYPE_COUNT if it is none of ours. */
Type tf_type(const json_t *value);

Type tf_type_of(TfNode *n, const char *name, Type otherwise);
/* A constant input. */
int64_t tf_input_int(TfNode *n, int index);
/* The operator whose row holds a Function's kind. */
Tensor *tf_function(TfNode *n);
/* Adds `each` times the elements of `tensor` to the layer's MACC, and returns the tensor. */
Tensor *tf_count(TfNode *n, Tensor *tensor, int64_t each);
