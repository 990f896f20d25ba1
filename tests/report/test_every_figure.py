"""Each number on a page is ticked off against the files beside it, and none may be left over."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from imgattr_dist import recommend
from tests.support.pages import RUNS, numbers_in, tick_off, words

METRICS = {"Pearson": "pearson", "Spearman": "spearman", "R²": "r2", "Accuracy": "accuracy", "AUC": "auc"}
METRICS |= {"Balanced accuracy": "balanced_accuracy", "KL": "kl", "SSD": "ssd", "Bhattacharyya": "bhattacharyya"}
METRICS |= {"Correlation": "pearson", "Divergence": "kl", "Divergence of the average": "kl_of_mean"}
METRICS |= {"Right": "accuracy", "Chance": "chance", "Images": "images"}


def rows_of(table):
    headings = [words(heading) for heading in table.select("thead th")][1:]
    for row in table.select("tbody tr"):
        yield row.th, dict(zip(headings, row.select("td"), strict=True))


def assert_nothing_is_left(page):
    for element in page.select("footer, code, .description, .name"):
        element.clear()
    assert not list(numbers_in(page)), re.findall(r".{0,40}\d.{0,40}", words(page))


def probability(value):
    """As it is printed."""
    return max(value, 0.001)


class Ledger:
    def __init__(self, made):
        self.page, self.metrics, self.table = made.soup(), made.metrics, made.table
        self.drivers, self.curves, self.findings = (made.csv(name) for name in ("drivers", "curves", "findings"))
        self.attributes = made.csv("attributes").set_index("attribute")
        self.predictions = made.csv("predictions").set_index("image")
        self.kind, self.outcomes = self.metrics["kind"], list(self.metrics["fifths"])
        self.points = 1 if self.kind == "score" else 100
        self.leading = max(self.outcomes, key=lambda outcome: self.observed(outcome).mean())

    def observed(self, outcome):
        return self.predictions["observed" if self.kind == "score" else f"observed_{outcome}"]

    def shares(self, side):
        return self.predictions.filter(regex=f"^{side}_(?!class|within)")

    def gap(self, row):
        return [self.points * figure for figure in (row.effect, row.low, row.high)]

    def curve(self, driver):
        own = self.curves[self.curves["rank"] == driver["rank"]]
        return own[own.category == driver.category] if pd.notna(driver.category) else own

    def sentence(self, driver):
        named, reference = (self.curve(driver).set_index("part").loc[part] for part in ("named", "reference"))
        assert named.target - reference.target == pytest.approx(driver.effect, rel=1e-3)
        assert named[["low", "high"]].to_numpy() - reference.target == pytest.approx(
            [driver.low, driver.high], abs=1e-3
        )
        size = [abs(driver.effect)] if self.kind == "score" else []
        if driver["shape"] == "peak":
            return [named.value, *size, reference.value, named.target, reference.target]
        return [*size, named.target, reference.target, *[driver.images] * (driver["shape"] == "present")]

    def first_screen(self):
        labels = self.observed(self.leading)
        means = sorted(self.shares("observed").mean(), reverse=True)
        tick_off(self.page.select_one("#scale"), *means or [labels.min(), labels.max(), labels.mean()], len(labels))
        fifths, answers = self.metrics["fifths"][self.leading], self.page.select(".answers dd")
        if study := self.metrics.get("study"):
            accuracies = [arm["accuracy"] for arm in study.values()]
            tick_off(answers.pop(0), accuracies[0], 2, accuracies[1], study["with_content"]["chance"])
        if self.metrics["verdict"] == "signal":
            opening = [self.metrics["accuracy"], self.metrics["chance"]] if len(self.outcomes) > 2 else []
            if picks := self.metrics["within"]:
                opening = [picks[name] for name in ("best_picked", "sets", "chance", "gain")]
            tick_off(answers[1], *opening, fifths[-1], fifths[0])
            tick_off(answers[2], *self.drivers.best.dropna())
            tick_off(self.page.select_one(".fifths"), *fifths)
        for item in self.page.select(".top li"):
            own = self.drivers[self.drivers["rank"] == int(item["value"])]
            assert words(item.a) == " ".join(own.sentence)
            tick_off(item, *(figure for _, driver in own.iterrows() for figure in self.sentence(driver)))

    def each_driver(self):
        assert len(self.page.select(".driver")) == self.metrics["drivers"]
        for rank, own in self.drivers.groupby("rank"):
            section, records = self.page.select_one(f"#driver-{rank}"), [driver for _, driver in own.iterrows()]
            tick_off(section.h3, rank, *(self.sentence(records[0]) if len(records) == 1 else ()))
            for driver, gap, plot in zip(records, section.select(".gap"), section.select(".plot"), strict=True):
                tick_off(gap, *self.gap(driver))
                if plot.figcaption:
                    tick_off(plot.figcaption, *self.sentence(driver))
                self.plot(plot.svg, self.curve(driver))
            for evidence, driver in zip(section.select(".evidence"), records, strict=True):
                self.evidence(evidence, driver)
            tick_off(self.page.select_one("#drivers > p"), *[0.95] * (rank == 1))

    def plot(self, svg, curve):
        """Reads the marks off the axes, as a person would."""

        def axis(name):
            ticks = [(float(tick[name][:-1]), *numbers_in(tick)) for tick in svg.select(f"text.{name}")]
            values = [(at, found[0][0] if found else value) for value, (at, *found) in enumerate(ticks)]
            return np.poly1d(np.polyfit(*np.transpose(values), 1))

        x, y, compared = axis("x"), axis("y"), curve.set_index("part").loc[["reference", "named"]]
        close = {"abs": 0.002 * max(abs(y(100) - y(0)), abs(x(100) - x(0)))}
        for selector, rows in ((".dot", curve[curve.part == "dot"]), (".compared", compared)):
            drawn = [(x(float(mark["cx"][:-1])), y(float(mark["cy"][:-1]))) for mark in svg.select(selector)]
            assert np.reshape(drawn, (-1, 2)) == pytest.approx(rows[["value", "target"]].to_numpy(), **close)
        bar = [y(float(svg.select("line.line")[1][end][:-1])) for end in ("y1", "y2")]
        assert bar == pytest.approx(compared.iloc[1][["low", "high"]], **close)
        if band := svg.select_one(".band"):
            line, drawn = curve[curve.part != "dot"], [y(float(xy.split(",")[1])) for xy in band["points"].split()]
            assert drawn == pytest.approx([*line.low, *line.high[::-1]], **close)
        svg.clear()

    def evidence(self, evidence, driver):
        rows = self.table.assign(label=self.observed(driver.outcome), value=self.table[driver.attribute])
        rows = rows[rows.category == driver.category] if pd.notna(driver.category) else rows
        strips = [[image["alt"] for image in strip.select("img")] for strip in evidence.select(".strip")]
        signs = np.sign(driver.effect) * np.array([1, -1, -1, 1])
        if driver.scope == "within":
            most, least = (rows.loc[rows.groupby("listing").value.agg(end)] for end in ("idxmax", "idxmin"))
            tick_off(evidence.select_one(".count"), (most.label.values > least.label.values).mean(), len(most))
            for first, second, sign in ((*strips[:2], signs[0]), (*strips[2:], signs[2])):
                assert list(rows.listing[first]) == list(rows.listing[second]) and set(first) <= set(most.index)
                assert (np.sign(rows.label[first].values - rows.label[second].values) == sign).all()
            return
        average = 0.5 if self.kind == "classes" else rows.groupby("category").label.transform("mean")
        around, fifth, lead = [[], []], int(np.ceil(len(rows) / 5)), rows.label - average
        if driver["shape"] == "present":
            sides = rows.index[rows.value], rows.index[~rows.value]
        elif driver["shape"] == "peak":
            around = [[value] for value in self.curve(driver).set_index("part").value[["named", "reference"]]]
            sides = [(rows.value - value).abs().nsmallest(fifth).index for (value,) in around]
        else:
            sides = rows.value.nlargest(fifth).index, rows.value.nsmallest(fifth).index
        counts = [[len(side), *value, (lead[side] > 0).mean()] for side, value in zip(sides, around, strict=True)]
        tick_off(evidence.select_one(".count"), *counts[0], *counts[1])
        for place, (images, caption) in enumerate(zip(strips, evidence.select(".strip > figcaption"), strict=True)):
            assert set(images) <= set(sides[place % 2]) and (np.sign(lead[images]) == signs[place]).all()
            side, _, result = words(caption).rpartition("; ")
            assert result.startswith(("low ", "not ")) == (signs[place] < 0)
            assert side.startswith((("Most", "Shown", "With"), ("Least", "Not shown", "With"))[place % 2])
            tick_off(caption, *around[place % 2])

    def pictures(self):
        for card in self.page.select(".card"):
            image, facts = card.img["alt"], {words(dt): dt.find_next("dd") for dt in card.select("dt")}
            if caption := card.select_one(".caption"):
                label, all_facts = words(facts["Label"]), " ".join(f"{n}: {words(dd)}." for n, dd in facts.items())
                if words(caption) in (label, all_facts):
                    caption.clear()
                else:
                    tick_off(caption, self.divergences()[image])
            self.label(facts.pop("Label"), image, "observed")
            self.label(facts.pop("Predicted"), image, "predicted")
            for name, value in facts.items():
                tick_off(value, *self.fact(name, image, words(value)))

    def label(self, element, image, side):
        row = self.predictions.loc[image]
        if self.kind == "score":
            tick_off(element, row[side])
        elif self.kind == "classes" and side == "observed":
            assert words(element) == row.observed
        else:
            tick_off(element, row[f"{side}_{words(element).partition(' ')[2]}"])

    def fact(self, name, image, said):
        if name == "Divergence":
            return [self.divergences()[image]]
        if name.startswith("Net"):
            values = self.predictions["observed" if name == "Net label" else "predicted"]
            return [(values - values.groupby(self.table.listing).transform("mean") + values.mean())[image]]
        if said in ("yes", "no"):
            assert self.table.concept_dog[image] == (said == "yes")
            return []
        names = {label.casefold(): attribute for attribute, label in self.attributes.label.items()}
        return [self.table.at[image, names.get(name.casefold(), name)]]

    def divergences(self):
        return pd.Series(entropy(self.shares("observed"), self.shares("predicted"), axis=1), self.predictions.index)

    def accuracy(self):
        metrics, select = self.metrics, self.page.select_one
        repeats = [metrics["repeats"]] * (metrics["repeats"] > 1)
        perfect = {"score": [1, 0], "classes": [], "distribution": [0]}[self.kind]
        tick_off(select("#method"), metrics["groups"], metrics["folds"], *repeats, *perfect)
        for tile in self.page.select(".tile"):
            said = words(tile)
            name = "pearson" if "correlation" in said else "kl" if "divergence" in said else "accuracy"
            rival = {"pearson": 0, "kl": metrics.get("kl_of_mean"), "accuracy": metrics["chance"]}[name]
            if "category alone" in said:
                rival = metrics["baselines"]["by_category"][name]
            if "picks" in said:
                tick_off(tile, metrics["within"]["best_picked"], metrics["within"]["chance"])
            elif "drivers alone" in said:
                tick_off(tile, metrics["alone"]["drivers"][name])
            else:
                tick_off(tile, metrics[name], *[2] * ("classes" in said), rival)
        if select("#beyond"):
            tick_off(select("#beyond"), *(max(0, metrics["beyond"][f"r2_{n}_images"]) for n in ("without", "with")))
        tick_off(select("#verdict"), probability(metrics["p"]), 0.01)
        for strip, end in zip(self.page.select("#accuracy .strip"), ("Highest", "Lowest"), strict=False):
            predicted = self.predictions["predicted" if self.kind == "score" else f"predicted_{self.leading}"]
            assert words(strip.figcaption).startswith(end)
            assert predicted[strip.img["alt"]] == (predicted.max() if end == "Highest" else predicted.min())

    def all_attributes(self):
        section, seen = self.page.select_one("#attributes"), []
        tick_off(section.p, len(self.attributes), *[0.05] * (self.metrics["verdict"] == "signal"))
        for heading, cells in rows_of(section):
            row = self.attributes.loc[heading.code.text]
            seen.append(row.name)
            if pd.notna(row.images):
                heading.code.clear()
                tick_off(heading.small, row.images)
            heading.clear()
            assert words(cells["Result"]).startswith(row.result.replace("to a driver", "to driver"))
            tick_off(cells["Result"], *[row.driver] * pd.notna(row.driver))
            if "Effect" in cells:
                tick_off(cells["Effect"], *(self.gap(row) if pd.notna(row.effect) else ()))
                tick_off(cells["q"], *[probability(row.q)] * pd.notna(row.q))
        assert sorted(seen) == sorted(self.attributes.index)

    def long_list(self):
        if self.findings.empty:
            return
        section, named = self.page.select_one("#findings"), self.findings.attribute.nunique()
        tick_off(section.p, *dict.fromkeys([len(self.findings), named]))
        assert len(section.select(".figures")) == len(self.findings) == self.metrics["findings"]
        for folded in section.select("details"):
            numbers = [int(words(heading).partition(".")[0]) for heading in folded.select(".finding h4")]
            assert numbers == sorted(numbers)
            for number, cluster in zip(numbers, folded.select(".finding"), strict=True):
                tick_off(cluster.h4, number)
                for strip in cluster.select(".strip") if cluster.code.text in self.table else ():
                    values = self.table[cluster.code.text]
                    end = values.max() if words(strip.figcaption) in ("Most", "With it") else values.min()
                    assert values[strip.img["alt"]] == end
                own = self.findings[self.findings.cluster == number].itertuples()
                for row, figures in zip(own, cluster.select(".figures"), strict=True):
                    assert figures.find_next("code").text == row.attribute
                    tick_off(figures, *self.gap(row), probability(row.q), row.selected_share)

    def diagnostics(self):
        page, metrics = self.page, self.metrics
        for example in page.select(".examples > div"):
            row = self.predictions.loc[example.img["alt"]]
            shares = [row[f"{side}_{outcome}"] for outcome in self.outcomes for side in ("observed", "predicted")]
            tick_off(example.select_one(".shares"), *shares)
        for name, cells in rows_of(page.select_one("#outcomes")) if page.select("#outcomes") else ():
            for cell, end in zip(cells.values(), (0, -1), strict=True):
                tick_off(cell, metrics["fifths"][name.text][end])
        for name, cells in rows_of(page.select_one("#classes")) if page.select("#classes") else ():
            own = self.predictions[self.predictions.observed == name.text]
            tick_off(cells["Labels"], len(own))
            tick_off(cells["Given rightly"], (own.predicted == name.text).mean())
        categories = {row["category"]: row for row in metrics["categories"]}
        tick_off(page.select_one("#categories p"), *[2] * (self.kind == "score"))
        for name, cells in rows_of(page.select_one("#categories")):
            for heading, cell in cells.items():
                tick_off(cell, categories[name.text][METRICS[heading]])

    def models(self):
        page, metrics = self.page, self.metrics
        models = {model["name"]: model for model in metrics["models"]}
        for name, cells in rows_of(page.select_one("#candidates")):
            if name.parent.get("id") == "whole":
                tick_off(name.parent, *(metrics[METRICS[heading]] for heading in cells if heading in METRICS))
                continue
            model = models[name.text]
            tick_off(cells.pop("Attributes"), model["attributes"])
            tick_off(cells.pop("Chosen"), model["chosen_share"])
            for heading, cell in cells.items():
                tick_off(cell, model[METRICS[heading]], model[f"{METRICS[heading]}_sd"])
        for section, arm in zip(page.select(".arm"), metrics.get("study", {}).values(), strict=True):
            tick_off(section.p, arm["attributes"], 500, *arm["noise_check"].values())
            tick_off(section.select_one(".classifiers p"), arm["chance"])
            models = {(model["selector"], model["model"]): model for model in arm["models"]}
            for selector, cells in rows_of(section):
                for name, cell in cells.items():
                    tick_off(cell, *(models[selector.text, name][figure] for figure in ("accuracy", "accuracy_sd")))
        if section := page.select_one("#comparison"):
            tick_off(section.p, probability(metrics["comparison"]["kruskal_wallis_p"]))
            pairs = {(one["first"], one["second"]): one for one in metrics["comparison"]["pairs"]}
            for name, cells in rows_of(section):
                pair = pairs.get((name.text, metrics["model"])) or pairs[metrics["model"], name.text]
                tick_off(cells["Difference"], pair["difference"] * (1 if pair["first"] == name.text else -1))
                tick_off(cells["p"], probability(pair["p"]))


@pytest.mark.parametrize("kind", RUNS)
def test_a_run(made, kind):
    ledger = Ledger(made(kind))
    ledger.first_screen()
    ledger.each_driver()
    ledger.diagnostics()
    ledger.pictures()
    ledger.accuracy()
    ledger.all_attributes()
    ledger.long_list()
    ledger.models()
    assert_nothing_is_left(ledger.page)


def test_a_recommender(made):
    page, metrics, sheet = made("recommendation").soup(), made("recommendation").metrics, made("recommendation").table
    models, sales = {model["name"]: model for model in metrics["models"]}, sheet.image.value_counts()
    counts = ("events", "users", "items", "new_items", "test_users", "returning_test_users")
    tick_off(page.select_one("#scale"), *(metrics[name] for name in counts))
    recalls, answers = {name: model["recall@10"] for name, model in models.items()}, page.select(".answers dd")
    tick_off(answers[0], recalls["dcfa"], recalls["popular"])
    tick_off(answers[1], recalls["dcf"] if answers[1].b.text == "Yes." else max(recalls["dcf"], recalls["mf"]))
    tick_off(page.select_one("#models > p"), 0, 1)
    tick_off(page.select_one("#test"), metrics["test_events"])
    tick_off(page.select_one("#models figcaption"), 0.95)
    for section in page.select(".user"):
        user = section.h3.text.removeprefix("User ")
        tick_off(section.figcaption, (sheet.user == user).sum())
        scores = {
            pick.image: pick.score
            for only_new in (False, True)
            for pick in recommend(made("recommendation").path.parent, user, new=only_new)[0].choices
        }
        for card in section.select(".card"):
            image = card.img["alt"]
            tick_off(card, sales.get(image, 0), *([scores[image]] if image in scores else []))
    for card in page.select("#popular .card"):
        tick_off(card.select_one(".caption"), sales[card.img["alt"]])
    headline, ndcg, recall, settings = page.select("#models table")
    for table, prefix in ((headline, ""), (ndcg, "ndcg@"), (recall, "recall@"), (settings, "")):
        own = [model for model in models.values() if table is not settings or "epochs" in model]
        for model, (_, cells) in zip(own, rows_of(table), strict=True):
            for heading, cell in cells.items():
                tick_off(cell, *filter(lambda value: value is not None, [model.get(prefix + heading.lower())]))
        table.thead.clear()
    assert_nothing_is_left(page)


def test_a_search(made):
    page, found = made("matches").soup(), made("matches").table
    items = page.select("#matches .card, #unpictured li")
    for rank, (item, match) in enumerate(zip(items, found.itertuples(), strict=True), 1):
        assert match.image in item.text
        tick_off(item, *[rank, match.score] * (2 if item.img else 1))
    assert not page.select(".absent") and "without pictures" in page.select("summary")[1].text
    for summary, count in zip(page.select("summary"), (440, 20), strict=True):
        tick_off(summary, count)
    tick_off(page.find("p", recursive=False), 1, 0.5)
    assert_nothing_is_left(page)


def test_an_audit(made):
    page, table = made("audited").soup(), made("audited").table
    sheet = made("audited").csv("audit").set_index("image")
    faults = sheet.faults.str.get_dummies(";").assign(category=table.category)
    spare = sheet.keep.notna() & (sheet.keep != sheet.index)
    counts = faults.sum(numeric_only=True)
    tick_off(page.select_one(".answers"), sheet.faults.count(), len(sheet), spare.sum(), counts.max())
    for tile in page.select(".tile"):
        fault = words(tile).split()[1]
        tick_off(tile, *[counts.get(fault, 0)] * (fault != "watermarked"))
    for section in page.select(".fault"):
        tick_off(section.h2, counts[section["id"]])
    tick_off(page.select_one("#duplicates h2"), sheet.duplicate_group.nunique())
    for number, heading in enumerate(page.select("#duplicates h3"), 1):
        tick_off(heading, number, (sheet.duplicate_group == number).sum())
    for card in page.select(".card"):
        image, (reasons, size, _), caption = card.img["alt"], card.select("dd"), card.select_one(".caption")
        assert "; ".join(re.findall(r"\w+ \((.+?)\)(?:; |$)", reasons.text)) == sheet.reasons.fillna("")[image]
        assert caption.text in reasons.text or caption.text.startswith(size.text)
        tick_off(size, table.width[image], table.height[image], table.bytes[image] / 1000)
        card.clear()
    for name, cells in rows_of(page.select_one("#categories")):
        own = faults.category == name.text
        tick_off(cells.pop("Images"), own.sum())
        tick_off(cells.pop("With a fault"), sheet.faults[own].count(), sheet.faults[own].notna().mean())
        tick_off(cells.pop("Spare copies"), spare[own].sum())
        for fault, cell in cells.items():
            tick_off(cell, faults[fault.lower()][own].sum())
    assert_nothing_is_left(page)
