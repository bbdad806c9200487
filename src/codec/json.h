/* JSON as models hold it, read by Jansson, whose accessors serve for the result (they all take NULL
 * and values of the wrong kind). Python's and JavaScript's dialects are read too: comments, bare
 * keys, single quotes, trailing commas, `!0`, and `export default` or `module.exports =` in front.
 * Nothing is ever run. Jansson has no infinities, so Infinity becomes 1e308, which as a float is
 * infinite again; NaN becomes the string "NaN". */
#pragma once

#include "base/file.h"

#include <jansson.h>

/* Keys and values. An empty object costs Jansson over 200 bytes. */
enum { LIMIT_JSON_TOKENS = 2000000 };

/* Whether the first thing in the text, after any preamble, is an opening brace. */
bool json_starts_object(Bytes text);
/* The value lasts as long as the region. NULL on an error, which gives the line but not the file.
 */
json_t *json_read(Region *region, Bytes text, Error *error);
/* With Jansson's flags. A NUL follows the text. */
Bytes json_write(Region *region, const json_t *value, size_t flags);
/* Ties a new value to the region. NULL is taken for a lack of memory. */
json_t *json_hold(Region *region, json_t *value);

/* The string under `key`, or `otherwise` if there is no such string. */
const char *json_text_at(const json_t *object, const char *key, const char *otherwise);
/* True for a number that is whole and fits, whether it is written 3 or 3.0. */
bool json_to_int(const json_t *value, int64_t *result);
/* The value on one line, cut short if it is long, for a message. */
const char *json_excerpt(Region *region, const json_t *value);
