"""With all but 150 items' labels hidden, corrected intervals hold the mean of all references."""

from dataclasses import replace

import numpy as np
import pytest

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.groups import find_groups
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.calibration.references import find_references
from judgekit.calibration.verdicts import combine_calls
from judgekit.data.dataset import load_dataset
from judgekit.jobs.score.correction.poststratification import post_stratify
from judgekit.jobs.score.correction.scored_items import ScoredItems, Systems
from judgekit.judging.judges.recorded import read_recorded
from judgekit.schema.dataset import Sources


def coverage(folder, items, judge, draws):
    """By criterion and system; the system is `None` overall."""
    dataset = load_dataset(Sources(folder, items and folder / items))
    items, rng, held = dataset.items, np.random.default_rng(0), {}
    calls = read_recorded(dataset.verdicts[dataset.verdicts["judge"] == judge], dataset.rubric)
    systems = Systems(items, pairwise=False)
    parts = {name: systems.rows(code) for code, name in enumerate(systems.names)}
    parts[None] = np.ones(len(items), bool)
    for criterion in dataset.rubric.criteria:
        references = find_references(items, dataset.labels, criterion)
        verdicts = combine_calls(items, calls, criterion)
        comparison = Comparison(
            judge, criterion, items, references, verdicts, find_groups(items).groups
        )
        full = ScoredItems.of(comparison, np.zeros(len(items), bool))
        truth = full.by_raters().values
        for _ in range(draws):
            shown = rng.permutation(len(items)) < 150
            sample = replace(full, reference=np.where(shown, full.reference, ABSENT)).by_raters()
            for name, rows in parts.items():
                if sample[rows].valued.any():
                    low, high = post_stratify(sample[rows]).bounds()
                    hit = low <= np.nanmean(truth[rows]) <= high
                    held.setdefault((criterion.name, name), []).append(hit)
    return {key: np.mean(hits) for key, hits in held.items()}


def test_on_nq301(shared):
    assert coverage(shared / "data/nq301", None, "gpt-4", 150)["correct", None] >= 0.93


def test_on_summeval_in_a_few_draws(shared):
    rates = coverage(shared / "data/summeval", "meta.csv", "gpt-4o", 10)
    assert np.mean(list(rates.values())) >= 0.93


@pytest.mark.slow
def test_on_summeval_overall_and_for_each_system(shared):
    rates = coverage(shared / "data/summeval", "meta.csv", "gpt-4o", 300)
    assert len(rates) == 4 * 17
    assert min(rates.values()) >= 0.93
