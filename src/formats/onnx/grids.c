/* Constants that were dequantised, and their way back to int8. */
#include "formats/onnx/reader.h"

/* A reshaped constant shares its data, and so its grid. */
void onnx_note_grid(Reader *reader, const Tensor *constant, Grid grid) {
    Region *region = reader->im->region;
    map_put_bytes(region, &reader->grids, &constant->held, sizeof constant->held,
                  region_copy(region, &grid, sizeof grid));
}

const Grid *onnx_grid_of(const Reader *reader, const Tensor *constant) {
    if (constant->role != ROLE_CONSTANT || constant->type != TYPE_F32) return NULL;
    return map_get_bytes(&reader->grids, &constant->held, sizeof constant->held);
}

Tensor *onnx_narrow(Reader *reader, Tensor *x) {
    Builder *b = reader->im->b;
    const Grid *grid = builder_failed(b) ? NULL : onnx_grid_of(reader, x);
    if (!grid || !tensor_count(x)) return x;
    Floats scales = grid->scales;
    if (scales.count > 1 && (grid->axis != 0 || scales.count != x->shape.dim[0])) return x;
    int8_t *steps = builder_alloc(b, TYPE_I8, x->shape);
    if (!steps) return x;
    const float *values = tensor_data(x);
    for (int64_t i = 0, count = tensor_count(x), each = count / scales.count; i < count; i++) {
        float scale = scales.at[i / each], step = roundf(values[i] / scale);
        float stored = step + (float)grid->zero;
        if (step * scale != values[i] || stored < INT8_MIN || stored > INT8_MAX) return x;
        steps[i] = (int8_t)stored;
    }
    Quant quant = {.zero = grid->zero};
    if (scales.count > 1)
        quant.scales = scales.at;
    else
        quant.scale = scales.at[0];
    return build_constant(b, TYPE_I8, x->shape, quant, steps);
}

/* Only integer input can take weights that have a zero point, so those stay float for now. */
Tensor *onnx_weights(Reader *reader, Tensor *arranged, const Tensor *source, int first_axis) {
    const Grid *grid = builder_failed(reader->im->b) ? NULL : onnx_grid_of(reader, source);
    if (!grid || (grid->scales.count > 1 && grid->axis != first_axis)) return arranged;
    onnx_note_grid(reader, arranged, (Grid){grid->scales, 0, grid->zero});
    return grid->zero ? arranged : onnx_narrow(reader, arranged);
}
