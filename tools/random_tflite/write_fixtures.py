#!/usr/bin/env python3
"""Write the models and the random cases in tests/formats/tflite/. Needs TensorFlow 2.19."""

import io
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Any, Callable

import flatbuffers
import generate
import numpy as np
from layers import as_int4
from net import Net, Tensor, schema
from sequences import subgraph

FOLDER = Path(__file__).resolve().parents[2] / "tests/formats/tflite"
# Random cases that once showed a fault: the recipes, the type and the number.
FAULTS: list[generate.Plan] = [
    *((["variable"], "float32", k) for k in (1, 2)),  # an output is a state's old value
    *((["log"], "int16", k) for k in (2, 5)),  # a table's entry lies at a tie
    (["rsqrt"], "int16", 2),
    (["mean", "conv", "split_v", "select", "pack"], "uint8", 2445),  # a SELECT of one element
]


def start(*shape: int) -> tuple[Net, Tensor]:
    n = Net("0", "float32")
    return n, n.given(np.zeros([1, *shape], "float32"))


def step(n: Net, name: str, *inputs: Tensor, options: str = "", **fields: Any) -> Tensor:
    """An operator that TFLite is not asked about. Its result is the subgraph's output."""
    y = n.like(inputs[0])
    n.add(name, inputs, [y], options, **fields)
    n.graph.outputs = [y.index]
    return y


def unsupported() -> bytes:
    n, x = start(4)
    x = step(n, "UNIQUE", step(n, "RELU", x))
    step(n, "FlexErf", step(n, "MyOperator", step(n, "TANH", x)))
    return n.pack()


def compiled_for_npu() -> bytes:
    n, x = start(4)
    step(n, "ethos-u", x, n.tensor("uint8", [64]))
    return n.pack()


def free_axis() -> bytes:
    n, x = start(1, 1, 3)
    n.graph.tensors[x.index].shapeSignature = [-1, -1, 3]
    step(n, "MEAN", x, n.constant([1]))
    return n.pack()


def run_time_shape() -> bytes:
    n, x = start(6)
    size = n.given(np.zeros([1, 1], "int32"))
    step(n, "RELU", step(n, "SLICE", x, n.constant([1]), size))
    return n.pack()


def masked_gather() -> bytes:
    n, x = start(6)
    cells = n.tensor("int64", [1, 1])
    n.add("WHERE", [x], [cells])
    step(n, "GATHER_ND", x, cells)
    return n.pack()


def loop(stride: int, limit_is_input: bool) -> bytes:
    n, x = start(2)
    limit = n.given(np.zeros(1, "int32")) if limit_is_input else n.constant(3)
    arguments = [n.constant(0), limit, x]
    with subgraph(n, arguments) as (i, limit, _):
        n.graph.outputs = [n.op("LESS", [i, limit], to=n.tensor("bool", [])).index]
    with subgraph(n, arguments) as (i, limit, y):
        results = n.op("ADD", [i, n.constant(stride)]), limit, n.op("ADD", [y, y])
        n.graph.outputs = [y.index for y in results]
    outputs = [n.like(y) for y in arguments]
    n.add("WHILE", arguments, outputs, "While", condSubgraphIndex=1, bodySubgraphIndex=2)
    n.graph.outputs = [outputs[2].index]
    return n.pack()


def branch(*names: str) -> bytes:
    """Both branches hold these operators, of which an IF calls the same branches again."""

    def choose(x: Tensor) -> Tensor:
        y = n.like(x)
        n.add(
            "IF",
            [n.constant(np.array(True)), x],
            [y],
            "If",
            thenSubgraphIndex=1,
            elseSubgraphIndex=1,
        )
        n.graph.outputs = [y.index]
        return y

    n, x = start(2)
    with subgraph(n, [x]) as (y,):
        for name in names:
            y = choose(y) if name == "IF" else step(n, name, y)
    choose(x)
    return n.pack()


def unknown_option() -> bytes:
    """The options of a convolution, with their later fields, under the type of a softmax's."""
    n, x = start(1, 4)
    step(n, "SOFTMAX", x, options="Conv2D", strideH=2)
    n.graph.operators[0].builtinOptionsType = schema.BuiltinOptions.SoftmaxOptions
    return n.pack()


def appended_buffer() -> bytes:
    """x + [1, 2, 3], with the constant after the FlatBuffer at an odd offset."""
    n, x = start(3)
    step(n, "ADD", x, n.constant(np.zeros(3, "float32")))
    buffer = n.model.buffers[-1]
    buffer.data, buffer.offset, buffer.size = None, 1001, 12
    return n.pack().ljust(1001, b"\0") + np.array([1, 2, 3], "float32").tobytes()


def metadata(mean: list[float], deviation: list[float], labels: str) -> bytes:
    b = flatbuffers.Builder()

    def table(offsets: dict[int, int], numbers: dict[int, int]) -> int:
        b.StartObject(8)
        for slot, offset in offsets.items():
            b.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for slot, number in numbers.items():
            b.PrependUint8Slot(slot, number, 0)
        return b.EndObject()

    def one(offset: int) -> int:
        b.StartVector(4, 1, 4)
        b.PrependUOffsetTRelative(offset)
        return b.EndVector()

    vectors = [b.CreateNumpyVector(np.array(values, "float32")) for values in (mean, deviation)]
    image = table({4: one(table({1: table(dict(enumerate(vectors)), {})}, {0: 1}))}, {})
    scores = table({6: one(table({0: b.CreateString(labels)}, {2: 2}))}, {})
    b.Finish(table({3: one(table({2: one(image), 3: one(scores)}, {}))}, {}), b"M001")
    return bytes(b.Output())


def labelled() -> bytes:
    """Its outputs are the normalised channels of one pixel."""
    n, x = start(1, 1, 1, 3)
    step(n, "RESHAPE", x, n.constant([1, 3]))
    entry = schema.MetadataT()
    entry.name = "TFLITE_METADATA"
    entry.buffer = n.buffer(metadata([10, 20, 30], [2], "labels.txt"))
    n.model.metadata = [entry]
    file = io.BytesIO(n.pack())
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(zipfile.ZipInfo("labels.txt"), "\ufeffred\r\ngrün\r\ndeep blue\r\n")
    return file.getvalue()


def four_bit_blocks() -> bytes:
    """A dense layer whose weight [u, i] is (u + i) % 16 - 8, in blocks of 32. The scale of block k
    of unit u is (1 + u % 3 + k) / 8. TensorFlow 2.19 has the schema for it, and no kernel."""
    n, x = start(1, 128)
    units, inputs = np.mgrid[:64, :128]
    scales = n.constant(((1 + units % 3 + inputs // 32)[:, ::32] / 8).astype("float16"))
    values = ((units + inputs) % 16 - 8).astype("int8")
    w = n.constant(values)
    as_int4(n, values, w)
    quant = n.graph.tensors[w.index].quantization = schema.QuantizationParametersT()
    quant.detailsType = schema.QuantizationDetails.BlockwiseQuantization
    quant.details = schema.BlockwiseQuantizationT()
    quant.details.scales, quant.details.zeroPoints, quant.details.blockSize = scales.index, -1, 32
    step(n, "FULLY_CONNECTED", x, w, options="FullyConnected")
    return n.pack()


def four_bit_table() -> bytes:
    """An embedding whose entry [r, c] is ((r + c) % 16 - 8) * (r + 1) / 8."""
    n = Net("0", "float32")
    rows, columns = np.mgrid[:64, :128]
    values = ((rows + columns) % 16 - 8).astype("int8")
    table = n.constant(values, ((rows[:, 0] + 1) / 8, 0), 0)
    as_int4(n, values, table)
    y = n.tensor("float32", [2, 128])
    n.add("EMBEDDING_LOOKUP", [n.given(np.zeros([1, 2], "int32")), table], [y])
    n.graph.outputs = [y.index]
    return n.pack()


MODELS: dict[str, Callable[[], bytes]] = {
    "unsupported": unsupported,
    "npu": compiled_for_npu,
    "free-axis": free_axis,
    "run-time-shape": run_time_shape,
    "run-time-loop": lambda: loop(1, True),
    "endless-loop": lambda: loop(0, False),
    "recursion": lambda: branch("IF"),
    "unsupported-inside": lambda: branch("UNIQUE", "RELU", "MATRIX_DIAG"),
    "masked-gather": masked_gather,
    "unknown-option": unknown_option,
    "appended-buffer": appended_buffer,
    "labelled": labelled,
    "four-bit-blocks": four_bit_blocks,
    "four-bit-table": four_bit_table,
}


def write_random_cases() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        plans = generate.plan_cases(list(generate.RECIPES), range(1), range(40))
        generate.write_cases(Path(scratch), plans + FAULTS)
        # Like files lie together, which packs better.
        paths = sorted(Path(scratch).glob("*/*"), key=lambda path: (path.name, path))
        with tarfile.open(FOLDER / "random.tar.xz", "w:xz") as archive:
            for path in paths:
                member = tarfile.TarInfo(str(path.relative_to(scratch)))
                member.size = path.stat().st_size
                archive.addfile(member, io.BytesIO(path.read_bytes()))


if __name__ == "__main__":
    (FOLDER / "models").mkdir(exist_ok=True)
    for title, make in MODELS.items():
        (FOLDER / "models" / f"{title}.tflite").write_bytes(make())
    write_random_cases()
