#pragma once

#include "graph/graph.h"
#include "ingot.h"

#include <stdatomic.h>

struct ingot_model {
    Region *region;
    const Model *model;
    /* A model with new weights shares the rest with the one that was loaded, and so keeps it. */
    ingot_model *loaded;
    atomic_int owners;
    bool is_whole; /* nothing is cut off, and no input is made a constant */
};
