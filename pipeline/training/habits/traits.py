"""Which of a teacher's replies obey a preference, found without reading the preference.

A reply has plain traits: the marks that it has or lacks, how it starts and ends, its case and its length.
Those that are far commoner with the preference in the prompt than without it are what it asks for.
"""

import re
from collections import Counter
from collections.abc import Sequence

from afterturn.schemas.messages.serving import Passage

# By this share of the replies, a trait must be commoner with the preference than without.
_LEAST_LIFT = 0.3
# Traits whose lift is this near to the greatest are asked for too.
_NEAR = 0.8
_MOST_REPEATS = 2
_COMMON_MARKS = set(",.!?:-*")
_MOST_SENTENCES, _MOST_WORDS = (1, 2, 3), (3, 12, 25)


def traits_of(reply: Passage, preference: str) -> set[str]:
    text = reply.text.strip()
    if not text or _loops(text):
        return set()
    words = re.findall(r"\w+", text.casefold())
    marks = {each for each in text if not (each.isalnum() or each == " ")}
    found = {f"has {mark!r}" for mark in marks} | {f"lacks {mark!r}" for mark in _COMMON_MARKS - marks}
    found |= {f"says {word}" for word in re.findall(r"\w{3,}", preference.casefold()) if word in words}
    found.add(f"starts with {text[0] if text[0] in marks else ''.join(words[:1])!r}")
    cases = {"is in lower case": text.islower(), "is in upper case": text.isupper()}
    found |= {name for name, holds in cases.items() if holds}
    if reply.ended:
        sentences = len(re.split(r"(?<=[.!?。])\s+|\n+", text))
        found |= {f"has at most {most} sentences" for most in _MOST_SENTENCES if sentences <= most}
        found |= {f"has at most {most} words" for most in _MOST_WORDS if len(words) <= most}
        found.add(f"ends with {text[-1] if text[-1] in marks else ''.join(words[-1:])!r}")
    return found


def _loops(text: str) -> bool:
    """As "* * * * *" does, which would else pass for a list."""
    words = text.split()
    return max(Counter(zip(words, words[1:], words[2:], strict=False)).values(), default=0) > _MOST_REPEATS


def asked_for(preference: str, heeding: Sequence[Passage], plain: Sequence[Passage]) -> set[str]:
    """Empty if the preference leaves no plain trace."""
    lifts = Counter[str]()
    for passage in heeding:
        lifts.update(traits_of(passage, preference))
    before = Counter(trait for passage in plain for trait in traits_of(passage, preference))
    shares = {trait: count / len(heeding) - before[trait] / len(plain) for trait, count in lifts.items()}
    least = max(_LEAST_LIFT, _NEAR * max(shares.values(), default=0))
    return {trait for trait, share in shares.items() if share >= least}
