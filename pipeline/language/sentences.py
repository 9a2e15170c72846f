"""From a message to the sentences that the user says in their own voice."""

import re

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.lexicon import FIRST_PERSON, LISTS, PREPOSITIONS, Words, key, keys

_LEAD_IN = re.compile(
    r"(?:(?:btw|by the way|fyi|fwiw|lol|lmao|ha(?:ha)+|oh+|ah|um+|hmm+|ugh|wow|omg|ok(?:ay)?|so|and|but"
    r"|also|plus|anyways?|(?:hey|hi|hello)(?: there)?|yeah|yes|yep|yup|actually|honestly|tbh|ngl|nah|yo"
    r"|phew|welp|p\.?s|now"
    r"|just so you(?: know|'re aware| are aware)|so you know|for (?:the record|(?:future )?reference)"
    r"|for (?:your information|context)|(?:just a |quick )?heads[- ]up|(?:fun|random) fact|guess what"
    r"|in case (?:it matters|it helps|it comes up|you(?:'re| are| were) wondering|i forget|you need it)"
    r"|if (?:you|anyone) (?:ever )?(?:needs?|asks?|wants? to know|must know)(?: it)?(?=,)"
    r"|bearing in mind(?: that)?"
    r"|before i forget|note to self|(?:(?:can|could|will) you |i (?:want|need) you to )?"
    r"(?:please |pl[sz] |just )?"
    r"(?:remember|(?:make a )?note|keep in mind|bear in mind|don'?t forget)(?: that| this)?(?! to\b)"
    r"|i want you to know(?: that)?|(?:you should know|did i (?:mention|tell you)"
    r"|i (?:almost )?forgot to (?:say|mention|tell you)"
    r"|i should (?:mention|say|add)|(?:i )?(?:just )?(?:wanted|want) to (?:tell you|let you know|mention)"
    r"|(?:i )?(?:just )?found out|i (?:just )?learned(?= that)|(?:it )?turns out)(?: that)?|as you know"
    r"|unfortunately|sadly|luckily|apparently|incidentally|these days|nowadays|from now on|well|because"
    r"|(?:since|as|given|although|though)(?: that)?(?= (?:i|i'm|we|my|our) )|(?:good|big|bad|great) news"
    r"|believe it or not|long story short|in fact|to be (?:honest|clear)|one more thing|thanks|sorry"
    r"|(?:all|both)(?: of)?(?= (?:my|our) )|as of (?:today|now))(?:[\s,:;.!\u2013\u2014-]+|$))+",
    re.IGNORECASE,
)
_TAIL = re.compile(
    r"[\s,]+\(?(?:btw|by the way|fyi|lol|lmao|ha(?:ha)+|tbh|though|tho|as well|actually|you know"
    r"|just so you know|for the record|(?:please |(?<=, ))(?:remember|note) (?:that|this|it)"
    r"|keep that in mind"
    r"|believe it or not|if that (?:helps|matters)|in case .{1,40}|my bad|my mistake|now|these days"
    r"|instead|unfortunately|obviously|of course|of all \w+|[:;]-?[()dp]"
    r"|(?<=, )(?:too|and (?:no|yes)|remember|please|ok|okay|thanks|sorry|(?-i:[a-z]+ly)))\)?$",
    re.IGNORECASE,
)
_CODE = re.compile(
    r"^(?: {4}|\t|\s*(?:>|\$ |#|//|\||(?:def|class|import|from|select|return) .*[(:;*.]))|[{};]$| = "
)
_QUOTED = re.compile(r"[\"“][^\"“”]{20,600}[\"”]|(?<!\w)'[^'\n]{20,600}'(?!\w)")
_MAKE_BELIEVE = re.compile(
    r"(?<!always )(?<!often )(?<!people )\b(?:imagine|pretend|suppose|supposing|hypothetical(?:ly)?"
    r"|for (?:the sake of argument|argument'?s sake)"
    r"|role-?play|let'?s (?:say|play|assume)"
    r"|what if|true or false|once upon a time|in (?:my|the|this|a) (?:story|novel|dream|scenario)|act as)\b"
    r"|^(?:say|assume) ",
    re.IGNORECASE,
)
_NAMING = re.compile(r"\b(?:is|was|called|named|titled|are)\W{0,3}$")
_ASKING = frozenset(
    {"what", "whats", "who", "whos", "where", "wheres", "when", "why", "how", "which", "whose"}
)
_POINTING = frozenset({"this", "these", "following", "above", "below", "that"})


def split_sentences(text: str) -> list[str]:
    sentences: list[str] = []
    for line in text.splitlines():
        current: list[str] = []
        for word in line.split():
            current.append(word)
            shortened = key(word) in LISTS["abbreviations"] or re.fullmatch(r"(?:[A-Z]\.)+|[ap]\.m\.", word)
            if word.rstrip("\"')”").endswith((".", "!", "?", "…")) and not shortened:
                sentences.append(" ".join(current))
                current = []
        sentences += [" ".join(current)] if current else []
    return sentences


def without_asides(text: str) -> str:
    """Without lead-ins, sign-offs, emoji and the closing stop."""
    text = re.sub(r"[\U0001F000-\U0001FAFF\u2600-\u27BF\uFE0F]|^(?:[-*•]|\d\)) ", "", text).strip()
    if lead := _LEAD_IN.match(text):
        text = text[lead.end() :]
    for _ in range(3):
        text = text.rstrip(" ,;.!…")
        if tail := _TAIL.search(text, max(0, len(text) - 60)):
            text = text[: tail.start()]
    return text


def is_question(words: Words) -> bool:
    found = keys(words[:3]) or [""]
    if found[0] in PREPOSITIONS and found[1:]:
        return found[1] in _ASKING
    if found[0] == "when" and found[1:] in (["i", "was"], ["we", "were"]):
        return False
    asks = found[0].removesuffix("'s") in _ASKING or found[0] in ("any", "anyone")
    named = found[0] in ("will", "may") and found[1:] and verbs.is_known(found[1])
    return asks or (verbs.is_auxiliary(found[0]) and not named)


def own_sentences(text: str) -> list[str]:
    """Leaves out code, quotations, make-believe and whatever is handed over to be worked on."""
    prose = "\n".join(text.split("```")[::2])
    prose = "\n".join(line for line in prose.splitlines() if not _CODE.search(line))
    prose = _QUOTED.sub(lambda quote: _unless_quoting(prose, quote), prose)
    kept: list[str] = []
    for sentence in split_sentences(prose):
        if _MAKE_BELIEVE.search(sentence):
            break
        head, colon, _ = f"{sentence} ".partition(": ")
        found = keys(without_asides(head).split())
        task = bool(LISTS["text tasks"].intersection(found[:5])) and is_request(found)
        presents = found[:1] in (["here"], ["here's"], ["below"]) and LISTS["texts"].intersection(found)
        if presents or (colon and (task or _introduces_text(found))):
            break
        if task and (_POINTING.intersection(found) or LISTS["texts"].intersection(found)):
            return kept if "below" in found or "following" in found else []
        if (
            task
            and found[0] in ("translate", "summarise", "summarize", "proofread", "paraphrase")
            and len(found) < 5
        ):
            break
        kept.append(sentence)
    return kept


def _unless_quoting(prose: str, quote: re.Match[str]) -> str:
    """A quotation stays only as a value, as in: my motto is "..."."""
    return quote[0] if _NAMING.search(prose[max(0, quote.start() - 12) : quote.start()]) else "this"


def is_request(found: list[str]) -> bool:
    return bool(found) and (
        is_question(found) or found[0] in LISTS["commands"] | LISTS["text tasks"] or "you" in found
    )


def _introduces_text(found: list[str]) -> bool:
    about_user = "about" in found and FIRST_PERSON.intersection(found)
    if about_user or {"remember", "know", "note", "facts"}.intersection(found):
        return False
    reported = {"said", "says", "wrote", "writes", "reads"}.intersection(found[-2:])
    reported |= {"this", "these"}.intersection(found[1:2])
    # What follows "help me plan Saturday:" is the user's own situation.
    advises = bool({"plan", "suggest", "recommend"}.intersection(found[:4]))
    return bool(reported or LISTS["texts"].intersection(found[-3:])) or (is_request(found) and not advises)
