"""`python -m afterturn.actors.checkpoint HOME` prints the label of a home that has none, as in format 1."""

import sys
from pathlib import Path

from afterturn.actors.checkpoint.database import stored_label
from afterturn.schemas.errors import AfterturnError

try:
    label = stored_label(Path(sys.argv[1]))
except AfterturnError as error:
    sys.exit(str(error))
print(label.model_dump_json() if label else "")
