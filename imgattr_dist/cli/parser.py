"""The commands, and the command line that follows from their options."""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple

from imgattr_dist.cli import explaining, extracting, finding, operating, training
from imgattr_dist.cli.terminal import Given, Output
from imgattr_dist.options import (
    AttributesOptions,
    AuditOptions,
    DemoOptions,
    DoctorOptions,
    ErrorsOptions,
    ExplainOptions,
    ExportOptions,
    ExtractOptions,
    FitRecommenderOptions,
    GcOptions,
    JobOptions,
    PickOptions,
    RecommendOptions,
    RollbackOptions,
    ScoreOptions,
    SimilarOptions,
    StatusOptions,
    StudyOptions,
    TrainOptions,
)
from imgattr_dist.options.fields import Option, public_options
from imgattr_dist.version import __version__


class Command(NamedTuple):
    """`workflow` is `module:function` in `workflows`, named so that it is loaded only when it runs.

    `show` gets its result, and the arguments that were given.
    """

    options: type
    workflow: str
    show: Callable[[Any, Given], Output]


COMMANDS = {
    "demo": Command(DemoOptions, "demo:demo", training.show_demo),
    "extract": Command(ExtractOptions, "extract:extract", extracting.show_extract),
    "export": Command(ExportOptions, "table:export", extracting.show_export),
    "attributes": Command(AttributesOptions, "catalogue:catalogue", extracting.show_attributes),
    "audit": Command(AuditOptions, "audit:audit", operating.show_audit),
    "train": Command(TrainOptions, "train:train", training.show_train),
    "study": Command(StudyOptions, "study:study", training.show_study),
    "score": Command(ScoreOptions, "score:score", training.show_score),
    "pick": Command(PickOptions, "pick:pick", training.show_pick),
    "explain": Command(ExplainOptions, "score:explain", explaining.show_explain),
    "similar": Command(SimilarOptions, "similar:similar", finding.show_similar),
    "recommend fit": Command(FitRecommenderOptions, "recommend:fit_recommender", finding.show_fit),
    "recommend top": Command(RecommendOptions, "recommend:recommend", finding.show_top),
    "run": Command(JobOptions, "job:run_job", operating.show_job),
    "status": Command(StatusOptions, "operate:status", operating.show_status),
    "errors": Command(ErrorsOptions, "operate:errors", operating.show_errors),
    "rollback": Command(RollbackOptions, "operate:rollback", operating.show_rollback),
    "gc": Command(GcOptions, "operate:gc", operating.show_gc),
    "doctor": Command(DoctorOptions, "doctor:doctor", operating.show_doctor),
}
_GROUPS = {"recommend": "Learn from purchases, and list images for each user."}


def build_parser() -> argparse.ArgumentParser:
    """Options that are not given stay absent, so that the declaration's defaults hold."""
    parser = argparse.ArgumentParser(
        prog="imgattr",
        description="Learn which visible attributes of images go with a higher score, and score new images.",
        epilog="Every location is a local path or an s3:// URL. Start with: imgattr demo out/demo",
    )
    parser.add_argument("--version", action="version", version=f"imgattr {__version__}")
    parser.add_argument("--json", action="store_true", help=argparse.SUPPRESS)
    menus = {"": parser.add_subparsers(metavar="COMMAND", required=True)}
    for words, command in COMMANDS.items():
        group, _, name = words.rpartition(" ")
        if group not in menus:
            menus[group] = _add_command(menus[""], group, _GROUPS[group]).add_subparsers(
                metavar="COMMAND", required=True
            )
        own = _add_command(menus[group], name, command.options.__doc__)
        own.set_defaults(command=command)
        own.add_argument("--json", action="store_true", help="print one JSON object instead of text")
        for python_name, option in public_options(command.options).items():
            _add_option(own, python_name, option)
    return parser


def _add_command(menu: Any, name: str, about: str | None) -> argparse.ArgumentParser:
    return menu.add_parser(name, help=about, description=about, argument_default=argparse.SUPPRESS, allow_abbrev=False)


def _add_option(parser: argparse.ArgumentParser, name: str, option: Option) -> None:
    written, flag, field, about = option
    about = about.replace("%", "%%")
    if type(field.default) in (str, int, float):
        about += f" (default: {field.default})"
    metavar = flag.metavar or name.upper()
    if not written.startswith("--"):
        # With nargs="?", argparse would refuse an optional argument that follows an option.
        argument = parser.add_argument(name, metavar=metavar, nargs="*" if flag.repeated else None, help=about)
        argument.required = not (flag.optional or flag.repeated)
    elif field.type is bool:
        parser.add_argument(written, action="store_true", help=about)
    else:
        action = "append" if flag.repeated else "store"
        parser.add_argument(written, dest=name, action=action, metavar=metavar, required=option.required, help=about)
