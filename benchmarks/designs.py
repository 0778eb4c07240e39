"""False alarms and power of the default score in designs with covariates, groups, skew and few rows."""

import common

# isort: split
import sys
from functools import partial

import numpy as np
import pandas as pd
from forecast import FDR, MEAN_FIGURES, mean_figures

import ascsample as asc
from ascsample.features.scoring import make_score
from ascsample.tables.columns import checked_features
from ascsample.tables.design import make_design

sys.path.insert(0, str(common.ROOT))
from tests import designs

TABLES = 400
SHUFFLES = 39
MIXES = 200
TABLES_OF_MIX = 20
STRONG_TABLES = 20
DRAWS = 20  # of yeast samples
NULL_DRAWS = 60
PILOT_TOP = 50
TOP = 20


def selector(table, seed, score="moderated"):
    return asc.CapacitySelector(score, splits=2, permutations=SHUFFLES, random_state=seed).fit(**table)


def alarms(design, seed):
    fitted = selector(design(np.random.default_rng(seed)), seed)
    return fitted.k_ > 0, fitted.qvalues_.min() <= 0.05


def noise_alarms(name, seed):
    return alarms(designs.NOISE[name], seed)


def noise():
    rows = [
        [name, *common.means_with_errors(common.over_seeds(partial(noise_alarms, name), TABLES), 3)]
        for name in designs.NOISE
    ]
    common.publish(
        "designs-noise", [f"{TABLES} tables of noise", "a column is kept", "a q-value ≤ 0.05"], rows
    )


def mix_alarms(seed):
    options = designs.random_options(np.random.default_rng(seed))
    design = partial(designs.mixed, **options)
    return np.mean([alarms(design, seed * TABLES_OF_MIX + table) for table in range(TABLES_OF_MIX)], axis=0)


def mixes():
    found = np.array(common.over_seeds(mix_alarms, MIXES))
    options = [designs.random_options(np.random.default_rng(seed)) for seed in common.seeds(MIXES)]
    rows = [["all", MIXES, *common.means_with_errors(found, 3)]]
    for name in designs.MIXED_OPTIONS:
        has_it = np.array([bool(each[name]) for each in options])
        rows.append(
            [
                f"those with {name.replace('_', ' ')}",
                has_it.sum(),
                *common.means_with_errors(found[has_it], 3),
            ]
        )
    common.publish("designs-mixes", ["mixes", "how many", "a column is kept", "a q-value ≤ 0.05"], rows)


def kept(name, seed):
    support = selector(designs.STRONG[name](np.random.default_rng(seed)), seed).get_support()
    return support[: designs.TRUE].sum(), support[designs.TRUE :].sum()


def strong():
    rows = [
        [name, *common.means_with_errors(common.over_seeds(partial(kept, name), STRONG_TABLES), 2)]
        for name in designs.STRONG
    ]
    common.publish("designs-strong", [f"{STRONG_TABLES} tables", "true columns kept, of 10", "others"], rows)


def read_counts(folder, counts, samples):
    """Return a table of counts with a row for each sample, and the sample sheet."""
    table, sheet = (pd.read_csv(common.data_file(folder, name), index_col=0) for name in (counts, samples))
    return table.T.loc[sheet.index], sheet


def logs(counts):
    """Divide by Anders and Huber's size factors, and keep the genes with a count of 10 in three rows."""
    whole = np.log(counts.loc[:, (counts > 0).all()])
    factors = np.exp((whole - whole.mean()).median(axis=1))
    return np.log2(counts.div(factors, axis=0) + 0.5).loc[:, (counts >= 10).sum() >= 3]


def read_yeast(folder):
    counts, sheet = read_counts(folder, "yeast_counts.csv.gz", "yeast_samples.csv")
    return counts, (sheet["condition"] != "WT").to_numpy(int)


def z_scores(X, y, score="moderated"):
    """Return the selector's scores, without its shuffles and halves."""
    features = checked_features(X, has_target=True)
    design = make_design(X.shape, y, None, "auto")
    scores = np.zeros(X.shape[1])
    scores[features.varying] = make_score(score, features, design, 0)(design.outcome[None], None)[0]
    return scores


def in_common(X, y, sizes, score, seed):
    """`sizes` are the rows of each class."""
    rng = np.random.default_rng(seed)
    drawn = [rng.choice(np.flatnonzero(y == each), (2, size), False) for each, size in enumerate(sizes)]
    studies = np.hstack(drawn)
    ranked = (np.lexsort((rng.random(X.shape[1]), z_scores(X[rows], y[rows], score))) for rows in studies)
    return np.intersect1d(*(order[-TOP:] for order in ranked)).size / TOP


def yeast(folder):
    counts, y = read_yeast(folder)
    X = logs(counts).to_numpy()
    scores = "moderated", "f", "rank"
    rows = [
        [
            " and ".join(map(str, sizes)),
            *common.means_with_errors(
                [[in_common(X, y, sizes, each, seed) for each in scores] for seed in common.seeds(DRAWS)], 3
            ),
        ]
        for sizes in ((3, 3), (6, 6), (21, 21), (20, 22), (8, 22))
    ]
    common.publish("designs-yeast", ["rows of the classes", *(f'`"{score}"`' for score in scores)], rows)


def three_against_three(counts, first, second, seed):
    rng = np.random.default_rng(seed)
    chosen = rng.choice(first, 3, replace=False)
    chosen = np.append(chosen, rng.choice(np.setdiff1d(second, chosen), 3, replace=False))
    fitted = selector({"X": logs(counts.iloc[chosen]).to_numpy(), "y": np.arange(6) // 3}, seed)
    return np.count_nonzero(fitted.qvalues_ <= FDR), fitted.k_


def small_yeast(folder):
    counts, y = read_yeast(folder)
    wild, mutant = np.flatnonzero(y == 0), np.flatnonzero(y == 1)
    real = [three_against_three(counts, wild, mutant, seed) for seed in common.seeds(DRAWS)]
    null = np.array([three_against_three(counts, wild, wild, seed) for seed in common.seeds(NULL_DRAWS)])
    rows = [
        [f"wild type against mutant: genes, in {DRAWS} draws", *common.means_with_errors(real, 0)],
        [
            f"wild type against wild type: share of {NULL_DRAWS} draws with any",
            *common.means_with_errors(null > 0, 2),
        ],
    ]
    common.publish("designs-small", ["3 against 3", "q ≤ 0.05", "kept"], rows)


def airway(folder):
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    counts, sheet = read_counts(folder, "airway_rawcounts.csv.gz", "airway_metadata.csv")
    X = logs(counts)
    fitted = selector({"X": X, "y": sheet["dex"], "groups": sheet["celltype"]}, common.FIRST_SEED)
    ours = X.columns[fitted.qvalues_ <= FDR]
    data = DeseqDataSet(
        counts=counts[X.columns], metadata=sheet, design="~celltype + dex", n_cpus=1, quiet=True
    )
    data.deseq2()
    test = DeseqStats(data, contrast=["dex", "treated", "control"], n_cpus=1, quiet=True)
    test.summary()
    theirs = test.results_df.index[test.results_df["padj"] <= FDR]
    row = [X.shape[1], ours.size, theirs.size, f"{theirs.isin(ours).mean():.2f}"]
    common.publish(
        "designs-airway", ["genes", "at q ≤ 0.05", "PyDESeq2", "share of its genes among ours"], [row]
    )


def pilots(folder):
    counts, y = read_yeast(folder)
    rows = []
    for sizes in ([6, 12, 24], [12, 24, 42]):
        found = mean_figures(counts.to_numpy(), y, sizes, PILOT_TOP)
        rows.append([sizes[0] // 2, ", ".join(map(str, sizes)), *common.means_with_errors(found, 2)])
    common.publish("designs-pilots", ["pilot's rows a class", "rows forecast", *MEAN_FIGURES], rows)


def with_sites(rows):
    """Return 100 categories of five levels, with a site for every ten rows."""
    rng = np.random.default_rng(common.FIRST_SEED)
    X = pd.DataFrame(rng.integers(5, size=(rows, 100))).astype("category")
    return {"X": X, "y": rng.integers(2, size=rows), "covariates": (np.arange(rows) // 10).astype(str)}


def speed():
    call = "asc.CapacitySelector(random_state=0).fit(**table)"
    small, large = (f"table = designs.with_sites({rows})" for rows in (400, 4000))
    cases = [("100 categories, a site for ten rows; 400 → 4,000 rows", small, large, call)]
    common.publish_growth("designs-growth", cases, "import designs, ascsample as asc")


if __name__ == "__main__":
    common.run(__doc__, noise, mixes, strong, yeast, small_yeast, airway, pilots, speed)
