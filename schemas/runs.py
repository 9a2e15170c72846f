"""A training run's settings. `docs/training.md` lists them with their meanings."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from afterturn.schemas.config import (
    Amount,
    Count,
    Fraction,
    OptimizerConfig,
    Positive,
    PositiveAmount,
    Section,
)
from afterturn.schemas.lora import Method

Precision = Literal["auto", "float32", "bfloat16", "float16"]
Profile = Literal["low", "medium", "high", "auto"]
Share = Annotated[float, Field(ge=0, le=1)]
Text = Annotated[str, Field(min_length=1)]
TaskKind = Literal["generation", "summarization", "classification", "multi_label"]


class MethodConfig(Section):
    kind: Method = "lora"
    # LoRA's rank, a bottleneck's width, or a prefix's length in tokens.
    rank: Annotated[int, Field(gt=0, le=1024)] = 8
    # With none, twice the rank.
    alpha: PositiveAmount | None = None
    dropout: Fraction = 0.0
    targets: Annotated[list[str], Field(min_length=1)] = ["q_proj", "v_proj", "down_proj"]
    # With none, the top 8, or all for full fine-tuning. A prefix is always in every layer.
    layers: Positive | Annotated[list[int], Field(min_length=1)] | Literal["all"] | None = None

    @model_validator(mode="after")
    def _fits_the_kind(self) -> Self:
        if self.kind == "prefix" and self.layers not in (None, "all"):
            raise ValueError("a prefix is in every layer, so leave out layers")
        if self.dropout and self.kind != "lora":
            raise ValueError("only LoRA has dropout")
        return self

    @property
    def chosen_layers(self) -> int | list[int] | str:
        return self.layers or ("all" if self.kind in ("prefix", "full") else 8)


class RunOptimizer(OptimizerConfig):
    learning_rate: PositiveAmount = 1e-3
    # For classification heads, which start from nothing. It follows the same schedule.
    head_learning_rate: PositiveAmount = 3e-3
    beta1: Fraction = 0.9
    beta2: Fraction = 0.999


class ScheduleConfig(Section):
    kind: Literal["cosine", "linear", "constant"] = "cosine"
    # A number of steps, or a share of them.
    warmup: Count | Fraction = 0.05
    restarts: Count = 0
    # The share of the learning rate that the decay ends at.
    floor: Share = 0.0

    @model_validator(mode="after")
    def _only_cosine_restarts(self) -> Self:
        if self.restarts and self.kind != "cosine":
            raise ValueError("only a cosine schedule has restarts")
        return self


class TrainingConfig(Section):
    epochs: Positive = 1
    max_steps: Positive | None = None
    batch: Annotated[int, Field(gt=0, le=1024)] = 8
    accumulate: Positive = 1
    max_tokens: Annotated[int, Field(ge=8)] = 256
    label_smoothing: Fraction = 0.0
    checkpointing: bool = False
    precision: Precision = "auto"
    # For the outputs of frozen lower layers, and a teacher's.
    cache_megabytes: Count = 512
    # Steps between `last` checkpoints, besides one at each validation.
    save_every: Positive = 100


class EvaluationConfig(Section):
    # Steps between validations. With none, an epoch.
    every: Positive | None = None
    # "loss", or a task's figure such as "intents.accuracy".
    monitor: Text = "loss"
    patience: Positive | None = None
    min_gain: Amount = 0.0
    serve: Literal["best", "last"] = "best"
    # Also score the test split before training.
    baseline: bool = False
    # Replies to generate for each task: at a validation, and for the test.
    samples: Count = 2
    test_samples: Count = 64
    reply_tokens: Positive = 64
    repetition_penalty: PositiveAmount = 1.0
    no_repeat_ngram: Count = 0


class TeacherConfig(Section):
    model: Text
    # The KL term's share of the loss. The rest is the cross-entropy with the data's answers.
    alpha: Share = 0.5
    temperature: PositiveAmount = 2.0


class BudgetConfig(Section):
    memory_megabytes: PositiveAmount | None = None
    # Of the memory that is free at the start, on top of what the actors already hold.
    memory_share: Annotated[float, Field(gt=0, le=1)] = 0.9
    trainable_parameters: Positive | None = None
    # One example through the adapted model, and one batch's forward and backward pass.
    latency_ms: PositiveAmount | None = None
    batch_seconds: PositiveAmount | None = None
    energy_joules: PositiveAmount | None = None
    joules_per_gflop: PositiveAmount | None = None
    # Otherwise what does not fit is refused.
    fit: bool = True


class TrackingConfig(Section):
    plot: bool = True
    mlflow: bool = False
    # With none, `mlflow.db` beside the run's output folder.
    mlflow_uri: Text | None = None
    experiment: Text = "afterturn"


class TaskConfig(Section):
    name: Annotated[str, Field(pattern=r"^\w[\w-]{0,63}$")] = "main"
    kind: TaskKind = "generation"
    weight: PositiveAmount = 1.0
    train: Text
    # A file, or a share of the training file's rows.
    validation: Text | Fraction = 0.1
    test: Text | Fraction = 0.0
    # Seeded subsamples.
    train_rows: Positive | None = None
    validation_rows: Positive | None = None
    test_rows: Positive | None = None
    input: Text | None = None
    target: Text | None = None
    context: Text | None = None
    instruction: Text | None = None
    # The labels' names, or a file with one a line. The data may then number them from 0.
    labels: list[Text] | Text | None = None
    threshold: Annotated[float, Field(gt=0, lt=1)] = 0.5
    batch: Annotated[int, Field(gt=0, le=1024)] | None = None
    header: bool = True
    format: Text | None = None
    encoding: Text | None = None
    separator: Text | None = None
    sheet: Text | None = None
    skip_bad: bool = False

    @property
    def classifies(self) -> bool:
        return self.kind in ("classification", "multi_label")

    @model_validator(mode="after")
    def _fits_the_kind(self) -> Self:
        if not self.classifies and (self.labels or self.context):
            raise ValueError("only classification has labels and context")
        if self.classifies and self.instruction:
            raise ValueError("classification takes no instruction")
        if sum(share for share in (self.validation, self.test) if not isinstance(share, str)) >= 1:
            raise ValueError("validation and test leave nothing to train on")
        return self


class RunConfig(Section):
    model: Text | None = None
    profile: Profile | None = None
    output: Text | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    method: MethodConfig = MethodConfig()
    optimizer: RunOptimizer = RunOptimizer()
    schedule: ScheduleConfig = ScheduleConfig()
    training: TrainingConfig = TrainingConfig()
    evaluation: EvaluationConfig = EvaluationConfig()
    teacher: TeacherConfig | None = None
    budget: BudgetConfig = BudgetConfig()
    tracking: TrackingConfig = TrackingConfig()
    tasks: Annotated[list[TaskConfig], Field(min_length=1)]

    @model_validator(mode="after")
    def _tasks_agree(self) -> Self:
        if len({task.name for task in self.tasks}) < len(self.tasks):
            raise ValueError("each task needs a name of its own")
        if self.teacher and all(task.classifies for task in self.tasks):
            raise ValueError(
                "a teacher needs a generation or summarization task; give a classifier soft labels"
            )
        return self
