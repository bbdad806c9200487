/* A participant's place in a task's rounds, which it keeps through the faults of networks and
 * servers. */
#pragma once

#include "federate/message.h"
#include "federate/task.h"
#include "federate/websocket.h"

typedef enum {
    OUTCOME_MEAN,     /* the round's mean has come */
    OUTCOME_REJOINED, /* the connection was lost, and the others have gone on meanwhile */
    OUTCOME_RESTARTED /* the same, but the server has gone back to an earlier round */
} Outcome;

typedef struct {
    Region *region;
    Server *server;
    const Task *task;
    const Inventory *inventory;
    float *common;        /* the weights that the server sent last */
    int32_t round;        /* the one that is open */
    int32_t participants; /* -1 if the server has not said */

    Region *scope; /* of the socket */
    WebSocket *socket;
    Dialect dialect;
    bool must_wait;
    bool has_moved;     /* the common weights are no longer those that came with the model */
    int64_t unanswered; /* uploads on this socket */
} Link;

/* Joins, and takes the common weights. Set the members up to `common` first. */
bool link_open(Link *link);
/* Sends the payload when the server is ready for it, again if need be, until there are new common
 * weights. `*was_sent` tells whether it has left the machine. */
bool link_exchange(Link *link, Bytes payload, Outcome *outcome, bool *was_sent);
void link_close(Link *link);

/* Tells the user a line of news, as progress whose total is 0. */
void link_tell(const Link *link, const char *format, ...) __attribute__((format(printf, 2, 3)));
