"""ST's command line, and the reports that its users' scripts read."""

import hashlib
import json
import re
import unittest
import zipfile

from corpus import read_npy
from program import CASES, INGOT, MODEL, ProgramTest
from tiny_models import dense_case

KEYS = """_allocate_inputs _allocate_outputs cli_parameters cli_version cli_version_str code_size
    compression date_time error error_str exec_cmd exec_duration hash inputs layers model_files
    model_n_params model_name model_size model_type name outputs ram_io_size ram_size report_version
    rom_cfact rom_heap_inspector rom_inputs rom_n_macc rom_outputs rom_size strategy
    tools_api_version tools_version val_error val_error_desc val_metrics""".split()


def pool(name, kilobytes, throughput):
    size = {"value": str(kilobytes), "magnitude": "KBYTES"}
    return {"name": name, "size": size, "prop": {"throughput": throughput, "latency": "MID"}}


class Reports(ProgramTest):
    def setUp(self):
        super().setUp()
        self.tiny = dense_case(self.folder / "tiny")

    def st(self, *words, name="stedgeai", status=0):
        link = self.folder / name
        if not link.exists():
            link.symlink_to(INGOT)
        return self.call(link, *words, status=status)

    def read(self, path):
        return json.loads((self.folder / path).read_text())

    def test_report_has_the_figures_of_sts_own(self):
        self.ingot("analyze", "-m", MODEL, "--name", "model", "-O", "ram", "-w", "ws", "-o", "out")
        report = self.read("ws/model_report.json")
        self.assertEqual(list(report), KEYS)
        totals = [report[key] for key in ("model_n_params", "model_size", "rom_n_macc")]
        self.assertEqual(totals, [8419, 33676, 957040])
        self.assertEqual(report["hash"], "0x" + hashlib.md5(MODEL.read_bytes()).hexdigest())
        self.assertEqual(report["inputs"] + report["outputs"], ["serving_default_input0", "nl_30"])
        layers = {layer["name"]: layer for layer in report["layers"]}
        wanted = {
            "conv2d_4": (4, "Conv2D", 32 * 32 * 16 * 9 + 16, ["reshape_3"]),
            "nl_4_nl": (4, "Nonlinearity", 32 * 32 * 16, ["conv2d_4"]),
            "eltwise_10": (10, "Eltwise", 16 * 16 * 16, ["pool_5", "conv2d_9"]),
            "reshape_27_reshape": (27, "Reshape", 0, ["pool_27"]),
            "nl_30": (30, "Nonlinearity", 45, ["gemm_29"]),
        }
        for name, facts in wanted.items():
            got = layers[name]
            self.assertEqual(
                (got["id"], got["type"], got["extras"]["n_macc"], got["inputs"]), facts
            )
        for key, total in (("n_macc", 957040), ("n_params", 8419), ("psize", 33676)):
            self.assertEqual(sum(layer["extras"][key] for layer in report["layers"]), total)
        self.assertEqual(self.files("out"), {"model_analyze_report.txt", "model_c_info.json"})

    def test_c_info_describes_the_pools_in_the_users_order(self):
        pools = {"memory": {"mempools": [pool("slow", 64, "LOW"), pool("fast", 8, "HIGH")]}}
        self.write("pools.json", json.dumps(pools))
        self.ingot("analyze", MODEL, "-w", ".", "--memory_pool=pools.json", "--no-inputs-alloc")
        info = self.read("network_c_info.json")
        slow, fast, weights = info["memory_pools"]
        self.assertEqual([slow["name"], fast["name"]], ["slow", "fast"])
        self.assertTrue(0 < fast["used_size_bytes"] <= 8192)
        footprint = info["memory_footprint"]
        self.assertEqual(
            footprint["activations"], slow["used_size_bytes"] + fast["used_size_bytes"]
        )
        self.assertEqual(footprint["weights"], weights["used_size_bytes"])
        self.assertEqual(footprint["io"], [4096, 0])
        for memory in (slow, fast):
            for buffer in (info["buffers"][number] for number in memory["buffers"]):
                end = buffer["offset_start"] + buffer["size_bytes"]
                self.assertLessEqual(end, memory["used_size_bytes"])
        self.assertEqual(sum(node["macc"] for node in info["graphs"][0]["nodes"]), 957040)

    def test_version_line(self):
        text = self.st("--version").stdout
        self.assertRegex(text, r"STM32CubeAI \d+\.\d+\.\d+")
        self.assertEqual(text.split("v")[-1].split("-")[0], "2.2.0")
        self.assertIn("ingot", text)

    def test_defaults_under_sts_names(self):
        self.assertEqual(self.st("generate", "-m", self.tiny, "-v", "0", "--quiet").stdout, "")
        self.assertEqual(self.files("st_ai_ws"), {"network_report.json"})
        self.assertLess(
            {"network_data.c", "network_generate_report.txt"}, self.files("st_ai_output")
        )
        footprint = self.read("st_ai_output/network_c_info.json")["memory_footprint"]
        self.assertEqual(footprint["series"], "stm32h7")
        self.assertGreater(footprint["kernel_flash"], 100)
        old = ["--series", "stm32f4", "--verbose", "-c", "1", "--no-onnx-optimize", "--no-report"]
        text = self.st("-m", self.tiny, *old, name="stm32ai").stdout
        self.assertRegex(text, r"\nmacc +: +211\n")
        self.assertEqual(self.files("stm32ai_ws"), {"network_report.json"})

    def test_compression_keeps_to_dense_layers_under_sts_name(self):
        flags = ["analyze", "-m", MODEL, "-c", "high", "--no-report", "--target", "stm32f4"]
        self.assertIn("ingot shrinks convolutions", self.st(*flags).stdout)
        size = self.read("st_ai_ws/network_report.json")["rom_size"]
        self.assertTrue(33676 - 4 * (1024 + 96) < size < 33676, size)

    def test_failures(self):
        done = self.st("generate", "-m", "absent.tflite", status=255)
        self.assertTrue(done.stderr.startswith("LOAD ERROR: absent.tflite"))
        for flag in ("--st-neural-art", "--relocatable", "--hsp", "--dll"):
            done = self.st("generate", "-m", MODEL, flag, status=2)
            self.assertIn(f"{flag}: is not supported", done.stderr)
        self.assertEqual(self.files(), {"stedgeai", "tiny"})
        self.refused(1, "--binary needs --c-api", "generate", MODEL, "--binary")
        self.refused(1, "the format is tflite", "analyze", MODEL, "--type", "onnx")

    def test_validation_saves_numpys_random_numbers(self):
        self.ingot("validate", self.tiny, "-w", "ws", "-o", "out")
        first = read_npy(self.folder / "out/network_val_m_inputs_1.npy")
        self.assertEqual(first.shape, (10, 8))
        for got, want in zip(first.values(), [0.37454012, 0.95071431, 0.73199394, 0.59865848]):
            self.assertAlmostEqual(got, want, 6)
        with zipfile.ZipFile(self.folder / "out/network_val_io.npz") as saved:
            keys = {f"{who}_{side}_1.npy" for who in "mc" for side in ("inputs", "outputs")}
            self.assertEqual(set(saved.namelist()), keys)
        self.assertEqual(self.read("ws/network_report.json")["val_error_desc"], "x-cross (l2r) #1")
        for data in ("out/network_val_io.npz", "out/network_val_m_inputs_1.csv"):
            self.assertEqual(self.report("validate", self.tiny, "-vi", data)["samples"], 10)
        again = self.report("validate", self.tiny, "-vi", "out/network_val_io.npz")
        self.assertLess(again["outputs"][0]["expected"]["rmse"], 1e-6)

    def test_intel_hex_holds_the_weights_at_their_address(self):
        self.ingot("generate", self.tiny, "--c-api=legacy", "--address", "0x9000FFE0", "--ihex")
        memory, upper = {}, 0
        for line in (self.folder / "network_data.hex").read_text().split():
            record = bytes.fromhex(line[1:])
            self.assertEqual(sum(record) % 256, 0)
            if record[3] == 4:
                upper = int.from_bytes(record[4:6], "big") << 16
            elif record[3] == 0:
                memory |= dict(enumerate(record[4:-1], upper + int.from_bytes(record[1:3], "big")))
        weights = (self.folder / "network_data.bin").read_bytes()
        self.assertEqual(memory, dict(enumerate(weights, 0x9000FFE0)))
        self.assertIn("0x9000FFE0u", (self.folder / "network.c").read_text())

    def test_channel_positions(self):
        case = CASES / "keras/squeeze-excite-keras2"
        given = read_npy(case / "input_0.npy")
        pixels = re.findall(b"." * 4, given.sample(0), re.DOTALL)
        self.write("planes.bin", b"".join(b"".join(pixels[c::3]) for c in range(3)))
        flags = ["--inputs-ch-position", "chfirst"]
        got = self.report("run", case / "model.zip", "-i", "planes.bin", *flags)
        for a, b in zip(got["outputs"][0]["values"][0], read_npy(case / "output_0.npy").values()):
            self.assertAlmostEqual(a, b, 4)
        shape = self.report("analyze", case / "model.zip", *flags)["inputs"][0]["shape"]
        self.assertEqual(shape, [1, 3, 12, 10])
        flags = ["--inputs-ch-position", "chlast"]
        image = self.report("analyze", CASES / "espresso/classifier/model.mlmodelc", *flags)
        self.assertEqual(image["inputs"][0]["shape"], [1, 10, 12, 3])


if __name__ == "__main__":
    unittest.main()
