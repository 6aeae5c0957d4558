import numpy as np
import pytest

from judgekit.jobs.score.correction.poststratification import Sample, post_stratify
from judgekit.stats.bootstrap import Design


def test_groups_that_all_pass_count_as_one_item_each():
    sample = Sample.complete(np.ones(240), 0, 1, Design(np.repeat(np.arange(8), 30)))
    assert post_stratify(sample).bounds()[0] == pytest.approx(0.025 ** (1 / 8), abs=0.02)
