/* Lists, for each target, the kinds of layer that have no tuned method. It offers the target's
 * table seeded layers of every operator, kind and type, and sees which are left to the portable
 * kernels. Run it through tools/untuned. */
#include "ops/table.h"
#include "support/problems.h"

#include <stdio.h>

enum { SAMPLES = 60, LEAST_EVIDENCE = 3 };

/* What became of the layers of one kind and type. */
typedef struct {
    const char *kind;
    int made, tuned;
    int with[FEATURE_COUNT], tuned_with[FEATURE_COUNT];
} Survey;

static const char *kind_name(Region *region, const Problem *p) {
    static const char *const convs[] = {"", " depthwise", " with a multiplier", " grouped"};
    static const char *const pools[] = {" max", " average", " global max", " global average"};
    const Operator *op = operator_of(p->node->op);
    Text text = text_new(region);
    if (p->node->op == OP_CONV || p->node->op == OP_POOL)
        text_add(&text, (p->node->op == OP_CONV ? convs : pools)[p->kind]);
    else if (maker_kinds(p->node->op) > 1)
        op->describe(p->node, &text);
    size_t length = p->node->op == OP_CONV || p->node->op == OP_POOL || !text.length
                        ? text.length
                        : 1 + strcspn(text.data + 1, " ");
    return region_format(region, "%s%.*s", op->name, (int)length, length ? text.data : "");
}

static Survey survey(Region *parent, const Target *target, ProblemSpec spec) {
    Survey s = {0};
    const PlanOptions options = {
        .target = target, .level = LEVEL_TIME, .storage = STORAGE_WIDE, .threads = 1};
    for (; spec.seed < SAMPLES; spec.seed++) {
        Region *region = region_child(parent);
        Error error = {0};
        const Node *node = problem_add(builder_new(region, &error), spec);
        Problem p = node ? problem_of(region, node, &options) : (Problem){0};
        if (node && p.kind == spec.kind && p.x->type == spec.type) {
            bool tuned = method_choose(&p) != &portable_method;
            if (!s.made++) s.kind = kind_name(parent, &p);
            s.tuned += tuned;
            for (int i = 0; i < FEATURE_COUNT; i++)
                if (p.needs >> i & 1) s.with[i]++, s.tuned_with[i] += tuned;
        }
        region_free(region);
    }
    return s;
}

static void add_gaps(Text *gaps, const Survey *s, Type type) {
    if (s->made && !s->tuned) text_format(gaps, "; %s", feature_text((int)type));
    for (int i = 0; s->tuned && i < FEATURE_COUNT; i++)
        if (s->with[i] >= LEAST_EVIDENCE && !s->tuned_with[i])
            text_format(gaps, "; %s with %s", feature_text((int)type), feature_text(i));
}

static void list_target(Region *region, const Target *target) {
    static const Type types[] = {TYPE_F32, TYPE_I8, TYPE_I16};
    printf("%s\n", target->name);
    for (OpKind op = 0; op < OP_COUNT; op++) {
        for (int kind = 0; kind < maker_kinds(op); kind++) {
            Text gaps = text_new(region);
            const char *name = NULL;
            for (int i = 0; i < COUNT_OF(types); i++) {
                Survey s = survey(region, target, (ProblemSpec){op, kind, types[i], 0});
                add_gaps(&gaps, &s, types[i]);
                if (s.made) name = s.kind;
            }
            if (gaps.length) printf("  %-24s%s\n", name, gaps.data + 2);
        }
    }
}

int main(int count, char **arguments) {
    Region *region = region_new();
    Error error = {0};
    Targets targets = count > 1 ? (Targets){0} : target_list(region, &error);
    for (int i = 1; i < count; i++)
        LIST_PUSH(region, targets, target_find(region, arguments[i], &error));
    for (int i = 0; i < targets.count && !error.failed; i++) list_target(region, targets.items[i]);
    if (error.failed) (void)fprintf(stderr, "untuned: %s\n", error.message);
    region_free(region);
    return error.failed;
}
