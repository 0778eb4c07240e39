"""Timing and reporting for every benchmark. Import this first: it pins the libraries to one thread."""

import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"

ROOT = Path(__file__).resolve().parent.parent


def best_times(*functions, seconds=1.0):
    """Return each function's shortest time. They take turns, so that a slow spell hits all alike."""
    best = [float("inf")] * len(functions)
    for function in functions:
        function()  # compiles and fills caches
    deadline, rounds = time.perf_counter() + seconds, 0
    while rounds < 2 or time.perf_counter() < deadline:
        for i, function in enumerate(functions):
            calls = max(1, min(100, int(0.005 / best[i])))
            start = time.perf_counter()
            for _ in range(calls):
                function()
            best[i] = min(best[i], (time.perf_counter() - start) / calls)
        rounds += 1
    return best


def duration(seconds):
    unit, size = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def peak_megabytes(work, setup=""):
    """Run code in a new process (Linux); return its peak memory, and the growth of that during `work`."""
    code = f"""
def memory(field):
    return next(int(line.split()[1]) for line in open('/proc/self/status') if line.startswith(field)) / 1000
{setup}
before, early_peak = memory('VmRSS'), memory('VmHWM')
open('/proc/self/clear_refs', 'w').write('5')
{work}
print(max(memory('VmHWM'), early_peak), memory('VmHWM') - before)
"""
    output = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, cwd=ROOT / "benchmarks"
    ).stdout
    return tuple(map(float, output.splitlines()[-1].split()))


def publish(name, header, rows, page="benchmarks"):
    """Print a table. With --write, also put it between its markers in docs/PAGE.md."""
    lines = [header, ["---"] * len(header), *rows]
    table = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
    print(table, end="\n\n", flush=True)
    if "--write" in sys.argv:
        path = ROOT / "docs" / f"{page}.md"
        pattern = re.compile(f"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
        text, found = pattern.subn(lambda match: f"{match[1]}{table}\n{match[2]}", path.read_text("utf-8"))
        if not found:
            raise SystemExit(f"{path} has no marker <!-- {name} -->")
        path.write_text(text, "utf-8")


def ratio(value):
    return f"{float(f'{value:.3g}'):,.10g}"


def publish_speeds(name, rows):
    """Each row is (work, our time, the baseline's name, its time)."""
    cells = [
        [work, duration(ours), peer, duration(theirs), ratio(theirs / ours)]
        for work, ours, peer, theirs in rows
    ]
    publish(name, ["work", "time", "baseline", "its time", "speed-up"], cells)


def publish_growth(name, cases, setup=""):
    """Each case is (work, code that makes the small input, the same for the large one, the call).

    Memory is the rise of the peak during the call, in a new process that has made one small call.
    """
    rows = []
    for work, small, large, call in cases:
        scopes = [{}, {}]
        for scope, code in zip(scopes, (small, large), strict=True):
            exec(f"{setup}\n{code}\ndef call(): return {call}", scope)
        times = [best_times(scope["call"])[0] for scope in scopes]
        release = "import ctypes; ctypes.CDLL(None).malloc_trim(0)"
        sizes = [
            peak_megabytes(call, f"{setup}\n{small}\n{call}\n{code}\n{release}")[1] for code in (small, large)
        ]
        growth = ratio(sizes[1] / sizes[0]) if sizes[0] >= 0.1 else "none to speak of"
        rows.append(
            [
                work,
                " → ".join(map(duration, times)),
                ratio(times[1] / times[0]),
                f"{sizes[0]:.1f} → {sizes[1]:.1f} MB",
                growth,
            ]
        )
    publish(name, ["work", "time", "ratio", "memory", "ratio"], rows)


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def wants(part):
    """Whether the command line names this part of a benchmark, or no part at all."""
    named = [word for word in sys.argv[1:] if not word.startswith("-")]
    return not named or part in named


def means_with_errors(rows, places):
    """Spell the mean of each column, or of a list of numbers, with its standard error."""
    columns = zip(*([row] if not hasattr(row, "__len__") else row for row in rows), strict=True)
    numbers = ([float(value) for value in column] for column in columns)
    pairs = ((statistics.fmean(values), statistics.stdev(values) / len(values) ** 0.5) for values in numbers)
    return [f"{mean:.{places}f} ± {error:.{places}f}" for mean, error in pairs]
