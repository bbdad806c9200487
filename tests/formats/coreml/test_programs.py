"""ML Programs as text, small enough that their results can be worked out by hand.

tests/cases/coreml/ has what the converter writes, as protobuf. Both have one operator table.
"""

import math
import random
import unittest

from corpus import read_npy
from program import INGOT, ProgramTest, npy


def tensor(element, values, shape=None):
    """A value of the 1.0 dialect."""
    listed = isinstance(values, list)
    text = str(values).replace("'", '"').replace("True", "true").replace("False", "false")
    return f"tensor<{element}, {shape or ([len(values)] if listed else [])}>({text})"


def ints(values, shape=None):
    return tensor("int32", values, shape)


def floats(values, shape=None):
    return tensor("fp32", values, shape)


def program(inputs, body, outputs="y"):
    return f"program(1.3)\n{{\n func main<ios18>({inputs}) {{\n{body}\n }} -> ({outputs});\n}}\n"


def loop(trips, variables, first, body, results):
    """Over `i` and the variables, whose last values have the names `last_...`."""
    inside = ", ".join(["int32 i"] + [f"{kind} {name}" for kind, name in variables])
    outside = ", ".join(["int32 last_i"] + [f"{kind} last_{name}" for kind, name in variables])
    return f"""{outside} = while_loop(loop_vars = (int32(0), {first}))[name = string("loop")]
        ({inside}) {{ bool more = less(x = i, y = {trips}); }} -> (more)
        ({inside}) {{ int32 next = add(x = i, y = int32(1)); {body} }} -> (next, {results});"""


def running_sum(length):
    """As Keras's recurrent layers come: one list is read, and another filled."""
    entries = f"list<tensor<fp32, [1]>, {length}>"
    new = f"make_list(elem_shape = (int32(1)), init_length = int32({length}))"
    steps = loop(
        f"int32({length})", [(entries, "sums"), ("tensor<fp32, [1]>", "sum")],
        f"empty, {floats([0])}",
        f"""tensor<fp32, [1]> item = list_read(ls = items, index = i);
            tensor<fp32, [1]> total = add(x = sum, y = item);
            {entries} written = list_write(ls = sums, index = i, value = total);""",
        "written, total")
    return program(f"tensor<fp32, [{length}, 1]> x", f"""{entries} empty = {new};
        tensor<int32, [?]> all = range_1d(start = int32(0), end = int32({length}), step = int32(1));
        {entries} items = list_scatter(ls = empty, indices = all, value = x);
        {steps}
        tensor<fp32, [{length}, 1]> y = list_gather(ls = last_sums, indices = all);""")


# The shape of x, which holds 1, 2, 3...; the operation; the shape of its result, and its values.
OPERATIONS = [
    ([4], "thresholded_relu(x = x, alpha = fp32(3))", [4], [0, 0, 3, 4]),
    ([2], "inverse(x = x, epsilon = fp32(0x1p+0))", [2], [1 / 2, 1 / 3]),
    ([2, 3], f"reshape(x = x, shape = {ints([0, -1, 0])})", [1, 2, 3], [1, 2, 3, 4, 5, 6]),
    ([1, 2], f"squeeze(x = x, axes = {ints([0, 1])})", [2], [1, 2]),
    ([2], f"concat(values = (x, {floats([7, 8])}), axis = int32(0), interleave = bool(true))",
     [4], [1, 7, 2, 8]),
    ([2, 2], f'pad(x = x, pad = {ints([1, 0])}, mode = string("reflect"))', [2, 3],
     [2, 1, 2, 4, 3, 4]),
    ([2, 3], f"slice_by_index(x = x, begin = {ints([-1, 9])}, end = {ints([0, 0])}, stride = "
     f"{ints([1, -1])}, squeeze_mask = {tensor('bool', [True, False])})", [2], [6, 5]),
    ([2, 3], f"slice_update(x = x, update = {floats([0, 9])}, begin = {ints([1, 0])}, end = "
     f"{ints([2, 3])}, stride = {ints([1, 2])})", [2, 3], [1, 2, 3, 0, 5, 9]),
    ([3], f"scatter(data = x, indices = {ints([2, 2])}, updates = {floats([10, 20])})", [3],
     [1, 2, 33]),
    ([2, 2], "band_part(x = x, lower = int32(0))", [2, 2], [1, 2, 0, 4]),
    ([2, 2], f"reverse_sequence(x = x, lengths = {ints([1, 2])}, seq_axis = int32(1))", [2, 2],
     [1, 2, 4, 3]),
    ([5], "sliding_windows(x = x, axis = int32(0), size = int32(2), stride = int32(3))", [2, 2],
     [1, 2, 4, 5]),
    ([3], "topk(x = x, k = int32(2))", [2], [3, 2]),
    ([1, 1, 2], "upsample_bilinear(x = x, scale_factor_width = int32(2))", [1, 1, 4],
     [1, 4 / 3, 5 / 3, 2]),
    ([1, 1, 2], 'resize_bilinear(x = x, target_size_width = int32(2), sampling_mode = '
     'string("OFFSET_CORNERS"))', [1, 1, 2], [1.25, 1.75]),
    ([1, 1, 3], "resize_nearest_neighbor(x = x, target_size_height = int32(1), "
     "target_size_width = int32(2))", [1, 1, 2], [1, 3]),
    ([1, 1, 2, 2], f"resample(x = x, coordinates = {floats([0.5, 0.5, 1.5, 0], [1, 1, 2, 2])}, "
     'coordinates_mode = string("unnormalized"), padding_value = fp32(10))', [1, 1, 1, 2],
     [2.5, 6]),
    ([1, 1, 3], f'avg_pool(x = x, kernel_sizes = {ints([2])}, strides = {ints([2])}, pad_type = '
     'string("same_lower"))', [1, 1, 2], [0.5, 2.5]),
    ([1, 1, 2, 1, 1], f"conv_transpose(x = x, weight = {floats([1, 10, 100], [1, 1, 3, 1, 1])}, "
     f"strides = {ints([2, 1, 1])})", [1, 1, 5, 1, 1], [1, 10, 102, 20, 200]),
    ([1, 2, 1], "local_response_norm(x = x, size = int32(2), alpha = fp32(2), beta = fp32(1))",
     [1, 2, 1], [1 / 2, 2 / 6]),
    ([2, 1, 1], "l2_norm(x = x, epsilon = fp32(4))", [2, 1, 1], [1 / 3, 2 / 3]),
    ([3, 1, 1], f"rnn(x = x, initial_h = {floats([0], [1, 1])}, weight_ih = {floats([1], [1, 1])}, "
     f'weight_hh = {floats([10], [1, 1])}, activation = string("relu"), direction = '
     'string("reverse"), output_sequence = bool(true))', [3, 1, 1], [3, 32, 321]),
    ([1, 1, 1], f"gru(x = x, initial_h = {floats([2], [1, 1])}, weight_ih = "
     f"{floats([0, 1, -50], [3, 1])}, weight_hh = {floats([0, -0.5, 0], [3, 1])})", [1, 1, 1],
     [math.tanh(0.5)]),
]


class Programs(ProgramTest):
    def results(self, text, *inputs, flags=()):
        words = []
        for k, values in enumerate(inputs):
            words += ["-i", self.write(f"{k}.npy", npy("f4", [len(values)], values))]
        self.call(INGOT, "run", self.write("model.mil", text), *words, "-o", "out", *flags)
        return read_npy(self.folder / "out/output_0.npy").values()

    def assert_refused(self, cause, text, *flags):
        self.refused(1, cause, "analyze", self.write("model.mil", text), *flags)

    def test_operations(self):
        for shape, call, result, wanted in OPERATIONS:
            with self.subTest(call):
                text = program(f"tensor<fp32, {shape}> x", f"tensor<fp32, {result}> y = {call};")
                got = self.results(text, range(1, math.prod(shape) + 1))
                self.assertEqual([round(v, 5) for v in got], [round(v, 5) for v in wanted])

    def test_as_an_editor_saves_it(self):
        text = "\ufeff// note\n" + running_sum(3).replace("\n", "\r\n")
        self.assertEqual(self.results(text, [1, 2, 3]), [1, 3, 6])

    def test_a_loop_grows_only_by_its_data(self):
        short, long = (self.report("analyze", self.write("model.mil", running_sum(length)))
                       for length in (10, 5000))
        self.assertEqual(len(long["layers"]), len(short["layers"]))
        self.assertLess(long["ram_bytes"], 2 * 4 * 5000 + 1000)
        self.assertLess(long["weights_bytes"], 100)

    def test_a_buffer_in_float16_is_not_copied_on_each_trip(self):
        """As PyTorch's GRU comes: each entry is made from the one before it."""
        kind, half = "tensor<fp32, [4]>", "tensor<fp16, [4]>"
        body = f"""{half} narrow = cast(x = all, dtype = string("fp16"));
            fp16 before = gather(x = narrow, indices = i);
            fp16 twice = add(x = before, y = before);
            {half} written = scatter(data = narrow, indices = next, updates = twice);
            {kind} wide = cast(x = written, dtype = string("fp32"));"""
        text = program(f"{kind} x", loop("int32(3)", [(kind, "all")], "x", body, "wide"),
                       "last_all")
        self.assertEqual(self.results(text, [1, 0, 1, 0]), [1, 2, 5, 10])
        self.assertNotIn("= scatter", self.ingot("analyze", "model.mil", "--dump"))

    def test_a_buffer_that_is_read_further_back(self):
        """Each entry is the sum of the two before it."""
        kind = "tensor<fp32, [6]>"
        body = f"""int32 place = add(x = i, y = int32(2));
            fp32 a = gather(x = all, indices = i); fp32 b = gather(x = all, indices = next);
            fp32 sum = add(x = a, y = b);
            {kind} written = scatter(data = all, indices = place, updates = sum);"""
        text = program(f"{kind} x", loop("int32(4)", [(kind, "all")], "x", body, "written"),
                       "last_all")
        self.assertEqual(self.results(text, [1, 1, 0, 0, 0, 100]), [1, 1, 2, 3, 5, 108])

    def test_a_loop_whose_shapes_change(self):
        kind = "tensor<fp32, [?]>"
        body = f"{kind} twice = concat(values = (all, all), axis = int32(0));"
        text = program("tensor<fp32, [1]> x, int32 n",
                       loop("n", [(kind, "all")], "x", body, "twice"), "last_all")
        self.assert_refused("its number of trips depends on run-time data", text)
        self.assertEqual(self.results(text, [7], flags=["--input-value", "n=2"]), [7] * 4)

    def test_an_endless_loop_is_refused(self):
        text = program("fp32 x", loop("int32(2147483647)", [("fp32", "v")], "x", "", "v"), "last_v")
        self.assert_refused("limit", text)

    def test_a_branch_at_run_time(self):
        text = program("fp32 x", """bool low = less(x = x, y = fp32(0));
            fp32 y = cond(pred = low) { fp32 a = square(x = x); } -> (a) { } -> (x);""")
        self.assertEqual(self.results(text, [-3, 3]), [9, 3])

    def test_a_cache_is_written_at_a_place_that_is_data(self):
        text = program("state<tensor<fp16, [3]>> cache, tensor<fp32, [1]> x", """
            tensor<int32, [1]> at = cast(x = x, dtype = string("int32"));
            tensor<int32, [1]> end = add(x = at, y = int32(1));
            tensor<fp16, [3]> old = read_state(input = cache);
            tensor<fp16, [3]> new = slice_update(x = old, update = x, begin = at, end = end);
            write_state(input = cache, data = new);
            tensor<fp16, [3]> y = read_state(input = cache);""")
        self.assertEqual(self.results(text, [2, 1]), [0, 0, 2, 0, 1, 2])
        self.assertEqual(self.results(text, [2, 1], flags=["--cut-output-tensors", "old"]),
                         [0, 0, 0, 0, 0, 2])

    def test_a_masked_fill(self):
        text = program("tensor<fp32, [3]> x", f"""tensor<bool, [3]> m = less(x = x, y = fp32(0));
            tensor<int32, [?, 1]> cells = non_zero(x = m);
            tensor<int32, [2]> sizes = shape(x = cells);
            tensor<int32, [1]> n = slice_by_size(x = sizes, begin = {ints([0])},
                                                 size = {ints([1])});
            tensor<bool, [1]> open = equal(x = n, y = int32(-1));
            tensor<int32, [1]> count = select(cond = open, a = {ints([1])}, b = n);
            tensor<fp32, [?]> fill = tile(x = {floats([9])}, reps = count);
            tensor<bool, [?, 1]> plain = greater_equal(x = cells, y = int32(0));
            tensor<int32, [?, 1]> wrapped = add(x = cells, y = int32(3));
            tensor<int32, [?, 1]> at = select(cond = plain, a = cells, b = wrapped);
            tensor<fp32, [3]> y = scatter_nd(updates = fill, mode = string("update"), indices = at,
                                             data = x);""")
        self.assertEqual(self.results(text, [1, -2, 3]), [1, 9, 3])
        self.assert_refused("depends on run-time data", text, "--cut-output-tensors", "cells")

    def test_labels(self):
        text = program("tensor<fp32, [2]> x", """string best, dict<string, fp64> y = classify(
            classes = list<string, 2>(["moth", "\\"wasp\\""]), probabilities = x);""", "best, y")
        self.write("model.mil", text)
        self.write("x.npy", npy("f4", [2], [0.25, 0.75]))
        self.assertIn('"wasp"', self.ingot("run", "model.mil", "-i", "x.npy"))

    def test_what_is_wrong_is_named(self):
        outside = 'fp32(BLOBFILE(path = string("@model_path/../w"), offset = uint64(64)))'
        for body, cause in [
            ("fp32 y = warp(x = x);", "(warp): this type of layer is not supported"),
            ("fp32 y = relu(x = x, slope = fp32(2));", "'slope' is not supported"),
            ('fp32 y = gelu(x = x, mode = string("FAST"));', "'FAST'"),
            ("fp32 y = relu(x = z);", "it reads 'z'"),
            ("fp32 y = relu();", "its 'x' is missing"),
            ("fp32 y = elu(x = x, alpha = x);", "its 'alpha' depends on run-time data"),
            ("tensor<fp32, [2]> y = relu(x = x);", "where the model states [2]"),
            (f"fp32 y = add(x = x, y = {floats([1, 2], [3])});", "bytes of data"),
            (f"fp32 y = add(x = x, y = {outside});", "outside the model's folder"),
            ("fp32 y = relu(x x);", "line 4: expected '='"),
            ("fp32 y = relu(x = fp32(" + "[" * 10000, "less nesting"),
        ]:
            with self.subTest(cause):
                self.assert_refused(cause, program("fp32 x", body))

    def test_damage_never_crashes(self):
        rng = random.Random(1)
        texts = [running_sum(3)] * 8 + [
            program(f"tensor<fp32, {shape}> x", f"tensor<fp32, {result}> y = {call};")
            for shape, call, result, _ in OPERATIONS]
        for trial in range(120):
            text = texts[trial % len(texts)]
            digits = [k for k, c in enumerate(text) if c.isdigit() and not text[k - 1].isalnum()]
            at = rng.choice(digits) if trial % 4 else rng.randrange(len(text))
            new = rng.choice(["0", "-1", "7", "2147483647", "-2147483648", "1e30", "?", "", "1, 1"])
            self.survives("analyze", self.write("model.mil", text[:at] + new + text[at + 1:]))


if __name__ == "__main__":
    unittest.main()
