/* A checkpoint is a training step's state, with the settings that it was reached under.
 * docs/training.md has the format. */
#pragma once

#include "codec/json.h"

/* One tensor of the state. */
typedef struct {
    const char *name;
    void *data;
    size_t bytes;
} StateArray;

typedef LIST(StateArray) StateArrays;

Bytes checkpoint_write(Region *region, const json_t *settings, StateArrays state);
/* NULL on an error. */
const json_t *checkpoint_settings(Region *region, Bytes bytes, Error *error);
/* Fills in the state. Refuses a checkpoint that is damaged, or whose arrays or any of these
 * settings differ. */
bool checkpoint_read(Region *region, Bytes bytes, const json_t *settings, StateArrays state,
                     Error *error);

/* 64-bit FNV-1a. Start with FINGERPRINT_START. */
#define FINGERPRINT_START 0xcbf29ce484222325U
uint64_t fingerprint(uint64_t hash, const void *data, size_t bytes);
