/* Seeded problems, and what a target's methods make of them. */
#pragma once

#include "backend/target.h"
#include "support/makers.h"

typedef struct {
    OpKind op;
    int kind;
    Type type;
    uint64_t seed;
} ProblemSpec;

/* Adds the layer to a graph, with an output. Returns its node; NULL if there is no such layer, or
 * if it came out as something else. */
const Node *problem_add(Builder *b, ProblemSpec spec);
/* As the planner would decode the node, but with nothing that follows it. */
Problem problem_of(Region *region, const Node *node, const PlanOptions *options);
