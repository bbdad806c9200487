/* What the function for a type of operation works with. Its arguments come by name. Those that its
 * row lists are tensors; all others must be constants, and are its attributes. */
#pragma once

#include "formats/attributes.h"
#include "formats/coreml/layers.h"
#include "formats/coreml/mil/program.h"

typedef struct {
    Tensor *before, *now; /* this run */
} State;

typedef struct {
    Blob blob;
    Strings texts;        /* of a constant of strings */
    State *state;         /* which has no tensor until it is read */
    Tensor *spread;       /* the values of a sparse constant, each at its place */
    int64_t stored_bytes; /* of a constant, in the file */
    /* A list is a tensor with an entry for each index of its first axis. While nothing is written,
     * the entries' shape is a guess. */
    bool list_is_blank, list_grows;
    /* An activation's result knows what it came from. */
    Function function;
    Tensor *operand;
    /* Inside a loop: see loops.c. */
    const struct Progression *progression;
    struct Buffer *buffer;
    bool only_shape;
} Variable;

/* The work on one stage. */
typedef struct {
    Importer *im;
    MilStage *stage;
    bool checks_shapes; /* the inputs have the shapes that the program's types were made for */
    int64_t work_left;
    Map weights; /* of a neural network, by the address of their message */
} Run;

typedef struct Scope {
    Run *run;
    Builder *b;
    const struct Scope *outer;
    Map variables;
    int64_t repeats; /* how often its operations run */
    bool counts;     /* it only counts a loop's trips: no layers, and an error stays an error */
} Scope;

typedef struct {
    const char *parameter;
    const Variable *variable;
    Tensor *tensor;
} Operand;

typedef struct {
    Scope *scope;
    Importer *im;
    Builder *b;
    const MilOperation *source;
    const struct MilOperator *row;
    Layer *layer;
    Attrs *a;
    LIST(Operand) operands;
    Variable *outputs;
    int output_count;
    bool blocked; /* by a layer that has had its own message */
} Op;

enum {
    MAKES_CONSTANT = 1, /* from constants; it is no layer, and its result keeps its type */
    HAS_WEIGHTS = 2,    /* its float constants count as parameters */
    FROM_THE_END = 4,   /* it counts axes from the last only, so a hidden `seq` may stay hidden */
};

typedef struct MilOperator {
    const char *type;
    /* Returns the first output, or NULL if it has set the outputs itself. */
    Tensor *(*build)(Op *op);
    const char *operands;
    int variant;
    int macc; /* for each element of the result, unless the function counts them */
    unsigned traits;
    MaskedUse masked;
    const char *settled; /* attributes that the function need not read: see attr_settle */
} MilOperator;

/* Each ends with a row of zeros. */
extern const MilOperator mil_constants[], mil_compressed[], mil_arithmetic[], mil_weighted[],
    mil_moving[], mil_indexing[], mil_images[], mil_recurrent[], mil_control[];

/* run.c */

/* NULL if there is none. */
Variable *scope_lookup(const Scope *scope, const char *name);
/* Gives the name a copy of the variable. */
Variable *scope_set(Scope *scope, const char *name, Variable variable);
Scope scope_within(const Scope *outer);
extern const Variable failed_variable;
/* Takes from the stage's limit on work, where running an operation costs OPERATION_WORK. */
enum { OPERATION_WORK = 64 };
bool run_afford(Run *run, int64_t work);
/* Defines the operation's outputs. False if it is refused, or reads what was. */
bool mil_run(Scope *scope, const MilOperation *operation);
bool mil_run_all(Scope *scope, const MilBlock *block);
void mil_fail_outputs(Scope *scope, const MilOperation *operation);
/* Whether the shape is the stated one, as far as that is known. */
bool mil_fits(Shape shape, Shape stated);
/* The variables that a block which has run gives, or NULL with the op failed. */
Variable *mil_results(Op *op, const Scope *scope, const MilBlock *block, int count);

/* These give an error, and something harmless, if the argument is missing. */
const Variable *mil_variable(Op *op, const char *parameter);
Tensor *mil_tensor(Op *op, const char *parameter);
Tensors mil_tensors(Op *op, const char *parameter);
/* Cast to float32, and to int32. */
Tensor *mil_floats(Op *op, const char *parameter);
Tensor *mil_indices(Op *op, const char *parameter);
/* NULL if it is absent. */
Tensor *mil_optional(Op *op, const char *parameter);
/* Ignores an output that the operation does not name. */
void mil_output(Op *op, int index, Tensor *tensor);
/* Attributes: an axis; a set of them, empty if absent; a shape; `count` numbers, or `usual`. */
int mil_axis(Op *op, const char *name, int64_t usual, int rank);
unsigned mil_axes(Op *op, const char *name, int rank);
Shape mil_shape(Op *op, const char *name);
const int64_t *mil_numbers(Op *op, const char *name, int count, int64_t usual);

/* masked.c. Builds an operation that reads what depends on the count of a non_zero. */
void mil_build_masked(Op *op);

/* constants.c */

/* What a tensor of that element is here. An error if there is no such type. */
Type mil_type(Builder *b, int element);
Variable mil_literal(Op *op, const MilLiteral *literal);
/* A constant from packed elements. Floats of any width become float32. */
Tensor *mil_decode(Builder *b, int element, int stored, Shape shape, Bytes data);
/* uint8 codes of 1 to 8 bits, packed from the lowest bit of each byte up, or from the highest. */
Tensor *mil_unpack_codes(Builder *b, Bytes data, int bits, bool highest_first, Shape shape);

/* arithmetic.c */
Tensor *mil_activate(Op *op, Function f, Tensor *x);
/* The product of its two operands, which are tensors. */
Tensor *mil_multiply(Op *op);
/* alpha * softplus(beta * x) */
Tensor *mil_scaled_softplus(Builder *b, Tensor *x, Tensor *alpha, Tensor *beta);

/* weighted.c */
Tensor *mil_matmul(Op *op);

/* indexing.c */

/* x with `piece` in place of as many indices of that axis, from `first` on. */
Tensor *mil_replace(Builder *b, Tensor *x, int axis, int64_t first, Tensor *piece);
/* `count` indices from a scalar start, or with -1 all the rest. */
Tensor *mil_slice_from(Builder *b, Tensor *x, int axis, Tensor *start, int64_t count);
/* The inverse of build_gather. */
Tensor *mil_scatter(Builder *b, Tensor *x, Tensor *indices, Tensor *updates, int axis, bool adds);
/* Zero where column - row, in the last two axes, is outside [least, most]. */
Tensor *mil_band(Builder *b, Tensor *x, double least, double most);

/* control.c */

/* A list's tensor, ready for entries like that one up to that length. */
Tensor *mil_list_for(Builder *b, const Variable *list, const Tensor *entry, int64_t length);
/* The two variables as one that is chosen at run time. */
Variable mil_choose(Op *op, Tensor *condition, const Variable *yes, const Variable *no);

/* loops.c */
typedef struct {
    const MilBlock *test; /* gives the condition; NULL if only `most_trips` ends the loop */
    const MilBlock *body; /* both take the variables, and this gives the next ones */
    int64_t most_trips;
    Variable *variables; /* the first, which are replaced by the last */
} MilLoop;

void mil_loop(Op *op, const MilLoop *given);
/* Builds an operation of which an operand is a loop's buffer. */
Tensor *mil_use_buffer(Op *op);
