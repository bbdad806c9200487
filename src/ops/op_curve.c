/* Functions of an int16, by interpolation in a table. */
#include "ops/operators.h"
#include "runtime/portable/curve.h"

DEFINE_LAYOUT(Curve, CURVE_FIELDS)
DEFINE_KERNEL(curve_i16, Curve)

static bool infer_curve(const Inference *in) {
    const Attributes *a = &in->node->attributes;
    const CurveAttributes *c = &a->curve;
    const Tensor *x = in->node->inputs[0];
    REQUIRE(x->type == TYPE_I16 && !x->quant.scales, "a curve takes int16, not %s",
            infer_text(in, 0));
    REQUIRE(c->knots && c->multiplier >= 0 && c->multiplier <= INT16_MAX && c->shift >= 0 &&
                c->shift <= 30 && c->bits >= 1 && c->bits <= 12,
            "a curve's steps are out of range");
    return infer_check_quant(in, TYPE_I16, a->quant) &&
           infer_result(in, TYPE_I16, x->shape, a->quant);
}

static void lower_curve(Lowering *l) {
    const CurveAttributes *c = &l->node->attributes.curve;
    const Tensor *x = l->node->inputs[0];
    Curve *p = lower_begin(l, &kernel_curve_i16, shape_rows(x->shape));
    p->count = (int32_t)tensor_count(x) / l->call->rows;
    p->knots = lower_constant(l, TYPE_I16, c->knots, CURVE_PIECES + 1);
    p->multiplier = c->multiplier;
    p->shift = c->shift;
    p->bits = c->bits;
    p->drop = c->bits + c->halved;
    p->addend = (1 << p->drop >> 1) + (c->halved ? -INT16_MIN << c->bits : 0);
    p->lean = c->symmetric;
    lower_read_rows(l, &p->in, x, true);
    lower_write(l, &p->out);
    lower_work(l, 40.0 * p->count);
}

const Operator op_curve = {"curve", 1, 1, OP_ELEMENTWISE, infer_curve, lower_curve, NULL, NULL};
