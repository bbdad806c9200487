/* The named settings of one source layer. An importer adds all that the file has, the layer's
 * function reads those that it understands, and any that is left over refuses the layer. As with
 * the builder, a reader that fails records the error and returns a harmless value. */
#pragma once

#include "base/map.h"
#include "build/builder.h"
#include "codec/json.h"

/* `count` values of one of the first three kinds, where one number is a list of one; or something
 * that only its format can read. With no value at all it stands for the default. */
typedef struct {
    const char *name;
    int count;
    const int64_t *integers;
    const float *reals;
    const char *const *texts;
    const void *other;
    const json_t *json; /* what messages quote, or NULL */
    bool was_read;
} Attr;

typedef struct {
    Builder *b;
    LIST(Attr *) all;
    Map by_name;
} Attrs;

typedef struct {
    const int64_t *at;
    int count;
    bool given;
} Ints;

typedef struct {
    const float *at;
    int count;
} Floats;

Attrs *attrs_new(Builder *b);
/* These replace one of the same name. Nothing that they point to is copied. */
void attr_add(Attrs *a, Attr attr);
/* A number, a truth value, a string or a list of one of those; anything else becomes `other`. */
void attr_add_json(Attrs *a, const char *name, const json_t *value);
/* To be called last. */
void attr_refuse_unread(Attrs *a);

/* These three do not count as reading. */
const Attr *attr_find(const Attrs *a, const char *name);
/* The value, for a message. */
const char *attr_quote(const Attrs *a, const char *name);
/* An error that quotes the value. Returns the builder's dummy. */
Tensor *attr_refuse(Attrs *a, const char *name);

/* NULL if it is absent. */
const Attr *attr_take(Attrs *a, const char *name);
int64_t attr_int(Attrs *a, const char *name, int64_t otherwise);
/* An integer that must be there. */
int64_t attr_required(Attrs *a, const char *name);
bool attr_flag(Attrs *a, const char *name, bool otherwise);
float attr_real(Attrs *a, const char *name, float otherwise);
const char *attr_text(Attrs *a, const char *name, const char *otherwise);
/* The place of its text among the words of `choices`; the first is the default. */
int attr_choice(Attrs *a, const char *name, const char *choices);
/* Empty if it is absent. */
Ints attr_ints(Attrs *a, const char *name);
Floats attr_reals(Attrs *a, const char *name);
Strings attr_texts(Attrs *a, const char *name);
/* Refuses any value but the usual one. */
void attr_require(Attrs *a, const char *name, int64_t usual);
/* Deals with several, between spaces: "key=1" is required to be 1 if it is there, and "key" and
 * "prefix*" have no bearing on the result. Takes NULL for none. */
void attr_settle(Attrs *a, const char *words);
