"""Whatever worked with a release keeps working: its programs, its command lines and its pickles."""

import io
import json
import pickle
import subprocess
import sys

import matplotlib.pyplot as plt
import pytest
from numpy.testing import assert_allclose

import ascsample as asc
from tests.released import surface, sweeps

RELEASES = sorted(path.parent for path in surface.RECORDS.glob("*/surface.json"))
PROMISED = json.loads((surface.LATEST / "surface.json").read_text())
# The changelog has an upgrade step for each of these.
ANNOUNCED = {
    "CapacitySelector": ["the default of score_func changed"],
    "forecast": ["the default of top changed"],
    "select_clusters": ["the default of max_clusters changed"],
    "select_roles": ["the default of max_roles changed"],
}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def recorded(release):
    return json.loads((release / "surface.json").read_text())


@pytest.fixture
def stored(release):
    return pickle.loads((release / "results.pickle").read_bytes())


@pytest.fixture(scope="module")
def fresh():
    return surface.results()


def broken_calls(old, new):
    """Say how a call written for the parameters `old` could fail with `new`."""
    defaults = {name: default for name, _, default in new}
    positional = [[name for name, kind, _ in each if kind == "POSITIONAL_OR_KEYWORD"] for each in (old, new)]
    faults = [f"{name} is gone" for name, _, _ in old if name not in defaults]
    if positional[1][: len(positional[0])] != positional[0]:
        faults.append("the order changed")
    faults += [
        f"the default of {name} changed"
        for name, _, default in old
        if default is not None and defaults.get(name, default) != default
    ]
    added = [(name, kind, default) for name, kind, default in new if name not in {row[0] for row in old}]
    required = [name for name, kind, default in added if default is None and not kind.startswith("VAR_")]
    return faults + [f"{name} is new and required" for name in required]


def test_names_signatures_and_attributes(fresh):
    assert set(PROMISED["names"]) <= set(asc.__all__)
    faults = {}
    for name, old in PROMISED["signatures"].items():
        holder, _, member = name.rpartition(".")
        function = getattr(fresh[holder] if holder else asc, member)
        faults[name] = broken_calls(old, surface.parameters(function))
    assert {name: found for name, found in faults.items() if found} == ANNOUNCED
    for name, fields in PROMISED["attributes"].items():
        assert [field for field in fields if not hasattr(fresh[name], field)] == []


@pytest.mark.parametrize("name", PROMISED["commands"])
def test_flags_json_keys_and_output_files(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new, old = surface.command_surface(name), PROMISED["commands"][name]
    assert set(old["flags"]) <= set(new["flags"])
    assert set(old["json"]) <= set(new["json"])
    for path, columns in old["files"].items():
        assert new["files"][path][: len(columns)] == columns


def test_pickles_open_whole(recorded, stored, fresh):
    for name, result in stored.items():
        assert type(result) is type(fresh[name])
        assert [field for field in getattr(fresh[name], "__dict__", ()) if not hasattr(result, field)] == []
        # A field that was added since is shown last, and a selector shows the score that was its default.
        shown = " ".join(repr(result).split()).replace("score_func='rank', ", "")
        assert shown.startswith(" ".join(recorded["reprs"][name].split())[:-1])


def test_stored_distributions_and_models_still_work(recorded, stored):
    for name, value in surface.behaviour(stored).items():
        assert_allclose(value, recorded["behaviour"][name], rtol=1e-9, atol=1e-12, err_msg=name)
    for result in stored.values():
        if hasattr(result, "plot"):
            assert result.plot() is not None
            plt.close("all")


def test_a_pickle_opens_in_a_process_that_has_imported_nothing():
    code = "import pickle, sys; assert pickle.load(sys.stdin.buffer).k_"
    selector = b"\x80\x02cascsample.models.features.selector\nCapacitySelector\n)\x81}Vk_\nK\x07sb."
    subprocess.run([sys.executable, "-c", code], input=selector, check=True)


def test_new_pickles_name_only_the_package(fresh):
    modules = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    copies = Recorder(io.BytesIO(pickle.dumps(fresh))).load()
    assert {module for module in modules if module.startswith("ascsample")} == {"ascsample"}
    assert list(map(repr, copies.values())) == list(map(repr, fresh.values()))


@pytest.mark.filterwarnings("ignore:the best β")
@pytest.mark.parametrize("commit", ["99c40af", "5903fc8"])
@pytest.mark.parametrize("name", sweeps.SWEEPS)
def test_checkpoints_resume_with_the_same_seeds(name, commit, tmp_path):
    header, *lines = (surface.RECORDS / commit / f"sweep_{name}.jsonl").read_text().splitlines(keepends=True)
    values = {record["point"]: record["value"] for record in map(json.loads, lines)}
    path = tmp_path / "run.jsonl"
    path.write_text(header + lines[0])
    table = asc.sweep(**sweeps.SWEEPS[name], **sweeps.SHARED, checkpoint=path)
    assert_allclose(table["value"], [values[point] for point in range(len(table))], rtol=1e-9)
    assert table["value"].min() > 0
