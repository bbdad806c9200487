/* Prints a Program as C: a header, and a source file that holds the kernels it reaches. */
#pragma once

#include "plan/program.h"

/* A user lists pools in any order, and a program has the fastest first. */
typedef struct {
    const char *name;
    int number; /* in the user's list */
} PoolName;

typedef struct {
    const char *name; /* the prefix of every public name: see is_c_name */
    const Model *model;
    const char *flags;  /* those that made the program, for the opening comment; may be NULL */
    const Port *inputs; /* in place of the program's, with other pixel maps; may be NULL */
    const PoolName *pool_names; /* for each pool of the program; may be NULL */
    /* If set, NAME_self_test runs this sample, a buffer for each input and for each output. */
    void *const *test_inputs, *const *test_outputs;
    const double *test_slack; /* by output, how far a stored value may be off */

    /* The constants are static arrays in the source, unless one of these two is set. */
    const char *const *constant_addresses; /* a constant expression for each in the pool */
    bool weights_apart; /* the caller gives the address of a copy of weights_blob */
    /* If set, there is no NAME.h: the source starts with this text, and then holds the header's. */
    const char *includes;
    const char *public_prefix; /* of the functions that `includes` declares; may be NULL */
    const char *public_data;   /* the name of an object that it declares; may be NULL */
    const char *declarations, *definitions; /* for the end of each file; may be NULL */
} EmitOptions;

/* Appends NAME.h and NAME.c to `files`. */
bool emit_program(Region *region, const Program *program, const EmitOptions *options,
                  OutputFiles *files, Error *error);

/* The constants but for routines, each aligned as it needs to be, with this machine's byte order.
 */
typedef struct {
    Bytes bytes;
    int alignment;
    const int64_t *offsets; /* by index in the pool */
} WeightsBlob;

WeightsBlob weights_blob(Region *region, const Program *program);

/* The pool that holds an address, or -1 if it lies in a buffer of the caller's. */
int pool_of(const Program *program, int32_t address);
/* Whether the caller owns its buffer. */
bool edge_is_apart(const Program *program, const Edge *edge);
/* The user's number for a pool of the program. `names` may be NULL. */
int pool_number(const PoolName *names, int pool);
/* Whether the generated functions take a NAME_memory, which lists addresses, and not an arena. */
bool is_scattered(const Program *program, const EmitOptions *options);

/* The function of step N has this name, with N after it. */
#define STEP_PREFIX "ingot_step_"
