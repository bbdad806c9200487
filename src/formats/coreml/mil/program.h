/* An ML Program as a tree of operations. Its protobuf and its text are both read into this, and so
 * are the layers of a source neural network. */
#pragma once

#include "formats/coreml/pipeline.h"

#define PROGRAM_FILE "model.mil"

enum { LIMIT_PROGRAM_TEXT = 1 << 27 };

/* As the format numbers them. */
typedef enum {
    MIL_BOOL = 1,
    MIL_STRING = 2,
    MIL_FP16 = 10,
    MIL_FP32 = 11,
    MIL_FP64 = 12,
    MIL_BF16 = 13,
    MIL_INT8 = 21,
    MIL_INT32 = 23,
    MIL_INT64 = 24,
    MIL_UINT8 = 31,
    MIL_ELEMENTS = 42
} MilElement;

typedef enum { MIL_OTHER, MIL_TENSOR, MIL_LIST, MIL_STATE } MilKind;

/* Of a list or a state, the rest is about the tensors that it holds. */
typedef struct {
    MilKind kind;
    int element;
    Shape shape; /* a size that is not known is -1 */
    bool ranked;
} MilType;

/* A constant. Its elements are strings, or lie in a file, or in `data` as `stored`. */
typedef struct {
    MilType type;
    Strings texts;
    const char *file;
    uint64_t offset;
    Bytes data;
    int stored;
} MilLiteral;

/* One of the three. */
typedef struct {
    const char *variable;
    const MilLiteral *literal;
    const void *message; /* a part of a neural network's layer */
} MilBinding;

typedef struct {
    const char *parameter;
    LIST(MilBinding) bindings;
} MilArgument;

typedef struct {
    const char *name;
    MilType type;
} MilNamed;

typedef LIST(MilNamed) MilNames;

typedef struct {
    MilNames inputs;
    LIST(struct MilOperation *) operations;
    Strings outputs;
} MilBlock;

typedef struct MilOperation {
    const char *type, *label;
    const struct MilOperator *row; /* NULL if it is not supported */
    const char *settled;           /* arguments that the operator need not read: see attr_settle */
    const char *fault;             /* what the reader found wrong with it, or NULL */
    LIST(MilArgument) arguments;   /* its attributes too */
    MilNames outputs;
    LIST(MilBlock *) blocks;
    bool needed;
} MilOperation;

typedef struct {
    const char *name;
    MilBlock *body;
} MilFunction;

typedef LIST(MilFunction) MilFunctions;

/* binary.c and text.c. After an error the result is incomplete. */
MilFunctions mil_read_binary(Place place, const Ingot__Mil__Program *program);
bool mil_is_text(Bytes bytes);
MilFunctions mil_read_text(Importer *im, Bytes text);

/* operations.c: what the readers share. */

/* NULL, with an error, past the limit. `count` counts them. */
MilOperation *mil_operation_new(Importer *im, int *count, MilBlock *block, const char *type);
/* Adds to the last argument, if that is of this parameter. */
void mil_bind(Region *region, MilOperation *operation, const char *parameter, MilBinding binding);
/* One named `name` is the operation's label. */
void mil_set_attribute(Region *region, MilOperation *operation, const char *name,
                       const MilLiteral *value);
/* Calls `visit` with each name that the operation and its blocks read, or write. */
typedef void MilVisit(void *context, const char *name);
void mil_visit_reads(const MilOperation *operation, MilVisit *visit, void *context);
void mil_visit_writes(const MilOperation *operation, MilVisit *visit, void *context);

/* run.c */
const struct MilOperator *mil_operator(const char *type);
void mil_list_operators(Region *region, Strings *names);
/* constants.c. 0 if there is none of that name. */
int mil_element_named(const char *name);

/* stage.c */
typedef struct {
    Stage stage;
    Place place;
    MilBlock *body;
    bool is_network;
} MilStage;

/* Of the function that the user chose, or the usual one. `d` may be NULL. NULL on an error. */
Stage *mil_stage(Place place, MilFunctions functions, const Description *d);
/* For a StageKind whose stages start as a MilStage. */
void mil_stage_mark(Importer *im, Stage *stage, Map *wanted);
void mil_stage_build(Importer *im, Stage *stage, Map *blobs);
