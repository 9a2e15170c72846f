"""A recorded forward pass, which the C library plays with no graph to build.

One run takes any number of sequences, each with its own length, past and LoRAs.
"""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from afterturn.actors.inference.model.cpu.derivative import with_gradients
from afterturn.actors.inference.model.cpu.past import LINE
from afterturn.actors.inference.model.cpu.program import Kind, Op, Playing, Program, Segment
from afterturn.actors.inference.model.cpu.weights import Matrix
from afterturn.schemas.base import Array


@dataclass(frozen=True)
class Differentiation:
    """A run that waits, after its forward half, for the gradient at `states`."""

    states: Array
    _playing: Playing
    _turn: int
    _captured: dict[str, tuple[int, int]]

    def backward(self, gradient: Array) -> Generator[None, None, dict[str, tuple[Array, Array]]]:
        """Each site's input, and the gradient at its output."""
        self._playing[self._turn][:] = gradient
        yield from self._playing.until()
        return {
            name: (self._playing[x].copy(), self._playing[g].copy())
            for name, (x, g) in self._captured.items()
        }


class Tape:
    def __init__(
        self,
        ops: list[Op],
        heads: tuple[int, int],
        outputs: Sequence[int],
        sites: Mapping[str, Matrix],
        rounded: bool = False,
    ) -> None:
        """`outputs` are the operations that give each layer's output, and then the logits.

        If `rounded`, the operands of its products with the weights are bfloat16.
        """
        self.heads, self.rounded = heads, rounded
        self._ops, self._outputs, self._sites = ops, outputs, sites
        stores = [index for index, op in enumerate(ops) if op.kind == Kind.STORE]
        self._last_store = stores[-1]
        used = [op.data for op in ops if op.kind == Kind.PROJECT]
        if not (
            [index for index, op in enumerate(ops) if op.kind == Kind.EMBED] == [0]
            and all(used.count(matrix) == 1 and matrix.outputs % LINE == 0 for matrix in sites.values())
            and all(min(op.reads) >= output for output in outputs for op in ops[output + 1 :])
            and [sum(output < store for output in outputs) for store in stores]
            == [ops[at].index for at in stores]
        ):
            raise ValueError("its layers are no plain chain, each with weights and a cache of its own")
        self._program, self._with_gradients = cache(self._laid_out), lru_cache(16)(self._differentiated)

    def with_rounding(self, rounded: bool) -> "Tape":
        return Tape(self._ops, self.heads, self._outputs, self._sites, rounded)

    def fill(self, segments: Sequence[Segment]) -> Generator[None, None, None]:
        """Adds the tokens to each past."""
        yield from Playing(self._program(0, self._last_store), segments).until()
        _advance(segments)

    def logits(self, segments: Sequence[Segment]) -> Array:
        """A row for each token, which is added to its past."""
        playing = Playing(self._program(0, self._outputs[-1]), segments)
        list(playing.until())
        _advance(segments)
        return playing[-1]

    def states(
        self, segments: Sequence[Segment], layers: range, below: Array
    ) -> Generator[None, None, Array]:
        """The output of these layers, given that of the one below them."""
        playing = _begun(self._program(layers.start, self._outputs[layers.stop - 1]), segments, below)
        yield from playing.until()
        return playing[-1]

    def forward(
        self, segments: Sequence[Segment], first: int, below: Array, sites: tuple[str, ...]
    ) -> Generator[None, None, Differentiation]:
        """From layer `first` to the last."""
        program, turn, captured = self._with_gradients(first, sites)
        playing = _begun(program, segments, below)
        yield from playing.until(turn)
        return Differentiation(playing[turn - 1], playing, turn, captured)

    def _part(self, layer: int, last: int) -> list[Op]:
        if not layer:
            return self._ops[: last + 1]
        start = self._outputs[layer - 1]
        rest = (
            replace(op, reads=tuple(at - start for at in op.reads)) for op in self._ops[start + 1 : last + 1]
        )
        return [Op(Kind.GIVEN, (), self._ops[start].width), *rest]

    def _laid_out(self, layer: int, last: int) -> Program:
        return Program(self._part(layer, last), self.heads[0], self._sites, self.rounded)

    def _differentiated(
        self, layer: int, sites: tuple[str, ...]
    ) -> tuple[Program, int, dict[str, tuple[int, int]]]:
        forward = self._part(layer, self._outputs[-2])
        products = {op.data: index for index, op in enumerate(forward) if isinstance(op.data, Matrix)}
        at = {name: products[self._sites[name]] for name in sites}
        ops, gradients = with_gradients(forward, set(at.values()))
        captured = {name: (forward[index].reads[0], gradients[index]) for name, index in at.items()}
        kept = {len(forward) - 1, *(index for pair in captured.values() for index in pair)}
        return Program(ops, self.heads[0], self._sites, self.rounded, kept), len(forward), captured


def _begun(program: Program, segments: Sequence[Segment], below: Array) -> Playing:
    playing = Playing(program, segments)
    if program.ops[0].kind == Kind.GIVEN:
        playing[0][:] = below
    return playing


def _advance(segments: Sequence[Segment]) -> None:
    for each in segments:
        each.past.length += len(each.tokens)
