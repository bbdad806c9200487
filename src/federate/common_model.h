/* The model that a server hands out, and its weights as they travel. */
#pragma once

#include "federate/server.h"
#include "formats/keras/source.h"

/* The weights in the server's order. An array of `values` floats holds them back to back. */
typedef struct {
    LIST(Shape) shapes;
    LIST(int) places; /* of each among the weights of the model's source, or of a copy */
    int64_t values;
} Inventory;

typedef struct {
    const Model *model;
    Inventory inventory;
    float *weights; /* all of them, in that order. They are the model's own, and no copy */
} CommonModel;

/* Reads the answer to /tasks/ID/model.json, with all the checks of a file. The model does not
 * depend on the bytes. */
bool common_model_read(Region *region, Bytes bytes, CommonModel *common, Error *error);
bool common_model_fetch(Region *region, Server *server, const char *task, CommonModel *common);

void inventory_gather(const Inventory *inventory, const KerasSource *source, float *values);
void inventory_scatter(const Inventory *inventory, const float *values, const KerasSource *copy);

/* The most bytes that a message with these weights may take. */
size_t inventory_message_limit(const Inventory *inventory);
/* Both refuse a value that is not finite. */
bool payload_read(Region *region, Bytes payload, const Inventory *inventory, float *values,
                  Error *error);
bool payload_write(Region *region, const Inventory *inventory, const float *values, Bytes *payload,
                   Error *error);
