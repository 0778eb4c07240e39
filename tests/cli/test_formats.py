"""Small made-up files, each of which stands for a way to misread a format."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from ascsample.cli.reading import FileOptions, cells
from ascsample.cli.reading.numbers import plain_numbers
from ascsample.cli.reading.source import read_sheet

FILES = Path(__file__).parents[1] / "data" / "files"
with zipfile.ZipFile(FILES / "mac.zip") as archive:
    CLEAN = pd.read_csv(archive.open("plain.csv"))
ARFF = "quoted_later", "accent", "dquoted_name", "sparse", "utf16"
PARQUET = "index_level", "multiindex", "index_also_column"


def assert_is_clean(path):
    sheet = read_sheet(str(path), FileOptions(), ["label"])
    table = sheet.numbers(without=["label"], categorical=())
    assert [name[-1] for name in table.names] == ["a", "b", "c"]
    order, clean = table.values[:, 0].argsort(), CLEAN.sort_values("a")
    assert_array_equal(table.values[order], clean[["a", "b", "c"]])
    assert_array_equal(pd.factorize(sheet.labels("label")[0][order])[0], pd.factorize(clean["label"])[0])


@pytest.mark.parametrize(
    "name",
    [
        *(f"{name}.arff" for name in ARFF),
        *(f"{name}.parquet" for name in PARQUET),
        *("t.parquet.gz", "mac.zip", "folder.zip", "far_style.xlsx"),
    ],
)
def test_valid_files_give_the_clean_table(name):
    assert_is_clean(FILES / name)


@pytest.mark.parametrize("name", ["t.parquet.gzip", "t.pq", "t.parquet.zst", "t"])
def test_parquet_is_known_by_its_content(name, tmp_path):
    CLEAN.to_parquet(tmp_path / name)
    assert_is_clean(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("extra_cell.arff", "row 14 does not have one cell"),
        ("short_row.arff", "row 14 does not have one cell"),
        ("undersized_formulas.xlsx", "saved without its value"),
    ],
)
def test_damaged_files_are_refused(name, cause, command):
    assert cause in command.refusal("select", FILES / name, "--target", "label")


@pytest.mark.parametrize("name", ["yes_none.csv", "yes_blank.csv"])
def test_a_yes_beside_nothing_is_a_feature(name, command):
    found = command.json("select", FILES / name, "--target", "y")
    assert (found["rows"], found["selected"]) == (60, ["flag"])


@pytest.mark.parametrize("header", ["a\tb\tc\tlabel", "dose a\tb\tlog c\tlabel"])
@pytest.mark.parametrize("decimal", ".,")
def test_a_header_with_tabs_above_rows_with_spaces(header, decimal, tmp_path):
    rows = CLEAN.to_csv(sep=" ", header=False, index=False, decimal=decimal)
    (tmp_path / "t.txt").write_text(f"{header}\n{rows}")
    assert_is_clean(tmp_path / "t.txt")


@pytest.mark.parametrize("delimiter", [",", ", ", "\t"])
def test_arff_as_loose_as_weka_takes_it(delimiter, tmp_path):
    head = "@RELATION\tr\n@ATTRIBUTE\ta\tREAL [-9, 9]\n@attribute b integer\n@attribute c numeric % mg\n"
    rows = CLEAN.to_csv(header=False, index=False).replace(",", delimiter)
    (tmp_path / "t.arff").write_text(
        f"{head}@attribute label{{ {', '.join(map(str, set(CLEAN['label'])))} }}\n@DATA\n{rows}"
    )
    assert_is_clean(tmp_path / "t.arff")


def test_arff_with_dates_strings_and_nominal_codes(command):
    head = "@relation r\n@attribute 'day of test' DATE \"yyyy-MM-dd\"\n@attribute who string\n"
    head += "@attribute deck {1,2,3}\n@attribute y {no,yes}\n@data\n"
    rows = (
        f"2020-01-{row + 1:02},'n {row}',{row % 3 + 1},{'yes' if row % 3 == 1 else 'no'}" for row in range(30)
    )
    Path("t.arff").write_text(head + "\n".join(rows))
    found = command.json("select", "t.arff", "--target", "y")
    assert found["selected"] == ["deck"] and set(found["skipped"]) == {"day of test", "who"}


@pytest.mark.parametrize("mark", [".", ",", ""])
def test_every_sign_of_a_gap_is_read_on_the_fast_path(mark):
    import pyarrow

    gaps = [gap for gap in cells.MISSING_NUMBERS for gap in (gap, gap.upper())]
    values = plain_numbers(pyarrow.array(["7", *gaps]), mark)
    assert values[0] == 7 and np.isnan(values[1:]).all()


def test_refusals_name_only_remedies_that_apply(command):
    CLEAN.to_csv("t.csv")
    assert "--transpose" in command.refusal("select", "t.csv", "--target", "zzz")
    for words in (["t.csv", "--transpose"], [FILES / "sparse.arff"]):
        assert "--transpose" not in command.refusal("select", *words, "--target", "zzz")
    Path("old.xls").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(500))
    assert "save it as plain xlsx" in command.refusal("select", "old.xls")
    with zipfile.ZipFile("two.zip", "w") as archive:
        archive.write("t.csv")
        archive.write("old.xls")
    assert "holds t.csv, old.xls" in command.refusal("select", "two.zip")


def arff(tmp_path, declarations, rows):
    (tmp_path / "t.arff").write_text(f"@relation r\n{declarations}\n@data\n{rows}\n")
    return read_sheet(str(tmp_path / "t.arff"), FileOptions())


def test_arff_with_bare_spaces_escapes_and_weights(tmp_path):
    levels = ",".join(f"s{number}" for number in range(200))
    sheet = arff(
        tmp_path,
        f"@attribute 'Crohn\\'s %' numeric\n@attribute town {{{levels},New York,'a, b','?'}}",
        "1.5,New York,{2}\n? , 'a, b' % a remark\n{0 3}, {0.5}\n{1 s7} {1}",
    )
    assert_array_equal(sheet.labels("Crohn's %")[0], [1.5, np.nan, 3, 0])
    assert sheet.texts("town") == ["New York", "a, b", "s0", "s7"]
    assert sheet.notes == ["2 rows have a weight other than 1, which is not used"]


@pytest.mark.parametrize(
    ("kind", "rows", "cause"),
    [
        ("{a,b}", "1,a\n2,'5%d'", "row 6, column 'k': '5%d' is not one of its levels"),
        ("numeric", "1,2\n2,'5%s'", "row 6, column 'k': '5%s' is not a number"),
        ("numeric", "{2 1}", "row 5 has '2' where"),
        ("numeric", "{1 1", "row 5 opens a brace"),
        ("relational", "1,2", "row 3 declares 'k' as 'relational'"),
        ("numeric", "", "no row after @data"),
    ],
)
def test_arff_faults_are_placed(kind, rows, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        arff(tmp_path, f"@attribute a numeric\n@attribute k {kind}", rows)


def test_a_declared_category_is_one_as_a_target_and_as_a_covariate(command):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(150, 4))).add_prefix("x").assign(site=np.arange(150) % 25)
    frame.astype({"site": str}).astype({"site": "category"}).to_parquet("t.pq")
    frame.assign(site="s" + frame["site"].astype(str)).to_csv("t.csv", index=False)
    assert command.json("select", "t.pq", "--target", "site")["task"] == "classification"
    assert command.json("select", "t.pq", "--target", "site", "--task", "regression")["task"] == "regression"
    found = [
        command.json("select", name, "--target", "x0", "--covariates", "site") for name in ("t.pq", "t.csv")
    ]
    assert [row["score"] for row in found[0]["ranking"]] == pytest.approx(
        [row["score"] for row in found[1]["ranking"]]
    )
