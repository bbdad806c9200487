/* The part of a set of headers that some code needs. */
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "emit/embedded.h"

#include <stdbool.h>

/* Appends every definition in `files` that `code` reaches by name, with the #if lines around them,
 * in an order that compiles. Their names become keys of `defined`. Returns whether any of them
 * computes in floats. */
bool excerpt_print(Text *text, const Embedded *files, const char *code, Map *defined);
