/* `generate --train`: the step as NAME.h and NAME.c, and as NAME_predict.h and NAME_predict.c the
 * model for one sample, which takes the weights that the step has trained. */
#include "commands/generate_training.h"

#include "commands/recipe.h"
#include "emit/spelling.h"

static void print_array(const Program *program, const char *name, const char *array,
                        Tensors tensors, Text *header, Text *source) {
    Region *region = header->region;
    const Buffer *buffer = program_state_named(program, array);
    if (!buffer) return;
    const char *upper = c_upper(region, region_format(region, "%s_%s", name, array));
    text_format(header,
                "\n/* The %s as they stand, in Keras's layouts. They start at these indices:\n",
                array);
    int64_t at = 0;
    for (int i = 0; i < tensors.count; at += tensor_count(tensors.items[i++]))
        text_format(header, " *   %-8lld %s %s\n", (long long)at,
                    c_comment(region, tensors.items[i]->name),
                    shape_text(region, tensors.items[i]->shape));
    text_format(header, " */\n#define %s_BYTES %d\nfloat *%s_%s(void *arena);\n", upper,
                tensor_bytes(buffer->tensor), name, array);
    text_format(source,
                "\nfloat *%s_%s(void *arena) {\n    return (void *)((uint8_t *)arena + %d);\n}\n",
                name, array, buffer->offset);
}

static void add_step_functions(Region *region, const Program *program, const TrainingStep *step,
                               EmitOptions *emit) {
    Text header = text_new(region), source = text_new(region);
    print_named(&header, emit->name,
                "\n/* Trains on the batch in the inputs, and returns its loss from before the "
                "update. The weights\n"
                " * and the optimiser's state are the arena's state, so $_reset starts training "
                "afresh. */\n"
                "float $_train_step(void *arena);\n");
    print_named(&source, emit->name,
                "\nfloat $_train_step(void *arena) {\n    $_run(arena);\n    return "
                "*$_output_0(arena);\n}\n");
    print_array(program, emit->name, "weights", step->weights, &header, &source);
    print_array(program, emit->name, "statistics", step->statistics, &header, &source);
    emit->declarations = header.data;
    emit->definitions = source.data;
}

static bool add_program(Job *job, const Graph *graph, const TrainingStep *step) {
    Region *region = job->region;
    if (!graph) {
        error_prefix(job->error, "%s", job->model->path);
        return false;
    }
    Model model = *job->model;
    model.graph = graph;
    const Program *program = compile_model(region, &model, &job->options->compile,
                                           (Purpose){.default_target = "generic"}, job->error);
    if (!program) return false;
    EmitOptions emit = job_emit_options(job, program);
    emit.model = &model;
    if (!step) emit.name = region_format(region, "%s_predict", emit.name);
    if (step) add_step_functions(region, program, step, &emit);
    OutputFiles files = {0};
    if (!emit_program(region, program, &emit, &files, job->error)) return false;
    job_add_files(job, job->options->output, files);
    Report *report = job->report;
    report_line(report, step ? "Step" : "Prediction", "RAM %s, of which state %s; constants %s",
                bytes_text(region, program->arena_bytes), bytes_text(region, program->state_bytes),
                bytes_text(region, program->weights_bytes));
    json_t *json = step ? report->json : report_put(report, report->json, "predict", json_object());
    put_count(report, json, "ram_bytes", program->arena_bytes);
    put_count(report, json, "state_bytes", program->state_bytes);
    put_count(report, json, "weights_bytes", program->weights_bytes);
    put_count(report, json, "executed_macs", program->executed_macs);
    return true;
}

void generate_training(Job *job) {
    Learner learner;
    if (!job_open_learner(job, &learner)) return;
    report_recipe(job, &learner);
    /* A sample at a time wherever that is possible, for the least RAM. */
    TrainingStep step = {0};
    learner_step(job->region, &learner, batch_option(job->options), 0, &step, job->error);
    if (add_program(job, step.graph, &step))
        add_program(job, learner_predictor(job->region, &learner, job->error), NULL);
}
