/* DISCO's server has no time-outs, and looks at a round only when an upload arrives, so one whose
 * last awaited participant leaves hangs until somebody sends again. What is sent again is always
 * the very same payload: fresh noise could be averaged away. */
#include "federate/link.h"

#include "base/arithmetic.h"
#include "os/system.h"

#include <math.h>
#include <string.h>

/* Shares of the time-out. */
#define HELLO_PATIENCE 0.1
#define FIRST_REPEAT 0.05
/* Seconds. */
#define LONGEST_HELLO_PATIENCE 5.0
#define FIRST_PAUSE 0.25
#define LONGEST_PAUSE 15.0

void link_tell(const Link *link, const char *format, ...) {
    Region *scope = region_child(link->region);
    va_list arguments;
    va_start(arguments, format);
    const char *line = region_vformat(scope, format, arguments);
    va_end(arguments);
    progress_report(link->server->options.progress, line, 0, 0);
    region_free(scope);
}

static void hang_up(Link *link) {
    region_free(link->scope);
    link->scope = NULL;
    link->socket = NULL;
}

/* The next message, and a region that lasts as long as it does. NULL if none comes by the time
 * `until`, and on an error. */
static Region *receive(Link *link, double until, Message *message) {
    Error *error = link->server->error;
    Bytes bytes;
    Region *inbox = websocket_receive(link->socket, until, &bytes);
    if (!inbox || !message_read(inbox, bytes, &link->dialect, message, error)) return NULL;
    if (message->kind == MESSAGE_DISMISSAL) {
        /* So a server that wants names answers a number. */
        link->server->may_recover = !link->dialect.uses_names && !link->dialect.welcome;
        error_set(error, "the server has dismissed this participant: %s", message->reason);
        return NULL;
    }
    if (message->participants >= 0) link->participants = message->participants;
    if (message->kind == MESSAGE_WELCOME) link->must_wait = message->must_wait;
    if (message->kind == MESSAGE_WAIT) link->must_wait = true;
    if (message->kind == MESSAGE_GO) link->must_wait = false;
    return inbox;
}

/* The model's own, which stand where a welcome has none. */
static float *fetch_initial(Region *region, const Link *link) {
    CommonModel now;
    if (!common_model_fetch(region, link->server, link->task->id, &now)) return NULL;
    bool fits = now.inventory.shapes.count == link->inventory->shapes.count;
    for (int i = 0; fits && i < now.inventory.shapes.count; i++)
        fits = shape_equal(now.inventory.shapes.items[i], link->inventory->shapes.items[i]);
    if (!fits) error_set(link->server->error, "the task's model has changed\n  join it again");
    return fits ? now.weights : NULL;
}

/* Makes the message's weights the common ones, unless they are unsound. */
static bool take_weights(Link *link, Region *inbox, const Message *message, bool *are_new) {
    *are_new = false;
    if (!message->payload.data && !link->has_moved) return true;
    Region *scope = region_child(inbox);
    size_t bytes = (size_t)link->inventory->values * sizeof(float);
    float *values =
        message->payload.data ? region_alloc(scope, bytes, 1) : fetch_initial(scope, link);
    bool ok = values &&
              (!message->payload.data ||
               payload_read(scope, message->payload, link->inventory, values, link->server->error));
    *are_new = ok && memcmp(values, link->common, bytes) != 0;
    if (*are_new) memcpy(link->common, values, bytes);
    link->has_moved |= *are_new;
    region_free(scope);
    return ok;
}

/* A server ignores a hello that is not of its dialect, so after a silence the other is tried. */
static bool greet(Link *link, bool *has_news) {
    Server *server = link->server;
    bool by_name = link->dialect.uses_names;
    hang_up(link);
    link->scope = region_child(link->region);
    link->dialect.welcome = 0;
    link->unanswered = 0;
    const char *path = region_format(link->scope, "/federated/%s",
                                     server_escape(link->scope, server, link->task->id));
    link->socket =
        websocket_open(link->scope, server, path, inventory_message_limit(link->inventory));
    if (!link->socket || !websocket_send(link->socket, message_hello(link->scope, by_name)))
        return false;
    double until =
        clock_seconds() + fmin(HELLO_PATIENCE * server->options.timeout, LONGEST_HELLO_PATIENCE);
    while (!server->error->failed) {
        Message message;
        Region *inbox = receive(link, until, &message);
        if (inbox && message.kind == MESSAGE_WELCOME) {
            link->round = message.round;
            bool ok = take_weights(link, inbox, &message, has_news);
            websocket_forget(link->socket);
            return ok;
        }
        if (inbox || server->error->failed) continue;
        if (!websocket_is_receiving(link->socket))
            websocket_send(link->socket, message_hello(link->scope, !by_name));
        until = INFINITY;
    }
    return false;
}

/* Clears an error of the network. False for any other. */
static bool recover(Server *server) {
    if (!server->may_recover) return false;
    server->may_recover = false;
    error_clear(server->error);
    return true;
}

static bool join(Link *link, bool *has_news) {
    if (greet(link, has_news)) return true;
    if (!link->socket || !recover(link->server)) return false;
    link->dialect.uses_names = !link->dialect.uses_names;
    return greet(link, has_news);
}

bool link_open(Link *link) {
    link->participants = -1;
    server_allow_time(link->server);
    return join(link, &(bool){false});
}

/* A restarted server may want other columns, or less privacy, than the user was told of. */
static bool check_task(const Link *link) {
    Region *scope = region_child(link->region);
    const Task *now = task_fetch(scope, link->server, link->task->id);
    if (now && !json_equal(now->settings, link->task->settings))
        error_set(link->server->error, "the task's settings have changed\n  join it again");
    region_free(scope);
    return !link->server->error->failed;
}

static bool rejoin(Link *link, bool *has_news) {
    Server *server = link->server;
    if (!server->may_recover) return false;
    const char *cause = server->error->message;
    link_tell(link, "Joining again: %.*s", (int)strcspn(cause, "\n"), cause);
    server->awaited = "the server to come back";
    double pause = FIRST_PAUSE;
    while (recover(server)) {
        hang_up(link);
        if (server_pause(link->region, server, pause) && check_task(link) && join(link, has_news))
            return true;
        pause = fmin(2 * pause, LONGEST_PAUSE);
    }
    return false;
}

static bool upload(Link *link, Bytes payload) {
    Region *scope = region_child(link->scope);
    bool ok =
        websocket_send(link->socket, message_upload(scope, link->dialect, link->round, payload));
    region_free(scope);
    link->unanswered++;
    return ok;
}

/* One try, on one socket. Whatever has come meanwhile is read before anything is sent. */
static bool await_mean(Link *link, Bytes payload, bool *was_sent) {
    Server *server = link->server;
    double due = 0, interval = FIRST_REPEAT * server->options.timeout;
    int64_t copies = 0;
    for (bool has_told = false; !server->error->failed;) {
        if (link->must_wait && !has_told) link_tell(link, "Waiting for more participants");
        has_told |= link->must_wait;
        server->awaited = link->must_wait ? "more participants" : "the round's other participants";
        Message message;
        Region *inbox = receive(link, link->must_wait ? INFINITY : due, &message);
        if (!inbox && !server->error->failed) {
            *was_sent = true;
            upload(link, payload);
            copies++;
            due = clock_seconds() + interval;
            interval *= 2;
        }
        if (!inbox || message.kind != MESSAGE_REPLY) continue;
        /* Each copy of an earlier upload may be answered too, with what is known already. */
        bool may_be_spare = link->unanswered-- > copies && message.round <= link->round, are_new;
        if (!copies) continue;
        if (!take_weights(link, inbox, &message, &are_new)) return false;
        if (may_be_spare && !are_new) continue;
        /* A stale upload is answered with the number of the round before the open one. */
        link->round = MAX(message.round, link->round + 1);
        websocket_forget(link->socket);
        return true;
    }
    return false;
}

bool link_exchange(Link *link, Bytes payload, Outcome *outcome, bool *was_sent) {
    int32_t round = link->round;
    *outcome = OUTCOME_MEAN;
    *was_sent = false;
    server_allow_time(link->server);
    while (!await_mean(link, payload, was_sent)) {
        bool has_news = false;
        if (!rejoin(link, &has_news)) return false;
        if (!has_news && link->round == round) continue;
        *outcome = link->round > round ? OUTCOME_REJOINED : OUTCOME_RESTARTED;
        break;
    }
    return true;
}

void link_close(Link *link) {
    if (link->socket) websocket_close(link->socket);
    hang_up(link);
}
