"""A genetic search over which attributes to use, and in which form."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from imgattr_dist.arrays import Floats, Integers

# A genome has a gene for each attribute: the number of its form, or OFF.
OFF = -1
_STARTING_GENES = 10
_ELITE, _TOURNAMENT = 2, 3
_CROSSOVER, _MUTATION = 0.9, 0.5
_MIN_GENERATIONS = _PATIENCE = 30
_CONVERGED = 0.001


@dataclass(frozen=True)
class Search:
    """Over genomes of `attributes` genes, each in one of `forms`, with no more than `most_active` switched on."""

    attributes: int
    forms: int
    most_active: int
    random: np.random.Generator

    def run(self, fitness: Callable[[Integers], float], size: int, generations: int) -> tuple[Integers, Floats]:
        """The fittest genome, and the best fitness of each generation."""
        population = np.array([self._founder() for _ in range(size)])
        history = []
        while True:
            scores = np.array([fitness(genome) for genome in population])
            population = population[np.argsort(-scores, kind="stable")]
            history.append(scores.max())
            converged = len(history) >= _MIN_GENERATIONS and np.abs(scores - scores.mean()).mean() < _CONVERGED
            stalled = len(history) > _PATIENCE and history[-1] <= history[-1 - _PATIENCE]
            if converged or stalled or len(history) >= generations:
                return population[0], np.array(history)
            population = np.vstack([population[:_ELITE], self._children(population)])

    def _founder(self) -> Integers:
        active = self.random.random(self.attributes) < min(0.5, _STARTING_GENES / self.attributes)
        return self._capped(np.where(active, self.random.integers(self.forms, size=self.attributes), OFF))

    def _children(self, ranked: Integers) -> list[Integers]:
        count = len(ranked) - _ELITE
        # With the fittest first, a tournament goes to its lowest position.
        mothers, fathers = ranked[self.random.integers(len(ranked), size=(2, count, _TOURNAMENT)).min(2)]
        crossed = (self.random.random(mothers.shape) < 0.5) & (self.random.random((count, 1)) < _CROSSOVER)
        return [self._capped(self._mutated(child)) for child in np.where(crossed, fathers, mothers)]

    def _mutated(self, genome: Integers) -> Integers:
        """Switch one gene on, switch one off, redraw one form: each by chance."""
        active, idle = np.flatnonzero(genome != OFF), np.flatnonzero(genome == OFF)
        new, redrawn = self.random.integers(self.forms, size=2)
        for genes, form in ((idle, new), (active, redrawn), (active, OFF)):
            if len(genes) and self.random.random() < _MUTATION:
                genome[genes[self.random.integers(len(genes))]] = form
        return genome

    def _capped(self, genome: Integers) -> Integers:
        if len(active := np.flatnonzero(genome != OFF)) > self.most_active:
            genome[self.random.permutation(active)[self.most_active :]] = OFF
        return genome
