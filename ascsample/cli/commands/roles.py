"""`ascsample roles`: mine roles from users' permissions."""

import argparse
from pathlib import Path

import numpy as np

from ..._core.results import Table
from ...structure.roles import RoleSelection, select_roles
from .. import common, measured, permissions
from ..common import whole_number
from ..reading import add_permission_flags

_FILES = ("roles.csv", "user_roles.csv", "unexplained.csv")
_SHOWN_PERMISSIONS = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a 0/1 table of users by permissions, or a list of pairs"
    )
    parser.add_argument("--max-roles", type=whole_number, metavar="K", help="default 10 to 40, as needed")
    parser.add_argument(
        "--max-per-user", type=whole_number, default=2, metavar="M", help="roles a user (default 2)"
    )
    parser.add_argument(
        "--restarts", type=whole_number, default=2, help="fits to take the best of (default 2)"
    )
    parser.add_argument(
        "--splits", type=whole_number, default=6, help="halvings of the permissions (default 6)"
    )
    common.add_output_flags(
        parser,
        "the roles, each user's roles and what they leave unexplained",
        "capacity against the number of roles",
        folder=True,
    )
    common.add_run_flags(parser)
    add_permission_flags(parser)


def _tables(selection: RoleSelection, data: permissions.Permissions) -> list[Table]:
    grants = tuple((int(role), data.names[name]) for role, name in np.argwhere(selection.model.roles))
    holders = tuple((data.users[user], int(role)) for user, role in np.argwhere(selection.assignments))
    gaps = selection.model.unexplained(data.matrix).sorted_indices().tocoo()
    entries = zip(gaps.row, gaps.col, gaps.data, strict=True)
    unexplained = tuple(
        (data.users[user], data.names[name], "extra" if sign > 0 else "lacking")
        for user, name, sign in entries
    )
    return [
        Table(("role", "permission"), grants),
        Table(("user", "role"), holders),
        Table(("user", "permission", "kind"), unexplained),
    ]


def _role_lines(selection: RoleSelection, names: list[str]) -> list[str]:
    lines = []
    for number, (role, holders) in enumerate(
        zip(selection.model.roles, selection.assignments.sum(axis=0), strict=True)
    ):
        granted = [common.printable(names[place]) for place in np.flatnonzero(role)]
        shown = ", ".join(granted[:_SHOWN_PERMISSIONS] + ["…"] * (len(granted) > _SHOWN_PERMISSIONS))
        lines.append(f"role {number}: {holders} users, {len(granted)} permissions{shown and f' ({shown})'}")
    return lines


def run(arguments: argparse.Namespace) -> None:
    paths: list[Path] = [arguments.out / name for name in _FILES] if arguments.out else []
    common.prepare_outputs([*paths, arguments.plot], [arguments.file, arguments.samples])
    data = permissions.read_permissions(arguments.file, arguments)
    options = {
        name: getattr(arguments, name)
        for name in ("max_roles", "max_per_user", "restarts", "splits", "workers")
    }
    selection = select_roles(data.matrix, **options, rng=arguments.seed, progress=True)
    tables = _tables(selection, data)
    for path, table in zip(paths, tables, strict=False):
        table.to_csv(path)
    extra = sum(row[2] == "extra" for row in tables[2].rows)
    lines = [
        f"{len(data.users)} users, {len(data.names)} permissions and {data.matrix.sum():.0f} grants, from "
        f"{data.lines[0]}",
        *data.lines[1:],
        *measured.selection_text(selection),
        *_role_lines(selection, data.names),
        f"unexplained: {extra} grants beyond the users' roles, and {len(tables[2]) - extra} that their "
        "roles have and they lack",
    ]
    if not paths:
        lines.append("--out FOLDER writes the roles, each user's roles and the unexplained grants")
    result = measured.selection_data(selection) | {"noise": selection.model.noise}
    result |= {Path(name).stem: list(table) for name, table in zip(_FILES, tables, strict=True)}
    files = [*paths, *measured.save_selection_plot(selection, arguments.plot)]
    common.report(arguments, "\n".join(lines), result, files, data.notes)
