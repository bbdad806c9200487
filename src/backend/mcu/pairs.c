/* Lowers an int8 product, and a sum or difference that has a linear form. */
#include "runtime/mcu/pairs.h"
#include "backend/linear_add.h"
#include "backend/mcu/mcu.h"
#include "backend/mcu/thumb/routines.h"

DEFINE_LAYOUT(BytePairs, BYTE_PAIRS_FIELDS)
DEFINE_KERNEL(pairs_add_i8, BytePairs)
DEFINE_KERNEL(pairs_multiply_i8, BytePairs)

/* These two take the operands in the node's order. */
static bool find_sum(const Lowering *l, BytePairs *p) {
    LinearAdd form;
    if (!linear_add_find(l->region, l->node, &form)) return false;
    *p = (BytePairs){.a = form.a, .b = form.b, .constant = form.constant, .shift = form.shift};
    return true;
}

static bool find_product(const Lowering *l, BytePairs *p) {
    Quant x = l->node->inputs[0]->quant, y = l->node->inputs[1]->quant,
          out = l->node->outputs[0]->quant;
    Factor factor = factor_of(x.scale * y.scale / out.scale);
    *p = (BytePairs){.a = -x.zero,
                     .b = -y.zero,
                     .constant = factor.multiplier,
                     .shift = -factor.exponent,
                     .zero = out.zero};
    return p->shift > 0 && p->shift <= LONGEST_PRODUCT_SHIFT;
}

static bool is_one_pixel(const Tensor *vector, Shape whole) {
    return shape_last(vector->shape) == shape_last(whole) &&
           tensor_count(vector) == shape_last(whole) && shape_last(whole) >= PAIR_BLOCK;
}

bool device_lower_pairs(const Device *d) {
    Lowering *l = d->l;
    const Node *node = l->node;
    Shape shape = node->outputs[0]->shape;
    bool multiplies = node->attributes.binary == BINARY_MUL,
         swapped = tensor_count(node->inputs[0]) != shape_count(shape);
    const Tensor *x = node->inputs[swapped], *y = node->inputs[!swapped];
    bool repeats = tensor_count(y) != shape_count(shape);
    BytePairs form;
    if (node->attributes.binary > BINARY_MUL || x->type != TYPE_I8 || !tensor_is_quantized(x) ||
        tensor_count(x) != shape_count(shape) || (repeats && !is_one_pixel(y, shape)) ||
        !(multiplies ? find_product : find_sum)(l, &form))
        return false;
    BytePairs *p = lower_begin(l, multiplies ? &kernel_pairs_multiply_i8 : &kernel_pairs_add_i8,
                               shape_rows(shape));
    *p = form;
    if (swapped) p->a = form.b, p->b = form.a;
    p->count = tensor_bytes(x) / l->call->rows;
    p->period = repeats ? shape_last(shape) : 0;
    p->low = int_bounds(node).low;
    p->high = int_bounds(node).high;
    double element = multiplies ? 24 : 14;
    if (d->core->helium)
        p->routine = lower_routine(l, "INGOT_HELIUM", helium_pairs(l->region, p, multiplies)),
        element = 3;
    else if (device_has_routines(d))
        p->routine = lower_routine(l, "INGOT_DSP", dsp_pairs(l->region, p, multiplies)),
        element = multiplies ? 11 : 7;
    lower_read_rows(l, &p->x, x, true);
    if (repeats)
        lower_read_whole(l, &p->y, y);
    else
        lower_read_rows(l, &p->y, y, true);
    lower_write(l, &p->out);
    l->call->cost =
        (Cost){CODE_FETCH_CYCLES / 2, (element + (repeats ? 50.0 / p->period : 0)) * p->count, 1};
    return true;
}
