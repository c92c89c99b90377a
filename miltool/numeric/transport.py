"""The earth mover's distance between bags whose instances have equal shares of their mass."""

from typing import NamedTuple

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.compiling import kernel, subroutine
from miltool.numeric.pairwise import distance_blocks

_BATCH = 256


class _Plan(NamedTuple):
    """Room for one problem. In whole units, n sources give m each and m sinks take n each."""

    flows: Ints
    room: Ints  # what each sink can still take
    prices: Floats  # a source sends only to the sinks of its least cost plus price
    lengths: Floats  # of the shortest path so far to each sink
    is_open: Ints
    via: Ints  # the source from which that path reaches each sink
    back: Ints  # the sink from which it reaches each source, which then sends less to that sink


def earth_movers_distances(bags: Bags, others: Bags) -> Floats:
    """Exact, over Euclidean distances: shape (n_bags, n_others). Cubic in the bags' sizes."""
    size = max(bags.sizes.max(), others.sizes.max())
    (room, *path), (prices, lengths) = np.empty((4, size), np.intp), np.empty((2, size))
    plan = _Plan(np.empty((size, size), np.intp), room, prices, lengths, *path)
    distances = np.empty((len(bags), len(others)))
    done = 0
    for few in bags.chunks(_BATCH):
        squares = np.vstack(list(distance_blocks(few.instances, others.instances)))
        _solve_all(
            np.sqrt(squares.clip(min=0)), few.offsets, others.offsets, plan, distances[done:]
        )
        done += len(few)
    return distances


@kernel
def _solve_all(costs: Floats, rows: Ints, columns: Ints, plan: _Plan, least: Floats) -> None:
    for i in range(len(rows) - 1):
        for j in range(len(columns) - 1):
            part = costs[rows[i] : rows[i + 1], columns[j] : columns[j + 1]]
            # The search is quicker with few sinks.
            least[i, j] = _least_cost(part if part.shape[1] <= len(part) else part.T, plan)


@subroutine
def _least_cost(costs: Floats, plan: _Plan) -> float:
    """By successive shortest paths."""
    (n, m), flows, room, via, back = costs.shape, plan.flows, plan.room, plan.via, plan.back
    flows[:n, :m], room[:m], plan.prices[:m] = 0, n, 0
    total = 0.0
    for source in range(n):
        left = m
        while left:
            end = _nearest_sink(costs, plan, source)
            amount, row = min(left, room[end]), via[end]
            while row != source:
                amount, row = min(amount, flows[row, back[row]]), via[back[row]]
            left, room[end], sink = left - amount, room[end] - amount, end
            while True:
                row = via[sink]
                flows[row, sink] += amount
                total += amount * costs[row, sink]
                if row == source:
                    break
                sink = back[row]
                flows[row, sink] -= amount
                total -= amount * costs[row, sink]
    return total / (n * m)


@subroutine
def _nearest_sink(costs: Floats, plan: _Plan, source: int) -> int:
    """Dijkstra's search for a sink with room. It raises the prices of the nearer, full ones."""
    m, (flows, room, prices, lengths, is_open, via, back) = costs.shape[1], plan
    via[:m], is_open[:m], back[:source] = source, 1, -1
    for j in range(m):
        lengths[j] = costs[source, j] + prices[j]
    while True:
        sink = -1
        for j in range(m):
            if is_open[j] and (sink < 0 or lengths[j] < lengths[sink]):
                sink = j
        if room[sink]:
            break
        is_open[sink] = 0
        for i in range(source):
            if flows[i, sink] and back[i] < 0:
                back[i], start = sink, lengths[sink] - costs[i, sink] - prices[sink]
                for j in range(m):
                    if is_open[j] and start + costs[i, j] + prices[j] < lengths[j]:
                        lengths[j], via[j] = start + costs[i, j] + prices[j], i
    for j in range(m):
        prices[j] += max(lengths[sink] - lengths[j], 0)
    return sink
