"""Made-up files in the layouts of laboratory programs, with and without a sample sheet."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from ascsample.cli.reading import FileOptions, numbers
from ascsample.cli.reading.source import read_sheet

FILES = Path(__file__).parents[1] / "data" / "laboratory"
COUNTS = pd.read_csv(FILES / "counts.csv", index_col=0)
SAMPLES = pd.read_csv(FILES / "samples.csv")
GROUPS = SAMPLES.set_index("sample")["group"]


def words_of(line):
    return [FILES / word if (FILES / word).is_file() else word for word in line.split()]


def named(pattern, first, last):
    return {pattern.format(number) for number in range(first, last + 1)}


@pytest.mark.parametrize(
    ("line", "rows", "selected"),
    [
        ("counts.csv --samples samples.csv --target group", 16, named("gene{}", 1, 5)),
        ("depth.csv --target group", 16, set()),
        ("counter_rows.tsv --transpose --target group", 16, named("gene{}", 1, 4)),
        ("annotated.gct --transpose --target group", 16, named("probe{}", 1, 5)),
        ("annotated.gct --samples samples.csv --target group", 16, named("probe{}", 1, 5)),
        ("series_matrix.txt --transpose --target !Sample_source_name_ch1", 16, named("{}_at", 1000, 1005)),
        ("series_matrix.txt --transpose --target group", 16, named("{}_at", 1000, 1005)),
        ("paired.csv --target visit --covariates subject", 28, named("g{}", 0, 5)),
        ("plink.raw --target PHENOTYPE", 134, named("snp{}_A", 1, 2)),
        ("qc_class.csv --transpose --target Label --classes control treated", 16, named("peak{}", 0, 5)),
    ],
)
def test_select(line, rows, selected, command):
    found = command.json("select", *words_of(line))
    assert (found["rows"], set(found["selected"])) == (rows, selected)


@pytest.mark.parametrize(
    "line",
    [
        "featurecounts.txt --transpose",
        "featurecounts.txt --transpose --ignore Chr",
        "featurecounts.txt --samples samples.csv --counts",
        "counts_length.tsv --transpose",
        "r_numeric_ids.txt --transpose",
        "proteinGroups.txt --transpose --columns LFQ?intensity*",
        "proteinGroups.txt --samples samples.csv --columns lfq*",
    ],
)
def test_clusters(line, command):
    labels = command.json("clusters", *words_of(line), "--out", "labels.csv")["labels"]
    assert labels == [0] * 8 + [1] * 8
    assert "s01" in pd.read_csv("labels.csv")["row"][0]


@pytest.mark.parametrize("flag", [[], ["--counts"]])
def test_a_third_of_the_genes_may_rise_without_the_others_falling(flag, command):
    words = words_of("featurecounts.txt --samples samples.csv --target group --rule significant")
    assert set(command.json("select", *words, *flag)["selected"]) == named("gene{}", 1, 20)


def test_copied_rows_make_no_clusters(command):
    assert command.json("clusters", FILES / "repeated_rows.csv")["best"] == 1


def test_a_survival_target_may_come_from_the_sheet(command):
    times = np.where(SAMPLES["group"] == "treated", 10, 100) + np.arange(16)
    SAMPLES.assign(days=times, died=np.arange(16) % 8 > 0).to_csv("sheet.csv", index=False)
    words = "select", FILES / "counts.csv", "--samples", "sheet.csv", "--target", "days", "--event", "died"
    found = command.json(*words, "--counts")
    assert found["task"] == "survival"
    assert {row["column"] for row in found["ranking"][:5]} == named("gene{}", 1, 5)


def test_depth_is_no_signal_unless_overruled(command):
    words = FILES / "depth.csv", "--target", "group"
    assert not command.json("forecast", *words)["has_signal"]
    assert command.err.count("as counts") == 1
    assert command.json("select", *words, "--rule", "joint")["k"] == 0
    assert command.json("select", *words, "--no-counts")["k"] > 100
    clusters = "clusters", FILES / "depth.csv", "--ignore", "group"
    assert [command.json(*clusters, *flag)["best"] for flag in ([], ["--no-counts"])] == [1, 2]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("qc_class.csv --transpose --target Label", "--classes"),
        ("qc_class.csv --transpose --target Label --classes control sick", "no class 'sick', only 'control'"),
        ("qc_class.csv --transpose --target Label --classes QC qc", "at least two"),
        ("qc_class.csv --transpose --classes a b", "needs a --target"),
        ("proteinGroups.txt --samples samples.csv --target group", "'Peptides s01', 'LFQ intensity s01'"),
        ("proteinGroups.txt --transpose --columns iBAQ*", "'iBAQ*' matches none"),
        ("counts.csv --samples samples.csv --target grup", "samples.csv: there is no column 'grup'; did you"),
        ("counts.csv --samples samples.csv --target group --out samples.csv", "would replace"),
        ("counts.csv --samples counts.csv", "another file"),
        ("plink.raw --samples samples.csv", "'s01', 's07'"),
        ("paired.csv --target visit --counts", "cannot be negative"),
    ],
)
def test_refusals(line, cause, command):
    assert cause in command.refusal("select", *words_of(line))


def test_classes_serve_a_forecast_and_match_numbers(command):
    frame = pd.read_csv(FILES / "order_X.csv", index_col=0).assign(dose=np.arange(60) % 3 / 2)
    frame.to_csv("t.csv")
    words = "forecast", "t.csv", "--target", "dose", "--top", "5", "--task", "classification"
    assert command.json(*words)["rows"] == 60
    assert command.json(*words, "--classes", "0", ".5")["rows"] == 40


def joined(folder, table, samples, **options):
    (folder / "table").write_bytes(table.encode() if isinstance(table, str) else table)
    (folder / "sheet").write_text(samples)
    return read_sheet(str(folder / "table"), FileOptions(samples=str(folder / "sheet"), **options), ["group"])


def assert_is_counts(sheet, samples=COUNTS.columns):
    assert_array_equal(sheet.numbers(categorical=()).values, COUNTS[samples].T)
    if sheet.samples:
        assert sheet.samples.texts("group") == GROUPS[samples].tolist()


@settings(max_examples=40)
@given(
    spelling=st.sampled_from(["{}", "/run 1/{}.bam", "{}/hits.bam", "out/{}Aligned.sortedByCoord.out.bam"]),
    ids=st.sampled_from([str, str.upper, lambda name: f"2-{name}", lambda name: str(int(name[1:]) * 7)]),
    delimiter=st.sampled_from(",;\t"),
    annotation=st.sets(st.sampled_from(["Length", "gene_name", "Chr", "Reverse", "EntrezID", "exon_bases"])),
    corner=st.sampled_from(["gene", "", False]),
    has_numbered_genes=st.booleans(),
    has_index=st.booleans(),
    summaries=st.sampled_from([[], ["__no_feature", "__ambiguous"], ["N_unmapped", "N_noFeature"]]),
)
def test_random_exports_come_back(
    tmp_path_factory, spelling, ids, delimiter, annotation, corner, has_numbered_genes, has_index, summaries
):
    genes = np.arange(70)
    table = COUNTS.rename(
        columns=lambda name: (spelling if ids(name)[-3:-2].isalpha() else "{}").format(ids(name))
    )
    table.index = genes * 3 + 7 if has_numbered_genes else table.index
    columns = {
        "gene_name": "ABC",
        "Chr": np.where(genes < 68, "1", "X"),
        "Reverse": np.where(genes == 33, "+", ""),
    }
    for place, name in enumerate(sorted(annotation)):
        table.insert(place * 4, name, columns.get(name, genes**2 + 5))
    table = pd.concat([table, table.iloc[: len(summaries)].set_axis(summaries)])
    samples = SAMPLES.assign(sample=SAMPLES["sample"].map(ids)).to_csv(index=has_index)
    if has_index and SAMPLES["sample"].map(ids).str.isdecimal().all():
        samples = samples.replace("sample", "sample_id")
    sheet = joined(tmp_path_factory.mktemp("e"), table.to_csv(sep=delimiter, index_label=corner), samples)
    assert_is_counts(sheet)
    assert sheet.numbers().names == list(map(str, table.index[:70]))


STAR = pd.concat([COUNTS[:2].set_axis(["N_unmapped", "N_ambiguous"]), COUNTS])
TABLES = {
    "counters behind an index": STAR.reset_index().to_csv(),
    "counters in Parquet": STAR.to_parquet(),
    "counters as R renames them": COUNTS.T.assign(X__no_feature=range(0, 32, 2)).to_csv(),
    "R's numbers of the rows that were kept": COUNTS.reset_index().set_axis(range(3, 213, 3)).to_csv(),
    "places before the genes": COUNTS.reset_index().set_index([["chr1"] * 70, np.arange(70)]).to_csv(),
    "classes above the names": ",".join(["", *GROUPS[COUNTS.columns]]) + "\n" + COUNTS.to_csv(),
    "a taxonomy with more parts than there are samples": COUNTS.assign(taxonomy="k__A;" * 20).to_csv(),
    "samples in rows": COUNTS.T.to_csv(),
    "names last, beside an index": COUNTS.T.assign(name=COUNTS.columns).reset_index(drop=True).to_csv(),
    "an index before the genes": COUNTS.reset_index().to_csv(),
    "genes last": COUNTS.assign(gene=COUNTS.index).to_csv(index=False),
    "a taxonomy": COUNTS.assign(taxonomy="k__A; p__B; c__C").to_csv(),
    "GCT 1.2": "#1.2\n70\t16\n" + COUNTS.set_index(np.arange(70), append=True).to_csv(sep="\t"),
    "an old HTSeq": COUNTS.to_csv() + "no_feature" + ",9" * 16 + "\n",
    "summaries among the columns": COUNTS.T.assign(N_noFeature=range(0, 32, 2)).to_csv(),
    "mothur": COUNTS.T.reset_index(names="Group")
    .assign(label=0.03, numOtus=70)[["label", "Group", "numOtus", *COUNTS.index]]
    .to_csv(sep="\t", index=False),
    "Parquet": COUNTS.to_parquet(),
    "Parquet with samples in rows": COUNTS.T.to_parquet(),
}
SHEETS = {
    "plain": SAMPLES.to_csv(index=False),
    "names last": SAMPLES[["group", "sample"]].assign(age=range(16)).to_csv(),
    "from R": GROUPS.to_csv(sep=" ", index_label=False),
    "under a title": "Plate 1,,,\n" + SAMPLES.assign(a="x", b="y").to_csv(index=False),
    "from QIIME": "#SampleID\tgroup\n#q2:types\tcategorical\n" + GROUPS.to_csv(sep="\t", header=False),
    "from a sequencer": "[Header],\nDate,1 May\n[Reads],\n151,\n[Data],\n"
    + SAMPLES.to_csv(index=False)
    + "[Cloud_Settings],\nVersion,2\n",
    "file names": SAMPLES.assign(sample=SAMPLES["sample"] + ".fastq.gz").to_csv(index=False),
}


@pytest.mark.parametrize(
    ("table", "samples"),
    [*((name, "names last") for name in TABLES), *(("Parquet", name) for name in SHEETS)],
)
def test_where_the_names_match_tells_the_direction(table, samples, tmp_path):
    sheet = joined(tmp_path, TABLES[table], SHEETS[samples])
    assert_is_counts(sheet)
    assert sheet.numbers().names == COUNTS.index.tolist()


@pytest.mark.parametrize("table", [COUNTS, COUNTS.T.assign(count=range(16))])
def test_samples_on_one_side_only_are_named(table, tmp_path):
    sheet = joined(tmp_path, table.to_csv(), SHEETS["plain"].replace("s07", "s99"))
    assert_is_counts(sheet, COUNTS.columns.drop("s07"))
    assert "left out 's07'" in sheet.notes[-2] and "also lists 's99'" in sheet.notes[-1]


@pytest.mark.parametrize(
    ("table", "samples", "cause"),
    [
        (COUNTS.to_csv(), SHEETS["plain"].replace("s07", "s01"), "sheet: the sample 's01' .* rows 2 and 3"),
        (
            COUNTS.to_csv().replace("s03", "s01"),
            SHEETS["plain"],
            "table: the sample 's01' .* columns 2 and 4",
        ),
        (COUNTS.T.to_csv().replace("s03", "s01"), SHEETS["plain"], "table: the sample 's01' .* rows 2 and 4"),
        (COUNTS.to_csv(), SHEETS["plain"].replace("s0", "t0").replace("s1", "t1"), "'t01'.*'s16'.*'gene1'"),
        (TABLES["names last, beside an index"], SHEETS["names last"].replace(",s", ",t"), "'t01'"),
    ],
)
def test_names_that_repeat_or_do_not_match_are_refused(table, samples, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        joined(tmp_path, table, samples)


def test_the_sheet_gives_labels_and_no_features(command):
    is_treated = SAMPLES["group"] == "treated"
    SAMPLES.assign(leak=is_treated * 9.5, batch=np.arange(16) % 2).to_csv("sheet.csv", index=False)
    COUNTS.T.assign(Group=GROUPS).to_csv("t.csv")
    words = "select", "t.csv", "--samples", "sheet.csv", "--target", "group"
    found = command.json(*words, "--covariates", "batch", "--ignore", "leak")
    assert {row["column"] for row in found["ranking"]} == set(COUNTS.index)


def read(folder, content, **options):
    (folder / "table").write_text(content)
    return read_sheet(str(folder / "table"), FileOptions(**options))


def test_flags_name_the_files_own_columns_or_its_rows(tmp_path):
    content = COUNTS.rename(columns={"s16": "End", "s15": "end_1"}).to_csv()
    assert_is_counts(read(tmp_path, content, transpose=True), COUNTS.columns[:15])
    assert_is_counts(read(tmp_path, content, transpose=True, keep=["end"]))
    assert_is_counts(read(tmp_path, content, transpose=True, columns=["s0[12]"]), ["s01", "s02"])
    table = read(tmp_path, content, transpose=True, ignore=["S01", "gene2"]).numbers()
    assert (table.row_names[0], table.names[:2]) == ("s02", ["gene1", "gene3"])
    table = read(tmp_path, content, columns=["s0[12]"]).numbers()
    assert (table.row_names[0], table.names) == ("gene1", ["s01", "s02"])


def test_dashes_under_the_header_are_no_feature(tmp_path):
    sheet = read(tmp_path, COUNTS.to_csv().replace("\n", "\n" + ",-" * 16 + "\n", 1), transpose=True)
    assert sheet.names[1:] == COUNTS.index.tolist()


def test_an_index_before_the_genes_is_no_sample(tmp_path):
    assert_is_counts(read(tmp_path, TABLES["an index before the genes"], transpose=True))


def test_numbers_under_any_name_may_name_the_genes(tmp_path):
    ids = pd.Index(np.arange(70) * 13 + 5, name="locus")
    assert_is_counts(read(tmp_path, COUNTS.set_axis(ids).to_csv(), transpose=True))
    assert_is_counts(read(tmp_path, COUNTS.to_csv(index=False), transpose=True))


def test_one_row_makes_one_column(tmp_path):
    assert read(tmp_path, "1.5,2,7\n", transpose=True).numbers().values.tolist() == [[1.5], [2], [7]]


def test_no_line_of_a_series_matrix_is_a_feature_though_its_name_repeats(tmp_path):
    lines = (FILES / "series_matrix.txt").read_text().splitlines(keepends=True)
    lines.insert(9, "!Sample_characteristics_ch1" + '\t"sex: F"\t"sex: M"' * 8 + "\n")
    sheet = read(tmp_path, "".join(lines), transpose=True)
    assert len(sheet.numbers(categorical=()).names) == 120
    assert sheet.texts("sex") == ["F", "M"] * 8 and not sheet.notes


def test_htseq_without_a_header(tmp_path):
    content = COUNTS.to_csv(sep="\t", header=False) + "__no_feature" + "\t9" * 16 + "\n"
    assert_is_counts(read(tmp_path, content, transpose=True))


def test_a_layout_serves_either_direction():
    for name, shape in [("featurecounts.txt", (60, 16)), ("annotated.gct", (50, 16))]:
        assert read_sheet(str(FILES / name), FileOptions()).numbers().values.shape == shape


def test_codes_for_gaps(tmp_path):
    def phenotypes(*values):
        rows = "".join(f"f {row} 0 0 {row % 3} {value} 1\n" for row, value in enumerate(values))
        sheet = read(tmp_path, f"FID IID PAT MAT SEX PHENOTYPE rs1_A\n{rows}")
        assert sheet.labels("SEX")[1].tolist() == [False, True, True, False]
        return sheet.labels("PHENOTYPE")[1].tolist()

    assert phenotypes(1, 2, 0, -9) == [True, True, False, False]
    assert phenotypes(1, 2.5, 0, -9) == [True, True, True, False]
    content = (FILES / "annotated.gct").read_text().replace("dose\t\t\t\t8", "dose\tna\tna\tna\t-666")
    assert read(tmp_path, content, transpose=True).labels("dose")[1].tolist() == [False] + [True] * 15


def test_damaged_files_name_the_cause(tmp_path):
    with pytest.raises(ValueError, match="promises 50 rows of values, but it has 49"):
        read(tmp_path, (FILES / "annotated.gct").read_text().partition("probe50")[0])
    with pytest.raises(ValueError, match="holds no values"):
        read(tmp_path, (FILES / "series_matrix.txt").read_text().partition('"1000_at"')[0])
    with pytest.raises(ValueError, match="row 'gene2', column 3: 'oops' is not a number"):
        read(tmp_path, COUNTS.to_csv().replace("137,132", "137,oops"), transpose=True).numbers()


def test_a_table_of_which_nearly_nothing_can_be_read_is_refused(command):
    (COUNTS.T.astype(str) + " reads").assign(age=range(20, 52, 2), group=GROUPS).to_csv("t.csv", index=False)
    assert "only 1 of 71 columns could be read" in command.refusal("clusters", "t.csv", "--ignore", "group")


@pytest.mark.parametrize("transpose", [False, True])
def test_odd_cells_in_some_blocks_of_columns(transpose, tmp_path, monkeypatch):
    monkeypatch.setattr(numbers, "_BLOCK_CELLS", 400)
    table = COUNTS.T.astype(object)
    table.iloc[3, 40] = "NA"
    table.iloc[5, 60] = "1 234"
    found = read(tmp_path, (table.T if transpose else table).to_csv(), transpose=transpose).numbers(
        missing_ok=True
    )
    assert_array_equal(found.values, table.replace({"NA": np.nan, "1 234": 1234}).astype(float))


@pytest.mark.parametrize("flags", [["--samples", FILES / "samples.csv"], ["--transpose"]])
def test_the_name_above_the_genes_is_not_given_to_the_samples(flags, command):
    COUNTS.to_csv("t.csv", index_label="ensgene")
    found = command.json("clusters", "t.csv", *flags, "--out", "labels.csv")
    assert not found["skipped"] and "ensgene" not in command.err
    assert pd.read_csv("labels.csv")["row"].tolist() == COUNTS.columns.tolist()


@pytest.mark.parametrize(
    ("in_table", "in_sheet"),
    [
        ("X.data.run.1.s{0:02}_S{1}.sorted.bam", "s{0:02}"),
        ("S{0}_S{1}_L001.bam", "S{0}"),
        ("S{0}", "s{0:02}"),
        ("Sample {0}", "Sample{0}"),
        ("s{0}ReadsPerGene.out.tab", "s{0}"),
        ("run2/{0}Aligned.sortedByCoord.out.bam", "{0}"),
        ("{0}_S{1}_L001.bam", "{0}"),
        ("s{0}", "/data/s{0}_R1.fastq.gz"),
        ("s{0}", "quant/s{0}/quant.sf"),
        ("10{0}", "10{0}.0"),
    ],
)
def test_names_as_programs_change_them(in_table, in_sheet, tmp_path):
    def spelled(pattern):
        return lambda name: pattern.format(int(name[1:]), 17 - int(name[1:]))

    samples = SAMPLES.assign(sample=SAMPLES["sample"].map(spelled(in_sheet))).to_csv(index=False)
    assert_is_counts(joined(tmp_path, COUNTS.rename(columns=spelled(in_table)).to_csv(), samples))


@pytest.mark.parametrize(("in_table", "in_sheet"), [("s07b", "s07"), ("s07", "s07b"), ("s07", "s070")])
def test_a_name_that_only_resembles_another_is_not_matched(in_table, in_sheet, tmp_path):
    table, samples = COUNTS.to_csv().replace("s07", in_table), SHEETS["plain"].replace("s07", in_sheet)
    assert_is_counts(joined(tmp_path, table, samples), COUNTS.columns.drop("s07"))


def test_a_sheet_with_a_row_for_each_lane_names_the_repeat(tmp_path):
    lanes = pd.concat(SAMPLES.assign(fastq=SAMPLES["sample"] + f"_L{lane}.fq") for lane in (1, 2))
    with pytest.raises(ValueError, match="'s01' occurs twice, in the rows 2 and 18"):
        joined(tmp_path, COUNTS.to_csv(), lanes.to_csv(index=False))


def test_a_sheet_may_match_the_titles_in_a_series_matrix():
    sheet = read_sheet(str(FILES / "series_matrix.txt"), FileOptions(samples=str(FILES / "samples.csv")))
    assert sheet.samples.texts("group") == sheet.texts("group")
    assert sheet.numbers(categorical=()).values.shape == (16, 120)


def test_characteristics_without_a_space_and_of_a_second_channel(tmp_path):
    lines = (FILES / "series_matrix.txt").read_text().replace("group: ", "group:").splitlines(keepends=True)
    lines.insert(9, "!Sample_characteristics_ch2" + '\t"group: reference"' * 16 + "\n")
    sheet = read(tmp_path, "".join(lines), transpose=True)
    assert sheet.texts("group") == GROUPS[COUNTS.columns].tolist()
    assert set(sheet.texts("group:ch2")) == {"reference"}


def test_counters_do_not_name_the_samples(tmp_path):
    content = COUNTS.to_csv(header=False) + ",".join(["__no_feature", *map(str, range(0, 32, 2))]) + "\n"
    assert read(tmp_path, content, transpose=True).numbers().row_names is None
    assert read(tmp_path, content).numbers().row_names == COUNTS.index.tolist()


@pytest.mark.parametrize(
    "names",
    [
        ["baseMean", "lfcSE", "stat", "logCPM", "AveExpr", "adj.P.Val"],
        ["mzmin", "mzmax", "mzmed", "rtmin", "npeaks"],
        ["exon_number", "exonCount", "read_count", "taxid", "N.Proteotypic.Sequences"],
        ["chromosome_name", "Transcript length (including UTRs and CDS)", "Gene start (bp)"],
    ],
)
def test_annotation_that_holds_numbers_is_known_by_its_name(names, tmp_path):
    assert_is_counts(read(tmp_path, COUNTS.assign(**dict.fromkeys(names, 0.5)).to_csv(), transpose=True))


def test_a_sheet_says_that_a_column_is_a_sample_whatever_its_name(tmp_path):
    names = {"s01": "End", "s02": "RT", "s03": "mouse_id"}
    samples = SAMPLES.replace(names).to_csv(index=False)
    assert_is_counts(joined(tmp_path, COUNTS.rename(columns=names).to_csv(), samples))


def test_htseqs_attributes_have_no_names_and_are_no_samples(tmp_path):
    table = COUNTS.set_index([np.arange(70) % 22 + 1], append=True)
    assert_is_counts(read(tmp_path, table.rename_axis([None, None]).to_csv(sep="\t"), transpose=True))


ENTREZ = COUNTS.set_axis(np.arange(70) * 37 % 101 + 100)


@pytest.mark.parametrize("name", ["GeneID", "Row.names", "index", "entrez"])
def test_numbers_of_genes_behind_an_index_name_the_features(name, tmp_path):
    sheet = read(tmp_path, ENTREZ.reset_index(names=name).to_csv(), transpose=True)
    assert_is_counts(sheet)
    assert sheet.numbers().names == list(map(str, ENTREZ.index))


def test_genes_and_samples_may_both_be_numbers(tmp_path):
    content = ENTREZ.set_axis(np.arange(16) * 7 + 1001, axis=1).to_csv(sep=" ", index_label=False)
    assert_is_counts(read(tmp_path, content, transpose=True))


def test_a_sequencers_sheet_without_samples_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"no rows under \[Data\]"):
        joined(tmp_path, COUNTS.to_csv(), "[Header],\nDate,1 May\n[Data],\n")


PEDIGREE = pd.read_csv(FILES / "plink.raw", sep=" ")


@pytest.mark.parametrize(
    "content",
    [PEDIGREE.to_csv().encode(), PEDIGREE.drop(columns="FID").to_csv().encode(), PEDIGREE.to_parquet()],
    ids=["beside an index", "without families", "Parquet"],
)
def test_plink_after_a_way_through_pandas(content, tmp_path):
    (tmp_path / "table").write_bytes(content)
    sheet = read_sheet(str(tmp_path / "table"), FileOptions())
    assert_array_equal(sheet.labels("PHENOTYPE")[1], PEDIGREE["PHENOTYPE"] != -9)
    assert sheet.numbers(missing_ok=True).names == PEDIGREE.columns[6:].tolist()


def test_plinks_file_of_phenotypes_is_a_sheet_also_with_numbers_for_names(tmp_path):
    table = PEDIGREE.assign(FID=0, IID=PEDIGREE.index * 3 + 1001)
    samples = table[["FID", "IID"]].assign(height=np.where(table.index % 10, table.index, -9))
    sheet = joined(tmp_path, table.to_csv(index=False), samples[::-1].to_csv(sep=" ", index=False))
    assert_array_equal(sheet.samples.labels("height")[0], samples["height"].replace(-9, np.nan))
    assert read(tmp_path, "iid,a\n1,-9\n2,3\n").labels("a")[0].tolist() == [-9, 3]


def test_plinks_transposed_genotypes(tmp_path):
    content = "CHR\tSNP\t(C)M\tPOS\tCOUNTED\tALT\tf_a\tf_b\n"
    content += "".join(f"1\trs{row}\t0.{row}\t{row}01\tA\tC\t{row % 3}\t1\n" for row in range(1, 9))
    table = read(tmp_path, content, transpose=True).numbers()
    assert (table.row_names, table.names[:2]) == (["f_a", "f_b"], ["rs1", "rs2"])


@pytest.mark.parametrize("delimiter", " \t")
def test_quotation_marks_as_r_escapes_them(delimiter, tmp_path):
    rows = [['"a"', '"note"'], ['"r"', "1.5", r'"a 5\" dish"'], ['"s"', "2", r'"\"odd\""']]
    sheet = read(tmp_path, "\n".join(map(delimiter.join, rows)))
    assert sheet.texts("note") == ['a 5" dish', '"odd"']


def test_stray_quotation_marks_swallow_no_rows(tmp_path):
    content = COUNTS.assign(note="x").to_csv(sep="\t").replace("\tx\n", '\t"odd\n', 2)
    with pytest.raises(ValueError, match="row 2 has a quotation mark that is never closed"):
        read(tmp_path, content)
    content = COUNTS.rename(index={"gene1": "gene1\n"}).to_csv(sep="\t")
    assert_is_counts(read(tmp_path, content, transpose=True))


def test_a_fraction_does_not_hold_the_number_of_a_sample(tmp_path):
    with pytest.raises(ValueError, match="it has no header"):
        joined(tmp_path, "g,1.5,2.5,3.5\nh,2,7,1\ni,4,4,9\n", "sample,group\n1,a\n2,b\n3,a\n")


def test_a_gap_in_parquet_shifts_no_cells(tmp_path):
    table = COUNTS.assign(note="x").astype({"s01": float})
    table.iloc[::2, 0] = table.iloc[1, 0] = np.nan
    (tmp_path / "table").write_bytes(table.to_parquet())
    found = read_sheet(str(tmp_path / "table"), FileOptions(transpose=True)).numbers(missing_ok=True)
    assert_array_equal(found.values, table[COUNTS.columns].T)
