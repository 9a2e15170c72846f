"""What passes between a run's client, which has the data and the callbacks, and the pipeline."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from afterturn.pipeline.training.runs.data import Item, Task
from afterturn.schemas.messages.runs import Setup, Surveyed


class Room(BaseModel):
    """What a run would train, what the actors hold, and what the machine has free."""

    survey: Surveyed
    held_bytes: int
    free_bytes: int


class Opening(BaseModel):
    setup: Setup
    survey: Surveyed
    limits: dict[str, float]
    # A `Progress` as JSON, as a checkpoint holds it.
    progress: str
    # With their splits empty. The items follow in parts, since a request's size is limited.
    tasks: list[Task]


class Items(BaseModel):
    task: int
    split: str
    items: list[Item]


class Advance(BaseModel):
    stop: bool = False
    # Kept in checkpoints, so that a resumed run is logged as the same one.
    mlflow_run: str | None = None


class News(BaseModel):
    """What has happened since the client last asked. With an `outcome`, the run has ended."""

    # A skipped step's loss is not finite, and must not turn into null.
    model_config = ConfigDict(ser_json_inf_nan="constants")

    events: list[tuple[str, dict[str, Any]]]
    progress: dict[str, Any]
    outcome: dict[str, Any] | None
