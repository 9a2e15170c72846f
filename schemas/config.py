"""Settings. `configs/default.toml` lists the same defaults with their meanings."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

GateMode = Literal["auto", "always"]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(gt=0)]
Amount = Annotated[float, Field(ge=0)]
PositiveAmount = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class LoraConfig(Section):
    rank: Annotated[int, Field(gt=0, le=1024)] = 4
    alpha: PositiveAmount = 8.0
    dropout: Fraction = 0.0
    targets: Annotated[list[str], Field(min_length=1)] = ["down_proj"]
    layers: Positive | Annotated[list[int], Field(min_length=1)] | Literal["all"] = 4
    lessons_per_block: Positive = 1


class OptimizerConfig(Section):
    kind: Literal["adamw", "adam", "sgd"] = "adamw"
    learning_rate: PositiveAmount = 1e-2
    beta1: Fraction = 0.8
    beta2: Fraction = 0.99
    epsilon: PositiveAmount = 1e-8
    momentum: Fraction = 0.9
    weight_decay: Amount = 0.01
    clip_norm: Amount = 1.0
    clip: Literal["global", "tensor"] = "global"


class LearningConfig(Section):
    from_turns: bool = True
    max_steps: Positive = 200
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.8
    replay: Count = 4
    recheck: Count = 8
    kl_weight: Amount = 0.1
    kl_prompts: Count = 1
    training_share: Annotated[float, Field(gt=0, lt=1)] = 0.1


class StudyConfig(Section):
    when_idle: bool = True
    rank: Annotated[int, Field(gt=0, le=1024)] = 4
    layers: Positive = 8
    learning_rate: PositiveAmount = 6e-3
    steps: Positive = 24


class HabitsConfig(Section):
    rank: Annotated[int, Field(gt=0, le=1024)] = 16
    targets: Annotated[list[str], Field(min_length=1)] = ["down_proj", "o_proj"]
    layers: Positive = 4
    manner_depth: Annotated[float, Field(ge=0, lt=1)] = 0.5
    learning_rate: PositiveAmount = 2e-3
    max_steps: Positive = 4
    replay: Count = 7
    kl_weight: Amount = 1.0
    margin: PositiveAmount = 0.5


class KernelConfig(Section):
    backend: Literal["auto", "ane", "mlx", "numpy"] = "auto"
    # Compiles are reported to fail near 119 in one process, and loads near 128.
    compile_budget: Annotated[int, Field(gt=0, le=110)] = 100
    loaded_programs: Annotated[int, Field(gt=0, le=120)] = 64


class StorageConfig(Section):
    keep_versions: Annotated[int, Field(ge=2)] = 50


class RuntimeConfig(Section):
    dtype: Literal["auto", "float32", "model", "int8"] = "auto"
    threads: Count = 0
    cache_megabytes: Positive = 512
    resident_adapters: Positive = 16
    request_seconds: PositiveAmount = 120.0
    hang_seconds: PositiveAmount = 60.0


class ClusterConfig(Section):
    inference_replicas: Positive = 1
    inference_resources: dict[str, PositiveAmount] = {}


class LimitsConfig(Section):
    reply_tokens: Positive = 512
    lesson_tokens: Positive = 2048
    lesson_characters: Positive = 32_000
    request_megabytes: Positive = 64
    pending_lessons: Positive = 200_000
    concurrent_replies: Positive = 64
    rateable_replies: Count = 1000
    adapters: Positive = 10_000
    memory_megabytes: Count = 0


class Config(Section):
    model: Annotated[str, Field(min_length=1)] | None = None
    encoder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    reranker: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    gate: GateMode = "auto"
    lora: LoraConfig = LoraConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    learning: LearningConfig = LearningConfig()
    study: StudyConfig = StudyConfig()
    habits: HabitsConfig = HabitsConfig()
    kernel: KernelConfig = KernelConfig()
    storage: StorageConfig = StorageConfig()
    runtime: RuntimeConfig = RuntimeConfig()
    cluster: ClusterConfig = ClusterConfig()
    limits: LimitsConfig = LimitsConfig()
