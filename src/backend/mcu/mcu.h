/* Lowering for microcontrollers, to the kernels of runtime/mcu. */
#pragma once

#include "backend/target.h"
#include "runtime/mcu/gather.h"

/* The `details` of a target. */
typedef struct {
    bool dsp, fpu, helium;
    bool fused;                  /* a fused multiply-add is faster than its two parts */
    int32_t tile_pixels;         /* of portable C: as many as its registers hold */
    double int_cost, float_cost; /* of a multiply-add in portable C, in cycles */
} Core;

typedef struct {
    Lowering *l;
    const Core *core;
    bool small_code;
    int32_t scratch_bytes; /* what a kernel may take to be faster */
    int32_t tile_channels;
} Device;

bool device_lower(Lowering *l, const PlanOptions *options);
/* The same, but a convolution without groups, which still packs all its filters, computes only
 * `tile_channels` of them (0 for all): the caller runs it once for each tile. */
bool device_lower_tiled(Lowering *l, const PlanOptions *options, int32_t tile_channels);

/* Each returns false, having begun nothing, if it has no kernel for the node. */
bool device_lower_conv(const Device *d);
bool device_lower_depthwise(const Device *d);
bool device_lower_pairs(const Device *d);
bool device_lower_reduce(const Device *d);
bool device_lower_pool(const Device *d);

/* Whether the inner loops come as routines. Helium's are short enough for small code too. */
bool device_has_routines(const Device *d);
double device_portable_cost(const Device *d, bool floats);
/* With its routine, if the layer has `routines`. */
Gathering device_gathering(const Device *d, bool routines, int32_t bytes, int32_t to_step,
                           int32_t form);
/* The cycles to bring a kernel's loops into the flash cache, and to read a byte of constants. */
#define CODE_FETCH_CYCLES 900.0
#define FLASH_BYTE_CYCLES 0.625
