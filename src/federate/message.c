#include "federate/message.h"

#include "federate/packed.h"

#include <string.h>

enum { OLDEST_WELCOME = 7, HIGHEST_WELCOME = 1000, HIGHEST_ROUND = 1 << 30 };

static const char *const names[] = {
    "NewFederatedNodeInfo", "WaitingForMoreParticipants", "EnoughParticipants", "SendPayload",
    "ReceiveServerPayload", "ParticipantsUpdate",         "CrashClient"};

static MessageKind kind_of(Region *region, const Packed *map, Dialect *dialect) {
    const Packed *type = packed_field(map, "type");
    const char *name = packed_text(region, type);
    int32_t number = packed_natural(type);
    if (packed_field(map, "id") && packed_field(map, "round")) {
        *dialect = (Dialect){name != NULL, number};
        return MESSAGE_WELCOME;
    }
    for (int kind = MESSAGE_WAIT; kind < MESSAGE_UNKNOWN; kind++)
        if (name ? strcmp(name, names[kind]) == 0
                 : dialect->welcome > 0 && kind != MESSAGE_DISMISSAL &&
                       number == dialect->welcome + kind)
            return (MessageKind)kind;
    return MESSAGE_UNKNOWN;
}

bool message_read(Region *region, Bytes bytes, Dialect *dialect, Message *message, Error *error) {
    const Packed *map = packed_read(region, bytes, error);
    error_prefix(error, "a message from the server");
    if (!map) return false;
    const Packed *payload = packed_field(map, "payload"),
                 *wait = packed_field(map, "waitForMoreParticipants");
    const char *reason = packed_text(region, packed_field(map, "reason"));
    *message = (Message){kind_of(region, map, dialect), packed_natural(packed_field(map, "round")),
                         packed_natural(packed_field(map, "nbOfParticipants")),
                         wait && wait->type == MSGPACK_OBJECT_BOOLEAN && wait->via.boolean,
                         .reason = reason ? reason : "it gives no reason"};
    if (message->kind != MESSAGE_WELCOME && message->kind != MESSAGE_REPLY) return true;
    if ((payload && payload->type != MSGPACK_OBJECT_BIN) ||
        (!dialect->uses_names &&
         (dialect->welcome < OLDEST_WELCOME || dialect->welcome > HIGHEST_WELCOME)))
        return FAIL(error, "the server's protocol is not supported\n  it must be a DISCO of 23 "
                           "October 2024 or later");
    if (payload)
        message->payload = (Bytes){(const uint8_t *)payload->via.bin.ptr, payload->via.bin.size};
    if (message->round < 0 || message->round > HIGHEST_ROUND)
        return FAIL(error, "a message from the server has no valid round");
    return payload || (message->kind == MESSAGE_WELCOME && !message->round) ||
           FAIL(error, "a message from the server lacks its weights");
}

Bytes message_hello(Region *region, bool by_name) {
    Text text = text_new(region);
    msgpack_packer packer = packer_of(&text);
    msgpack_pack_map(&packer, 1);
    pack_text(&packer, "type");
    if (by_name)
        pack_text(&packer, "ClientConnected");
    else
        msgpack_pack_int32(&packer, 0);
    return (Bytes){(const uint8_t *)text.data, text.length};
}

Bytes message_upload(Region *region, Dialect dialect, int32_t round, Bytes payload) {
    Text text = text_new(region);
    text_grow(&text, payload.size + 64);
    msgpack_packer packer = packer_of(&text);
    msgpack_pack_map(&packer, 3);
    pack_text(&packer, "type");
    if (dialect.uses_names)
        pack_text(&packer, names[MESSAGE_UPLOAD]);
    else
        msgpack_pack_int32(&packer, dialect.welcome + MESSAGE_UPLOAD);
    pack_text(&packer, "payload");
    msgpack_pack_bin_with_body(&packer, payload.data, payload.size);
    pack_text(&packer, "round");
    msgpack_pack_int32(&packer, round);
    return (Bytes){(const uint8_t *)text.data, text.length};
}
