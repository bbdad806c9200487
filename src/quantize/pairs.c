/* The graph with given precisions. Every integer result is dequantised again, so that each node can
 * be rewritten on its own; only a loop's edges take the integers themselves. */
#include "passes/rewrite.h"
#include "quantize/quantizer.h"

/* What a tensor of the float graph has become. */
typedef struct {
    Tensor *integers[2]; /* as int8 and as int16 */
    Tensor *made;        /* the one of those that its node makes */
    Tensor *unrounded;
} Forms;

typedef struct {
    const Quantizer *q;
    const Precision *precisions;
    Precision *taken;
    int site; /* of the next node */
    Facts facts;
    Forms *forms;
} Pairing;

static Forms *forms_of(const Pairing *p, const Tensor *old) {
    return &p->forms[outline_index(p->q->outline, old)];
}

static Tensor *as_integers(Rewrite *r, Tensor *old, Type type) {
    Pairing *p = r->context;
    Tensor *fresh = NULL;
    Tensor **x = tensor_is_fixed(old) ? &fresh : &forms_of(p, old)->integers[type == TYPE_I16];
    if (!*x)
        *x = build_quantize(r->b, rewrite_mapped(r, old), type, chosen_quant(p->facts, old, type),
                            true);
    return *x;
}

/* Says that `old` is now these integers, and returns their real values. */
static Tensor *made_as(Rewrite *r, const Tensor *old, Tensor *x) {
    Forms *forms = forms_of(r->context, old);
    forms->made = forms->integers[x->type == TYPE_I16] = x;
    return build_dequantize(r->b, x);
}

static Tensor *between_pairs(Rewrite *r, const Node *node, Tensor **inputs) {
    Pairing *p = r->context;
    const Tensor *old = node->outputs[0];
    const Fact *fact = fact_of(p->facts, old);
    Quant quant = fact->scale == SCALE_SOFTMAX ? softmax_quant(fact->type)
                                               : chosen_quant(p->facts, old, fact->type);
    for (int i = 0; i < operand_count(node); i++) {
        Tensor *x = node->inputs[i];
        if (tensor_is_fixed(x) &&
            (fact->argument || fact->scale == SCALE_KEPT || fact->operands == TYPE_I16))
            continue;
        /* A table is one function of its argument, with no rounding on the way. */
        bool in_table = fact->argument && x != fact->argument;
        inputs[i] = in_table ? forms_of(p, x)->unrounded
                             : build_dequantize(r->b, as_integers(r, x, fact->operands));
    }
    bool has_first = fact->operands == TYPE_I8 || !tensor_is_fixed(node->inputs[0]);
    if (fact->scale == SCALE_KEPT && node->op != OP_CONCAT && has_first)
        quant = as_integers(r, node->inputs[0], fact->operands)->quant;
    const Filter *filter = filter_of(&p->q->filters, node);
    Tensor **y = &forms_of(p, old)->unrounded;
    if (filter) {
        const float *least = least_scales(
            r->b->region, node, as_integers(r, node->inputs[0], fact->operands), quant.scale);
        *y = build_rounded(r->b, node, inputs[0], filter_round(r->b, filter, 8, least, 0));
    } else {
        *y = build_node(r->b, node->op, &node->attributes, inputs, node->input_count);
    }
    return build_quantize(r->b, *y, fact->type, quant, true);
}

/* A layer that stays float can still have 8-bit weights. */
static Tensor *with_narrow_weights(Rewrite *r, const Node *node, Tensor **inputs) {
    const Filter *filter = filter_of(&((Pairing *)r->context)->q->filters, node);
    if (!filter) return build_narrow_embedding(r->b, node, inputs);
    if (filter->weights->type != TYPE_F32 || filter_is_fragile(filter)) return NULL;
    return build_rounded(r->b, node, inputs[0], filter_round(r->b, filter, 8, NULL, 0));
}

static Tensor *rule(Rewrite *r, const Node *node, Tensor **inputs) {
    Pairing *p = r->context;
    const Tensor *old = node->outputs[0];
    const Fact *fact = fact_of(p->facts, old);
    int site = p->site++;
    if (!fact->scale) {
        Tensor *y =
            p->precisions[site] == PRECISION_FLOAT ? NULL : with_narrow_weights(r, node, inputs);
        p->taken[site] = y ? PRECISION_INT8_WEIGHTS : PRECISION_FLOAT;
        return y;
    }
    Tensor *y = between_pairs(r, node, inputs);
    p->taken[site] = fact->operands == TYPE_I8 ? PRECISION_INT8 : PRECISION_INT16;
    builder_name(y, old->name);
    return made_as(r, old, y);
}

static Tensor *made_form(const Pairing *p, const Tensor *old) {
    return tensor_is_fixed(old) ? NULL : forms_of(p, old)->made;
}

/* The integer type in which the loop carries its value `index`, or float. */
static Type carried_type(const Pairing *p, const Graph *body, int index) {
    const Tensor *next = body->outputs.items[index].tensor;
    const Fact *fact = fact_of(p->facts, body->inputs.items[index].tensor);
    return fact->ready && fact_of(p->facts, next)->scale ? fact->type : TYPE_F32;
}

static bool loop_rule(Rewrite *r, const Node *node, Tensor **inputs) {
    Pairing *p = r->context;
    const Graph *body = node->attributes.scan.body;
    int carried = node->attributes.scan.carried;
    p->taken[p->site++] = PRECISION_FLOAT;
    for (int i = 0; i < node->input_count; i++) {
        const Fact *fact = fact_of(p->facts, body->inputs.items[i].tensor);
        Type type = i < carried ? carried_type(p, body, i) : TYPE_F32;
        if (type != TYPE_F32)
            inputs[i] =
                build_quantize(r->b, inputs[i], type,
                               chosen_quant(p->facts, body->inputs.items[i].tensor, type), true);
        else if (i >= carried && fact->ready)
            inputs[i] = as_integers(r, node->inputs[i], fact->type);
    }
    Rewrite *inner = rewrite_scan_begin(r, node, inputs);
    inner->b->origin = node->origin;
    for (int i = 0; i < body->inputs.count; i++) {
        const Tensor *old = body->inputs.items[i].tensor;
        if (inner->mapped[old->id]->type != old->type)
            inner->mapped[old->id] = made_as(inner, old, inner->mapped[old->id]);
    }
    rewrite_nodes(inner);
    if (builder_failed(r->b)) return true;
    inner->b->origin = node->origin;
    Tensor **values = NEW_ARRAY(r->b->region, Tensor *, node->output_count);
    for (int k = 0; k < node->output_count; k++) {
        Tensor *old = body->outputs.items[k].tensor;
        values[k] = rewrite_mapped(inner, old);
        if (k < carried && inputs[k]->type != old->type)
            values[k] =
                build_quantize(inner->b, values[k], inputs[k]->type, inputs[k]->quant, true);
        else if (k >= carried && made_form(p, old))
            values[k] = made_form(p, old);
    }
    rewrite_scan_end(r, inner, node, values);
    for (int k = 0; k < node->output_count && !builder_failed(r->b); k++) {
        Tensor **y = &r->mapped[node->outputs[k]->id];
        if ((*y)->type != node->outputs[k]->type) *y = made_as(r, node->outputs[k], *y);
    }
    return true;
}

static Tensor *at_edge(Rewrite *r, int site, Tensor *old) {
    Pairing *p = r->context;
    p->taken[site] = p->precisions[site];
    if (p->precisions[site] == PRECISION_FLOAT) return rewrite_mapped(r, old);
    return build_dequantize(r->b, as_integers(r, old, integer_type(p->precisions[site])));
}

static const Graph *with_pairs(Region *region, Pairing *p, Error *error) {
    static const Rewriter rewriter = {.rule = rule, .scan_rule = loop_rule};
    const Graph *graph = p->q->outline->graph;
    Rewrite *r = rewrite_begin(region, graph, &rewriter, p, error);
    int edge = p->q->outline->nodes.count;
    for (int i = 0; i < graph->inputs.count; i++) {
        Tensor *old = graph->inputs.items[i].tensor;
        rewrite_input(r, &graph->inputs.items[i]);
        r->mapped[old->id] = at_edge(r, edge++, old);
    }
    rewrite_nodes(r);
    for (int i = 0; i < graph->outputs.count && !error->failed; i++)
        rewrite_output(r, &graph->outputs.items[i],
                       at_edge(r, edge++, graph->outputs.items[i].tensor));
    return rewrite_finish(r);
}

const Graph *quantizer_build(Region *region, const Quantizer *q, const Precision *precisions,
                             bool eager, Precision *taken, Error *error) {
    const Ports *outputs = &q->outline->graph->outputs;
    int tensors = q->outline->tensors.count;
    Pairing p = {.q = q,
                 .precisions = precisions,
                 .taken = taken ? taken : NEW_ARRAY(region, Precision, q->sites),
                 .facts = {q->outline,
                           region_copy(region, q->measured.items, (size_t)tensors * sizeof(Fact))},
                 .forms = NEW_ARRAY(region, Forms, tensors)};
    for (int i = 0; i < outputs->count; i++)
        if (precisions[q->sites - outputs->count + i] != PRECISION_FLOAT)
            fact_of(p.facts, outputs->items[i].tensor)->wanted = true;
    choose_forms(p.facts, &q->filters, precisions, eager);
    const Graph *graph = with_pairs(region, &p, error);
    return graph ? fuse_own_pairs(region, graph, error) : NULL;
}

const Graph *quantizer_try(Region *region, const Quantizer *q, const bool *tried, Error *error) {
    Precision *precisions = NEW_ARRAY(region, Precision, q->sites);
    for (int site = 0; site < q->sites; site++)
        precisions[site] = tried[site] ? q->taken[site] : PRECISION_FLOAT;
    return quantizer_build(region, q, precisions, true, NULL, error);
}

bool quantizer_adopt(Region *region, Quantizer *q, const Judge *judge, Error *error) {
    Shrunk *shrunk = q->shrunk;
    shrunk->graph = quantizer_build(region, q, q->allowed, false, q->taken, error);
    return shrunk->graph &&
           judge_compare(region, judge, shrunk->graph, shrunk->deviations.items, error);
}
