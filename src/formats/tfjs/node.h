/* One node of a TensorFlow graph, as JSON: in a TF.js graph model, or inside an old Keras layer. */
#pragma once

#include "codec/json.h"
#include "formats/import.h"

typedef struct {
    Builder *b;
    Layer *row;
    const char *op;
    const json_t *attributes;
    Tensors inputs, outputs;
    int variant;  /* from the operator's row in the table */
    Strings read; /* the attributes that have been */
} TfNode;

typedef struct {
    const char *name;
    /* Returns the first output, and adds any others to `outputs`. */
    Tensor *(*build)(TfNode *);
    int inputs; /* the least */
    int variant;
} TfOperator;

/* An input of the node `n`. */
#define IN(index) (n->inputs.items[index])

/* Each table ends with a row that has no name. */
extern const TfOperator tf_layer_operators[], tf_tensor_operators[];

void tf_list_operators(Region *region, Strings *names);
/* NULL, with an error, if it is not supported. */
const TfOperator *tf_operator(Builder *b, const char *name);
/* Fills in `outputs`. An attribute that the operator did not read is an error. */
void tf_build(TfNode *n);

/* An integer, which the file may hold as a string. */
bool tf_to_int(const json_t *value, int64_t *result);
/* "DT_FLOAT" or its number. TYPE_COUNT if it is none of ours. */
Type tf_type(const json_t *value);

int64_t tf_int(TfNode *n, const char *name, int64_t otherwise);
float tf_real(TfNode *n, const char *name, float otherwise);
bool tf_flag(TfNode *n, const char *name, bool otherwise);
const char *tf_text(TfNode *n, const char *name, const char *otherwise);
Strings tf_texts(TfNode *n, const char *name);
/* As a shape, of rank 0 if it is absent. */
Shape tf_ints(TfNode *n, const char *name);
Type tf_type_of(TfNode *n, const char *name, Type otherwise);
/* An error that quotes the value. */
Tensor *tf_refuse(TfNode *n, const char *name, const char *value);

/* The values of a constant input; NULL, with a count of 0, on an error. */
const int64_t *tf_input_ints(TfNode *n, int index, int *count);
int64_t tf_input_int(TfNode *n, int index);
/* Adds `each` times the elements of `tensor` to the layer's MACC, and returns the tensor. */
Tensor *tf_count(TfNode *n, Tensor *tensor, int64_t each);
