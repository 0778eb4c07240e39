import csv
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ascsample.cli.common import whole_numbers
from tests.conftest import ANY_LOCAL_PORT

SCRIPT = Path(__file__).parents[2] / "run_highdim.py"
QUICK = "highdim", "--draws", "20", "--supports", "500"


def test_the_main_job_draws_figure_2(tmp_path):
    done = subprocess.run(
        [sys.executable, SCRIPT, "--sigma", "2"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "fit: y = " in done.stdout
    assert done.stderr.count("biased") == 1
    assert "40/40" in done.stderr
    folder = tmp_path / "figures"
    assert (folder / "figure2.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "figure2.pdf").read_bytes().startswith(b"%PDF")
    rows = list(csv.DictReader((folder / "figure2.csv").read_text().splitlines()))
    assert [int(row["d"]) for row in rows] == list(range(500, 20_001, 500))
    assert abs(float(rows[19]["true_capacity"]) - 29.572526) < 4 * float(rows[19]["true_stderr"])
    tent = [
        float(row["true_capacity"])
        for row in csv.DictReader((folder / "figure2_true.csv").read_text().splitlines())
    ]
    assert tent[0] == 0
    assert tent[-1] < 0.1
    assert 34.17 < max(tent) < 34.4


def test_several_sigmas_and_huge_dimensions(command):
    result = command.json(*QUICK, "--sigma", "1", "2.5", "--dims", "1e3:1e30:log4", "--out", "a/b")
    assert [point["d"] for point in result["results"][0]["points"]] == [10**3, 10**12, 10**21, 10**30]
    assert 1e21 < result["results"][0]["peak"]["d"] < 1e23
    assert {Path(file).name for file in result["files"]} >= {"figure1.png", "capacity_sigma2.5.pdf"}
    assert all(Path(file).stat().st_size for file in result["files"])


def test_too_few_points_are_plotted_without_a_fit(command):
    assert "no fit: it needs at least 4" in command.text(*QUICK, "--dims", "50", "60", "--sigma", "5")
    assert Path("figures/capacity_sigma5.png").exists()


def test_a_checkpoint_resumes_and_refuses_other_settings(command):
    words = *QUICK, "--sigma", "5", "--dims", "50,60", "--checkpoint", "run.jsonl"
    assert command.json(*words) == command.json(*words)
    assert "made with k=[4]" in command.refusal(*words, "--k", "3")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1e23", [10**23]),
        ("5,1_000, 2.5e3", [5, 1000, 2500]),
        ("500:2000:500,7", [500, 1000, 1500, 2000, 7]),
        ("1e2:1e100:log3", [100, 10**51, 10**100]),
        ("1:3:log9", [1, 2, 3]),
    ],
)
def test_spellings_of_dimensions(text, values):
    assert whole_numbers(text) == values


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--k 600", "k=600 and d=500"),
        ("--sigma 2 -1", "sigma must be positive, got -1"),
        ("--sigma nan", "sigma must be a finite number"),
        ("--dims 500.5", "500.5 is not a whole number"),
        ("--dims 10,000", "without commas"),
        ("--dims 1e101", "between 1 and 1e+100"),
        ("--dims 1:1e12:1", "limit is 100000"),
        ("--dims 9:5:1", "START"),
        ("--dims 1e9 --method full", "at most 1e+07"),
        ("--supports 1e12", "supports must be between"),
        ("--draws 0", "draws must be between"),
        ("--seed -1", "negative"),
        ("--workers 0", "workers must be positive"),
        ("--out taken/figures", "cannot write to the folder taken/figures"),
        ("--checkpoint .", "it is a folder"),
        ("--sig 2", "unrecognized"),
    ],
)
def test_bad_input_gets_one_line(command, words, message):
    Path("taken").touch()
    assert message in command.refusal("highdim", *words.split())


def test_an_absent_scheduler_gets_one_line(command):
    pytest.importorskip("distributed")
    with socket.socket() as ours:  # bound and not listening, so that connections are refused
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert f"cannot reach a Dask scheduler at {address}" in command.refusal(
            *QUICK, "--scheduler", address
        )


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_a_run_that_would_take_days(tmp_path):
    words = [sys.executable, SCRIPT, "--draws", "2e4", "--supports", "1e8"]
    with subprocess.Popen(words, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert "biased" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        rest = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert "interrupted" in rest
    assert "Traceback" not in rest


def test_capacity_prints_one_value(command):
    (line,) = command.text("capacity", "--d", "1e9", "--k", "4", "--sigma", "2").splitlines()
    assert line.startswith("22.36")
    assert command.json("capacity", "--d", "1e9", "--sigma", "2")["beta"] == 12.5


def test_help_and_a_missing_command(command):
    assert "highdim" in command.text("--help")
    assert "name a command" in command.refusal()
    assert "NAME must be one of" in command.refusal("figures", "figure9")


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdout")
@pytest.mark.parametrize("is_pipe", [True, False])
def test_a_table_can_go_to_standard_output(tmp_path, is_pipe):
    (tmp_path / "in.csv").write_text("a,b,c\n" + "".join(f"{i % 5},{i % 3},{i % 7}\n" for i in range(12)))
    words = [sys.executable, "-m", "ascsample", "rank", "in.csv", "--out", "/dev/stdout"]
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as file:
        done = subprocess.run(words, cwd=tmp_path, stdout=subprocess.PIPE if is_pipe else file, text=True)
    lines = (log.read_text() + (done.stdout or "")).splitlines()
    assert (done.returncode, lines[:2], len(lines)) == (0, ["earlier", "a,b,c"], 14)


def test_a_bar_says_once_that_the_compiler_is_at_work():
    code = """
import numba
from ascsample._core.notices import progress_bar
with progress_bar(True, 1, "point"):
    numba.njit(lambda: 1)(), numba.njit(lambda: 2)()
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr.count(b"compiling") == 1


def test_a_lost_scheduler_gets_one_line_and_the_checkpoint_resumes(command):
    distributed = pytest.importorskip("distributed")
    words = ["highdim", "--sigma", "5", "--dims", "50:2000:50", "--checkpoint", "run.jsonl"]
    local = {"processes": False, "protocol": "tcp", **ANY_LOCAL_PORT}
    impatient = pytest.importorskip("dask").config.set({"distributed.comm.timeouts.connect": "2s"})
    with impatient, distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        line = [sys.executable, "-m", "ascsample", *words, "--scheduler", cluster.scheduler_address]
        process = subprocess.Popen(line, stderr=subprocess.PIPE, text=True)
        while process.poll() is None and not (
            Path("run.jsonl").exists() and "point" in Path("run.jsonl").read_text()
        ):
            time.sleep(0.01)
        cluster.sync(cluster.scheduler.close)
    errors = process.communicate(timeout=120)[1]
    assert process.returncode == 2
    assert "Traceback" not in errors
    assert errors.splitlines()[-1].endswith("the same command resumes from run.jsonl")
    assert len(command.json(*words)["results"][0]["points"]) == 40
    assert "40/40" not in command.err
