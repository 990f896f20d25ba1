"""Made purchases with a known cause."""

import numpy as np

from imgattr_dist.recommendation.events import Events

START, YEAR = 1_577_836_800, 365 * 86_400  # 2020-01-01


def tasteful(users=60, items=120, each=16, width=5, unsold=0, seasonal=False, seed=0):
    """Attribute values, and purchases: even users like attribute 0 and odd ones dislike it.

    If `seasonal`, attribute 1 sells from October to March and fails to in summer. The last items are `unsold`.
    """
    random = np.random.default_rng(seed)
    values = random.normal(size=(items + unsold, width)).astype(np.float32)
    buyers, times = np.repeat(np.arange(users), each), START + 3 * YEAR * random.random(users * each)
    winter = np.sign(np.cos(2 * np.pi * (times - START) / YEAR))
    appeal = np.outer(2.0 * (-1) ** buyers, values[:items, 0]) + seasonal * np.outer(3 * winter, values[:items, 1])
    appeal += random.gumbel(size=appeal.shape)
    bought = np.empty(len(buyers), np.int64)
    for row, user in enumerate(buyers):
        appeal[row, bought[user * each : row]] = -np.inf
        bought[row] = appeal[row].argmax()
    return values, Events(buyers, bought, times.round(), (users, items + unsold))
