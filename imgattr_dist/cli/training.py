"""What the commands that learn from labels, and use what was learned, print."""

from itertools import groupby
from typing import TYPE_CHECKING

from imgattr_dist.cli.terminal import Given, Output, aligned
from imgattr_dist.insights.wording import difference, interval
from imgattr_dist.names import counted, first_few

if TYPE_CHECKING:
    import pyarrow as pa

    from imgattr_dist.runs.summary import ModelSummary, RunSummary
    from imgattr_dist.workflows.demo import Demo
    from imgattr_dist.workflows.train import Run

_LISTED_CLASSIFIERS = 3
_ALONE = {"drivers": "drivers alone", "embedding": "embedding and ridge"}


def show_train(run: "Run", given: Given) -> Output:
    from imgattr_dist.runs.remarks import headline_remarks

    summary = run.summary
    size = f"{counted(summary.images, 'image')} in {counted(summary.groups, 'group')}"
    lines = [f"Verdict: {summary.verdict} ({size}; saved model: {summary.model})", "", *_drivers(run)]
    if summary.changes is not None:
        lines += [*change_lines([change.sentence for change in summary.changes]), ""]
    for remark in headline_remarks(summary, run.model.target, run.drivers):
        lines += [remark, ""]
    lines += [*_metrics_table(summary, run.model.target.brief_metrics), ""]
    lines += [f"{model.name}: {model.formula}" for model in summary.models if model.formula]
    lines += [*_footnotes(summary), f"Report: {run.path}/report.html"]
    return Output({"path": run.path} | run.metrics, lines)


def _metrics_table(summary: "RunSummary", shown: tuple[str, ...]) -> list[str]:
    whole = summary.metrics
    if whole.rare_found is not None:
        shown = tuple(dict.fromkeys([*(name for name in shown if name != "accuracy"), "auc", "rare_found"]))
    chance = {
        "pearson": 0,
        "spearman": 0,
        "auc": 0.5,
        "accuracy": whole.chance,
        "kl": whole.kl_of_mean,
        "rare_found": 0.1,
    }
    rows = {"whole procedure": dict(whole)}
    if summary.single:
        rows["one image alone"] = dict(summary.single)
    rows |= {_ALONE[name]: dict(alone) for name, alone in summary.alone.items()}
    if summary.fair_rival:
        rows |= {name: dict(metrics) for name, metrics in summary.named_baselines.items()}
    rows["chance"] = chance
    rows[f"each {'shared ' if summary.has_departures else ''}model, mean of the folds:"] = {}
    rows |= {f"  {model.name}": dict(model.metrics) for model in _models_shown(summary)}
    table = [[name, *("" if row.get(m) is None else f"{row[m]:.3f}" for m in shown)] for name, row in rows.items()]
    return aligned([["out of fold", *shown], *table])


def _models_shown(summary: "RunSummary") -> list["ModelSummary"]:
    """Those that have no row already, and of the many classifiers the best few. The report has them all."""
    classifiers = [model for model in summary.models if model.classifies]
    best = sorted(classifiers, key=lambda model: -(model.metrics.accuracy or 0))[:_LISTED_CLASSIFIERS]
    return [
        model for model in summary.models if model.name not in summary.alone and (model in best or not model.classifies)
    ]


def change_lines(sentences: list[str]) -> list[str]:
    """What changed in the latest period, for `train` and for a job."""
    if not sentences:
        return ["No effect has clearly changed in the latest period."]
    return ["Changed in the latest period:", *(f"  {sentence}" for sentence in sentences)]


def _drivers(run: "Run") -> list[str]:
    if run.summary.verdict != "signal":
        return []
    if not run.drivers:
        return ["No driver: no single attribute adds enough to be named.", ""]
    lines = ["Drivers, each with the others held equal:"]
    in_shares = run.model.target.in_shares
    for rank, own in groupby(run.drivers, lambda driver: driver.rank):
        for place, driver in enumerate(own):
            effect = difference(driver.effect, in_shares)
            ends = interval(driver.low, driver.high, in_shares)
            lines.append(f"{'   ' if place else f'{rank:>2}.'} {driver.sentence}")
            lines.append(f"    {driver.attribute}: {effect} (95% interval {ends})")
        if others := driver.alternative_labels:
            more = f"; or {len(others) - 3} more" if others[3:] else ""
            lines.append(f"    It could also be: {'; '.join(others[:3])}{more}.")
    if run.model.card.signal_is_only_drivers:
        lines.append("The signal rests on these alone: the model did not predict unseen images reliably.")
    elif run.summary.drivers_miss_most:
        lines.append(
            "On unseen images, the whole model predicts far better than this list: most of what it sees has no name."
        )
    return [*lines, ""]


def _footnotes(summary: "RunSummary") -> list[str]:
    lines = []
    if outliers := summary.outliers:
        names = first_few([outlier.image for outlier in outliers], 10)
        lines.append(f"Outliers dropped from training folds ({len(outliers)}): {names}")
    if summary.repeats > 1 and summary.comparison:
        differing = [f"{pair.first} and {pair.second}" for pair in summary.comparison.pairs if pair.p < 0.05]
        lines.append(f"Models that differ by the corrected paired test: {'; '.join(differing) or 'none'}")
    return lines


def show_study(run: "Run", given: Given) -> Output:
    rows = [["study", "attributes", "accuracy", "real attributes in the top 100"]]
    for name, arm in (run.summary.study or {}).items():
        noise = f"{arm.noise_check.real_in_top_100} (chance {arm.noise_check.chance:.1f})"
        rows.append([name, str(arm.attributes), f"{arm.metrics.accuracy:.3f}", noise])
    trained = show_train(run, given)
    return Output(trained.data, [*aligned(rows), "", *trained.lines])


def show_demo(demo: "Demo", given: Given) -> Output:
    from imgattr_dist.workflows.demo import NOTE, PLANTED

    planted = [f"  {edit} ({PLANTED[edit]}): {'found' if ok else 'NOT found'}" for edit, ok in demo.recovered.items()]
    data = {
        "path": demo.run.path,
        "synthetic": True,
        "recovered": demo.recovered,
        "cover": demo.cover,
    } | demo.run.metrics
    best, *others = (f"{row['image']} ({row['score']:.2f})" for row in demo.cover)
    cover = (
        f"The cover picked for {demo.cover[0]['set']} is {best}, ahead of {', '.join(others)}. All are in covers.csv."
    )
    return Output(data, [NOTE, "", *show_train(demo.run, given).lines, "", "Planted effects:", *planted, "", cover])


def show_score(ranked: "pa.Table", given: Given) -> Output:
    failed = ranked["score"].null_count
    unfamiliar = ranked["unfamiliar"].to_pylist().count(True)
    faulty = sum(row not in ("", "unreadable") for row in ranked["faults"].to_pylist())
    data = {"path": given["out"], "scored": len(ranked) - failed, "unfamiliar": unfamiliar, "failed": failed}
    lines = ["{scored:,} scored ({unfamiliar:,} unfamiliar), {failed:,} failed: {path}".format(**data)]
    if faulty:
        lines.append(f"Images with a fault: {faulty:,}.")
    return Output(data | {"faulty": faulty}, lines)


def show_pick(ranked: "pa.Table", given: Given) -> Output:
    ranks = ranked["rank"].to_pylist()
    failed = ranked["rank"].null_count
    faulty = sum(rank == 1 and bool(faults) for rank, faults in zip(ranks, ranked["faults"].to_pylist(), strict=True))
    data = {"path": given["out"], "covers": ranks.count(1), "images": len(ranked) - failed, "failed": failed}
    picked = f"{counted(data['covers'], 'cover')} picked from {counted(data['images'], 'image')}"
    lines = [f"{picked}, {failed:,} failed: {given['out']}"]
    if faulty:
        lines.append(f"Covers with a fault: {faulty:,}.")
    return Output(data | {"faulty_covers": faulty}, lines)
