#include "api/st.h"

#include "api/placement.h"
#include "base/arithmetic.h"
#include "emulator/emulator.h"
#include "st/st.h"

#include <strings.h>

#define ST_COMMANDS "analyze generate validate"

static bool check_verbosity(Region *region, const Flag *flag, const char *value, Error *error) {
    return !*value || flag_count(region, flag, value, error);
}

static bool refuse(Region *region, const Flag *flag, const char *value, Error *error) {
    (void)region, (void)value;
    return FAIL(error, "is not supported: %s", flag->refusal);
}

#define ADDRESS .value = "A", .check = flag_count, .least = 1, .most = UINT32_MAX

static const Flag flags[] = {
    {.name = "c-api",
     .value = "legacy|legacy-7.0|st-ai",
     .help =
         "write ST's C files in place of ingot's; legacy-7.0 has the ai_buffer of X-CUBE-AI 7.0",
     .check = flag_choice},
    {.name = "workspace",
     .aliases = "w",
     .value = "DIR",
     .help = "write ST's reports: NAME_report.json here, and the others in the output folder",
     .incidental = true},
    {.name = "no-workspace", .help = "leave out NAME_report.json", .incidental = true},
    {.name = "no-report", .help = "leave out the other reports", .incidental = true},
    {.name = "split-weights", .help = "an array for each tensor of weights"},
    {.name = "binary", .help = "write the weights as NAME_data.bin"},
    {.name = "address", .help = "the weights' file will lie at this address", ADDRESS},
    {.name = "copy-weights-at", .help = "copy the weights to this address at the start", ADDRESS},
    {.name = "ihex", .help = "also write the weights as Intel hex, for --address"},
    {.name = "allocate-activations", .help = "with st-ai, the generated file owns the arena"},
    {.name = "allocate-states", .help = "with st-ai, the generated file owns the state"},
    {.name = "save-csv", .help = "save every sample in the CSV files", .commands = "validate"},
    {.name = "verbosity",
     .aliases = "v verbose",
     .value = "[0-3]",
     .help = "0 prints no report",
     .check = check_verbosity,
     .most = 3,
     .words = INGOT_WORDS_OPTIONAL,
     .incidental = true},
    {.name = "quiet", .help = "show no progress", .incidental = true},
    {.name = "st-defaults"},
    /* These choose among ST's ways of reaching the same results. */
    {.name = "no-onnx-optimizer"},
    {.name = "use-onnx-simplifier"},
    {.name = "no-onnx-io-transpose"},
    {.name = "prefetch-compressed-weights"},
    {.name = "no-exec-model", .commands = "validate"},
    {.name = "io-only", .commands = "validate"},
    {.name = "no-check", .commands = "validate"},
    {.name = "full", .commands = "validate"},
};

const FlagGroup st_flags = {"As in ST Edge AI", ST_COMMANDS, flags, COUNT_OF(flags)};

#define REFUSED(flag, others, reason)                                                        \
    {                                                                                        \
        .name = flag, .aliases = others, .value = "...", .check = refuse, .refusal = reason, \
        .words = INGOT_WORDS_OPTIONAL                                                        \
    }
#define NO_ACCELERATOR "ingot generates code for the CPU, and none for ST's accelerators"
#define CUT_BY_NAME "a model can only be ended early\n  name tensors with --cut-output-tensors"

static const Flag refused[] = {
    REFUSED("st-neural-art", NULL, NO_ACCELERATOR),
    REFUSED("enable-epoch-controller", NULL, NO_ACCELERATOR),
    REFUSED("hsp", NULL, NO_ACCELERATOR),
    REFUSED("ispu-conf", NULL, NO_ACCELERATOR),
    REFUSED("device", NULL, NO_ACCELERATOR),
    REFUSED("relocatable", "r reloc",
            "ingot makes no relocatable binary\n  --weights-file lets weights be replaced"),
    REFUSED("lib", "l", "generated code needs no library\n  leave the flag out"),
    REFUSED("dll", NULL, "ingot builds no library of a model\n  compile the C files with -shared"),
    REFUSED("custom", NULL, "custom layers cannot be added"),
    REFUSED("quantization-file", "q", "ST's files of scales are not read\n  use --quantize int8"),
    REFUSED("cut-input-tensors", NULL, CUT_BY_NAME),
    REFUSED("cut-input-layers", NULL, CUT_BY_NAME),
    REFUSED("cut-output-layers", NULL, CUT_BY_NAME),
    REFUSED("fix-parametric-shapes", NULL, "sizes are given by input\n  use --input-shape"),
    REFUSED("desc", "d",
            "there is no link to a board\n  --mode target runs on an emulator, and generate "
            "--self-test checks a board"),
    REFUSED("val-json", NULL, "ST's descriptions of a C model are not read"),
};

const FlagGroup st_refused_flags = {"Refused", ST_COMMANDS, refused, COUNT_OF(refused)};

bool acts_as_st(const ingot_options *options) {
    return option_given(options, "st-defaults");
}

bool check_st_flags(const Job *job) {
    static const struct {
        const char *flag, *other, *value;
        bool needs; /* or else excludes */
    } rules[] = {
        {"binary", "c-api", NULL, true},
        {"address", "c-api", NULL, true},
        {"copy-weights-at", "c-api", NULL, true},
        {"ihex", "address", NULL, true},
        {"allocate-activations", "c-api", "st-ai", true},
        {"allocate-states", "c-api", "st-ai", true},
        {"split-weights", "binary", NULL, false},
        {"split-weights", "address", NULL, false},
        {"split-weights", "copy-weights-at", NULL, false},
        {"c-api", "input-rows", NULL, false},
        {"c-api", "self-test", NULL, false},
        {"c-api", "weights-file", NULL, false},
    };
    const ingot_options *options = job->options;
    for (int i = 0; i < COUNT_OF(rules); i++) {
        const char *other = rules[i].other, *value = rules[i].value;
        bool present = value ? option_is(options, other, value) : option_given(options, other);
        if (option_given(options, rules[i].flag) && present != rules[i].needs)
            return FAIL(job->error, "--%s %s --%s%s%s", rules[i].flag,
                        rules[i].needs ? "needs" : "does not go with", other, value ? " " : "",
                        value ? value : "");
    }
    if (option_given(options, "binary") && option_given(options, "copy-weights-at") &&
        !option_given(options, "address"))
        return FAIL(job->error, "--copy-weights-at with --binary needs --address");
    return true;
}

static StJob st_job(const Job *job, const Program *program) {
    const ingot_options *options = job->options;
    StJob st = {.region = job->region,
                .model = job->model,
                .program = program,
                .name = option_text(options, "name"),
                .split_weights = option_given(options, "split-weights"),
                .pool_names = pool_names(job->region, options, job->error)};
    st_identify(&st);
    return st;
}

bool emit_for_st(const Job *job, const Program *program, OutputFiles *files) {
    const ingot_options *options = job->options;
    StJob st = st_job(job, program);
    st.api = option_is(options, "c-api", "st-ai")    ? ST_AI
             : option_is(options, "c-api", "legacy") ? ST_LEGACY
                                                     : ST_LEGACY_7_0;
    st.flags = options_spelled(job->region, options, false);
    st.address = (uint32_t)option_count(options, "address");
    st.copy_address = (uint32_t)option_count(options, "copy-weights-at");
    st.binary = option_given(options, "binary") || st.address;
    st.intel_hex = option_given(options, "ihex");
    st.owns_activations = option_given(options, "allocate-activations");
    st.owns_states = option_given(options, "allocate-states");
    WeightsBlob blob = weights_blob(job->region, program);
    if ((st.address | st.copy_address) % (uint32_t)blob.alignment)
        return FAIL(job->error, "the weights' address must be a multiple of %d", blob.alignment);
    if (MAX(st.address, st.copy_address) + (uint64_t)blob.bytes.size > (uint64_t)1 << 32)
        return FAIL(job->error, "%zu bytes of weights do not fit at that address", blob.bytes.size);
    return st_code(&st, files, job->error);
}

/* As ST does, where the cross tools are installed. Their absence is no error. */
static void measure_code(const Job *job, StJob *st) {
    if (strncasecmp(st->series, "stm32", 5) != 0) return;
    Region *scope = region_child(job->region);
    Error *ignored = NEW(scope, Error);
    DeviceJob device = {.model = job->model, .program = in_one_arena(scope, st->program)};
    DeviceFigures figures;
    Batch zeros;
    device.samples = batch_new(scope, &st->program->graph->inputs, 1, &zeros, ignored);
    device.inputs = zeros.data;
    if (device.samples && device_run(scope, &device, &figures, ignored)) {
        st->code_bytes = MAX(figures.flash_bytes - st->program->weights_bytes, 1);
        st->code_ram_bytes = MAX(figures.ram_bytes - st->program->arena_bytes, 0);
    }
    region_free(scope);
}

static void add_files(Job *job, const char *folder, OutputFiles files) {
    for (int i = 0; i < files.count; i++) job_add_file(job, folder, files.items[i]);
}

bool job_may_add_st_samples(Job *job) {
    const char *workspace = option_text(job->options, "workspace"),
               *output = option_text(job->options, "output"),
               *name = option_text(job->options, "name");
    return !workspace || job_may_write(job, output ? output : workspace,
                                       region_format(job->region, ST_SAMPLES_NAME, name));
}

void job_add_st_reports(Job *job, const char *command, const Program *program,
                        const Validation *validation) {
    Region *region = job->region;
    const ingot_options *options = job->options;
    const char *target = option_text(options, "target"), *output = option_text(options, "output");
    if (!program || !option_given(options, "workspace")) return;
    StJob st = st_job(job, program);
    st.command = command;
    st.arguments = region_format(region, "%s%s", command, options_spelled(region, options, true));
    st.series = target ? target : program->options.target->name;
    st.compression = option_text(options, "compression");
    st.workspace = option_text(options, "workspace");
    st.output = output ? output : st.workspace;
    st.validation = validation;
    st.code = job->files;
    OutputFiles text = {0}, outputs = {0}, workspace = {0};
    st_text_report(&st, &text);
    if (!option_given(options, "no-report")) {
        measure_code(job, &st);
        st_c_info(&st, &outputs);
        add_files(job, st.output, text);
    }
    if (validation) st_validation_data(&st, option_given(options, "save-csv"), &outputs);
    if (!option_given(options, "no-workspace")) st_report_json(&st, &workspace);
    add_files(job, st.output, outputs);
    add_files(job, st.workspace, workspace);
    if (!acts_as_st(options)) return;
    job->report->text = text_new(region);
    json_array_clear(json_object_get(job->report->json, "notes")); /* to be told again */
    text_add(&job->report->text, text.items[0].data);
    if (options_are_lossy(options))
        text_add(&job->report->text,
                 "\nNote: as in ST's tool, --compression touched only float dense weights. Under "
                 "its own\nname, ingot shrinks convolutions and int8 models too.\n");
}

const char *ingot_st_version(void) {
    return ST_VERSION_LINE "\n   STM32CubeAI 10." ST_MINOR ".0";
}
