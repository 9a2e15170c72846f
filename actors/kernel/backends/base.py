"""What every back end offers: the four kernels, batched over sites of one shape, float32 in and out."""

from afterturn.actors.kernel.backends.programs import Programs
from afterturn.actors.kernel.formulas import DOWN, GRADIENT_A, GRADIENT_B, UP, Kernel, Sites
from afterturn.schemas.base import Array


class Backend:
    """A site with an operand that is not finite gets a result that is not finite, and no error."""

    device: str
    # The relative error against float64 that it must stay under.
    tolerance = 1e-5
    # None if it compiles nothing.
    programs: Programs | None = None

    def run(self, kernels: tuple[Kernel, ...], operands: dict[str, Sites]) -> list[Array]:
        """Each kernel's result, stacked by site."""
        raise NotImplementedError

    def down(self, x: Sites, a: Sites) -> Array:
        return self.run((DOWN,), {"x": x, "a": a})[0]

    def up(self, h: Sites, b: Sites) -> Array:
        return self.run((UP,), {"h": h, "b": b})[0]

    def gradient_a(self, x: Sites, g: Sites, b: Sites) -> Array:
        return self.run((GRADIENT_A,), {"x": x, "g": g, "b": b})[0]

    def gradient_b(self, x: Sites, g: Sites, a: Sites) -> Array:
        return self.run((GRADIENT_B,), {"x": x, "g": g, "a": a})[0]

    def gradients(self, x: Sites, g: Sites, a: Sites, b: Sites) -> list[Array]:
        """Both from one program, so that `x` and `g` reach the device once."""
        return self.run((GRADIENT_A, GRADIENT_B), {"x": x, "g": g, "a": a, "b": b})
