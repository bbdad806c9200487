/* The way to one server: HTTP and bare connections, with verified TLS. Every wait ends by the
 * deadline, and reports progress several times a second, so that it can be cancelled. */
#pragma once

#include "base/file.h"
#include "base/progress.h"

typedef struct {
    const char *ca_file; /* the authorities to trust in place of the system's, or NULL */
    bool allows_http;    /* to another machine */
    double timeout;      /* in seconds */
    Progress progress;
} ServerOptions;

typedef struct {
    Error *error;
    ServerOptions options;
    const struct Curl *curl;
    const char *url, *host, *path; /* the host has its port; none ends in a slash */
    bool is_encrypted, is_local;
    double deadline;
    const char *awaited; /* for messages, such as "more participants" */
    bool may_recover;    /* the error is of the network, so another try may succeed */
} Server;

/* Checks the address, and does not connect yet. NULL on an error. */
Server *server_new(Region *region, const char *address, const ServerOptions *options, Error *error);
/* Sets the deadline afresh. */
void server_allow_time(Server *server);
/* Reports progress. Fails once the deadline has passed. */
bool server_has_time(Server *server);
bool server_pause(Region *region, Server *server, double seconds);
/* Fails in a way that another try may mend. */
bool server_lost(Server *server, const char *cause);
/* The same for an HTTP status, if it is one of a server that is busy or down. */
bool server_refused(Server *server, const char *path, long status);

/* Text as one component of a path. */
const char *server_escape(Region *region, const Server *server, const char *text);
/* The body, which a NUL follows. No redirection is followed. */
bool server_get(Region *region, Server *server, const char *path, size_t limit, Bytes *body);

typedef struct Connection Connection;

/* It is closed with the region. NULL on an error. */
Connection *connection_open(Region *region, Server *server);
bool connection_send(Connection *c, const void *data, size_t size);
/* How many bytes it has read. 0 if none came by the time `until`, and on an error. */
size_t connection_receive(Connection *c, void *data, size_t size, double until);
