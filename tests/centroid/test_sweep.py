import json
import pickle
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from scipy import stats

import ascsample as asc
from ascsample.centroid.sources import source_of
from tests.conftest import ANY_LOCAL_PORT
from tests.released.surface import FIRST

GRID = {"d": [100, 1e6, 1e30], "k": 4, "sigma": [1, 2], "tol": 0.01, "rng": 5}
SLOW = {"d": list(range(3000, 3024)), "k": 4, "sigma": 2, "method": "full", "draws": 3000, "rng": 1}


def saved_points(path):
    return path.read_bytes().count(b"\n") - 1 if path.exists() else 0


def wait_for_points(path, count):
    deadline = time.monotonic() + 200
    while saved_points(path) < count:
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_the_table_covers_the_grid_in_order(tmp_path):
    table = asc.sweep(**GRID)
    assert [(row["d"], row["sigma"]) for row in table] == [
        (d, s) for d in (100, 10**6, 10**30) for s in (1, 2)
    ]
    assert abs(table["value"][3] - 34.17413) < 4 * table["stderr"][3]
    assert table.to_pandas()["d"].tolist() == table["d"].tolist()
    table.to_csv(tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text().splitlines()[-1].startswith(f"{10**30},4,2.0,100,gaussian")


def test_a_point_ignores_its_neighbours():
    assert asc.sweep(**GRID | {"d": 10**6, "sigma": 2.0}).rows[0] == asc.sweep(**GRID).rows[3]


def test_one_warning_for_a_whole_sweep():
    with pytest.warns(asc.UniformBiasWarning) as caught:
        asc.sweep([5, 500, 600], 4, 2, method="uniform", draws=4)
    assert len(caught) == 1


@pytest.mark.parametrize(
    "pool", [ThreadPoolExecutor, lambda size: ProcessPoolExecutor(size, get_context("spawn"))]
)
def test_an_executor_gives_the_same_table(pool):
    expected = asc.sweep(**GRID)
    with pool(2) as executor:
        assert asc.sweep(**GRID, executor=executor) == expected


def test_a_killed_run_resumes_to_the_same_table(tmp_path):
    path, expected = tmp_path / "run.jsonl", asc.sweep(**SLOW)
    code = f"import ascsample; ascsample.sweep(**{SLOW}, workers=1, checkpoint={str(path)!r})"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        wait_for_points(path, 2)
        process.kill()
    assert saved_points(path) < len(expected)
    assert asc.sweep(**SLOW, checkpoint=path) == expected
    assert saved_points(path) == len(expected)


@pytest.mark.parametrize("lost", [1, 2, 40, 200])
def test_a_torn_last_line_is_redone_and_the_stored_seed_is_used(tmp_path, lost):
    path, unseeded = tmp_path / "run.jsonl", GRID | {"rng": None}
    expected = asc.sweep(**unseeded, checkpoint=path)
    whole = path.read_bytes()
    path.write_bytes(whole[:-lost])
    assert asc.sweep(**unseeded, checkpoint=path) == expected
    assert path.read_bytes() == whole


@pytest.mark.parametrize(
    ("change", "edit", "message"),
    [
        ({"sigma": [1, 3]}, bytes, r"made with sigma=\[1.0, 2.0\], not \[1.0, 3.0\]"),
        ({"tol": 0.02}, bytes, "made with tol=0.01"),
        ({"rng": 6}, bytes, "another seed"),
        ({}, lambda content: b"my,thesis\n", "not written by a sweep"),
        ({}, lambda content: b"\xff\xfe\x00", "not written by a sweep"),
        ({}, lambda content: content.replace(b'"version": 1', b'"version": 2'), "format version 2"),
        ({}, lambda content: content.replace(b'"point": 1,', b'"point": 99,'), "damaged on line 3"),
    ],
)
def test_a_foreign_file_is_refused_and_left_alone(tmp_path, change, edit, message):
    path = tmp_path / "run.jsonl"
    asc.sweep(**GRID, checkpoint=path)
    path.write_bytes(content := edit(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        asc.sweep(**GRID | change, checkpoint=path)
    assert path.read_bytes() == content


def test_a_version_1_checkpoint_opens(tmp_path):
    path = shutil.copy(FIRST / "checkpoint.jsonl", tmp_path)
    stored = [json.loads(line)["value"] for line in (FIRST / "checkpoint.jsonl").read_text().splitlines()[1:]]
    table = asc.sweep(**GRID, checkpoint=path)
    assert table["value"][:4].tolist() == stored
    assert len(table) == 6


def test_a_bad_point_is_found_before_any_work(tmp_path):
    with pytest.raises(ValueError, match="k=4 and d=3"):
        asc.sweep([100, 3], 4, 2, checkpoint=tmp_path / "run.jsonl")
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore")
def test_dask_survives_a_lost_worker_and_serves_the_command(tmp_path, command):
    distributed = pytest.importorskip("distributed")
    path, expected, seen = tmp_path / "run.jsonl", asc.sweep(**SLOW), []
    options = {"n_workers": 2, "threads_per_worker": 1, **ANY_LOCAL_PORT}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        victim = cluster.workers[0].process.process

        def lose_a_worker():
            wait_for_points(path, 2)
            victim._process.kill()
            seen.append(saved_points(path))

        killer = threading.Thread(target=lose_a_worker)
        killer.start()
        table = asc.sweep(**SLOW, checkpoint=path, executor=client)
        killer.join()
        assert seen[0] < len(expected)
        assert not victim.is_alive()
        assert table == expected
        words = "highdim", "--sigma", "5", "--dims", "100,200", "--draws", "10"
        assert command.json(*words, "--scheduler", cluster.scheduler_address) == command.json(*words)


def test_a_log_spaced_d_is_rounded():
    assert asc.sweep(np.logspace(2, 3, 3), 4, 2, draws=32, rng=0)["d"].tolist() == [100, 316, 1000]


def test_points_give_what_a_grid_gives_and_resume(tmp_path):
    pandas = pytest.importorskip("pandas")
    rows = [{"d": 100, "k": 0.07 * 100}, {"d": 30, "k": 2, "noise": "laplace"}]
    options = {"sigma": 3, "draws": 64, "rng": 0}
    table = asc.sweep(points=rows, **options, checkpoint=tmp_path / "run")
    assert table.rows == asc.sweep(100, 7, **options).rows + asc.sweep(30, 2, noise="laplace", **options).rows
    assert asc.sweep(points=pandas.DataFrame(rows), **options, checkpoint=tmp_path / "run") == table
    with pytest.raises(ValueError, match="made with points="):
        asc.sweep(points=rows[::-1], **options, checkpoint=tmp_path / "run")


def test_points_may_set_their_own_options():
    with pytest.warns(asc.UniformBiasWarning):
        table = asc.sweep(50, 4, 2, points=[{"supports": 10}, {"supports": 1000}], method="uniform", rng=0)
    assert table["supports"].tolist() == [10, 1000]
    assert table["value"][0] < np.log(10) < table["value"][1]


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([], "at least one"),
        ([{"d": 9, "k": 1}, {"d": 9, "k": 2.5}], r"points\[1\]: k must be a whole number"),
        ([{"d": 9, "kk": 1}], "'kk' is no setting"),
        ([{"d": 9}], "needs k"),
        ([(9, 1)], "must be a dict"),
    ],
)
def test_bad_points_are_named(points, message):
    with pytest.raises((TypeError, ValueError), match=message):
        asc.sweep(points=points, sigma=1)


def test_an_array_given_to_a_scalar_function_points_to_sweep():
    with pytest.raises(TypeError, match="sigma must be a single value, got 2 of them; use sweep"):
        asc.generalization_capacity(100, 4, np.array([1, 2]))


@pytest.mark.skipif(not hasattr(stats, "Mixture"), reason="needs SciPy 1.15")
def test_a_mixture_of_scipys_newer_distributions_survives_the_way_to_a_worker():
    noise = stats.Mixture([stats.Normal(), stats.Normal(sigma=10)], weights=[0.8, 0.2])
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        table = asc.sweep(1000, 4, 1, 25, noise=noise, rng=0, executor=pool)
    built_in = asc.generalization_capacity(1000, 4, 1, 25, noise="mixture", rng=1)
    assert abs(table["value"][0] - built_in.value) < 4 * np.hypot(table["stderr"][0], built_in.stderr)


class Capped:
    def __init__(self, cap):
        self.cap = cap

    def __call__(self, residuals):
        return np.minimum(residuals**2, self.cap**2)


class Forgetful(Capped):
    def __reduce__(self):
        return Capped, (1000,)


class Copying(ThreadPoolExecutor):
    def submit(self, function, *arguments):
        return super().submit(function, *pickle.loads(pickle.dumps(arguments)))


def test_a_worker_proves_its_model_and_builds_its_tables_once(tmp_path):
    with Copying(1) as pool:
        with pytest.raises(ValueError, match="gives other values than here"):
            asc.sweep(50, 4, 2, loss=Forgetful(3), executor=pool, checkpoint=tmp_path / "run.jsonl")
        assert saved_points(tmp_path / "run.jsonl") == 0
        source_of.cache_clear()
        asc.sweep(points=[{"tol": 0.1}, {"tol": 0.2}], d=50, k=4, sigma=2, loss=Capped(3), executor=pool)
    assert source_of.cache_info().misses == 1


def test_a_checkpoint_tells_losses_apart_that_differ_only_far_out(tmp_path):
    def run(cap):
        return asc.sweep(50, 4, 2, loss=Capped(cap), tol=0.1, rng=0, checkpoint=tmp_path / "run.jsonl")

    assert run(3) == run(3)
    with pytest.raises(ValueError, match="another loss or distribution of the same name"):
        run(1000)
