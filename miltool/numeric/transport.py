"""The earth mover's distance between bags whose instances all have equal weight.

It is a transportation problem, solved exactly as a minimum-cost flow. The n instances of one bag
are the sources, and the m of the other are the sinks. So that all flows are whole numbers, each
source supplies m units and each sink takes n.

`Bags.instances` has the instances of all bags, and bag i starts at row `offsets[i]`. `numba_kernel`
compiles a function with numba, and a `numba_subroutine` is compiled into the kernels that call it.
"""

from typing import NamedTuple

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.compiling import numba_kernel, numba_subroutine
from miltool.numeric.pairwise import sq_distance_blocks  # squared distances, by blocks of rows

_CHUNK_INSTANCES = 256  # the bags are taken in chunks of about this many instances


class _Workspace(NamedTuple):
    """The scratch arrays of one problem, which are large enough for any pair of the bags.

    Attributes
    ----------
    flows : ndarray of shape (n, m)
        The units sent from each source to each sink.
    capacity : ndarray of shape (m,)
        The units that each sink can still take.
    potentials : ndarray of shape (m,)
        The dual variables. A source sends only to the sinks whose cost plus potential is least.
    path_costs : ndarray of shape (m,)
        The cost of the shortest path found so far to each sink.
    is_open : ndarray of shape (m,)
        Whether Dijkstra's search has yet to visit each sink.
    via_source : ndarray of shape (m,)
        The source from which that path reaches each sink.
    via_sink : ndarray of shape (n,)
        The sink from which the path reaches each source, which then sends less to that sink.
    """

    flows: Ints
    capacity: Ints
    potentials: Floats
    path_costs: Floats
    is_open: Ints
    via_source: Ints
    via_sink: Ints


def earth_movers_distances(bags: Bags, others: Bags) -> Floats:
    """Return the exact distances, of shape (n_bags, n_others), with Euclidean ground distance.

    The time for a pair of bags is cubic in their sizes.
    """
    size = max(bags.sizes.max(), others.sizes.max())
    flows, (potentials, path_costs) = np.empty((size, size), np.intp), np.empty((2, size))
    capacity, is_open, via_source, via_sink = np.empty((4, size), np.intp)
    work = _Workspace(flows, capacity, potentials, path_costs, is_open, via_source, via_sink)
    distances = np.empty((len(bags), len(others)))
    n_done = 0
    for chunk in bags.chunks(_CHUNK_INSTANCES):
        squared_distances = np.vstack(list(sq_distance_blocks(chunk.instances, others.instances)))
        costs = np.sqrt(squared_distances.clip(min=0))
        _solve_pairs(costs, chunk.offsets, others.offsets, work, distances[n_done:])
        n_done += len(chunk)
    return distances


@numba_kernel
def _solve_pairs(costs: Floats, rows: Ints, columns: Ints, work: _Workspace, out: Floats) -> None:
    """Write to `out[i, j]` the distance between bag i and other bag j.

    `costs` holds the distances between their instances. `rows` and `columns` are the offsets at
    which the bags start along its two axes. The smaller bag of a pair serves as the sinks, which
    makes the search quicker.
    """
    for i in range(len(rows) - 1):
        for j in range(len(columns) - 1):
            block = costs[rows[i] : rows[i + 1], columns[j] : columns[j + 1]]
            out[i, j] = _transport_cost(block if block.shape[1] <= len(block) else block.T, work)


@numba_subroutine
def _transport_cost(costs: Floats, work: _Workspace) -> float:
    """Return the least mean cost per unit, for (n, m) costs, by successive shortest paths."""
    n, m = costs.shape
    flows, capacity, potentials, _, _, via_source, via_sink = work
    flows[:n, :m], capacity[:m], potentials[:m] = 0, n, 0
    total = 0.0
    for source in range(n):
        supply = m
        while supply:
            sink = _nearest_sink(costs, work, source)
            amount, row = min(supply, capacity[sink]), via_source[sink]
            while row != source:
                amount, row = min(amount, flows[row, via_sink[row]]), via_source[via_sink[row]]
            supply, capacity[sink] = supply - amount, capacity[sink] - amount
            while True:
                row = via_source[sink]
                flows[row, sink] += amount
                total += amount * costs[row, sink]
                if row == source:
                    break
                sink = via_sink[row]
                flows[row, sink] -= amount
                total -= amount * costs[row, sink]
    return total / (n * m)


@numba_subroutine
def _nearest_sink(costs: Floats, work: _Workspace, source: int) -> int:
    """Return the nearest sink that has capacity left, by Dijkstra's search from the source.

    The path is left in `via_source` and `via_sink`, and the potentials of the nearer, full sinks
    are raised.
    """
    m = costs.shape[1]
    flows, capacity, potentials, path_costs, is_open, via_source, via_sink = work
    via_source[:m], is_open[:m], via_sink[:source] = source, 1, -1
    for j in range(m):
        path_costs[j] = costs[source, j] + potentials[j]
    while True:
        sink = -1
        for j in range(m):
            if is_open[j] and (sink < 0 or path_costs[j] < path_costs[sink]):
                sink = j
        if capacity[sink]:
            break
        is_open[sink] = 0
        for i in range(source):
            if flows[i, sink] and via_sink[i] < 0:
                via_sink[i], base = sink, path_costs[sink] - costs[i, sink] - potentials[sink]
                for j in range(m):
                    if is_open[j] and base + costs[i, j] + potentials[j] < path_costs[j]:
                        path_costs[j], via_source[j] = base + costs[i, j] + potentials[j], i
    for j in range(m):
        potentials[j] += max(path_costs[sink] - path_costs[j], 0)
    return sink
