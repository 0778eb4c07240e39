"""Files that are easily misread, and random tables saved in all the ways that people save them."""

import argparse
import csv
import gzip
import io
import tracemalloc
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from ascsample.cli import permissions
from ascsample.cli.reading import FileOptions, add_permission_flags, formats, text
from ascsample.cli.reading.source import read_sheet

FILES = Path(__file__).parents[1] / "data" / "files"
PONDS = pd.read_csv(FILES / "table.csv.gz")


def read(name, **options):
    return read_sheet(str(FILES / name), FileOptions(**options))


def grants(path, *flags):
    add_permission_flags(parser := argparse.ArgumentParser())
    found = permissions.read_permissions(str(path), parser.parse_args(flags))
    return {
        (found.users[user], found.names[name]) for user, name in zip(*found.matrix.nonzero(), strict=True)
    }


@pytest.mark.parametrize(
    "name", ["units_row.csv", "small.arff", "commented.arff", "table.csv.gz", "r_blank_last.tsv"]
)
def test_pond_tables(name, command):
    table = read(name).numbers(missing_ok=True)
    expected = PONDS[table.names].to_numpy(copy=True)
    if name == "r_blank_last.tsv":
        expected[3, 2] = np.nan
    assert table.names == ["temp", "ph", "nitrate"]
    assert_array_equal(table.values, expected)
    assert command.json("select", FILES / name, "--target", "group")["selected"] == ["temp"]
    assert ("skipped row 2" in command.err) == (name == "units_row.csv")


@pytest.mark.parametrize("name", ["p.parquet", "p.csv.bz2", "p.csv.xz", "p.csv.zip"])
def test_other_formats(name, tmp_path):
    (PONDS.to_parquet if "parquet" in name else PONDS.to_csv)(tmp_path / name, index=False)
    sheet = read(tmp_path / name)
    assert_array_equal(sheet.numbers().values, PONDS.iloc[:, :3])
    assert sheet.labels("group")[0].tolist() == PONDS["group"].tolist()


def test_lists_of_permissions(tmp_path):
    listed = grants(FILES / "multi_value.csv")
    pd.read_csv(FILES / "multi_value.csv").assign(remark="checked").to_csv(tmp_path / "more.csv", index=False)
    assert listed == grants(FILES / "user_lines.txt") == grants(tmp_path / "more.csv")
    assert (len(listed), *(len(set(side)) for side in zip(*listed, strict=True))) == (54, 18, 6)
    assert len(grants(FILES / "multi_value.csv", "--layout", "pairs")) == 18


def test_a_space_in_a_users_name_is_not_taken_for_the_delimiter(tmp_path):
    lists = {"Ann Lee": ["a", "b"], "Bo Li": ["a"], "Cy Wu": ["a", "b", "c"], "Di Ng": ["b", "c", "d", "e"]}
    (path := tmp_path / "lists").write_text(
        "\n".join(",".join([user, *each]) for user, each in lists.items())
    )
    with pytest.raises(ValueError, match=r"row 1, column 'x1': 'Lee,a,b' .* --delimiter"):
        grants(path)
    assert grants(path, "--delimiter", ",") == {(user, name) for user in lists for name in lists[user]}


@pytest.mark.parametrize(
    "content",
    ["ann a b c\nbo a\ncy b c\n", "Access,,,\nuser,a,b,c\nann,x,x,x\nbo,x,,\ncy,,x,x\nTotal,2,2,2\n"],
)
def test_lists_between_spaces_and_ticks_under_a_title(content, tmp_path):
    (path := tmp_path / "grants").write_text(content)
    lists = {"ann": "abc", "bo": "a", "cy": "bc"}
    assert grants(path) == {(user, name) for user in lists for name in lists[user]}


def test_workbooks():
    with pytest.raises(ValueError, match="row 2, column 'b': '1,025' may have a decimal mark"):
        read("text_comma.xlsx").numbers()
    assert read("text_comma.xlsx", decimal=",").numbers().values[0].tolist() == [0.13, 1.025]
    visible = read("hidden_sheet.xlsx").numbers()
    assert (visible.names, len(visible.values)) == (["a", "b"], 12)
    with pytest.raises(
        ValueError, match="row 2, column 'c' holds a formula that was saved without its value"
    ):
        read("formulas.xlsx").numbers()
    assert read("formulas.xlsx", ignore=["c"]).numbers().names == ["a", "b"]


def test_a_last_row_is_dropped_only_if_it_sums_up(tmp_path):
    sheet = read("row_named_sum.csv")
    assert len(sheet.numbers().values) == 7
    assert sheet.notes[0].startswith("kept row 8")
    (path := tmp_path / "sum.csv").write_text(
        (FILES / "row_named_sum.csv").read_text().replace("1.2,2.2", "11,13.5")
    )
    assert len(read(path).numbers().values) == 6
    assert len(read(path, skip_footer=0).numbers().values) == 7


def test_one_column_of_decimal_commas():
    table = read("one_column.csv").numbers()
    assert (table.names, table.values.ravel().tolist()) == (["v"], [1.5, 2.5, 3.5, 4.25])
    assert read("one_column.csv", delimiter=",", skip_rows=1).numbers().values.shape == (4, 2)


def test_expression_tables(command):
    words = "select", FILES / "genes_in_rows.tsv", "--target", "group"
    assert "--transpose" in command.refusal(*words)
    result = command.json(*words, "--transpose")
    assert (result["rows"], len(result["ranking"]), sorted(result["selected"])) == (
        20,
        40,
        ["p0_at", "p1_at", "p2_at"],
    )
    assert read("series_matrix.txt", comment="!").numbers().values.shape == (40, 20)
    assert read("series_matrix.txt", skip_rows=8, skip_footer=1, transpose=True).numbers().values.shape == (
        20,
        40,
    )
    assert read("series_matrix.txt").numbers().values.shape == (40, 20)


def test_a_nul_is_placed_and_an_encoding_can_be_named(tmp_path):
    with pytest.raises(ValueError, match="row 2 holds a NUL"):
        grants(FILES / "nul_in_text.csv")
    (path := tmp_path / "ru.csv").write_bytes("рост,вес\n1.5,2\n3,4\n".encode("cp1251"))
    assert read(path, encoding="cp1251").names == ["рост", "вес"]
    with pytest.raises(ValueError, match="unknown encoding"):
        read(path, encoding="russian")


def test_a_file_that_unpacks_past_the_limit_is_refused_in_little_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 2 * 10**8)
    (path := tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2**22) * 10_000)
    tracemalloc.start()
    with pytest.raises(ValueError, match="unpacks to more than the limit"):
        read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < formats.MAX_BYTES / 2


def test_rows_with_missing_values_can_be_dropped(command):
    words = "clusters", FILES / "r_blank_last.tsv", "--out", "labels.csv"
    assert "row 5, column 'nitrate': a value is missing; --drop-missing" in command.refusal(*words)
    assert "19 rows" in command.text(*words, "--drop-missing")
    assert "left out 1 of 20 rows" in command.err
    assert pd.read_csv("labels.csv")["row"][:4].tolist() == [1, 23, 31, 40]


def sheet_of(folder, content, **options):
    (path := folder / "table").write_bytes(content.encode() if isinstance(content, str) else content)
    return read(path, **options)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a b\n1,5 2,25\n3,5 4,75\n", {"a": [1.5, 3.5], "b": [2.25, 4.75]}),
        ("a   b\n1,200.5   2\n3,400.5   4\n", {"a": [1200.5, 3400.5], "b": [2, 4]}),
        ("k,a,b\n,-,-\nr,1,2\ns,3,4\nt,5,7\n", {"a": [1, 3, 5], "b": [2, 4, 7]}),
        (
            "Source,Our survey,,,,,\nland,code,2001,2002,2003,2004,\nPeru,PE,1.5,2,5,1,\nMali,ML,3,9,4,2,\n",
            {"2001": [1.5, 3], "2002": [2, 9], "2003": [5, 4], "2004": [1, 2]},
        ),
        ("Results\na\n1.5\n2\n", {"a": [1.5, 2]}),
        ("a\n1.200,5\n3.400,25\n", {"a": [1200.5, 3400.25]}),
        ("a\tb\n1,5\t1.234\n2\t3.456\n3\t1.000\n", {"a": [1.5, 2, 3], "b": [1234, 3456, 1000]}),
        ('a, k\n1.5, "x\ny"\n2, "x, y"\n3, "x\ny"\n', {"a": [1.5, 2, 3]}),
        ("# a remark\n" * 100 + "a,b\n1,2\n3,4.5\n", {"a": [1, 3], "b": [2, 4.5]}),
        ("a,b\nr,1,2\ns,3,4\na,b\nt,5,6\nu,7,8\n", {"a": [1, 3, 5, 7], "b": [2, 4, 6, 8]}),
        ("k,2001,2002\nr,1.5,2\ns,3,5\nTotal,4.5,7\nMean,2.25,3.5\n", {"2001": [1.5, 3], "2002": [2, 5]}),
    ],
)
def test_layouts_that_mislead(content, expected, tmp_path):
    table = sheet_of(tmp_path, content).numbers()
    assert dict(zip(table.names, table.values.T.tolist(), strict=True)) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("row", ["x|x", "$-1.5|$-2.5", "?|?"])
def test_tables_of_signs_keep_their_encoding(row, encoding, tmp_path):
    sheet = sheet_of(tmp_path, ("ÄÖÜ|m²\n" + f"{row}\n" * 5).encode(encoding), header="yes")
    assert (sheet.names, sheet.grid.rows()[-1]) == (["ÄÖÜ", "m²"], row.split("|"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("header", ["dose (µg);temp °C", "Preis €;mean ± sd", "a;Café", "‰;½"])
def test_a_few_signs_in_a_header_are_kept(header, encoding, tmp_path):
    sheet = sheet_of(tmp_path, f"{header}\n1.5;2\n3;4\n".encode(encoding))
    assert sheet.names == header.split(";")
    assert any("Windows-1252" in note for note in sheet.notes) == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_in_the_last_row(encoding, tmp_path):
    sheet = sheet_of(tmp_path, ("a,town\n" + "1.5,Ulm\n" * 50_000 + "2,Zürich\n").encode(encoding))
    assert sheet.texts("town")[-1] == "Zürich"


def test_other_encodings_do_not_pass_for_utf_16(tmp_path):
    with pytest.raises(ValueError, match="name its --encoding"):
        sheet_of(tmp_path, "高さ,重さ\n1.5,2\n3,4\n".encode("shift_jis"))


def test_unsaved_formulas_at_the_edges(tmp_path):
    def book(*rows):
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(content := io.BytesIO())
        return sheet_of(tmp_path, content.getvalue())

    with_total = book(["k", "a"], ["r", 1.5], ["s", 2], ["Total", "=SUM(B2:B3)"])
    assert with_total.numbers().values.tolist() == [[1.5], [2]]
    with pytest.raises(ValueError, match="row 1, column 'x2' holds a formula"):
        book([1.5, 2, "=A1"], [3, 4, "=A2"]).numbers()


def test_typed_numbers_say_nothing_of_the_decimal_mark_in_text(tmp_path):
    pd.DataFrame({"a": [0.13, 0.5], "b": ["1,025", "2"]}).to_parquet(path := tmp_path / "t.parquet")
    with pytest.raises(ValueError, match="row 1, column 'b': '1,025' may have"):
        read(path).numbers()
    assert read(path, decimal=",").numbers().values.tolist() == [[0.13, 1.025], [0.5, 2]]


def test_a_text_of_many_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", 256)
    values = np.random.default_rng(0).normal(size=(300, 2))
    lines = [f'{a!r};{b!r};"x\ny"'.replace(".", ",") for a, b in values.tolist()]
    content = "\n".join(["Title", "a;b;k", *lines[:200], "# a remark", "", *lines[200:]])
    sheet = sheet_of(tmp_path, content)
    assert_array_equal(sheet.numbers().values, values)
    assert sheet.grid.lines[[0, 199, 200, -1]].tolist() == [3, 202, 205, 304]
    with pytest.raises(ValueError, match="a quotation mark is never closed"):
        sheet_of(tmp_path, 'a,b\n1,"2\n' + "3,4\n" * 300)


WAYS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from([",", ";", "\t", "xlsx"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
        "line_end": st.sampled_from(["\n", "\r\n"]),
        "title": st.sampled_from([None, "Results of May", "Messwerte für März"]),
        "empty_rows": st.booleans(),
        "case": st.sampled_from([str, str.upper, str.lower]),
    }
)


def save(path, header, rows, *, delimiter, encoding, line_end, title, empty_rows, case):
    rows = [list(map(case, header)), *rows]
    if empty_rows:
        rows = [
            each for number, row in enumerate(rows) for each in [row, *[[""] * len(row), []][: number % 3]]
        ]
    rows = [[title], [], *rows] if title else rows
    if delimiter == "xlsx":
        pd.DataFrame([dict(enumerate(row)) for row in rows]).to_excel(
            content := io.BytesIO(), header=False, index=False
        )
        path.write_bytes(content.getvalue())
        return str(path)
    if delimiter == ";":
        rows = [
            [repr(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row]
            for row in rows
        ]
    csv.writer(lines := io.StringIO(), delimiter=delimiter, lineterminator=line_end).writerows(rows)
    path.write_bytes(lines.getvalue().encode(encoding))
    return str(path)


@given(ways=WAYS, seed=st.integers(0, 999), rows=st.integers(3, 40), columns=st.integers(1, 4))
def test_random_tables_come_back(tmp_path_factory, ways, seed, rows, columns):
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=(rows, columns)) * 10.0 ** rng.integers(-1, 4, columns)).round(
        rng.choice([2, 5])
    )
    kinds = rng.choice(["Käfer", "Fliege, groß"], rows).tolist()
    header = [*["Größe", "Café", "poids (µg)", "x1"][:columns], "Art"]
    if ways["encoding"] == "cp1252":
        header = [name.replace("µ", "m") for name in header]  # its capital is Greek
    cells = [[*row, kind] for row, kind in zip(values.tolist(), kinds, strict=True)]
    sheet = read_sheet(save(tmp_path_factory.mktemp("t") / "table", header, cells, **ways), FileOptions())
    table = sheet.numbers()
    assert table.names == list(map(ways["case"], header[:-1]))
    assert_array_equal(table.values, values)
    assert sheet.labels(sheet.find("art"))[0].tolist() == kinds


@given(ways=WAYS, seed=st.integers(0, 999))
def test_random_grants_come_back(tmp_path_factory, ways, seed):
    is_granted = np.random.default_rng(seed).random((6, 5)) < 0.6
    pairs = [[f"Jörg {user}", f"Tür {door}"] for user, door in np.argwhere(is_granted)]
    assert grants(
        save(tmp_path_factory.mktemp("g") / "grants", ["User", "Permission"], pairs, **ways)
    ) == set(map(tuple, pairs))
