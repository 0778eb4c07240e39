import json
import os
import signal

# The tests run side by side, and the threads of BLAS would only wait for one another.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import matplotlib
import pytest
from hypothesis import settings

from ascsample.cli import main

# A background job starts with Ctrl-C ignored, and the tests that send it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")
# Even without a dashboard, Dask's scheduler takes port 8787, which a test beside this one may hold.
ANY_LOCAL_PORT = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


class Command:
    """Runs `ascsample` in this process, inside a scratch folder."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *words):
        status = main([str(word) for word in words])
        self.out, self.err = self._capsys.readouterr()
        return status

    def text(self, *words):
        assert self(*words) == 0, self.err
        return self.out

    def json(self, *words):
        return json.loads(self.text(*words, "--json"))

    def refusal(self, *words):
        assert self(*words) == 2
        assert self.out == ""
        (line,) = self.err.splitlines()
        return line


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)
