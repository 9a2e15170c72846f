"""Facts that are not said as a subject, a verb and the rest."""

import re

from afterturn.pipeline.language.clauses import Clause
from afterturn.pipeline.language.lexicon import FUNCTION_WORDS, LISTS, ROLES, Words, key, shape

_WITHOUT_SUBJECT = re.compile(r"(?:just |finally |recently )?(?:moved to |turned \d)", re.I)
_INTRODUCED = re.compile(
    r"\b((?:my|our) (?:[a-z-]+ )?[a-z-]+)(,?) ((?:[A-Z][a-z]+\.? (?:& )?){0,2}[A-Z][a-z]+)(?=[,.?]|$)"
)
_WHAT = re.compile(r"(?i:what) ((?:I|i|we)(?: \w+){1,3}?) is (.+)")
_THE_ONLY = re.compile(
    r"(?:the )?only (?:thing(?= (?:i|we) )|\w+(?= (?:he|she|they) )) "
    r"(\w+(?: \w+){1,3}?)(?: these days| now)? (?:is|are) (.+)",
    re.I,
)
_ALL = re.compile(r"all ((?:i|we|he|she|they)(?:'\w+)?(?: \w+){1,3}?) (?:is|are) (.+)", re.I)
_NAMED = re.compile(r"\ban? ([a-z]+) (?:named|called) ([A-Z][\w-]*)")


def plainly(words: Words) -> Words:
    """Rewrites the few idioms that have no proper subject."""
    text = " ".join(words)
    if called := re.fullmatch(
        r"(?i:(?:please |just |you can |every.{3,15} |my friends )?calls? me) ([A-Z]\w+)", text
    ):
        return ["I", "am", "called", called[1]]
    placed = r"there(?:'?s| is) an? (.{1,40}?) ((?:in|under|behind|inside|beside|next to) (?:the|my|our) .+)"
    if (there := re.fullmatch(placed, text, re.IGNORECASE)) and there[1].split()[-1] not in LISTS[
        "passing things"
    ]:
        return f"the {there[1]} is {there[2]}".split()
    if calling := re.fullmatch(
        r"(?i:(?:i|we) (?:finally )?(?:call|called|named) )((?:my|our|the) [a-z' -]+?):? ([A-Z].*)", text
    ):
        return f"{calling[1]} is called {calling[2]}".split()
    if _WITHOUT_SUBJECT.match(text):
        return ["I", words[0].lower(), *words[1:]]
    if liking := re.fullmatch(r"(.{2,30}) is (?:more )?my (?:thing|jam|cup of tea)", text):
        return ["I", "like", *liking[1].split()]
    if cleft := _WHAT.fullmatch(text) or _THE_ONLY.fullmatch(text) or _ALL.fullmatch(text):
        return f"{cleft[1]} {cleft[2]}".split()
    if cleft := re.fullmatch(r"(?i:what) (\w+s (?:\w+ ){0,2}(?:my|our) [\w ]+?) is (\w+(?: \w+)?)", text):
        return f"{cleft[2]} {cleft[1]}".split()
    if cleft := re.fullmatch(r"(.{2,30}) is what ((?:I|i|we)(?: \w+){1,2})", text):
        return f"{cleft[2]} {cleft[1]}".split()
    if cleft := re.fullmatch(r"(?i:it(?: was| is|'s)) ((?:my|our) .{2,30}?) who (.+)", text):
        return f"{cleft[1]} {cleft[2]}".split()
    text = re.sub(
        r"^(?:(?:my|our) \w+|the (?:\w+ )?(?:doctor|dentist|vet)) "
        r"(?:says|said|told me)(?: that)? (?=(?:i|i'm|my|we|our) )",
        "",
        text,
        flags=re.I,
    )
    text = re.sub(r"(?<= is) an? (?:guy|bloke|man|woman|lady|chap|girl)(?= (?:called|named) )", "", text)
    return re.sub(r"^(my fav.{1,40}) (?:has|have|has got) to be ", r"\1 is ", text, flags=re.I).split()


def introductions_in(request: str) -> list[Clause]:
    """For "write to our auditor, Crane & Whitlock" and "what can I get my sister Ana?"."""
    return [
        Clause(described.split(), ["is"] if comma else ["is", "called"], name.split())
        for described, comma, name in _INTRODUCED.findall(request)
        if described.split()[-1] in ROLES and key(name) not in FUNCTION_WORDS and not shape(name.split()[0])
    ]


def pets_in(fragment: str) -> list[Clause]:
    """For a list with no verb, as in "full house here: two kids and a tortoise named Brisket"."""
    pets = [(kind, name) for kind, name in _NAMED.findall(fragment) if kind in LISTS["pets"]]
    return [Clause(["my", kind], ["is", "called"], [name]) for kind, name in pets]
