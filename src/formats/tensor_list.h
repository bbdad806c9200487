/* TensorFlow's lists of tensors, and the loops that carry them, for its graphs and for TFLite. A
 * list is held as one tensor with a further first axis, whose shape its first write settles. */
#pragma once

#include "formats/import.h"

typedef struct TensorList TensorList;

/* One of the two, or neither for a value of a kind that only its importer knows. */
typedef struct {
    Tensor *tensor;
    TensorList *list;
} Operand;

typedef struct {
    Builder *b;
    const Operand *in;
    Type type;  /* of the items, where nothing has written one */
    bool grows; /* the operator's attribute says that a write past the end lengthens the list */
} ListCall;

typedef struct {
    const char *name;
    Operand (*build)(const ListCall *);
    const char *inputs; /* 'l' for the list, 't' for a tensor, and '-' for what is not read */
} ListOperator;

/* NULL if the name is no such operator's. */
const ListOperator *list_operator(const char *name);
void list_operator_names(Region *region, Strings *names);
Operand list_apply(const ListOperator *op, const ListCall *call, int input_count);

/* Where a tensor is needed: an error if it is a list. */
Tensor *operand_tensor(Builder *b, Operand operand);

/* One value of a loop: ahead of it, as a trip begins and ends, and after it. */
typedef struct {
    Operand initial, inside, next, last;
    bool is_carried;
} LoopVariable;

enum { LIMIT_COUNTED_TRIPS = 1 << 15 };

/* Whether a loop that has run `trips` times goes on, by its condition. False on an error. */
bool loop_goes_on(Builder *b, Tensor *condition, int64_t trips);
/* Sets `inside`. One that is not carried stays what it is outside, so weights stay constants. */
void loop_enter(Scan *scan, LoopVariable *variable);
/* Ends a scan that was begun in `b`, and sets `last` from `next`. */
void loop_close(Builder *b, Scan *scan, int64_t trips, LoopVariable *variables, int count);
