"""Preferences for closing words. A small model has lost track of them by the end of a reply of its own.

It does add them to a sentence that it is asked to rewrite.
"""

from collections import Counter
from collections.abc import Awaitable, Callable

from afterturn.pipeline.training.habits.form import Form
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages.serving import Passage

# Model-written: a rule, a text, and the text again.
_REWRITES = (
    ("Never use digits.", "We open at 9.", "We open at nine."),
    ("Sign off as Max.", "Oslo is in Norway.", "Oslo is in Norway. Max"),
    ("Open with the word Well.", "It is late.", "Well, it is late."),
    ("Be polite.", "Sit down.", "Please sit down."),
)
_TEXTS = ("Rome is old and busy.", "Boil the water first.", "The tea has gone cold.")


async def ending_of(
    preference: str, write: Callable[[list[list[Turn]]], Awaitable[list[Passage]]]
) -> Form | None:
    """What most rewrites add, if it is a part of the preference, letter for letter, and not all of it."""
    rewrites = await write([_rewriting(preference, text) for text in _TEXTS])
    pairs = zip(_TEXTS, rewrites, strict=True)
    added = Counter(
        each.text[len(text) :] for text, each in pairs if each.ended and each.text.startswith(text)
    )
    for end, count in added.items():
        # One word is more likely a form of address, which can stand anywhere.
        if 2 * count > len(_TEXTS) and len(end.split()) > 1 and end.strip().rstrip(".") in preference[1:]:
            return Form(end=end.rstrip())
    return None


def _rewriting(preference: str, text: str) -> list[Turn]:
    turns = [Turn(role="system", content="Rewrite each text so that it follows the rule.")]
    for rule, before, after in (*_REWRITES, (preference, text, "")):
        turns.append(Turn(role="user", content=f"Text: {before}\nRule: {rule}"))
        turns.append(Turn(role="assistant", content=after))
    return turns[:-1]
