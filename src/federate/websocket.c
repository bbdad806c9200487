/* wslay reads and writes the frames. Its higher layer is not used, since that would queue as many
 * messages and pongs as a server cares to cause. */
#include "federate/websocket.h"

#include "base/text.h"
#include "os/library.h"
#include "os/system.h"

#include <math.h>
#include <sha1.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <wslay/wslay.h>

#define SYMBOLS(X) \
    X(wslay_frame_context_init) X(wslay_frame_context_free) X(wslay_frame_send) X(wslay_frame_recv)

typedef struct {
    SYMBOLS(LIBRARY_MEMBER)
} Self;

enum { LONGEST_HEAD = 16 << 10, LONGEST_CONTROL = 125, PIECES_BETWEEN_LOOKS = 256 };

struct WebSocket {
    Region *region;
    Server *server;
    Connection *connection;
    Self wslay;
    wslay_frame_context_ptr frames;
    double until;
    uint64_t frame_done; /* bytes of the frame that is arriving */
    uint8_t control[LONGEST_CONTROL];
    Region *inbox; /* of the latest message */
    uint8_t *message;
    size_t size, limit;
    bool is_arriving;  /* that message is not yet whole */
    bool is_cut_short; /* a frame of ours is, so whatever followed would be taken for its end */
};

static const char *base64(Region *region, const uint8_t *bytes, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    Text text = text_new(region);
    for (size_t bit = 0; bit < 8 * size; bit += 6) {
        size_t at = bit / 8;
        unsigned pair = (unsigned)bytes[at] << 8 | (at + 1 < size ? bytes[at + 1] : 0U);
        text_put(&text, digits[pair >> (10 - bit % 8) & 63]);
    }
    while (text.length % 4) text_put(&text, '=');
    return text.data;
}

long websocket_status(Region *region, const char *head, const char *key) {
    static const char field[] = "Sec-WebSocket-Accept:";
    if (!starts_with(head, "HTTP/1.") || !head[7]) return 0;
    long status = strtol(head + 8, NULL, 10);
    if (status != 101) return status;
    const char *salted = region_format(region, "%s258EAFA5-E914-47DA-95CA-C5AB0DC85B11", key);
    uint8_t digest[SHA1_DIGEST_LENGTH];
    SHA1_CTX sum;
    SHA1Init(&sum);
    SHA1Update(&sum, (const uint8_t *)salted, strlen(salted));
    SHA1Final(digest, &sum);
    Strings lines = split_text(region, head, "\r\n");
    for (int i = 0; i < lines.count; i++)
        if (strncasecmp(lines.items[i], field, sizeof field - 1) == 0 &&
            has_word(lines.items[i] + sizeof field - 1, base64(region, digest, sizeof digest)))
            return status;
    return 0;
}

/* The reply is read byte by byte, so that no frame behind it is taken. */
static bool shake_hands(WebSocket *s, const char *path) {
    Server *server = s->server;
    uint8_t nonce[16];
    if (!entropy_fill(nonce, sizeof nonce, server->error)) return false;
    const char *key = base64(s->region, nonce, sizeof nonce);
    const char *request =
        region_format(s->region,
                      "GET %s%s HTTP/1.1\r\nHost: %s\r\nUpgrade: websocket\r\nConnection: "
                      "Upgrade\r\nSec-WebSocket-Key: %s\r\nSec-WebSocket-Version: 13\r\n\r\n",
                      server->path, path, server->host, key);
    if (!connection_send(s->connection, request, strlen(request))) return false;
    char *head = region_alloc(s->region, LONGEST_HEAD + 1, 1);
    for (size_t size = 0; size < LONGEST_HEAD && !ends_with(head, "\r\n\r\n"); size++)
        if (!connection_receive(s->connection, head + size, 1, INFINITY)) return false;
    long status = ends_with(head, "\r\n\r\n") ? websocket_status(s->region, head, key) : 0;
    if (!status) return FAIL(server->error, "%s: the answer is not that of a WebSocket", path);
    return status == 101 || server_refused(server, path, status);
}

static ssize_t send_bytes(const uint8_t *data, size_t size, int flags, void *context) {
    (void)flags;
    const WebSocket *s = context;
    return connection_send(s->connection, data, size) ? (ssize_t)size : -1;
}

static ssize_t receive_bytes(uint8_t *data, size_t size, int flags, void *context) {
    (void)flags;
    const WebSocket *s = context;
    size_t count = connection_receive(s->connection, data, size, s->until);
    return count ? (ssize_t)count : -1;
}

static int make_mask(uint8_t *mask, size_t size, void *context) {
    const WebSocket *s = context;
    return entropy_fill(mask, size, s->server->error) ? 0 : -1;
}

static void release(void *object) {
    const WebSocket *s = object;
    s->wslay.wslay_frame_context_free(s->frames);
}

WebSocket *websocket_open(Region *region, Server *server, const char *path, size_t limit) {
    static const LibrarySymbol symbols[] = {SYMBOLS(LIBRARY_SYMBOL){0}};
    static const struct wslay_frame_callbacks callbacks = {send_bytes, receive_bytes, make_mask};
    WebSocket *s = NEW(region, WebSocket);
    *s = (WebSocket){region, server, .limit = limit};
    if (!library_open((Library){WSLAY_SONAME, "libwslay1", "speaks WebSocket", symbols}, &s->wslay,
                      server->error))
        return NULL;
    if (s->wslay.wslay_frame_context_init(&s->frames, &callbacks, s)) region_exhausted(region);
    region_defer(region, release, s);
    s->connection = connection_open(region, server);
    return s->connection && shake_hands(s, path) ? s : NULL;
}

static bool send_frame(WebSocket *s, uint8_t opcode, Bytes bytes) {
    struct wslay_frame_iocb frame = {.fin = 1,
                                     .opcode = opcode,
                                     .payload_length = bytes.size,
                                     .mask = 1,
                                     .data = bytes.data,
                                     .data_length = bytes.size};
    s->is_cut_short =
        s->is_cut_short || s->wslay.wslay_frame_send(s->frames, &frame) != (ssize_t)bytes.size;
    return !s->is_cut_short || server_lost(s->server, "cannot send");
}

bool websocket_send(WebSocket *socket, Bytes message) {
    return send_frame(socket, WSLAY_BINARY_FRAME, message);
}

static bool malformed(const WebSocket *s) {
    return FAIL(s->server->error, "the server's frames are not those of binary WebSocket messages");
}

static bool take_control(WebSocket *s, const struct wslay_frame_iocb *piece) {
    if (!piece->fin || piece->payload_length > LONGEST_CONTROL || piece->opcode > WSLAY_PONG)
        return malformed(s);
    if (piece->opcode == WSLAY_CONNECTION_CLOSE)
        return server_lost(s->server, "the server has closed the connection");
    memcpy(s->control + s->frame_done, piece->data, piece->data_length);
    return piece->opcode != WSLAY_PING ||
           s->frame_done + piece->data_length < piece->payload_length ||
           send_frame(s, WSLAY_PONG, (Bytes){s->control, (size_t)piece->payload_length});
}

static bool take_data(WebSocket *s, const struct wslay_frame_iocb *piece) {
    if (!s->frame_done) {
        if (piece->opcode != (s->is_arriving ? WSLAY_CONTINUATION_FRAME : WSLAY_BINARY_FRAME))
            return malformed(s);
        if (piece->payload_length > s->limit - s->size)
            return FAIL(s->server->error,
                        "a message is past the limit of %s bytes, which follows from the model",
                        with_commas(s->region, (int64_t)s->limit));
    }
    if (!s->is_arriving) {
        s->inbox = region_child(s->region);
        s->message =
            region_alloc(s->inbox, (piece->fin ? (size_t)piece->payload_length : s->limit) + 1, 1);
        s->is_arriving = true;
    }
    memcpy(s->message + s->size, piece->data, piece->data_length);
    s->size += piece->data_length;
    return true;
}

bool websocket_is_receiving(const WebSocket *socket) {
    return socket->is_arriving;
}

void websocket_forget(WebSocket *socket) {
    if (socket->is_arriving) return;
    region_free(socket->inbox);
    socket->inbox = NULL;
    socket->size = 0;
}

Region *websocket_receive(WebSocket *s, double until, Bytes *message) {
    websocket_forget(s);
    s->until = until;
    for (int64_t pieces = 0;; pieces++) {
        /* A server that never falls silent is held to the deadline too. */
        if (pieces % PIECES_BETWEEN_LOOKS == 0 && !server_has_time(s->server)) return NULL;
        struct wslay_frame_iocb piece = {0};
        ssize_t result = s->wslay.wslay_frame_recv(s->frames, &piece);
        if (result == WSLAY_ERR_WANT_READ) return NULL;
        bool is_control = wslay_is_ctrl_frame(piece.opcode);
        if (result < 0 || piece.rsv || piece.mask) malformed(s);
        if (s->server->error->failed || !(is_control ? take_control : take_data)(s, &piece))
            return NULL;
        s->frame_done += piece.data_length;
        if (s->frame_done < piece.payload_length) continue;
        s->frame_done = 0;
        if (is_control || !piece.fin) continue;
        s->is_arriving = false;
        *message = (Bytes){s->message, s->size};
        return s->inbox;
    }
}

void websocket_close(WebSocket *socket) {
    static const uint8_t normal[] = {1000 >> 8, 1000 & 255};
    Server *server = socket->server;
    Error before = *server->error;
    server->deadline = 0;
    send_frame(socket, WSLAY_CONNECTION_CLOSE, (Bytes){normal, sizeof normal});
    *server->error = before;
}
