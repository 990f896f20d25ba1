"""The commands that learn from labels, and use what was learned."""

import argparse
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from imgattr_dist.cli.command import Arguments, Commands, Output, add_engine_options, add_settings_option
from imgattr_dist.cli.terminal import aligned
from imgattr_dist.progress import Progress

if TYPE_CHECKING:
    from imgattr_dist.workflows.train import Run

_SHOWN = {
    "score": ("pearson", "spearman", "accuracy"),
    "classes": ("accuracy", "balanced_accuracy", "auc"),
    "distribution": ("kl", "ssd"),
}
_EXPLAINED = 8


def register(commands: Commands) -> None:
    places = ("STORE", "LABELS", "RUN")
    _add_options(
        commands.add("train", "learn what goes with a target; write findings, a report and a model", _train, *places)
    )
    _add_options(
        commands.add("study", "run the published protocol, without and with content attributes", _study, *places)
    )

    parser = commands.add(
        "score", "rank a folder, a prefix or a store with a saved run", _score, "RUN", "IMAGES", "OUT"
    )
    parser.add_argument("--best", metavar="CLASS", help="for classes or shares: the one to put first, and to score by")
    parser.add_argument("--points", metavar="FILE", help="clicks on these images, for a run trained with --points")
    add_settings_option(parser)
    add_engine_options(parser)
    add_settings_option(
        commands.add("explain", "show what raises and lowers one image's score", _explain, "RUN", "IMAGE")
    )


def _add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--target", required=True, metavar="COLUMN", help="numbers, classes, or several columns of votes as a,b,c")
    add("--group", metavar="COLUMN", help="images that share this stay in one fold")
    add("--control", dest="controls", action="append", metavar="COLUMN", help="account for this, as for category")
    add("--weight", metavar="COLUMN", help="the impressions or votes behind each row")
    add("--key", metavar="COLUMN", help="the column that names the image (default: image)")
    add("--key-pattern", metavar="REGEX", help="draws the key out of each image's path")
    add("--families", metavar="A,B", help="learn from these only")
    add("--concepts", metavar="FILE", help="add an attribute for each phrase in FILE, one a line")
    add("--points", metavar="FILE", help="clicks or fixations (image, viewer, order, x, y) that weight the grid")
    add("--models", metavar="A,B", help="compare these only, such as lasso,lassonet,forest")
    add("--drop-outliers", action="store_true", help="set aside badly fitting rows, in training folds only")
    add("--classes", type=int, metavar="N", help="cut a numeric target into this many (default: 2)")
    add("--folds", type=int, metavar="N", help="default: 5")
    add("--repeats", type=int, metavar="N", help="default: 1")
    add("--seed", type=int, metavar="N", help="default: 0")


def run_lines(run: "Run") -> list[str]:
    metrics = run.metrics
    shown = _SHOWN[metrics["kind"]]
    chance = {"pearson": 0, "spearman": 0, "auc": 0.5, "accuracy": metrics["chance"], "kl": metrics.get("kl_of_mean")}
    rows = [("whole procedure", metrics), ("chance", chance), *((f"  {m['name']}", m) for m in metrics["models"])]
    table = [
        [name, *("" if row.get(measure) is None else f"{row[measure]:.3f}" for measure in shown)] for name, row in rows
    ]
    return [
        "Verdict: {verdict} ({images:,} images in {groups:,} groups; saved model: {model})".format(**metrics),
        "",
        *aligned([["out of fold", *shown], *table]),
        "",
        *(f"{model['name']}: {model['formula']}" for model in metrics["models"] if "formula" in model),
        *_outlier_lines(metrics["outliers"]),
        *_comparison_lines(metrics),
        *run.headlines[:5],
        f"Report: {run.path}/report.html",
    ]


def _outlier_lines(outliers: list[dict[str, Any]]) -> list[str]:
    names = ", ".join(outlier["image"] for outlier in outliers[:10]) + (", ..." if outliers[10:] else "")
    return [f"Outliers dropped from training folds ({len(outliers)}): {names}"] if outliers else []


def _comparison_lines(metrics: dict[str, Any]) -> list[str]:
    if metrics["repeats"] < 2 or not (comparison := metrics["comparison"]):
        return []
    differing = ["{first} and {second}".format(**pair) for pair in comparison["pairs"] if pair["p"] < 0.05]
    return [f"Models that differ by the corrected paired test: {'; '.join(differing) or 'none'}"]


def _train(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.train import train

    run = train(**arguments, progress=progress)
    return Output({"path": run.path} | run.metrics, run_lines(run))


def _study(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.study import study

    run = study(**arguments, progress=progress)
    arms = [
        [
            name,
            arm["attributes"],
            f"{arm['accuracy']:.3f}",
            "{real_in_top_100} (chance {chance:.1f})".format(**arm["noise_check"]),
        ]
        for name, arm in run.metrics["study"].items()
    ]
    lines = aligned([["study", "attributes", "accuracy", "real attributes in the top 100"], *arms])
    return Output({"path": run.path} | run.metrics, [*lines, "", *run_lines(run)])


def _score(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.score import score

    ranked = score(**arguments, progress=progress)
    failed, unfamiliar = ranked["score"].null_count, ranked["unfamiliar"].to_pylist().count(True)
    data = {"path": arguments["out"], "scored": len(ranked) - failed, "unfamiliar": unfamiliar, "failed": failed}
    return Output(data, ["{scored:,} scored ({unfamiliar:,} unfamiliar), {failed:,} failed: {path}".format(**data)])


def _explain(arguments: Arguments, progress: Progress) -> Output:
    from imgattr_dist.workflows.score import explain

    result = explain(**arguments)
    lines = [f"Score {result.score:.4g} ({result.predicted_class}); an average image scores {result.average:.4g}."]
    if result.unfamiliar:
        lines.append("This image is unlike those that the model was trained on, so the score is a guess.")
    for title, sign in (("Raises the score", 1), ("Lowers the score", -1)):
        side = [item for item in result.contributions if item["contribution"] * sign > 0]
        rows = [
            [
                f"  {item['contribution']:+.3g}",
                f"{'more' if item['deviations'] > 0 else 'less'} {item['label']} than usual",
                item["attribute"],
            ]
            for item in side[:_EXPLAINED]
        ]
        if rest := side[_EXPLAINED:]:
            rows.append(
                [f"  {sum(item['contribution'] for item in rest):+.3g}", f"{len(rest)} smaller ones together", ""]
            )
        lines += ["", f"{title}:", *aligned(rows)] if rows else []
    return Output(asdict(result), lines)
