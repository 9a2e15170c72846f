"""`afterturn chat` and `afterturn ask`."""

import dataclasses
from typing import Annotated

from typer import Argument, Option

from afterturn.pipeline.cli import output
from afterturn.pipeline.cli.options import AdapterName, AsJson, ConfigFile, Home, Model, Relearn, Target

_WORTH_WAITING_FOR = 16

Learn = Annotated[
    bool | None, Option(help="Whether to learn from what you say. Default: the adapter's setting.")
]
Notes = Annotated[
    bool | None, Option(help="Whether lessons may be put into the prompt. Default: the adapter's setting.")
]
MaxTokens = Annotated[int | None, Option(min=1, help="The most tokens in a reply.")]
Temperature = Annotated[float, Option(min=0, max=2, help="0 is greedy.")]
System = Annotated[str | None, Option(metavar="TEXT", help="A system prompt.")]


def chat(
    learn: Learn = None,
    notes: Notes = None,
    system: System = None,
    max_tokens: MaxTokens = None,
    temperature: Temperature = 0.0,
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    relearn: Relearn = False,
) -> None:
    """Talk to the model. It learns what you tell it."""
    from afterturn.pipeline.cli.attach import attached
    from afterturn.pipeline.cli.conversation import Conversation
    from afterturn.pipeline.cli.terminal import converse
    from afterturn.schemas.api import adapter_name

    adapter_name(adapter, allow_base=True)
    with attached(Target(home, model, config, relearn)) as pipeline:
        options = {"learn": learn, "notes": notes, "max_tokens": max_tokens, "temperature": temperature}
        converse(Conversation(pipeline.adapter(adapter), system, options), pipeline.status()["model"])


def ask(
    text: Annotated[str, Argument(help="What to say.")],
    learn: Learn = None,
    notes: Notes = None,
    system: System = None,
    max_tokens: MaxTokens = None,
    temperature: Temperature = 0.0,
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    relearn: Relearn = False,
    as_json: AsJson = False,
) -> None:
    """Print one reply."""
    from afterturn.pipeline.cli.attach import attached
    from afterturn.pipeline.cli.conversation import Conversation, outcome
    from afterturn.schemas.api import adapter_name
    from afterturn.schemas.errors import InvalidInput

    adapter_name(adapter, allow_base=True)
    if not text.strip():
        raise InvalidInput("there is nothing to ask: TEXT is empty")
    with attached(Target(home, model, config, relearn)) as pipeline:
        memory = pipeline.adapter(adapter)
        # A pipeline that ends with this command would never get to the lessons that it found waiting.
        status = pipeline.status()
        waiting = status["adapters"].get(adapter, {}).get("lessons", {}).get("pending", 0)
        alone = status["ends_with_last_client"] and status["clients"] == 1
        if waiting and alone and (relearn or waiting <= _WORTH_WAITING_FOR):
            output.note(f"Learning {output.count(waiting, 'waiting lesson')}…")
            memory.wait()
        options = {"learn": learn, "notes": notes, "max_tokens": max_tokens, "temperature": temperature}
        conversation = Conversation(memory, system, options)
        reply = conversation.say(text, show=not as_json)
        lessons = conversation.finish_learning()
        if as_json:
            output.print_json(dataclasses.asdict(reply) | {"lessons": lessons})
        for lesson in [] if as_json else lessons:
            output.note(outcome(lesson))
