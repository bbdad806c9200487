/* A report is written twice as it goes: as text for a person, and as one JSON object. */
#pragma once

#include "base/text.h"
#include "codec/json.h"
#include "plan/program.h"

typedef struct {
    Region *region;
    Text text;
    json_t *json;
} Report;

Report *report_new(Region *region);

/* These take over `value` and return it. NULL is taken for a lack of memory. */
json_t *report_put(Report *report, json_t *object, const char *key, json_t *value);
json_t *report_push(Report *report, json_t *array, json_t *value);

/* The same for the commonest values. */
void put_count(Report *report, json_t *object, const char *key, int64_t count);
void put_real(Report *report, json_t *object, const char *key, double value);
void put_text(Report *report, json_t *object, const char *key, const char *text);
json_t *put_list(Report *report, json_t *object, const char *key);

/* New values: untrusted text, which may be NULL; a number, or null if it is not finite; a list of
 * sizes; a tensor of the interface. */
json_t *report_string(Report *report, const char *text);
json_t *report_real(double value);
json_t *report_shape(Report *report, Shape shape);
json_t *report_port(Report *report, const Port *port);

/* A line "label   value", with the values of all such lines in one column. */
void report_line(Report *report, const char *label, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Indented words, broken into lines at spaces. */
void report_paragraph(Report *report, int indent, const char *words);

/* With a newline at the end. `flags` are Jansson's. */
const char *json_as_text(Region *region, const json_t *value, size_t flags);
/* "37,120 B (36.2 KiB)" */
const char *bytes_text(Region *region, int64_t bytes);
/* "12.5%" */
const char *share_text(Region *region, double part, double whole);
/* An element in real units. */
double real_at(const Tensor *tensor, const void *data, int64_t index);
