/* A server's tasks. Their text is as the server sent it: make it printable before showing it. */
#pragma once

#include "federate/privacy.h"
#include "federate/server.h"

enum { LIMIT_ROUNDS = 100000 };

typedef struct {
    const json_t *settings; /* all that bears on training */
    const char *id, *title, *data_type;
    const char *refusal; /* why it cannot be joined, and then what follows is not set; or NULL */
    int32_t rounds, epochs_in_round, batch;
    double validation_share;
    Privacy privacy;
    bool has_images;
    /* Of images. */
    int32_t height, width;
    Strings labels;
    bool divides_pixels; /* by 255 */
    /* Of tables. */
    Strings inputs, outputs;
    const json_t *categories; /* the values of some inputs, by heading; may be NULL */
} Task;

typedef LIST(Task) Tasks;

/* Reads the answer to /tasks. */
bool tasks_read(Region *region, Bytes bytes, Tasks *tasks, Error *error);
bool tasks_fetch(Region *region, Server *server, Tasks *tasks);
/* One that can be joined. NULL on an error. */
const Task *task_fetch(Region *region, Server *server, const char *id);
/* A printable copy, cut short if it is long. */
const char *task_text(Region *region, const char *text);
