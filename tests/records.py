"""Small records for tests of one service, with no socket and no model."""

from afterturn.pipeline.launcher.settings import load_config
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.lora import LoraSpec, Site
from afterturn.schemas.versions import ModelIdentity

SPEC = LoraSpec(sites=[Site(name="site", layer=0, inputs=5, outputs=3)], rank=2, scale=2.0, reach="reply")


def briefing(folder, config=None, model="first", **fields):
    identity = ModelIdentity(name=model, fingerprint=model)
    defaults = {"name": "actor", "launcher": "", "runtime_folder": str(folder), "home": str(folder)}
    return Briefing(**defaults | fields, model=identity, config=load_config(config))
