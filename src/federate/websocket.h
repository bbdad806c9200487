/* A WebSocket client, for binary messages. Errors are the server's (server.h). */
#pragma once

#include "federate/server.h"

typedef struct WebSocket WebSocket;

/* No message may be longer than `limit`. It is dropped with the region. NULL on an error. */
WebSocket *websocket_open(Region *region, Server *server, const char *path, size_t limit);
bool websocket_send(WebSocket *socket, Bytes message);
/* The next message, which is allocated in a region that lasts until the next call. NULL if none is
 * whole by the time `until`, and on an error. */
Region *websocket_receive(WebSocket *s, double until, Bytes *message);
/* Whether a message has begun, and is not yet whole. */
bool websocket_is_receiving(const WebSocket *socket);
/* Frees that region early. */
void websocket_forget(WebSocket *socket);
/* Takes leave, if the server is still listening. */
void websocket_close(WebSocket *socket);

/* The status of a reply to the opening request: 101 only if it answers this key, and 0 if it is no
 * such reply at all. */
long websocket_status(Region *region, const char *head, const char *key);
