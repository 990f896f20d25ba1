"""The kinds of target. What differs between them is said here, so that other code need not ask which it has."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import ClassVar

import numpy as np

from imgattr_dist.arrays import Floats, Mask
from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.target_scale import ScoreScale, TargetTransform, class_cuts
from imgattr_dist.names import choices, folded
from imgattr_dist.options import TrainOptions
from imgattr_dist.sheets.numbers import LARGEST_NUMBER

MIN_CLASS_IMAGES = 5
_PRAISE = ("best", "excellent", "great", "good", "high", "accept", "accepted", "approved", "pass", "ok", "yes", "true")
_DENIAL = {"no", "not", "non", "none", "never", "without", "false", "bad", "poor", "low", "negative", "lost", "loss"}
_DENIAL |= {"fail", "failed", "reject", "rejected", "lose", "loser", "flop", "fake", "defective", "broken", "miss"}
_DENYING_PREFIXES = ("un", "non", "not", "no", "in", "im", "dis")


@dataclass(frozen=True)
class Target:
    """What is to be predicted. `name` is as the user gave it, and `outcomes` name the columns of observed values."""

    name: str
    outcomes: list[str]

    # Its name in a run's files.
    kind: ClassVar[str]
    # Whether an image's values are shares that sum to 1, rather than one number.
    in_shares: ClassVar[bool] = True
    # The metric that models are compared by, those shown in the terminal, and those shown in the report.
    main_metric: ClassVar[str]
    brief_metrics: ClassVar[tuple[str, ...]]
    report_metrics: ClassVar[tuple[str, ...]]
    # How the report says that an image was put in the right class.
    rightly_classed: ClassVar[str]

    def best_outcome(self, best: str | None = None) -> int | None:
        """The position of the outcome that the user calls `best`, or else of one with a name such as "good"."""
        names = [folded(name) for name in self.outcomes]
        if best is None:
            return next((names.index(word) for word in _PRAISE if word in names), None)
        if folded(best) not in names:
            raise InputError(f"this run has no class {best!r}; {choices(best, self.outcomes)}")
        return names.index(folded(best))

    def aim(self, best: str | None) -> tuple[int | None, str]:
        """The outcome to steer by, if the user or its name tells, and whether "higher" or "lower" is better."""
        wanted = self.best_outcome(best)
        # "Yes" is as often the answer to "returned" as to "sold".
        is_unsure = wanted is None or (best is None and folded(self.outcomes[wanted]) in ("yes", "true"))
        return None if is_unsure else wanted, "higher"

    @property
    def stated_outcomes(self) -> list[int]:
        """Those that drivers speak of. Of two, one says it all: that which the other denies, or else the praise."""
        if len(self.outcomes) != 2:
            return list(range(len(self.outcomes)))
        first, second = self.outcomes
        if _denies(first, second) != _denies(second, first):
            return [int(_denies(first, second))]
        praise = self.best_outcome()
        return [1 if praise is None else praise]

    @property
    def subject(self) -> str:
        """What a heading calls it."""
        return self.name

    @property
    def merit(self) -> int | None:
        """The outcome of which more is better, if there is one."""
        return self.stated_outcomes[0] if len(self.outcomes) <= 2 else self.best_outcome()

    def measure(self, outcome: str) -> str:
        """The name of what is high or low, as on an axis."""
        return f"share of “{outcome}”" if self.in_shares else self.name

    def is_missing(self, rows: Floats) -> Mask:
        """Which of a sheet's rows have no value."""
        return rows.sum(1) == 0

    def pooled(self, means: Floats, error_at: Callable[[int, str], InputError]) -> Floats:
        """Each image's label from the mean of its rows. `error_at` makes an error about one image."""
        return means

    def check(self, observed: Floats, options: TrainOptions) -> None:
        """Raise `InputError` if there is nothing to learn from these labels."""
        if np.allclose(observed, observed[0], rtol=1e-12, atol=0):
            raise InputError("the target is constant: every image has the same value, so there is nothing to learn")
        if np.ptp(observed, axis=0).max() < (least := 1 / LARGEST_NUMBER):
            raise InputError(f"the target's values differ by less than {least:g}: give them in a smaller unit")

    def can_spare_any_row(self, observed: Floats) -> bool:
        """Whether every outcome could still be learned with any one of these rows held out."""
        return True

    def fitted_transform(self, observed: Floats, classes: int, *, weighted: bool) -> TargetTransform:
        """The working scale for these training labels. Only a score is cut into `classes`."""
        return TargetTransform(self.outcomes)

    def as_label(self, values: Floats) -> float | str:
        """One image's observed or predicted values as one cell."""
        return self.outcomes[values.argmax()]

    def change(self, direction: str, outcome: str) -> str:
        """Ends the sentence "More light goes with ...". `direction` is "higher" or "lower"."""
        raise NotImplementedError

    def is_amount(self, observed: Floats) -> bool:
        """Whether "20% more" means something, as of rates and sales, and not of ratings."""
        return True

    def comparison(self, direction: str, size: str, outcome: str) -> str:
        """Ends the sentence "Images with more light ...". `size` is how much "higher" or "lower"."""
        return f"have {self.change(direction, outcome)}"


class Score(Target):
    """A number. It is also cut into classes, for the classifiers."""

    kind = "score"
    in_shares = False
    main_metric = "r2"
    brief_metrics = ("pearson", "spearman", "accuracy")
    report_metrics = ("pearson", "spearman", "r2", "accuracy")
    rightly_classed = "were put in the right one of {classes} classes, from low to high"

    def best_outcome(self, best: str | None = None) -> int:
        if best is not None:
            raise InputError(f"--best names a class, but {self.name} is a number, and the highest is best")
        return 0

    def aim(self, best: str | None) -> tuple[int, str]:
        if best not in (None, "low", "high"):
            raise InputError(f"{self.name} is a number, so --best is low or high")
        return 0, "lower" if best == "low" else "higher"

    def is_missing(self, rows: Floats) -> Mask:
        return np.isnan(rows[:, 0])

    def check(self, observed: Floats, options: TrainOptions) -> None:
        super().check(observed, options)
        if options.classes > min(len(np.unique(observed)), len(observed) / MIN_CLASS_IMAGES):
            raise InputError(f"the target has too few different values or images for --classes {options.classes}")

    def fitted_transform(self, observed: Floats, classes: int, *, weighted: bool) -> TargetTransform:
        names = {2: ["low", "high"], 3: ["low", "middle", "high"]}.get(classes) or [f"q{i + 1}" for i in range(classes)]
        scores = observed[:, 0]
        return TargetTransform(names, ScoreScale.fit(scores, weighted=weighted), class_cuts(scores, classes))

    def as_label(self, values: Floats) -> float:
        return float(values[0])

    def change(self, direction: str, outcome: str) -> str:
        return f"{direction} {self.name}"

    def is_amount(self, observed: Floats) -> bool:
        # A rating scale ends not far above its middle.
        return bool(observed.min() >= 0 and (observed.max() <= 1 or observed.max() > 3 * np.median(observed)))

    def comparison(self, direction: str, size: str, outcome: str) -> str:
        return f"average {size} {direction} {self.name}"


class Classes(Target):
    """One of several names. An image has 1 in the column of its class, and 0 in the others."""

    kind = "classes"
    main_metric = "balanced_accuracy"
    brief_metrics = report_metrics = ("accuracy", "balanced_accuracy", "auc")
    rightly_classed = "were given the right class"

    def pooled(self, means: Floats, error_at: Callable[[int, str], InputError]) -> Floats:
        most = np.isclose(means, means.max(1, keepdims=True))
        is_tied = most.sum(1) > 1
        if is_tied.any():
            image = int(is_tied.argmax())
            tied = " and ".join(map(repr, compress(self.outcomes, most[image])))
            raise error_at(image, f"this image is labelled {tied} equally often: settle on one")
        return most.astype(float)

    def check(self, observed: Floats, options: TrainOptions) -> None:
        *others, (rarest, count) = Counter(map(self.as_label, observed)).most_common()
        if not others:
            raise InputError(f"the target has only one class, {rarest!r}: there is nothing to tell apart")
        if count < MIN_CLASS_IMAGES:
            problem = f"class {rarest!r} has {count} of the {MIN_CLASS_IMAGES} images that a class needs"
            raise InputError(f"{problem}: correct it, merge it with another, or leave it out")

    def can_spare_any_row(self, observed: Floats) -> bool:
        return bool(observed.sum(0).min() > 1)

    def change(self, direction: str, outcome: str) -> str:
        return f"a {direction} chance that {self.name} is “{outcome}”"


class Distribution(Target):
    """Votes over several outcomes, as shares."""

    kind = "distribution"
    main_metric = "kl"
    brief_metrics = ("kl", "ssd")
    report_metrics = ("kl", "ssd", "bhattacharyya", "r2")
    rightly_classed = "had their top vote predicted"

    @property
    def subject(self) -> str:
        return "the votes"

    def pooled(self, means: Floats, error_at: Callable[[int, str], InputError]) -> Floats:
        return means / means.sum(1, keepdims=True)

    def change(self, direction: str, outcome: str) -> str:
        return f"a {direction} share of “{outcome}”"


def _denies(name: str, other: str) -> bool:
    """As "unsold", "not sold" and "no" deny "sold"."""
    own, others = (set(re.split(r"[\W_]+", folded(text))) for text in (name, other))
    negated = {prefix + word for prefix in _DENYING_PREFIXES for word in others}
    return bool((own - others) & (_DENIAL | negated))


TARGET_OF_KIND = {target.kind: target for target in (Score, Classes, Distribution)}
