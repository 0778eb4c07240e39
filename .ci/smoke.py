"""Run every subcommand of the installed package, away from the checkout, by the examples in its manual."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import ascsample
from ascsample.cli.entry import COMMANDS

CHECKOUT = Path(__file__).resolve().parent.parent
PAGE = CHECKOUT / "docs" / "commands.md"

package = Path(ascsample.__file__).parent
assert package != CHECKOUT / "ascsample", "this is the checkout, not an installed copy"
assert (package / "py.typed").exists()
# Lend the installed copy the kernels that the tests compiled. Numba checks the times of their sources.
for source in package.rglob("*.py"):
    shutil.copystat(CHECKOUT / "ascsample" / source.relative_to(package), source)
for kernel in (CHECKOUT / "ascsample").rglob("*.nb[ic]"):
    copy = package / kernel.relative_to(CHECKOUT / "ascsample")
    copy.parent.mkdir(exist_ok=True)
    shutil.copy(kernel, copy)
examples = [shlex.split(line) for line in re.findall(r"^\$ ascsample (.*)", PAGE.read_text("utf-8"), re.M)]
assert {words[0] for words in examples} == set(COMMANDS)
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    assert not doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8").failed
    for words in examples:
        done = subprocess.run(
            [Path(sys.executable).with_name("ascsample"), *words], capture_output=True, text=True
        )
        assert done.returncode == 0 and done.stdout, f"ascsample {shlex.join(words)} failed:\n{done.stderr}"
    os.chdir(CHECKOUT)
print(f"all {len(COMMANDS)} subcommands run under Python {sys.version.split()[0]}")
