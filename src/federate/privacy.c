#include "federate/privacy.h"

#include "base/arithmetic.h"
#include "base/text.h"
#include "train/average.h"

#include <math.h>
#include <string.h>

/* With no place for its number, it is read elsewhere or is the server's business. */
typedef struct {
    const char *key;
    double *place;
    bool may_be_zero;
} Setting;

static bool read_settings(Region *region, const json_t *object, const Setting *settings,
                          Error *error) {
    if (!object || json_is_null(object)) return true;
    if (!json_is_object(object))
        return FAIL(error, "its privacy setting %s is not understood",
                    json_excerpt(region, object));
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value) {
        const Setting *setting = settings;
        while (setting->key && strcmp(setting->key, key) != 0) setting++;
        if (setting->key && (!setting->place || json_is_null(value))) continue;
        double number = json_is_number(value) ? json_number_value(value) : -1;
        if (!setting->key || number < (setting->may_be_zero ? 0 : 1e-30) || number > 1e15)
            return FAIL(error, "its privacy setting '%.100s' of %s is not understood",
                        printable(region, key), json_excerpt(region, value));
        *setting->place = number;
    }
    return true;
}

bool privacy_read(Region *region, const json_t *json, Privacy *p, Error *error) {
    *p = (Privacy){0};
    const json_t *adaptive = json_object_get(json, "differentialPrivacy"),
                 *robust = json_object_get(json, "byzantineFaultTolerance");
    const Setting outer[] = {{"clippingRadius", .place = &p->radius},
                             {"noiseScale", &p->deviation, true},
                             {.key = "differentialPrivacy"},
                             {.key = "byzantineFaultTolerance"},
                             {0}},
                  of_adaptive[] = {{"clippingRadius", .place = &p->adaptive_radius},
                                   {"epsilon", .place = &p->epsilon},
                                   {"delta", .place = &p->delta},
                                   {0}},
                  of_robust[] = {{"clippingRadius", .place = &p->tensor_radius},
                                 {.key = "maxIterations"},
                                 {.key = "beta"},
                                 {0}};
    if (json_is_object(adaptive)) p->adaptive_radius = 1;
    if (!read_settings(region, json, outer, error) ||
        !read_settings(region, adaptive, of_adaptive, error) ||
        !read_settings(region, robust, of_robust, error))
        return false;
    /* DISCO's clients hand the square of the scale to what takes a deviation. */
    p->deviation *= p->deviation;
    if (json_is_object(adaptive) && !(p->epsilon > 0 && p->delta > 0 && p->delta < 1))
        return FAIL(error, "its differentialPrivacy needs an epsilon, and a delta below 1");
    if (json_is_object(robust) && !(p->tensor_radius > 0))
        return FAIL(error, "its byzantineFaultTolerance needs a clippingRadius");
    return !(p->radius + p->deviation > 0 && p->adaptive_radius + p->tensor_radius > 0) ||
           FAIL(error, "its privacy settings are those of two versions of DISCO");
}

double privacy_noise_factor(const Privacy *p, int32_t rounds) {
    return 2 * sqrt(2 * log(1.25 * rounds / p->delta)) * rounds / p->epsilon;
}

const char *privacy_text(Region *region, const Privacy *p, int32_t rounds) {
    if (p->adaptive_radius > 0)
        return region_format(
            region,
            "each tensor's change is clipped to the mean of its last three, at most %g, with "
            "noise of %.4g times that as its standard deviation (epsilon %g, delta %g)",
            p->tensor_radius > 0 ? fmin(p->tensor_radius, p->adaptive_radius) : p->adaptive_radius,
            privacy_noise_factor(p, rounds), p->epsilon, p->delta);
    const char *clipping =
        p->radius > 0 ? region_format(region, "the change is clipped to %g", p->radius)
        : p->tensor_radius > 0
            ? region_format(region, "each tensor's change is clipped to %g", p->tensor_radius)
            : "no clipping";
    return p->deviation > 0
               ? region_format(region, "%s; noise of standard deviation %g", clipping, p->deviation)
               : region_format(region, "%s; no noise", clipping);
}

Veil veil_new(Region *region, const Privacy *privacy, const Inventory *inventory, int32_t rounds) {
    return (Veil){
        privacy, inventory, rounds, 0,
        region_alloc(region, (size_t)inventory->shapes.count, sizeof(double[REMEMBERED_CHANGES]))};
}

static double length_of(const float *base, const float *values, int64_t count) {
    double sum = 0;
    for (int64_t k = 0; k < count; k++)
        sum += ((double)values[k] - base[k]) * ((double)values[k] - base[k]);
    return sqrt(sum);
}

static void clip(const float *base, float *values, int64_t count, double radius) {
    double length = length_of(base, values, count);
    for (int64_t k = 0; length > radius && k < count; k++)
        values[k] = (float)(base[k] + ((double)values[k] - base[k]) * (radius / length));
}

static bool blur(Region *region, float *values, int64_t count, double deviation, Error *error) {
    enum { PIECE = 4096 };
    for (int64_t first = 0; deviation > 0 && first < count && !error->failed; first += PIECE) {
        Region *scope = region_child(region);
        int64_t size = MIN(count - first, PIECE);
        double *noise = NEW_ARRAY(scope, double, size);
        add_noise(scope, noise, size, deviation, error);
        for (int64_t k = 0; k < size; k++)
            values[first + k] = (float)(values[first + k] + noise[k]);
        region_free(scope);
    }
    return !error->failed;
}

bool veil_apply(Region *region, Veil *veil, const float *base, float *values, Error *error) {
    const Privacy *p = veil->privacy;
    const Inventory *inventory = veil->inventory;
    if (p->radius > 0) clip(base, values, inventory->values, p->radius);
    if (!blur(region, values, inventory->values, p->deviation, error)) return false;
    int slot = veil->done++ % REMEMBERED_CHANGES, known = MIN(veil->done, REMEMBERED_CHANGES);
    for (int i = 0; i < inventory->shapes.count; i++) {
        int64_t count = shape_count(inventory->shapes.items[i]);
        if (p->tensor_radius > 0) clip(base, values, count, p->tensor_radius);
        if (p->adaptive_radius > 0) {
            veil->changes[i][slot] = length_of(base, values, count);
            double mean = 0;
            for (int k = 0; k < known; k++) mean += veil->changes[i][k] / known;
            double radius = fmin(mean, p->adaptive_radius);
            clip(base, values, count, radius);
            if (!blur(region, values, count, radius * privacy_noise_factor(p, veil->rounds), error))
                return false;
        }
        base += count;
        values += count;
    }
    return true;
}
