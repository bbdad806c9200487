/* Activations of floats and of int16. */
#include "backend/mcu/refit.h"
#include "backend/mcu/thumb/sequences.h"

DEFINE_LAYOUT(Unary, UNARY_FIELDS)
DEFINE_LAYOUT(FloatMap, FLOAT_MAP_FIELDS)
DEFINE_LAYOUT(Curve, CURVE_FIELDS)
DEFINE_LAYOUT(CurveMap, CURVE_MAP_FIELDS)
DEFINE_KERNEL(map_curve, CurveMap)

/* The kind, its kernel, and that one's cycles for an element. */
#define MAPS(X)                   \
    X(IDENTITY, identity, 15)     \
    X(EXP, exp, 45)               \
    X(TANH, tanh, 68)             \
    X(SIGMOID, sigmoid, 68)       \
    X(SWISH, swish, 68)           \
    X(GELU, gelu, 65)             \
    X(GELU_TANH, gelu_tanh, 76)   \
    X(HARD_SWISH, hard_swish, 18) \
    X(LEAKY_RELU, leaky_relu, 14) \
    X(ELU, elu, 35)
#define MAP_KERNEL(NAME, name, cycles) DEFINE_KERNEL(map_##name, FloatMap)
#define MAP_ROW(NAME, name, cycles) [UNARY_##NAME] = {cycles, .kernel = &kernel_map_##name},
#define MAP_KIND(NAME, name, cycles) | KIND(UNARY_##NAME)

MAPS(MAP_KERNEL)
static const Refit maps[UNARY_COUNT] = {MAPS(MAP_ROW)};
enum { MAP_KINDS = 0 MAPS(MAP_KIND) };
enum {
    DIVIDING_KINDS = KIND(UNARY_TANH) | KIND(UNARY_SIGMOID) | KIND(UNARY_SWISH) | KIND(UNARY_GELU) |
                     KIND(UNARY_GELU_TANH)
};

/* A row's `cycles` are a share of the kind's. Layers share these kernels: a copy would gain
 * nothing. */
static void lower_map(Problem *p, const Method *method) {
    const Refit *row = method->details;
    Lowering *l = p->l;
    Refit refit = maps[p->kind];
    refit.cycles *= row->cycles;
    refit_lower_as(p, &refit);
    l->call->specialise = false;
    FloatMap *map = l->call->params;
    UnaryKind kind = (UnaryKind)p->kind;
    if (row->macro)
        map->routine =
            lower_routine(l, row->macro,
                          method->requires & HAS_HELIUM ? helium_unary(l->region, kind, &map->unary)
                                                        : fpu_unary(l->region, kind));
}

static bool has_no_clamp(const Problem *p) {
    return !p->node->attributes.clamp.on;
}

static void fit_helium_curve(Problem *p, const Refit *refit, void *params) {
    CurveMap *map = params;
    map->routine = lower_routine(p->l, refit->macro, helium_curve(p->l->region, &map->curve));
    p->l->call->specialise = false;
}

static void fit_dsp_curve(Problem *p, const Refit *refit, void *params) {
    CurveMap *map = params;
    map->routine = lower_routine(p->l, refit->macro, dsp_curve(p->l->region, &map->curve));
    p->l->call->specialise = false;
}

/* Helium's exponential neither overflows nor underflows where the portable one does. */
const Method mcu_activations[] = {
    {"helium-map", OP_UNARY, MAP_KINDS & ~KIND(UNARY_EXP), WITH_FLOAT32, HAS_HELIUM, refit_cost,
     lower_map, &(const Refit){.cycles = 0.2, .macro = "INGOT_HELIUM_FLOAT"}},
    {"fpu-map", OP_UNARY, DIVIDING_KINDS, WITH_FLOAT32, HAS_FPU, refit_cost, lower_map,
     &(const Refit){.cycles = 0.65, .macro = "INGOT_FPU", .takes = has_no_clamp}},
    {"c-map", OP_UNARY, MAP_KINDS, WITH_FLOAT32, 0, refit_cost, lower_map,
     &(const Refit){.cycles = 1}},
    REFIT("helium-curve", OP_CURVE, ANY_KIND, WITH_INT16, HAS_HELIUM, 8, &kernel_map_curve,
          "INGOT_HELIUM", fit_helium_curve),
    REFIT("dsp-curve", OP_CURVE, ANY_KIND, WITH_INT16, HAS_DSP, 20, &kernel_map_curve, "INGOT_DSP",
          fit_dsp_curve),
    REFIT("c-curve", OP_CURVE, ANY_KIND, WITH_INT16, OWN_CODE, 28, &kernel_map_curve),
    {0},
};
