"""The bodies and replies of the export and import routes."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from afterturn.schemas.api import Body
from afterturn.schemas.base import Record

Format = Literal["mlx", "peft", "gguf", "merged", "lessons"]
ImportFormat = Literal["mlx", "peft", "jit-lora"]
# "auto" keeps each tensor's type, and unpacks quantized ones. "quantized" packs those again.
MergedType = Literal["auto", "float32", "bfloat16", "float16", "quantized"]
AbsolutePath = Annotated[str, Field(pattern=r"^/[^\x00]*$")]


class ExportBody(Body):
    path: AbsolutePath
    format: Format
    # None consolidates if any lesson is behind the gate.
    consolidate: bool | None = None
    # The consolidated LoRA: its rank, the top so many layers, their projections, and its training.
    rank: Annotated[int, Field(gt=0, le=1024)] | None = None
    layers: Annotated[int, Field(gt=0)] | None = None
    targets: Annotated[list[str], Field(min_length=1)] | None = None
    steps: Annotated[int, Field(gt=0)] | None = None
    dtype: MergedType = "auto"
    min_recall: Annotated[float, Field(ge=0, le=1)] = 0.8

    @property
    def shapes_consolidation(self) -> bool:
        return any((self.rank, self.layers, self.targets, self.steps))

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        if self.dtype != "auto" and self.format != "merged":
            raise ValueError("dtype is for the merged format")
        if self.format == "lessons" and (self.consolidate or self.shapes_consolidation):
            raise ValueError("the lessons format has no weights to consolidate")
        if self.consolidate is False and self.shapes_consolidation:
            raise ValueError("rank, layers, targets and steps are for consolidation, which is turned off")
        return self


class ImportBody(Body):
    path: AbsolutePath
    alpha: Annotated[float, Field(gt=0)] | None = None
    any_base: bool = False


class Progress(Record):
    stage: str
    done: int = 0
    total: int = 0


class Drift(Record):
    """From the base model, on general questions that nothing is trained on."""

    questions: int
    # Those that the base model answers, and those of them that the export answers too.
    known: int
    kept: int
    # Replies that start with the same tokens as the base model's.
    unchanged: int
    # The mean of KL(base ‖ export) over each reply's first token, in nats.
    divergence: float


class Exported(Record):
    path: str
    format: Format
    adapter: str
    version: int
    base_model: str
    revision: str | None
    lessons: int
    files: list[str] = []
    consolidated: bool = False
    rank: int | None = None
    # The lessons whose exact answer the export does not give.
    lost: list[int] = []
    # The share that it does give. None without lessons or weights.
    recall: float | None = None
    drift: Drift | None = None
    # For a merged model: how much of the adapter's change its stored weights hold.
    survived: float | None = None
    notes: list[str] = []

    def figures(self) -> dict[str, str]:
        found = {}
        if self.recall is not None:
            found["Recall"] = f"{self.lessons - len(self.lost)}/{self.lessons} lessons ({self.recall:.0%})"
        if drift := self.drift:
            found["General answers kept"] = f"{drift.kept} of the {drift.known} that the base model gives"
            found["Drift"] = (
                f"KL {drift.divergence:.3f} at the first token; "
                f"{drift.unchanged}/{drift.questions} replies unchanged"
            )
        if self.survived is not None:
            found["Change left after rounding"] = f"{self.survived:.1%}"
        return found


class Imported(Record):
    format: ImportFormat
    adapter: str
    version: int
    rank: int
    sites: int
    parameters: int
    # The lessons that are being learned again on top of it.
    relearning: int
    notes: list[str] = []
