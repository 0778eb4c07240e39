"""`ascsample figures`."""

import argparse
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from .. import _checks
from .._files import prepare_folder
from ..centroid.uniform import UniformBiasWarning
from . import channel, common, table


def _paper_figure(sigma: float) -> Callable[[Path, argparse.Namespace], list[Path]]:
    def draw(folder: Path, arguments: argparse.Namespace) -> list[Path]:
        from ..experiments.highdim import PAPER_DIMS, run_studies
        from ..experiments.highdim_figure import save_study

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UniformBiasWarning)  # the figure is about that bias
            (study,) = run_studies([sigma], list(PAPER_DIMS), rng=arguments.seed, workers=arguments.workers)
        return save_study(study, folder)

    return draw


def _capacity_map(folder: Path, arguments: argparse.Namespace) -> list[Path]:
    from ..experiments.capacity_map import save_capacity_map

    return save_capacity_map(folder, rng=arguments.seed, workers=arguments.workers)


def _with_defaults(command: ModuleType) -> Callable[[Path, argparse.Namespace], list[Path]]:
    """Draw what another subcommand draws when it is given no flags."""

    def draw(folder: Path, arguments: argparse.Namespace) -> list[Path]:
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        defaults = parser.parse_args([], argparse.Namespace(seed=arguments.seed, workers=arguments.workers))
        files: list[Path] = command.save(command.compute(defaults), defaults, folder)
        return files

    return draw


FIGURES = {
    "figure1": _paper_figure(1.0),
    "figure2": _paper_figure(2.0),
    "capacity_map": _capacity_map,
    "table1": _with_defaults(table),
    "channel": _with_defaults(channel),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(FIGURES)} (default all)")
    common.add_folder_flag(parser)
    common.add_run_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    names = [_checks.choice("NAME", name, FIGURES) for name in arguments.names or FIGURES]
    folder, files = prepare_folder(arguments.out), []
    for name in names:
        print(f"drawing {name}", file=sys.stderr)
        files += FIGURES[name](folder, arguments)
    common.report(arguments, "", {}, files)
