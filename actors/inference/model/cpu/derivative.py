"""Reverse-mode differentiation of recorded operations, as further operations."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from afterturn.actors.inference.model.cpu.program import Kind, Op


def with_gradients(forward: Sequence[Op], wanted: Collection[int]) -> tuple[list[Op], dict[int, int]]:
    """All the operations, and which of them holds the gradient at each `wanted` result.

    The first one after `forward` is given: the gradient at the last result.
    """
    ops = [*forward, Op(Kind.GIVEN, (), forward[-1].width)]
    stored = {op.index: op.reads for op in forward if op.kind == Kind.STORE}
    reads = [op.reads + stored[op.index] if op.kind == Kind.ATTEND else op.reads for op in forward]
    # Only these lie between a wanted result and the loss.
    reached = set(wanted)
    for index, own in enumerate(reads):
        if not reached.isdisjoint(own):
            reached.add(index)
    gradients = {len(forward) - 1: len(forward)}

    def add(op: Op) -> int:
        ops.append(op)
        return len(ops) - 1

    for index, op in reversed(list(enumerate(forward))):
        if index not in gradients or reached.isdisjoint(reads[index]):
            continue
        above, widths = gradients[index], [forward[read].width for read in reads[index]]
        if op.kind == Kind.ATTEND:  # one result holds those of queries, keys and values, side by side
            above = add(replace(op, kind=Kind.ATTEND_BACK, reads=(*op.reads, above), width=sum(widths)))
        for place, read in enumerate(reads[index]):
            if read in reached:
                back = _back(op, index, above, place, widths)
                found = above if back is None else add(back)
                gradients[read] = (
                    add(Op(Kind.ADD, (gradients[read], found), widths[place])) if read in gradients else found
                )
    return ops, {index: gradients[index] for index in wanted}


def _back(op: Op, index: int, above: int, place: int, widths: Sequence[int]) -> Op | None:
    """What gives the gradient at the value that `op` reads in this `place`. None passes `above` on."""
    match op.kind:
        case Kind.ADD | Kind.SHIFT:
            return None
        case Kind.PROJECT:
            return replace(op, kind=Kind.PROJECT_BACK, reads=(above,), width=widths[0])
        case Kind.NORM:
            return replace(op, kind=Kind.NORM_BACK, reads=(*op.reads, above))
        case Kind.ROTATE_HALVES | Kind.ROTATE_PAIRS:
            return replace(op, reads=(above,), number=-op.number)
        case Kind.ATTEND:
            return Op(Kind.SLICE, (above,), widths[place], sum(widths), sum(widths[:place]))
        case Kind.SIGMOID:
            return replace(op, kind=Kind.SIGMOID_BACK, reads=(index, above))
        case Kind.MULTIPLY:
            return replace(op, reads=(op.reads[1 - place], above))
        case Kind.SCALE:
            return replace(op, reads=(above,))
        case Kind.SLICE:
            return Op(Kind.PAD, (above,), widths[0], op.width, op.index)
    raise ValueError(f"{op.kind.name} has no gradient")
