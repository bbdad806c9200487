/* A function of an ML Program as a stage of a pipeline. */
#include "base/text.h"
#include "formats/coreml/mil/operators.h"

#include <string.h>

static const MilNamed *input_named(const MilStage *stage, const char *name) {
    for (int i = 0; i < stage->body->inputs.count; i++)
        if (!strcmp(stage->body->inputs.items[i].name, name)) return &stage->body->inputs.items[i];
    return NULL;
}

static void describe(Importer *im, const Stage *stage, StageInput *input) {
    (void)im;
    const MilNamed *declared = input_named((const MilStage *)stage, input->feature->name);
    input->type = input->feature->type;
    input->any_size = !input->has_shape;
    if (input->has_shape || !declared) return;
    input->shape = declared->type.shape;
    input->has_shape = declared->type.ranked;
}

typedef struct {
    Importer *im;
    Map *wanted;
    bool found;
} Marking;

static void look_for(void *marking, const char *name) {
    Marking *m = marking;
    m->found |= map_get(m->wanted, name) != NULL;
}

static void want(void *marking, const char *name) {
    Marking *m = marking;
    map_put(m->im->region, m->wanted, name, m->im);
}

static void mark_backward(Importer *im, const MilBlock *body, Map *wanted, bool keeps_state) {
    for (int i = body->operations.count - 1; i >= 0; i--) {
        MilOperation *operation = body->operations.items[i];
        Marking m = {im, wanted, keeps_state && !strcmp(operation->type, "write_state")};
        mil_visit_writes(operation, look_for, &m);
        operation->needed = m.found;
        if (m.found) mil_visit_reads(operation, want, &m);
    }
}

/* What reads a state needs the writes too, for the next run. */
void mil_stage_mark(Importer *im, Stage *stage, Map *wanted) {
    const MilBlock *body = ((MilStage *)stage)->body;
    mark_backward(im, body, wanted, false);
    bool reads_state = false;
    for (int i = 0; i < body->inputs.count; i++)
        reads_state |= body->inputs.items[i].type.kind == MIL_STATE &&
                       map_get(wanted, body->inputs.items[i].name);
    if (reads_state) mark_backward(im, body, wanted, true);
}

static Variable new_state(Builder *b, const MilType *type) {
    State *state = NEW(b->region, State);
    state->before = state->now =
        build_state(b, build_filled(b, mil_type(b, type->element), type->shape, NO_QUANT, 0));
    return (Variable){.state = state};
}

static void define_input(Scope *scope, const MilNamed *input, const Map *blobs) {
    Builder *b = scope->b;
    const Blob *blob = map_get(blobs, input->name);
    Variable variable = failed_variable;
    if (input->type.kind == MIL_STATE) {
        variable = new_state(b, &input->type);
    } else if (!blob) {
        builder_fail(b, "the model's description lacks it");
    } else if (!blob->failed) {
        Tensor *x = build_cast(b, blob_logical(b, blob), mil_type(b, input->type.element));
        variable = (Variable){.blob.value.tensor = x};
        scope->run->checks_shapes &= mil_fits(x->shape, input->type.shape);
    }
    bool failed = import_block_port(scope->run->im, "input", input->name);
    scope_set(scope, input->name, failed ? failed_variable : variable);
}

typedef struct {
    const Scope *scope;
    Map *blobs;
} Publishing;

static void publish(void *publishing, const char *name) {
    const Publishing *p = publishing;
    Variable *variable = scope_lookup(p->scope, name);
    if (variable) map_put(p->scope->b->region, p->blobs, name, &variable->blob);
}

void mil_stage_build(Importer *im, Stage *stage, Map *blobs) {
    MilStage *program = (MilStage *)stage;
    const MilBlock *body = program->body;
    Run run = {im, program, true, (int64_t)OPERATION_WORK * LIMIT_NODES_READ, {0}};
    Scope scope = {&run, im->b, .repeats = 1};
    for (int i = 0; program->is_network && i < stage->description.inputs.count; i++) {
        const char *name = stage->description.inputs.items[i].name;
        scope_set(&scope, name, (Variable){.blob = *(const Blob *)map_get(blobs, name)});
    }
    for (int i = 0; i < body->inputs.count; i++)
        define_input(&scope, &body->inputs.items[i], blobs);
    for (int i = 0; i < body->operations.count; i++) {
        const MilOperation *operation = body->operations.items[i];
        if (im->options->cuts.count && !operation->needed) continue;
        if (run.work_left >= 0 || !im->blockers.count)
            mil_run(&scope, operation);
        else
            mil_fail_outputs(&scope, operation);
        mil_visit_writes(operation, publish, &(Publishing){&scope, blobs});
    }
    for (int i = 0; i < body->inputs.count; i++) {
        const State *state = scope_lookup(&scope, body->inputs.items[i].name)->state;
        if (state) build_update(im->b, state->before, state->now);
        import_block_port(im, "state", body->inputs.items[i].name);
    }
}

static const MilFunction *choose_function(Importer *im, MilFunctions functions, const char *name) {
    Text names = text_new(im->region);
    for (int i = 0; i < functions.count; i++) {
        const MilFunction *function = &functions.items[i];
        if (name ? !strcmp(function->name, name)
                 : functions.count == 1 || !strcmp(function->name, "main"))
            return function;
        text_format(&names, "%s'%.100s'", i ? ", " : "", function->name);
    }
    if (!functions.count) error_set(im->error, "the program has no function");
    error_set(im->error, "the program has no function '%.200s'\n  choose with --function among %s",
              name ? name : "main", names.data);
    return NULL;
}

static void describe_by_signature(Importer *im, const MilBlock *body, Description *d) {
    for (int i = 0; i < body->inputs.count; i++) {
        const MilNamed *input = &body->inputs.items[i];
        if (input->type.kind != MIL_TENSOR) continue;
        LIST_PUSH(im->region, d->inputs,
                  (Feature){.name = input->name,
                            .kind = FEATURE_ARRAY,
                            .type = mil_type(im->b, input->type.element)});
    }
    for (int i = 0; i < body->outputs.count; i++)
        LIST_PUSH(im->region, d->outputs, (Feature){.name = body->outputs.items[i]});
}

/* Of a classifier's label and its scores, only the scores. */
static void list_outputs(Importer *im, MilStage *program) {
    Description *d = &program->stage.description;
    const char *label = NULL;
    for (int i = 0; i < program->body->operations.count; i++) {
        const MilOperation *operation = program->body->operations.items[i];
        if (strcmp(operation->type, "classify") != 0 || operation->outputs.count != 2) continue;
        label = operation->outputs.items[0].name;
        d->probabilities = operation->outputs.items[1].name;
    }
    for (int i = 0; i < d->outputs.count; i++)
        if (!label || strcmp(d->outputs.items[i].name, label) != 0)
            LIST_PUSH(im->region, program->stage.outputs, d->outputs.items[i].name);
    if (label && !feature_named(&d->outputs, d->probabilities))
        LIST_PUSH(im->region, program->stage.outputs, d->probabilities);
}

Stage *mil_stage(Place place, MilFunctions functions, const Description *d) {
    static const StageKind kind = {describe, mil_stage_mark, mil_stage_build};
    Importer *im = place.files->im;
    const char *described = d ? d->function : NULL;
    const MilFunction *function =
        choose_function(im, functions, described ? described : im->options->function);
    if (!function) return NULL;
    if (MAX(function->body->inputs.count, function->body->outputs.count) > LIMIT_FEATURES)
        error_set(im->error, "the model has more than %d inputs or outputs", LIMIT_FEATURES);
    MilStage *program = NEW(im->region, MilStage);
    *program = (MilStage){{.kind = &kind, .ranked = true}, place, function->body, false};
    Description *own = &program->stage.description;
    if (d && (described || functions.count == 1 || !strcmp(function->name, "main"))) *own = *d;
    if (!own->outputs.count) describe_by_signature(im, function->body, own);
    own->function = function->name;
    if (!im->error->failed) list_outputs(im, program);
    return im->error->failed ? NULL : &program->stage;
}
