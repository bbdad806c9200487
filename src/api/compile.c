#include "api/compile.h"

#include "api/edges.h"
#include "api/placement.h"

static bool check_target(Region *region, const Flag *flag, const char *value, Error *error) {
    (void)flag;
    return target_find(region, value, error) != NULL;
}

static bool check_tie(Region *region, const Flag *flag, const char *value, Error *error) {
    Strings names = split_text(region, value, "=");
    return (names.count == 2 && *names.items[0] && *names.items[1]) ||
           FAIL(error, "expected an output's name and an input's, as in --%s h_out=h_in",
                flag->name);
}

static const Flag flags[] = {
    {.name = "target",
     .aliases = "series",
     .value = "NAME",
     .help = "a core, board or family from `ingot targets` (default: host for run and bench, "
             "otherwise generic)",
     .check = check_target},
    {.name = "optimization",
     .aliases = "O",
     .value = "time|balanced|ram",
     .help = "what to favour; balanced is the least RAM that costs little time (default: time for "
             "host, otherwise balanced)",
     .check = flag_choice},
    {.name = "ram-limit",
     .value = "BYTES",
     .help = "the fastest plan that fits, such as 64K",
     .check = flag_count,
     .least = 1,
     .most = (double)((int64_t)1 << 40)},
    {.name = "code",
     .value = "fast|small",
     .help = "kernels specialised for each layer, or shared",
     .fallback = "fast",
     .check = flag_choice},
    {.name = "state",
     .value = "OUT=IN",
     .help = "an output feeds an input on the next run, inside the arena; repeatable",
     .check = check_tie,
     .repeats = true},
    {.name = "stream",
     .value = "AXIS",
     .help = "take one step along this input axis a call, and keep the history as state",
     .check = flag_count,
     .most = LIMIT_RANK - 1},
    {.name = "input-rows", .help = "take an image a few rows at a time, and never hold it whole"},
};

const FlagGroup compile_flags = {"Compiling", COMPILING_COMMANDS, flags, COUNT_OF(flags)};

static PlanOptions plan_options(const Target *target, const ingot_options *options,
                                Purpose purpose) {
    PlanOptions plan = {.target = target, .plain = purpose.plain, .threads = 1};
    if (purpose.plain) return plan;
    plan.level = target->default_level;
    for (Level level = 0; level < LEVEL_COUNT; level++)
        if (option_is(options, "optimization", level_name(level))) plan.level = level;
    plan.ram_limit = option_count(options, "ram-limit");
    plan.input_rows = option_given(options, "input-rows");
    plan.survey = purpose.survey;
    plan.small_code = option_is(options, "code", "small");
    plan.storage = storage_option(options);
    plan.threads = (int)option_count(options, "threads");
    return plan;
}

static PassOptions pass_options(Region *region, const Model *model, const ingot_options *options,
                                const PlanOptions *plan) {
    PassOptions passes = {.streams = option_given(options, "stream"),
                          .stream_axis = (int)option_count(options, "stream"),
                          .plain = plan->plain,
                          .channel_multiple = plan->target->channel_multiple};
    choose_edge_types(region, model, options, &passes);
    Strings ties = option_all(region, options, "state");
    for (int i = 0; i < ties.count; i++) {
        Strings names = split_text(region, ties.items[i], "=");
        LIST_PUSH(region, passes.ties, (StateTie){names.items[0], names.items[1]});
    }
    return passes;
}

static const Program *compile_graph(Region *region, const Model *model,
                                    const ingot_options *options, Purpose purpose, Error *error) {
    const char *name = option_text(options, "target");
    if (!name) name = purpose.default_target;
    const Target *target = target_find(region, purpose.plain ? "generic" : name, error);
    if (!target) return NULL;
    PlanOptions plan = plan_options(target, options, purpose);
    if (!purpose.plain && !plan_placement(region, options, &plan, error)) return NULL;
    model = with_channels_moved(region, model, options, error);
    if (!model) return NULL;
    PassOptions passes = pass_options(region, model, options, &plan);
    Shrunk *shrunk = purpose.shrunk ? purpose.shrunk : NEW(region, Shrunk);
    if (!purpose.plain && !shrink_model(region, model, options, &passes, shrunk, error))
        return NULL;
    const Graph *graph =
        run_passes(region, shrunk->graph ? shrunk->graph : model->graph, &passes, error);
    return graph ? plan_program(region, graph, &plan, error) : NULL;
}

const Program *compile_model(Region *region, const Model *model, const ingot_options *options,
                             Purpose purpose, Error *error) {
    const Program *program = NULL;
    if (model->missing_weights && (!purpose.figures_only || !model->graph))
        error_set(error, "%s", model->missing_weights);
    else if (!model->graph)
        error_set(error, "the file lists layers, but holds no network\n  `ingot analyze` reads it");
    else
        program = compile_graph(region, model, options, purpose, error);
    error_prefix(error, "%s", model->path);
    return program;
}
