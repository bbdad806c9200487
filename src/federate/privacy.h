/* The clipping and the noise that a task asks its participants to apply to what they send. */
#pragma once

#include "codec/json.h"
#include "federate/common_model.h"

/* A number that is 0 is off. */
typedef struct {
    double radius, deviation; /* over all tensors together */
    double tensor_radius;     /* for each tensor */
    /* For each tensor, with a radius that follows its latest changes. */
    double adaptive_radius, epsilon, delta;
} Privacy;

/* `json` may be NULL. Refuses whatever it does not understand. */
bool privacy_read(Region *region, const json_t *json, Privacy *p, Error *error);
/* What is done to the weights, for a person. */
const char *privacy_text(Region *region, const Privacy *p, int32_t rounds);
/* The standard deviation of the adaptive noise, over the radius. */
double privacy_noise_factor(const Privacy *p, int32_t rounds);

enum { REMEMBERED_CHANGES = 3 };

typedef struct {
    const Privacy *privacy;
    const Inventory *inventory;
    int32_t rounds, done;
    double (*changes)[REMEMBERED_CHANGES]; /* the latest lengths, by tensor */
} Veil;

Veil veil_new(Region *region, const Privacy *privacy, const Inventory *inventory, int32_t rounds);
/* Clips the change from `base` to `values`, then adds the noise. */
bool veil_apply(Region *region, Veil *veil, const float *base, float *values, Error *error);
