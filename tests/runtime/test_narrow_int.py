"""No kernel for microcontrollers leans on an `int` of more than 16 bits."""

import unittest

from program import ROOT, ProgramTest, compiles_c

NARROW = 'anyOf(hasType(asString("int")), hasType(asString("unsigned int")))'
VARIABLE = (
    "ignoringParenImpCasts(anyOf(declRefExpr(to(varDecl())), arraySubscriptExpr(), memberExpr()))"
)
HALF = 'ignoringParenImpCasts(expr(hasType(hasCanonicalType(asString("const short")))))'
RISKS = {
    "a shift": 'hasOperatorName("<<")',
    "a product": f'hasOperatorName("*"), hasLHS({VARIABLE}), hasRHS({VARIABLE})',
    "a sum of int16": f'hasAnyOperatorName("+", "-"), hasEitherOperand({HALF})',
}


@compiles_c
class NarrowInt(ProgramTest):
    def findings(self, source):
        self.write("all.c", source)
        self.write("string.h", "void *memcpy(), *memset(), *memmove();\nint memcmp();\n")
        self.write("math.h", "float fabsf(), sqrtf(), powf(), fmodf(), sinf(), cosf(), atanf();\n")
        queries = [f"-c=match binaryOperator({NARROW}, {risk})" for risk in RISKS.values()]
        flags = ["--target=msp430", "-ffreestanding", "-std=c11", "-I."]
        done = self.call("clang-query", *queries, "all.c", "--", *flags)
        lines = (done.stdout + done.stderr).splitlines()
        return [line for line in lines if "binds here" in line or ": warning" in line]

    def test_the_runtime_has_no_arithmetic_that_overflows_it(self):
        folders = {"simd", "vector"}
        headers = [h for h in (ROOT / "runtime").rglob("*.h") if h.parent.name not in folders]
        self.assertGreater(len(headers), 20)
        self.assertEqual(self.findings("".join(f'#include "{h}"\n' for h in headers)), [])

    def test_each_risk_is_seen(self):
        source = "long f(const short *x, int n) { return (long)(1 << n) + n * n + (x[0] - x[1]); }"
        self.assertEqual(len(self.findings(source)), len(RISKS))


if __name__ == "__main__":
    unittest.main()
