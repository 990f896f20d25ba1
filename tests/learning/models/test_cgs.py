import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from imgattr_dist.errors import InputError
from imgattr_dist.learning.models.cgs import GeneticSearch
from imgattr_dist.learning.models.formulas import TRANSFORMS, Formula, to_unit
from imgattr_dist.learning.validation.folds import assign_folds


def planted(rows=300, attributes=60, seed=0):
    random = np.random.default_rng(seed)
    values = random.random((rows, attributes))
    scores = 1 + 2 * values[:, 5] ** 3 + np.sin(np.pi * values[:, 11]) - 0.3 * np.log(values[:, 17] + 0.01)
    return values, scores + random.normal(0, 0.05, rows)


def evaluated(text, names, values):
    """The printed formula, run as Python."""
    total, *scalings, _ = text.replace("^", "**").split("; ")
    scope = {"unit": lambda x, a, b: np.clip((x - a) / (b - a), 0, 1), "ln": np.log, **vars(np)}
    scope |= dict(zip(names, values.T, strict=True))
    exec("\n".join([*scalings, total]), scope)
    return scope["y"]


def test_a_planted_formula_is_recovered_among_329_attributes():
    formula = GeneticSearch().fit(*planted(420, 329)).predictor_
    forms = [list(TRANSFORMS)[transform] for transform in formula.transforms]
    assert dict(zip(formula.columns, forms, strict=True)) == {5: "{}^3", 11: "sin(pi*{})", 17: "ln({} + 0.01)"}
    assert formula.weights[np.argsort(formula.columns)] == pytest.approx([2, 1, -0.3], abs=0.04)
    assert formula.intercept == pytest.approx(1, abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("correlation", ["spearman", "kendall"])
def test_rank_correlations_find_the_planted_attributes(correlation):
    model = GeneticSearch(correlation, population=30, term_cost=0.005).fit(*planted(150, 20))
    assert model.get_support(indices=True).tolist() == [5, 11, 17]


def test_the_printed_formula_of_every_transformation_is_what_predicts():
    values, names = np.random.default_rng(0).normal(0, 2, (50, 8)), list("abcdefgh")
    terms = np.arange(len(TRANSFORMS))
    formula = Formula(terms[::-1], np.full(8, -1.5), np.full(8, 2.0), terms, terms - 3.5, 0.25)
    assert evaluated(formula.text(names), names, values) == pytest.approx(formula.predict(values)[:, 0])


def test_the_formula_takes_its_names_from_a_data_frame():
    values, scores = planted(100, 20)
    model = GeneticSearch(generations=20).fit(pd.DataFrame(values).add_prefix("measure_"), scores)
    assert set(re.findall(r"measure_\d+", model.formula())) == set(model.get_feature_names_out())


def test_fitness_is_the_out_of_fold_correlation_less_the_cost_of_the_terms():
    values, scores = planted(120, 20)
    groups = np.arange(120) // 3
    model = GeneticSearch(generations=5).fit(values, scores, groups=groups)
    formula, functions = model.predictor_, list(TRANSFORMS.values())
    units = to_unit(values[:, formula.columns], formula.low, formula.high)
    terms = np.column_stack([functions[form](unit) for form, unit in zip(formula.transforms, units.T, strict=True)])
    folds = PredefinedSplit(assign_folds(scores[:, None], groups, 5, 0))
    expected = np.corrcoef(scores, cross_val_predict(LinearRegression(), terms, scores, cv=folds))[0, 1]
    assert model.history_[-1] == pytest.approx(expected - 0.001 * terms.shape[1], abs=1e-5)
    assert model.predict(values) == pytest.approx(LinearRegression().fit(terms, scores).predict(terms), abs=1e-4)


def test_the_best_never_worsens_and_the_search_stops_once_it_stalls():
    history = GeneticSearch().fit(*planted(100, 20)).history_
    assert (np.diff(history) >= 0).all()
    assert history[-1] == history[-31] > history[-32]


def test_the_same_seed_gives_the_same_formula():
    values, scores = planted(60, 30)
    first, second, other = (GeneticSearch(generations=3, random_state=s).fit(values, scores) for s in (1, 1, 2))
    assert first.formula() == second.formula() != other.formula()


def test_there_is_at_most_a_term_for_ten_rows():
    values = np.random.default_rng(0).random((40, 30))
    assert GeneticSearch(generations=20, term_cost=0).fit(values, values.sum(1)).get_support().sum() == 4


def test_constant_and_two_valued_attributes_do_no_harm():
    random = np.random.default_rng(0)
    values = np.column_stack([np.ones(60), random.integers(0, 2, 60)])
    model = GeneticSearch(generations=5).fit(values, 3 * values[:, 1])
    assert model.get_support().tolist() == [False, True]
    assert model.predict([[5, 0], [5, 9]]) == pytest.approx([0, 3], abs=1e-3)
    assert GeneticSearch().fit(values[:, :1], np.arange(60)).formula() == "y = 29.5"


def test_it_works_in_a_scikit_learn_pipeline():
    pipeline = make_pipeline(StandardScaler(), clone(GeneticSearch(generations=30)))
    assert cross_val_score(pipeline, *planted(200, 20), cv=2).min() > 0.9


@pytest.mark.parametrize("settings", [{"correlation": "cosine"}, {"population": 2}])
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        GeneticSearch(**settings).fit(*planted(40, 20))
