"""The rewriting of WGSL's && and || for browsers."""

import subprocess

from bench.web_site import PACKAGE

CASES = {
    "var a: bool = i < 3 && u32(j) >= 2u;": "var a: bool =( i < 3 ) & ( u32(j) >= 2u);",
    "return select(x, y[i], (p || q) && r == s);": (
        "return select(x, y[i],( ((p ) | ( q)) ) & ( r == s));"
    ),
    "for (; i != n && k <= 1; i += 1) { return a || b; }": (
        "for (;( i != n ) & ( k <= 1); i += 1) { return( a ) | ( b); }"
    ),
    "var x: array<f32, 4>; x[0] = f32(a & 1);": "var x: array<f32, 4>; x[0] = f32(a & 1);",
}


def test_each_operand_gets_parentheses():
    module = (PACKAGE / "dist/webgpu/eager-logic.js").as_uri()
    script = f"""import {{ withEagerLogic }} from "{module}";
    for (const code of process.argv.slice(1)) console.log(withEagerLogic(code));"""
    command = ["node", "--input-type=module", "-e", script, *CASES]
    assert subprocess.check_output(command, text=True).splitlines() == list(CASES.values())
