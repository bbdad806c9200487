/* The messages of a federated task. Servers name their types, or number them from the welcome's. */
#pragma once

#include "base/file.h"

/* From the welcome to the count, in the order of their numbers. */
typedef enum {
    MESSAGE_WELCOME,
    MESSAGE_WAIT,
    MESSAGE_GO,
    MESSAGE_UPLOAD,
    MESSAGE_REPLY,
    MESSAGE_COUNT,
    MESSAGE_DISMISSAL,
    MESSAGE_UNKNOWN
} MessageKind;

typedef struct {
    bool uses_names;
    int32_t welcome; /* its number; 0 until one has come */
} Dialect;

typedef struct {
    MessageKind kind;
    int32_t round, participants; /* -1 if it does not say */
    bool must_wait;
    Bytes payload;      /* within the message's bytes; NULL data if there is none */
    const char *reason; /* of a dismissal; printable */
} Message;

/* A welcome settles the dialect. */
bool message_read(Region *region, Bytes bytes, Dialect *dialect, Message *message, Error *error);
Bytes message_hello(Region *region, bool by_name);
Bytes message_upload(Region *region, Dialect dialect, int32_t round, Bytes payload);
