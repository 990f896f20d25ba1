"""Votes between two images, as each image's chance of beating an average one (Bradley and Terry)."""

import numpy as np
import scipy
from scipy.special import expit, log_expit

from imgattr_dist.arrays import Floats, Sparse

WIN_RATE = "win rate"
# The prior deviation of an image's log odds. It keeps those of an image that never lost finite.
_SPREAD = 1.5


def win_chances(wins: Sparse) -> Floats:
    """From (winners, losers) counts, as one column. Unlike a share of wins, it allows for whom an image met."""
    votes, images = wins.tocoo(), wins.shape[0]

    def loss(strengths: Floats) -> tuple[float, Floats]:
        leads = strengths[votes.row] - strengths[votes.col]
        upsets = votes.data * expit(-leads)
        pull = strengths / _SPREAD**2
        gradient = np.bincount(votes.col, upsets, images) - np.bincount(votes.row, upsets, images) + pull
        return pull @ strengths / 2 - votes.data @ log_expit(leads), gradient

    strengths = scipy.optimize.minimize(loss, np.zeros(images), jac=True, method="L-BFGS-B").x
    return expit(strengths)[:, None]


def votes_of(wins: Sparse) -> Floats:
    """How many each image took part in."""
    return wins.sum(0) + wins.sum(1)
