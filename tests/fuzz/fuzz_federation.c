/* All that a server can send: its tasks, a model, the reply to a handshake, and a message. */
#include "federate/link.h"
#include "fuzzing.h"

static void as_message(Region *region, Bytes bytes) {
    Inventory inventory = {.values = 3};
    LIST_PUSH(region, inventory.shapes, SHAPE(2, 1));
    LIST_PUSH(region, inventory.shapes, SHAPE(1));
    Message message;
    Error *error = NEW(region, Error);
    if (message_read(region, bytes, &(Dialect){false, 7}, &message, error) && message.payload.data)
        payload_read(region, message.payload, &inventory, NEW_ARRAY(region, float, 3), error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *folder;
    Region *region = fuzz_region(&folder);
    const char *text = region_string(region, (const char *)data, size);
    Bytes bytes = {(const uint8_t *)text, size};
    tasks_read(region, bytes, NEW(region, Tasks), NEW(region, Error));
    common_model_read(region, bytes, NEW(region, CommonModel), NEW(region, Error));
    websocket_status(region, text, "key");
    as_message(region, bytes);
    region_free(region);
    return 0;
}
