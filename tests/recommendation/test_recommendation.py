from dataclasses import replace

import numpy as np
import pytest

from imgattr_dist.errors import InputError, JobError
from imgattr_dist.options import FitRecommenderOptions
from imgattr_dist.recommendation import ranking
from imgattr_dist.recommendation.events import Events, read_events
from imgattr_dist.recommendation.factors import NEUTRAL, Factors, Side
from imgattr_dist.recommendation.features import MOST_FEATURES, FeatureSpace
from imgattr_dist.recommendation.intervals import DAY, Intervals
from imgattr_dist.recommendation.negatives import Negatives
from imgattr_dist.recommendation.ranking import lead, rank
from imgattr_dist.recommendation.splits import Trial, split_events
from imgattr_dist.recommendation.training import Hyperparameters, Index, Table, ranking_gradients
from imgattr_dist.recommendation.tuning import Tuned, tune
from imgattr_dist.threads import one_thread
from tests.support.purchases import START, tasteful

WEEKLY = Tuned(Hyperparameters(0.02, "week"), epochs=10)


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    with one_thread():
        yield


def events_of(rows, shape):
    """From (user, item, week)."""
    users, items, weeks = np.array(rows).T
    return Events(users, items, weeks * 7.0 * DAY, shape)


@pytest.mark.parametrize("model", ["dynamic", "static", "projected"])
def test_gradients_are_those_of_the_papers_loss(model):
    random, coupling = np.random.default_rng(0), 0.3
    shapes = {"user_factors": (5, 3), "user_tastes": (5, 4), "item_factors": (5, 3, 3)}
    if model == "dynamic":
        shapes |= {"time_factors": (5, 2), "time_tastes": (5, 4), "item_time_factors": (5, 3, 2)}
    if model == "projected":
        shapes |= {"user_tastes": (5, 2), "projection": (2, 4)}
    rows, features = {name: random.normal(size=shape) for name, shape in shapes.items()}, random.normal(size=(5, 3, 4))

    def dot(items, wishes):
        return (items * wishes[:, None]).sum(2)

    def misranking(scores):
        return np.logaddexp(0, scores[:, 1:] - scores[:, :1]).sum()

    def loss(t):
        tastes = t["user_tastes"] @ t["projection"] if model == "projected" else t["user_tastes"]
        B = dot(t["item_factors"], t["user_factors"]) + dot(features, tastes)
        if model != "dynamic":
            return misranking(B)
        C = NEUTRAL + dot(t["item_time_factors"], t["time_factors"]) + dot(features, t["time_tastes"])
        return misranking(B * C) + coupling * (misranking(B) + misranking(C))

    gradients, step = ranking_gradients(rows, features, coupling), 1e-5
    for name, values in rows.items():
        nudges = step * np.eye(values.size).reshape(-1, *values.shape)
        rises = [loss(rows | {name: values + nudge}) - loss(rows | {name: values - nudge}) for nudge in nudges]
        assert gradients[name].ravel() == pytest.approx(np.array(rises) / (2 * step), abs=1e-6)


def test_repeated_rows_accumulate_and_others_rest():
    table = Table(np.zeros((3, 1)))
    table.descend(Index(np.array([0, 0, 0, 1])), np.array([[2.0], [2.0], [-3.0], [1.0]]), penalty=0.5)
    first, second, third = table.values[:, 0].tolist()
    assert first == second < third == 0


def test_dcfa_with_zero_features_scores_as_dcf():
    values, events = tasteful(users=20)
    blank, none = (WEEKLY.fit(events, features, seed=0) for features in (0 * values, values[:, :0]))
    assert blank.scores(events.users, events.times) == pytest.approx(none.scores(events.users, events.times), abs=1e-5)


def test_tastes_recover_the_sign_and_dcfa_beats_dcf_on_unseen_items():
    values, events = tasteful()
    trial = split_events(events, "items", seed=0).test
    features = FeatureSpace.fit(values[trial.known.sales() > 0]).features(values)
    dcfa, dcf = (WEEKLY.fit(trial.known, columns, seed=0) for columns in (features, features[:, :0]))
    assert (np.sign(dcfa.liking.tastes[:, 0]) == (-1) ** np.arange(60)).all()
    assert lead(rank(dcfa.scores, trial), rank(dcf.scores, trial), new_items=True).low > 0


def test_the_penalty_is_chosen_on_validation_purchases():
    values, events = tasteful(users=30)
    trial = split_events(events, "random", seed=0).validation
    assert tune(trial, values[:, :0], Hyperparameters(50), {"penalty": [50, 0.02]}, seed=0).settings.penalty == 0.02


def test_a_loss_that_is_not_finite_stops_training():
    values, events = tasteful(users=4)
    with pytest.raises(JobError, match="not finite"):
        WEEKLY.fit(events, values * np.inf, seed=0)


def test_two_negative_scores_never_rank_high():
    def side(*scores):
        none = np.zeros((1, 0))
        return Side(np.ones((1, 1)), none, np.array(scores, float)[:, None], np.zeros(1), none.T)

    model = Factors(np.zeros((3, 0)), side(2, -3, 1), side(1, -4, -2), Intervals.of("week", np.zeros(1)))
    assert model.scores(np.array([0]), np.zeros(1)).tolist() == [[4, -6, -1]]


def test_negatives_avoid_the_users_items_the_intervals_and_the_unsold():
    events = events_of([(0, 0, 0), (0, 1, 1), (1, 2, 0), *((2, item, 2) for item in range(6))], (3, 7))
    negatives, random = Negatives(events, (events.times // (7 * DAY)).astype(int)), np.random.default_rng(0)
    drawn = np.hstack([negatives.draw(random) for _ in range(30)])
    assert negatives.usable.tolist() == [0, 1, 2]  # User 2 bought everything.
    assert [set(row) for row in drawn] == [{3, 4, 5}, {2, 3, 4, 5}, {1, 3, 4, 5}]


def test_an_empty_pool_leaves_out_only_the_users_items():
    events = events_of([(0, 0, 0), (0, 1, 1), (0, 2, 1), (1, 3, 0)], (2, 4))
    assert set(Negatives(events, np.array([0, 1, 1, 0])).draw(np.random.default_rng(0))[0]) == {3}


@pytest.mark.parametrize("at_once", [1, 2**21])
def test_recall_and_ndcg_worked_by_hand(monkeypatch, at_once):
    monkeypatch.setattr(ranking, "_SCORES_AT_ONCE", at_once)
    # Everyone's order is 0, 1, 2, ... User 0 has item 0, so finds 1 and 3 at ranks 1 and 3, and a week later 9 at 9.
    held = events_of([(0, 1, 1), (0, 9, 2), (0, 3, 1), *((user, 1, 1) for user in range(1, 10))], (10, 200))
    trial = Trial(events_of([(0, 0, 0)], (10, 200)), held, np.arange(200))
    ranked = rank(lambda users, times: np.tile(-np.arange(200.0), (len(users), 1)), trial)
    second = 1 / np.log2(3)
    assert ranked.ranks.tolist() == [1, 9, 3, *[2] * 9]
    assert ranked.recall(5) == pytest.approx(((1 + 0) / 2 + 9) / 10)
    assert ranked.ndcg(5) == pytest.approx((((1 + 1 / 2) / (1 + second) + 0) / 2 + 9 * second) / 10)


def test_tied_scores_earn_only_chance():
    held = events_of([(user, user, 1) for user in range(100)], (100, 1000))
    ranked = rank(lambda users, times: np.zeros((len(users), 1000)), Trial(held.rows([]), held, np.arange(1000)))
    assert ranked.recall(100) < 0.25


def test_splits_keep_the_future_and_withheld_items_from_training():
    _, events = tasteful()
    for kind in ("time", "random", "items"):
        split = split_events(events, kind, seed=0)
        parts = (split.validation.known, split.validation.held, split.test.held)
        assert sorted(time for part in parts for time in part.times) == sorted(events.times)
        assert len(split.test.known) == len(parts[0]) + len(parts[1])
        assert (parts[0].times.max() < parts[1].times.min() < parts[2].times.min()) == (kind == "time")
        assert set(split.test.known.items).isdisjoint(split.test.candidates) == (kind == "items")


def test_purchases_of_one_moment_stay_together():
    _, events = tasteful()
    split = split_events(replace(events, times=np.arange(len(events)) % 3.0), "time", seed=0)
    assert (set(split.validation.held.times), set(split.test.held.times)) == ({1}, {2})
    with pytest.raises(InputError, match="too few distinct times"):
        split_events(replace(events, times=np.arange(len(events)) % 2.0), "time", seed=0)


def test_a_time_without_purchases_takes_the_interval_before():
    times = START + DAY * np.array([0.0, 70, 200])
    asked = START + DAY * np.array([-50.0, 0, 100, 200, 366 + 70])
    assert Intervals.of("week", times).rows(asked).tolist() == [0, 0, 1, 2, 2]
    assert Intervals.of("season", times).rows(asked).tolist() == [2, 0, 1, 2, 1]


def test_intervals_that_a_damaged_run_has_emptied_are_refused():
    with pytest.raises(ValueError, match="no trained interval"):
        Intervals("season", 0.0, np.empty(0, int))


def test_wide_attributes_are_reduced_and_a_missing_image_gets_zeros():
    values = np.random.default_rng(0).normal(50, 9, (400, 300)).astype(np.float32)
    values[0] = np.nan
    features = FeatureSpace.fit(values).features(values)
    assert features.shape == (400, MOST_FEATURES)
    assert not features[0].any()
    assert np.linalg.norm(features[1:], axis=1).mean() == pytest.approx(1, abs=0.02)


def test_events_keep_ids_as_text_and_count_what_is_left_out(tmp_path):
    rows = ["007;a;2024-02-02", "7;b.jpg;2024-01-01", "NA;x/b.jpg;2024-01-03", "007;a;2024-01-02"]
    rows += ["7;gone;2024-01-01", ";a;2024-01-01", "late;a;"]
    (tmp_path / "e.csv").write_text("\n".join(["User;Image;Timestamp", *rows]))
    events, users, left_out = read_events(
        FitRecommenderOptions(
            "store",
            tmp_path / "e.csv",
            "run",
        ),
        ["x/a.jpg", "x/b.jpg"],
    )
    assert users == ["007", "7", "NA"]
    assert (events.users.tolist(), events.items.tolist()) == ([0, 1, 2], [0, 1, 1])
    assert ((events.times - events.times.min()) / DAY).tolist() == [1, 0, 2]
    assert [(item.reason, *item.examples) for item in left_out] == [
        ("rows match no image", "row 6: gone"),
        ("rows name no user", "row 7"),
        ("rows have no time", "row 8"),
        ("rows repeat a user's earlier purchase", "row 2"),
    ]


def test_ids_join_across_unicode_forms_but_not_across_case(tmp_path, caplog):
    (tmp_path / "e.csv").write_text("user,image\nZo\u00eb,a\nZoe\u0308,a\nann,a\nANN,a", encoding="utf-8")
    assert read_events(
        FitRecommenderOptions(
            "store",
            tmp_path / "e.csv",
            "run",
        ),
        ["a"],
    )[1] == ["ANN", "Zo\u00eb", "ann"]
    assert "'ANN' and 'ann'" in caplog.text
