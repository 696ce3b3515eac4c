"""The two experiments. Each comparison allows five standard errors or more."""

import numpy as np
import pytest
from scipy import stats

from ldpsim.adaptive.overfitting import freedman, regress, reusable_holdout


@pytest.mark.parametrize(("guarded", "reported"), [(False, 0.633), (True, 0.513)])
def test_the_published_accuracies(guarded, reported):
    rng = np.random.default_rng(0)
    found = [reusable_holdout(10_000, 10_000, [500], guarded, rng)[0] for _ in range(40)]
    assert np.mean([each.reported_accuracy for each in found]) == pytest.approx(reported, abs=0.01)
    assert np.mean([each.fresh_accuracy for each in found]) == pytest.approx(0.5, abs=0.004)


def with_tables(records, attributes, features, informative, rng):
    """The plain experiment, with every record written out and already multiplied by its label."""
    tables = rng.standard_normal((3, records, attributes))
    tables[:, :, :informative] += 6 / records**0.5
    training, holdout, _ = tables.mean(axis=1) * records**0.5
    kept = ((training > 1) & (holdout > 1)) | ((training < -1) & (holdout < -1))
    top = np.argsort(-abs(training) * kept)[:features]
    return (tables[:, :, top] @ (np.sign(training) * kept)[top] > 0).mean(axis=1)


@pytest.mark.parametrize("informative", [0, 3])
def test_the_shortcut_has_the_distribution_of_whole_tables(informative):
    rng = np.random.default_rng(0)
    slow = np.array([with_tables(100, 150, 6, informative, rng) for _ in range(300)])
    quick = np.array([reusable_holdout(100, 150, [2, 6], False, rng, informative)[1] for _ in slow])
    for mine, theirs in zip(quick.T[[0, 2, 3]], slow.T, strict=True):
        assert stats.ks_2samp(mine.round(6), theirs.round(6)).pvalue > 1e-6


def test_a_regression_on_one_predictor_is_a_t_test():
    response = np.random.default_rng(0).normal(0.3, 1, 30)
    fit, expected = regress(np.ones((30, 1)), response), stats.ttest_1samp(response, 0).pvalue
    assert (fit.overall, fit.each[0]) == pytest.approx((expected, expected))


def test_screening_makes_noise_significant():
    rng = np.random.default_rng(0)
    fits = [freedman(100, 50, 0.25, rng) for _ in range(400)]
    assert np.mean([len(fit["naive"].each) for fit in fits]) == pytest.approx(12.5, abs=1.2)
    assert np.mean([fit["naive"].overall < 0.05 for fit in fits]) > 0.8
    for honest in ("unscreened", "fresh"):
        assert stats.kstest([fit[honest].overall for fit in fits], "uniform").pvalue > 1e-6
