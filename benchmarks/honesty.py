"""How often the procedure claims something where there is nothing, on OASIS's real attributes and groups."""

from dataclasses import replace

import numpy as np

from benchmarks.common import record
from benchmarks.jobs import labelled
from imgattr_dist.arrays import codes_of
from imgattr_dist.insights.analysis import analyse
from imgattr_dist.insights.findings import FALSE_DISCOVERY_RATE
from imgattr_dist.learning.data.attributes import Attribute
from imgattr_dist.runs.summary import summarise

SEEDS, NOISE_COLUMNS = 100, 500
CLAIMS = ("signal", "any_driver", "any_finding", "any_finding_without_the_verdict")


def null_targets(data):
    def by(labels, random):
        return random.normal(size=len(data))[codes_of(labels)][:, None]

    return {
        "shuffled": (SEEDS, lambda random: random.permutation(data.observed)),
        "group_only": (SEEDS, lambda random: by(data.groups, random)),
        "category_only": (20, lambda random: 3 * by(data.categories, random) + random.normal(size=(len(data), 1))),
    }


def false_claims(real, options, seeds, make_target):
    rows = []
    for seed in range(seeds):
        data = replace(real, observed=make_target(np.random.default_rng(seed)))
        analysis = analyse(data, replace(options, seed=seed))
        claims = [analysis.verdict.is_signal, bool(analysis.drivers), bool(analysis.findings)]
        claims.append(any(slope.q <= FALSE_DISCOVERY_RATE for slope in analysis.slopes))
        metrics = summarise(analysis, "").metrics
        rows.append([*claims, metrics.pearson, metrics.accuracy, metrics.chance])
    counts, means = dict(zip(CLAIMS, np.sum(rows, 0), strict=False)), np.mean(rows, 0)[len(CLAIMS) :]
    return {"seeds": seeds} | counts | dict(zip(("pearson", "accuracy", "chance"), means, strict=True))


def noise_among_findings(data, options, seeds=10):
    found = []
    noise = [Attribute(name=f"n{i}", family="noise", label="", description="", unit="") for i in range(NOISE_COLUMNS)]
    for seed in range(seeds):
        values = np.hstack(
            [data.values, np.random.default_rng(seed).standard_normal((len(data), NOISE_COLUMNS), np.float32)]
        )
        findings = analyse(replace(data, attributes=data.attributes + noise, values=values), options).findings
        found.append([finding.attribute.family == "noise" for finding in findings])
    return {
        "seeds": seeds,
        "findings": np.mean([len(f) for f in found]),
        "noise_share": np.mean([sum(f) / max(1, len(f)) for f in found]),
    }


def main():
    real, options = labelled("oasis", target="beauty", group="theme", models="lasso,embedding,drivers")
    figures = {name: false_claims(real, options, *null) for name, null in null_targets(real).items()}
    record("honesty", figures | {"noise_columns": noise_among_findings(real, options)})


if __name__ == "__main__":
    main()
