"""The order of blocks in which divergent lanes meet again as they do on the hardware."""

from collections.abc import Mapping, Sequence


def in_running_order(successors: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the blocks that the first one reaches, each loop's together and before its exits.

    Every branch then goes forward, but for those back to a loop's header.
    """
    order = _reverse_postorder(successors)
    ranks = {block: rank for rank, block in enumerate(order)}
    predecessors: dict[str, list[str]] = {block: [] for block in order}
    for block in order:
        for successor in successors[block]:
            predecessors[successor].append(block)
    # The ranks of the headers of the loops around each block, from the outermost.
    headers: dict[str, list[int]] = {block: [] for block in order}
    for rank, header in enumerate(order):
        body: set[str] = set()
        found = [block for block in predecessors[header] if ranks[block] >= rank]
        while found:
            if (block := found.pop()) not in body and ranks[block] >= rank:
                body.add(block)
                headers[block].append(rank)
                found += predecessors[block] if block != header else []
    return sorted(order, key=lambda block: [*headers[block], ranks[block]])


def _reverse_postorder(successors: Mapping[str, Sequence[str]]) -> list[str]:
    entry = next(iter(successors))
    finished, seen, path = [], {entry}, [(entry, list(successors[entry]))]
    while path:
        block, left = path[-1]
        if not left:
            finished.append(block)
            path.pop()
        elif (successor := left.pop()) not in seen:
            seen.add(successor)
            path.append((successor, list(successors[successor])))
    return finished[::-1]
