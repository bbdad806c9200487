/* The builder appends nodes to a graph. It infers shapes, and computes at once whatever has only
 * constant inputs. It keeps the first error and turns later calls into no-ops that return a dummy
 * scalar, never NULL, so a sequence of calls needs no checks in between. Code that indexes by a
 * result's shape, or reads its data, checks `builder_failed` first. */
#pragma once

#include "graph/values.h"

typedef struct Builder {
    Region *region;
    Error *error;
    Graph *graph;
    const Origin *origin; /* given to each new node */
    struct Scan *scan;    /* whose body this builds, if any */
    struct Budget *budget;
    /* Folding may leave work to whoever reads the result, so the graph is for one thread only. */
    bool defers;
} Builder;

Builder *builder_new(Region *region, Error *error);
bool builder_failed(const Builder *b);
/* Records an error, and returns the dummy. */
Tensor *builder_fail(Builder *b, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Drops unused nodes and verifies the rest. NULL after an error. */
Graph *builder_finish(Builder *b);

/* Adds a Port, which is the graph's last, and returns its tensor. */
Tensor *build_input(Builder *b, const char *name, Type type, Shape shape, Quant quant);
Port *build_output(Builder *b, const char *name, Tensor *tensor);
/* A tensor that persists between runs and starts as the constant `initial`. Reading it always gives
 * the value from before this run. At most one update each; neither call works inside a scan. */
Tensor *build_state(Builder *b, Tensor *initial);
void build_update(Builder *b, Tensor *state, Tensor *next);

/* `data` is not copied: it is aligned for its type, and lives as long as the region. */
Tensor *build_constant(Builder *b, Type type, Shape shape, Quant quant, const void *data);
/* Counts a constant against the limits. False, with an error, if it is past one. */
bool builder_reserve(Builder *b, Type type, Shape shape);
/* The same, and zeroed memory for its data; or NULL. */
void *builder_alloc(Builder *b, Type type, Shape shape);
/* Every element is the stored value `value`. */
Tensor *build_filled(Builder *b, Type type, Shape shape, Quant quant, double value);
Tensor *build_scalar(Builder *b, float value);
/* A copied vector, of TYPE_I32 or TYPE_I64. */
Tensor *build_ints(Builder *b, Type type, const int64_t *values, int count);
/* A constant that stays apart until the graph is frozen. Operators on it, even a transpose, remain
 * nodes until then. */
Tensor *build_parameter(Builder *b, const char *name, Tensor *constant, bool trainable);

/* Any operator with one output; build/compose.h has the convenient forms. An operator that would do
 * nothing may return one of its inputs. */
Tensor *build_node(Builder *b, OpKind op, const Attributes *attributes, Tensor *const *inputs,
                   int count);
/* Gives a tensor its name from the source file, unless it has one. */
void builder_name(Tensor *tensor, const char *name);

/* A loop. Build its body with `scan_body`, which may read any tensor from outside as it is. */
typedef struct Scan Scan;

Scan *scan_begin(Builder *b, int64_t trips, bool reverse);
Builder *scan_body(Scan *scan);
/* These two return the tensor inside the body: the carried value, or sequence[t]. */
Tensor *scan_carry(Scan *scan, Tensor *initial);
Tensor *scan_slice(Scan *scan, Tensor *sequence);
/* What a carried tensor is in the next trip; by default, itself. */
void scan_next(Scan *scan, Tensor *carried, Tensor *next);
/* Asks for the value of every trip, stacked along a new first axis. */
void scan_collect(Scan *scan, Tensor *value);
/* For a loop of one trip that collects nothing: it runs only while `wait`, an int32 of state, is 0.
 */
void scan_guard(Scan *scan, Tensor *wait);
void scan_end(Scan *scan);
/* After scan_end, outside: a carried tensor's last value, and a collected tensor's stack. */
Tensor *scan_last(Scan *scan, const Tensor *carried);
Tensor *scan_stack(Scan *scan, const Tensor *value);
