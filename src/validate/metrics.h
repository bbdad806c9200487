/* How far results are from a reference, in real units, with ST Edge AI's metrics. */
#pragma once

#include "plan/program.h"

/* Sums over pairs of values; all zeros is the empty one. */
typedef struct {
    int64_t count;
    double error, error_squares, error_sizes; /* of reference - result */
    double reference, reference_squares, result_squares, products;
    double worst;   /* the largest error; infinite if only one of a pair is finite */
    double largest; /* magnitude in the reference */
} Difference;

typedef struct {
    double rmse, mae, l2r, mean, std, nse, cos;
} Metrics;

/* Values that have the type and scale of `tensor`. */
typedef struct {
    const Tensor *tensor;
    const void *data;
} Values;

void difference_add(Difference *d, Values reference, Values result, int64_t count);
Metrics metrics_of(const Difference *d);

/* Errors are judged in a unit: for floats the reference's largest magnitude, and otherwise a step
 * of the tensor's type. This is the worst error in that unit. */
double worst_error(const Difference *d, const Tensor *tensor);
/* What rounding alone can explain, in that unit: nothing where all the arithmetic is integer. */
double usual_tolerance(const Program *program, const Tensor *tensor);

/* One plain, wide integer, as a classifier's label is. */
bool is_class_number(const Tensor *tensor);

/* A class's number stands for itself. Else each row along the last axis votes for its largest
 * value. A row of one value is the probability of class 1, or its logit, and so is every value if
 * they are `independent`. */
typedef struct {
    int64_t right, total;
    int classes;
    int64_t *confusion; /* [reference][result]; NULL above MAX_CONFUSION classes */
} Accuracy;

enum { MAX_CONFUSION = 20 };

Accuracy accuracy_of(Region *region, Values reference, Values result, int64_t samples,
                     bool independent, bool logits);
/* "92.68%", or "n.a." if nothing was classified. */
const char *accuracy_text(Region *region, const Accuracy *accuracy);
