"""The joint entropy of one target with each of many features, for mRMR feature selection.

Features and target are discrete: their values are *states*, numbered from 0. The entropy comes from
their contingency table, whose cells are counted by bit operations where that is quicker.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import entr

from miltool.core.bags import Floats, Ints
from miltool.selection.discretisation import States

_BLOCK_CELLS = 2**16  # the size of the arrays for one block of features, to stay in the cache
_MAX_BIT_SET_CELLS = 64  # for a larger contingency table, `np.bincount` is quicker


class JointEntropy:
    """A function that gives the joint entropy of any target with each of a fixed set of features.

    `states` has shape (n_features, n_samples), and `probabilities` holds the samples' weights,
    which sum to 1. If the weights are equal and there are few states, `bit_sets` marks the samples
    of each state; otherwise it is None. With equal weights, `term_of_count[c]` is what a cell with
    c samples adds to the entropy.
    """

    def __init__(self, states: States, probabilities: Floats) -> None:
        self.states = states
        self.probabilities = probabilities
        self.n_states = int(states.max()) + 1
        use_bit_sets = np.ptp(probabilities) == 0 and 2 * self.n_states <= _MAX_BIT_SET_CELLS
        self.bit_sets = _bit_sets(states, self.n_states) if use_bit_sets else None
        self.term_of_count = entropy_terms(np.arange(len(probabilities) + 1) / len(probabilities))

    def __call__(self, target: Ints) -> Floats:
        """Return each feature's joint entropy in bits. `target` has each sample's state."""
        n_target_states = target.max() + 1
        if self.bit_sets is None or self.n_states * n_target_states > _MAX_BIT_SET_CELLS:
            return self._by_bincount(target, n_target_states)
        entropies = np.zeros(len(self.states))
        for target_set in _bit_sets(target[None], n_target_states):
            counts = np.bitwise_count(self.bit_sets & target_set).sum(axis=1, dtype=np.intp)
            entropies += self.term_of_count.take(counts).sum(axis=0)
        return entropies

    def _by_bincount(self, target: Ints, n_target_states: int) -> Floats:
        """Return the entropies from weighted contingency tables, a block of features at a time.

        The tables of a block's features lie end to end in one array. `offsets[f, i]` is where the
        row of sample i's target state starts in the table of feature f.
        """
        n_cells = self.n_states * n_target_states
        step = min(len(self.states), max(1, _BLOCK_CELLS // max(n_cells, len(target))))
        offsets = np.arange(step)[:, None] * n_cells + target * self.n_states
        probabilities = np.tile(self.probabilities, step)
        entropies = []
        for start in range(0, len(self.states), step):
            block = self.states[start : start + step]
            positions = (offsets[: len(block)] + block).ravel()
            tables = np.bincount(positions, probabilities[: block.size], len(block) * n_cells)
            entropies.append(entropy_terms(tables).reshape(len(block), n_cells).sum(axis=1))
        return np.concatenate(entropies)


def entropy_terms(probabilities: ArrayLike) -> Floats:
    """Return −p·log₂(p) for each probability: what it adds to an entropy in bits."""
    return entr(probabilities) / np.log(2)


def _bit_sets(states: NDArray[np.integer], n_states: int) -> NDArray[np.uint64]:
    """Return which samples have each state, as bits packed 64 to a word.

    `states` has shape (n_rows, n_samples), and the result (n_states, n_words, n_rows).
    """
    n_rows, n_samples = states.shape
    has_state = np.zeros((n_rows, -(-n_samples // 64) * 64), dtype=bool)  # padded to whole words
    words = np.empty((n_states, has_state.shape[1] // 64, n_rows), dtype=np.uint64)
    for state in range(n_states):
        np.equal(states, state, out=has_state[:, :n_samples])
        words[state] = np.packbits(has_state).view(np.uint64).reshape(n_rows, -1).T
    return words
