#include "build/recurrent.h"

/* A cell, with what is worked out ahead of the loop. */
typedef struct {
    Cell cell;
    int32_t units;
    bool is_projected;         /* a step's input has passed its dense layer */
    Tensor *candidate_weights; /* a GRU that resets first has them apart from the other gates' */
    Tensor *late_bias;         /* follows the layer norms */
} Stepper;

static int gate_count(const Cell *cell) {
    if (cell->kind == CELL_LSTM) return LSTM_GATES - (cell->coupling != COUPLE_NONE);
    return cell->kind == CELL_GRU ? GRU_GATES : 1;
}

static int32_t unit_count(const Cell *cell) {
    return cell->weights->shape.dim[0] / gate_count(cell);
}

int64_t cell_macc(const Cell *cell) {
    static const int64_t each_unit[] = {[CELL_SIMPLE] = 0, [CELL_GRU] = 2, [CELL_LSTM] = 5};
    return tensor_count(cell->weights) + tensor_count(cell->recurrent_weights) +
           (cell->projection ? tensor_count(cell->projection) : 0) +
           each_unit[cell->kind] * unit_count(cell);
}

static Tensor *dense(Builder *b, Tensor *x, Tensor *weights, Tensor *bias) {
    return build_dense(b, x, weights, bias, (Attributes){0});
}

static Tensor *gates_of(Builder *b, const Stepper *s, Tensor *all, int64_t first, int64_t count) {
    return build_slice(b, all, -1, first * s->units, count * s->units, 1);
}

static Tensor *activate(Builder *b, const Cell *cell, CellRole role, Tensor *x) {
    if (role != CELL_OUTPUT) x = build_clamp(b, x, cell->sum_clamp);
    return cell->activate ? cell->activate(cell->context, b, role, x)
                          : build_function(b, cell->functions[role], x);
}

static void step_gru(Builder *b, const Stepper *s, Tensor *x, Tensor *fed_back, Tensor **states) {
    const Cell *cell = &s->cell;
    Tensor *sums = gates_of(b, s, fed_back, 0, GRU_CANDIDATE);
    sums = build_add(b, gates_of(b, s, x, 0, GRU_CANDIDATE), sums);
    Tensor *update = activate(b, cell, CELL_GATE, gates_of(b, s, sums, GRU_UPDATE, 1));
    Tensor *reset = activate(b, cell, CELL_GATE, gates_of(b, s, sums, GRU_RESET, 1));
    Tensor *past = cell->reset_after
                       ? build_mul(b, reset, gates_of(b, s, fed_back, GRU_CANDIDATE, 1))
                       : dense(b, build_mul(b, reset, states[0]), s->candidate_weights, NULL);
    Tensor *sum = build_add(b, gates_of(b, s, x, GRU_CANDIDATE, 1), past);
    Tensor *fresh = activate(b, cell, CELL_CANDIDATE, sum);
    states[0] = build_add(b, fresh, build_mul(b, update, build_sub(b, states[0], fresh)));
}

static Tensor *lstm_gate(Builder *b, const Stepper *s, Tensor *sums, int gate, Tensor *memory) {
    const Cell *cell = &s->cell;
    int place = gate - (gate > LSTM_INPUT && cell->coupling != COUPLE_NONE);
    Tensor *sum = gates_of(b, s, sums, place, 1);
    if (cell->peepholes[gate]) sum = build_add(b, sum, build_mul(b, memory, cell->peepholes[gate]));
    if (cell->norms[gate])
        sum = build_mul(b, build_layer_norm(b, sum, -1, 1e-8f), cell->norms[gate]);
    if (s->late_bias) sum = build_add(b, sum, gates_of(b, s, s->late_bias, place, 1));
    return activate(b, cell, gate == LSTM_CANDIDATE ? CELL_CANDIDATE : CELL_GATE, sum);
}

static void step_lstm(Builder *b, const Stepper *s, Tensor *sums, Tensor **states) {
    const Cell *cell = &s->cell;
    Tensor *memory = states[1], *one = build_scalar(b, 1);
    Tensor *input =
        cell->coupling == COUPLE_FORGET ? lstm_gate(b, s, sums, LSTM_INPUT, memory) : NULL;
    Tensor *forget = input ? build_sub(b, one, input) : lstm_gate(b, s, sums, LSTM_FORGET, memory);
    Tensor *kept = build_mul(b, forget, memory);
    if (cell->coupling == COUPLE_INPUT) input = build_sub(b, one, forget);
    if (!input) input = lstm_gate(b, s, sums, LSTM_INPUT, memory);
    Tensor *fresh = build_mul(b, input, lstm_gate(b, s, sums, LSTM_CANDIDATE, memory));
    memory = states[1] = build_clamp(b, build_add(b, kept, fresh), cell->cell_clamp);
    Tensor *output = lstm_gate(b, s, sums, LSTM_OUTPUT, memory);
    states[0] = build_mul(b, output, activate(b, cell, CELL_OUTPUT, memory));
    if (cell->projection)
        states[0] = build_clamp(b, dense(b, states[0], cell->projection, cell->projection_bias),
                                cell->projection_clamp);
}

static Tensor *project(Builder *b, const Stepper *s, Tensor *x) {
    return dense(b, x, s->cell.weights, s->late_bias ? NULL : s->cell.bias);
}

static void step_cell(void *stepper, Builder *b, Tensor *x, Tensor **states) {
    const Stepper *s = stepper;
    if (!s->is_projected) x = project(b, s, x);
    Tensor *fed_back = dense(b, states[0], s->cell.recurrent_weights, s->cell.recurrent_bias);
    if (s->cell.kind == CELL_GRU)
        step_gru(b, s, x, fed_back, states);
    else if (s->cell.kind == CELL_LSTM)
        step_lstm(b, s, build_add(b, fed_back, x), states);
    else
        states[0] = activate(b, &s->cell, CELL_CANDIDATE, build_add(b, fed_back, x));
}

Tensor *build_recurrent(Builder *b, const Cell *given, Recurrence *run) {
    Stepper s = {.cell = *given, .units = unit_count(given), .is_projected = run->projects_ahead};
    Cell *cell = &s.cell;
    Tensor *recurrent = cell->recurrent_weights;
    for (int i = 0; i <= (cell->kind == CELL_LSTM); i++) {
        Shape shape = SHAPE(run->steps->shape.dim[1], i ? s.units : shape_last(recurrent->shape));
        if (!run->states[i]) run->states[i] = build_filled(b, TYPE_F32, shape, NO_QUANT, 0);
    }
    if (cell->recurrent_bias && !cell->reset_after) {
        cell->bias =
            cell->bias ? build_add(b, cell->bias, cell->recurrent_bias) : cell->recurrent_bias;
        cell->recurrent_bias = NULL;
    }
    if (cell->kind == CELL_GRU && !cell->reset_after) {
        int64_t rows = (int64_t)GRU_CANDIDATE * s.units;
        s.candidate_weights = build_slice(b, recurrent, 0, rows, s.units, 1);
        cell->recurrent_weights = build_slice(b, recurrent, 0, 0, rows, 1);
    }
    if (cell->norms[LSTM_OUTPUT]) s.late_bias = cell->bias;
    if (run->projects_ahead) run->steps = project(b, &s, run->steps);
    return build_steps(b, run, step_cell, &s);
}

/* Takes one step, and returns its output, which is `otherwise` where the mask is false. */
static Tensor *masked_step(Builder *b, RecurrentStep *step, void *context, Tensor *x, Tensor *mask,
                           Tensor *otherwise, Tensor **states) {
    Tensor *before[] = {states[0], states[1]};
    step(context, b, x, states);
    if (!mask) return states[0];
    Tensor *output = build_select(b, mask, states[0], otherwise);
    for (int i = 0; i < 2 && before[i]; i++)
        states[i] = build_select(b, mask, states[i], before[i]);
    return output;
}

Tensor *build_steps(Builder *b, Recurrence *run, RecurrentStep *step, void *context) {
    Tensor **states = run->states, *mask = run->mask;
    Tensor *zero = mask ? build_scalar(b, 0) : NULL;
    if (builder_failed(b)) return run->steps;
    if (run->steps->shape.dim[0] == 1) {
        if (mask) mask = build_squeeze(b, mask, 0);
        Tensor *y = masked_step(b, step, context, build_squeeze(b, run->steps, 0), mask,
                                run->shows_state ? states[0] : zero, states);
        return run->sequence ? build_expand_dims(b, y, 0) : y;
    }
    Scan *scan = scan_begin(b, run->steps->shape.dim[0], run->reverse);
    Tensor *carried[2] = {scan_carry(scan, states[0])};
    if (states[1]) carried[1] = scan_carry(scan, states[1]);
    states[0] = carried[0];
    states[1] = carried[1];
    /* A masked step repeats the output before it, which at the start is not the state. */
    Tensor *shown = carried[0];
    if (mask && !run->shows_state && !(run->zeroes_masked && run->sequence))
        shown = scan_carry(scan, build_broadcast(b, zero, shown->shape));
    Tensor *x = scan_slice(scan, run->steps);
    Tensor *y = masked_step(scan_body(scan), step, context, x, mask ? scan_slice(scan, mask) : NULL,
                            run->zeroes_masked ? zero : shown, states);
    if (shown != carried[0]) scan_next(scan, shown, y);
    for (int i = 0; i < 2 && carried[i]; i++) scan_next(scan, carried[i], states[i]);
    if (run->sequence) scan_collect(scan, y);
    scan_end(scan);
    for (int i = 0; i < 2 && carried[i]; i++) states[i] = scan_last(scan, carried[i]);
    return run->sequence ? scan_stack(scan, y) : scan_last(scan, shown);
}

static bool are_symmetric_int8(Tensor *const *pieces, int count) {
    for (int i = 0; i < count; i++)
        if (pieces[i]->role != ROLE_CONSTANT || pieces[i]->type != TYPE_I8 ||
            !tensor_is_quantized(pieces[i]) || pieces[i]->quant.zero)
            return false;
    return true;
}

Tensor *build_gates(Builder *b, Tensor *const *pieces, int count) {
    bool keeps_scales = are_symmetric_int8(pieces, count);
    Tensor *plain[LSTM_GATES] = {0};
    for (int i = 0; i < count; i++)
        plain[i] = keeps_scales                     ? build_with_quant(b, pieces[i], NO_QUANT)
                   : tensor_is_quantized(pieces[i]) ? build_dequantize(b, pieces[i])
                                                    : pieces[i];
    Tensor *rows = build_concat(b, plain, count, 0);
    float *scales = keeps_scales ? builder_alloc(b, TYPE_F32, SHAPE(rows->shape.dim[0])) : NULL;
    if (!scales) return rows;
    for (int i = 0, row = 0; i < count; i++) {
        Quant quant = pieces[i]->quant;
        for (int k = 0; k < pieces[i]->shape.dim[0]; k++)
            scales[row++] = quant.scales ? quant.scales[k] : quant.scale;
    }
    return build_with_quant(b, rows, (Quant){.scales = scales});
}

Tensor *build_pick_gates(Builder *b, Tensor *rows, int gates, const int *places, int count) {
    if (!rows) return NULL;
    Tensor *pieces[LSTM_GATES];
    int64_t units = rows->shape.dim[0] / gates;
    for (int i = 0; i < count; i++)
        pieces[i] = build_slice(b, rows, 0, places[i] * units, units, 1);
    return build_gates(b, pieces, count);
}
