"""The promises of generated C, beyond its answers, which tests/cases checks."""

import re
import unittest

from program import CASES, EXAMPLE, MODEL, ROOT, WARNINGS, ProgramTest, compiles_c, sample_header
from tiny_models import dense_case, running_sum_case

SELF_TEST = """
#include "network.h"
int main(void) {
    _Alignas(NETWORK_ARENA_ALIGN) static uint8_t arena[NETWORK_ARENA_BYTES];
    return !network_self_test(arena);
}
"""
HOSTILE = ['*/ #error "x" /*', 'a"\\', "??/%s$@ é"]


@compiles_c
class Generated(ProgramTest):
    def build_and_run(self, main, *flags, compiler="cc", status=0):
        self.write("main.c", main)
        sources = sorted(self.folder.glob("*.c"))
        self.call(compiler, "-std=c11", "-pedantic", *WARNINGS, *flags, *sources, "-lm")
        return self.call("./a.out", status=status).stdout

    def test_no_warning_no_mutable_data_and_a_small_stack(self):
        self.ingot("generate", MODEL, "--code", "small")
        self.call(
            "cc", "-std=c11", "-O2", *WARNINGS, "-Wstack-usage=600", "-fno-pie", "-c", "network.c"
        )
        symbols = [line.split()[-2:] for line in self.call("nm", "network.o").stdout.splitlines()]
        self.assertEqual([name for kind, name in symbols if kind in "bBdD"], [])
        self.assertLessEqual(
            {name for kind, name in symbols if kind == "U"}, {"memcpy", "memset", "memmove"}
        )
        public = {name for kind, name in symbols if kind == "T"}
        self.assertEqual(public, {f"network_{n}" for n in ("reset", "run", "input_0", "output_0")})
        self.call("clang", "-std=c11", *WARNINGS, "-Wconversion", "-fsyntax-only", "network.c")

    def test_fast_math_is_refused_where_floats_are_computed(self):
        self.ingot("generate", dense_case(self.folder / "tiny"), "--self-test")
        for compiler in ("gcc", "clang"):
            for flag in ("-Ofast", "-ffast-math", "-ffinite-math-only"):
                done = self.call(compiler, flag, "-c", "network.c", status=1)
                self.assertIn("add -fno-fast-math", done.stderr)
        self.build_and_run(SELF_TEST, "-Ofast", "-fno-fast-math", compiler="gcc")
        integers = CASES / "tflite/ds-resnet-int8/model.tflite"
        self.ingot("generate", integers, "--self-test", "--target", "cortex-m4", "--code", "small")
        self.build_and_run(SELF_TEST, "-Ofast")

    def test_assembly_is_refused_where_a_register_is_reserved(self):
        self.ingot("generate", dense_case(self.folder / "tiny"), "--target", "cortex-m4")
        build = "arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard -O2 -S network.c".split()
        for register in ("r8", "r9", "r10", "r11"):
            done = self.call(*build, f"-ffixed-{register}", status=1)
            self.assertIn("define INGOT_NO_ASSEMBLY", done.stderr)
        self.call(*build, "-ffixed-r9", "-DINGOT_NO_ASSEMBLY")
        self.assertNotRegex((self.folder / "network.s").read_text(), r"\br9\b")

    def test_the_same_command_writes_the_same_files(self):
        self.ingot("generate", MODEL, "-O", "ram", "-o", "a")
        self.ingot("generate", "-m", MODEL, "-O", "ram", "-o", "b")
        for name in ("network.c", "network.h"):
            self.assertEqual(*[(self.folder / side / name).read_bytes() for side in "ab"])

    def test_only_the_kernels_that_are_reached(self):
        self.ingot("generate", dense_case(self.folder / "tiny"))
        source = (self.folder / "network.c").read_text()
        for absent in ("softmax", "pool_", "immintrin"):
            self.assertNotIn(absent, source)

    def test_self_test_tells_right_from_wrong(self):
        case = running_sum_case(self.folder / "sum")
        self.ingot("generate", case, "--self-test", "-i", case / "input_0.npy")
        self.build_and_run(SELF_TEST)
        source = self.folder / "network.c"
        source.write_text(
            source.read_text().replace(
                "stored_result_0[1] = {\n    1.0f", "stored_result_0[1] = {1.01f"
            )
        )
        self.build_and_run(SELF_TEST, status=1)

    def test_rows_with_clang_and_hooks(self):
        model = CASES / "keras/squeeze-excite-keras2/model.zip"
        self.ingot("generate", model, "--self-test", "--input-rows", "-O", "ram")
        hooks = """#include <stdio.h>
            #define NETWORK_LAYER_BEGIN(i) putchar(i < NETWORK_LAYER_COUNT ? '(' : '!')
            #define NETWORK_LAYER_END(i) putchar(')')\n"""
        self.write("hooks.h", hooks)
        trace = self.build_and_run(SELF_TEST, '-DNETWORK_HOOKS="hooks.h"', compiler="clang")
        self.assertRegex(trace, r"^(\(\)){12,}$")

    def test_text_from_the_model_stays_text(self):
        case = dense_case(self.folder / "tiny", name=HOSTILE[0] + "??", labels=HOSTILE)
        self.ingot("generate", case, "--input-range", "-1,1")
        main = """#include "network.h"
            #include <stdio.h>
            int main(void) {
                const char *labels[NETWORK_OUTPUT_0_LABEL_COUNT] = NETWORK_OUTPUT_0_LABELS;
                const float gain[] = NETWORK_INPUT_0_PIXEL_GAIN;
                const float offset[] = NETWORK_INPUT_0_PIXEL_OFFSET;
                for (int i = 0; i < 3; i++) puts(labels[i]);
                printf("%.3f", (double)(255 * gain[0] + offset[0]));
            }\n"""
        self.assertEqual(self.build_and_run(main).split("\n"), [*HOSTILE, "1.000"])

    def test_two_models_from_cpp(self):
        self.ingot("generate", running_sum_case(self.folder / "sum"), "-n", "sum")
        self.ingot("generate", dense_case(self.folder / "tiny"), "-n", "tiny")
        main = """#include "sum.h"
            #include "tiny.h"
            alignas(SUM_ARENA_ALIGN) static uint8_t arenas[2][SUM_ARENA_BYTES];
            static float add(int arena, float x) {
                *sum_input_0(arenas[arena]) = x;
                sum_run(arenas[arena]);
                return *sum_output_0(arenas[arena]);
            }
            int main() {
                sum_reset(arenas[0]), sum_reset(arenas[1]), add(0, 1), add(1, 10);
                return add(0, 2) != 3 || add(1, 20) != 30;
            }\n"""
        self.write("main.cpp", main)
        self.call("cc", *WARNINGS, "main.cpp", "sum.c", "tiny.c", "-lm")
        self.call("./a.out")

    def test_the_manuals_example_is_c_and_cpp(self):
        self.ingot("generate", MODEL, "-n", "net")
        example = re.search(r"```c\n(.*?)```", (ROOT / "docs/generated-code.md").read_text(), re.S)
        for name in ("app.c", "app.cpp"):
            self.call("cc", *WARNINGS, "-fsyntax-only", self.write(name, example[1]))

    def test_no_name_is_one_that_a_firmware_may_define(self):
        taken = ["KERNEL", "STEP", "ROUTINE", "MIN", "MAX", "LANES", "Rows", "Window", "step_0"]
        for model, target in (
            (MODEL, "generic"),
            (CASES / "tflite/ds-resnet-int8/model.tflite", "cortex-m4"),
        ):
            self.ingot("generate", model, "--target", target, "--self-test")
            macros = re.findall(r"# *define (\w+)", (self.folder / "network.c").read_text())
            self.assertEqual([m for m in macros if not re.match("ingot_|network_", m, re.I)], [])
            self.call("cc", *WARNINGS, "-c", *(f"-D{name}=1" for name in taken), "network.c")
            names = [line.split()[-1] for line in self.call("nm", "network.o").stdout.splitlines()]
            ours = r"ingot_|network_|mem|_|.*\."
            self.assertEqual([n for n in names if not re.match(ours, n)], [])

    def test_no_header_of_the_system_is_hidden(self):
        for name in ("math", "String", "unistd"):
            self.refused(1, f"{name}.h would hide", "generate", MODEL, "--name", name)
        self.assertEqual(self.files(), set())

    def test_pools_and_buffers_of_the_callers(self):
        apart = ["--no-inputs-allocation", "--no-outputs-allocation"]
        report = self.report(
            "generate", MODEL, "--memory-pool", "6K,12K,64K", "--code", "small", *apart
        )
        self.assertTrue(0 < report["pools"][0]["bytes"] <= 6 * 1024)
        self.write("sample.h", sample_header(EXAMPLE))
        main = """#include "network.h"
            #include "sample.h"
            #include <math.h>
            #include <stdlib.h>
            int main(void) {
                static uint8_t _Alignas(NETWORK_ARENA_ALIGN) fast[NETWORK_POOL_0_BYTES];
                uint8_t _Alignas(NETWORK_ARENA_ALIGN) slower[NETWORK_POOL_1_BYTES];
                float out[3];
                network_memory memory = {
                    {fast, slower, malloc(NETWORK_POOL_2_BYTES)}, {(void *)sample_inputs}, {out}};
                network_reset(&memory);
                network_run(&memory);
                free(memory.pools[2]);
                float error = fabsf(out[0] - sample_outputs[0]) + fabsf(out[2] - sample_outputs[2]);
                return !(error < 1e-4f);
            }\n"""
        self.build_and_run(main, "-fsanitize=address")


if __name__ == "__main__":
    unittest.main()
