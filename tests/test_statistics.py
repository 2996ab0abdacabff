"""The paired tests, on cases with known answers."""

import numpy as np
import pytest
from scipy import stats

from recbole_ext.comparison.statistics import auc_of, holm, mean_of, paired_p
from recbole_ext.evaluation.clicks import auc

USERS = np.arange(400)


def hits(rng, chances, users=USERS):
    return mean_of((rng.random(len(users)) < chances).astype(float), users)


def test_one_run_each_gives_the_paired_t_test():
    first, second = np.random.default_rng(0).random((2, len(USERS)))
    p = paired_p([mean_of(first, USERS)], [mean_of(second, USERS)])
    assert p == pytest.approx(stats.ttest_rel(first, second).pvalue)


def test_a_clearly_better_model_is_significant_and_the_same_one_is_not():
    rng = np.random.default_rng(0)
    good, poor = ([hits(rng, chance) for _ in range(3)] for chance in (0.5, 0.2))
    assert paired_p(good, poor) < 0.001
    assert paired_p(poor, good) == pytest.approx(paired_p(good, poor))
    assert paired_p(good, good) == paired_p(good[:1], good[:1]) == 1


def false_findings(make_side):
    rng = np.random.default_rng(0)
    return np.mean([paired_p(make_side(rng), make_side(rng)) < 0.05 for _ in range(600)])


def test_equal_models_differ_by_chance_no_more_often_than_the_level():
    assert 0.03 < false_findings(lambda rng: [hits(rng, 0.3)]) < 0.07


def test_that_holds_where_seeds_are_lucky_or_not():
    assert false_findings(lambda rng: [hits(rng, rng.normal(0.4, 0.08)) for _ in range(3)]) < 0.07


def test_that_holds_where_a_sessions_predictions_succeed_together():
    sessions = np.arange(50).repeat(8)
    assert (
        false_findings(lambda rng: [hits(rng, rng.integers(2, size=50).repeat(8), sessions)]) < 0.07
    )


def test_that_holds_for_auc():
    clicked = np.tile([True, False, False], 100)
    users = np.arange(100).repeat(3)
    rate = false_findings(lambda rng: [auc_of(rng.normal(clicked).round(1), clicked, users)])
    assert 0.03 < rate < 0.07


def test_auc_is_the_evaluators_with_the_jackknifes_influence():
    rng = np.random.default_rng(0)
    clicked = rng.random(len(USERS)) < 0.3
    scores = rng.normal(clicked).round(1)
    estimate = auc_of(scores, clicked, USERS)
    assert estimate.value == pytest.approx(auc(scores, clicked, USERS * 0))
    others = [user != USERS for user in range(10)]
    changes = [estimate.value - auc(scores[o], clicked[o], USERS[o] * 0) for o in others]
    assert estimate.influence[:10] == pytest.approx(changes, rel=0.02)


def test_holm_steps_down():
    assert holm([0.04, 0.01, 0.03, 0.9, 0.6]) == pytest.approx([0.12, 0.05, 0.12, 1, 1])
    assert not len(holm([]))
