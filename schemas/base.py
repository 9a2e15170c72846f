"""The base of every record and message."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, GetPydanticSchema
from pydantic_core import core_schema

Array = Annotated[NDArray[Any], GetPydanticSchema(lambda *_: core_schema.is_instance_schema(np.ndarray))]


class Record(BaseModel):
    """Immutable and validated. Unknown fields are ignored, so that fields can be added later."""

    model_config = ConfigDict(frozen=True, defer_build=True)
