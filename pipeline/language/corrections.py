"""Reading a correction, and putting its value in the place of the old one."""

import re
from dataclasses import dataclass

from afterturn.pipeline.language import markers, verbs
from afterturn.pipeline.language.clauses import Clause, parse
from afterturn.pipeline.language.lexicon import (
    LISTS,
    PRONOUNS,
    Words,
    content,
    is_capitalised,
    key,
    keys,
    shape,
)
from afterturn.pipeline.language.sentences import is_question, split_sentences, without_asides

_LONGEST = 400


@dataclass(frozen=True)
class Correction:
    """`text` is the message without its marker and the old value. `value` is set if that is all it says."""

    text: str
    value: Words
    old: Words
    # "I meant Austria" after a question changes the question, and does not answer it.
    rephrases: bool
    # Whether the user said that something was wrong, and not only that something is new.
    outright: bool
    says_now: bool
    # Whether they said so in as many words, which "actually" or "sorry" does not.
    denies: bool


def may_correct(text: str) -> bool:
    opening = text[:_LONGEST].strip()
    return bool(
        markers.MARKS.match(opening)
        or markers.MEANT.match(opening)
        or markers.CHANGED.search(opening)
        or markers.DOUBTS.search(opening)
        or markers.RECENT.search(opening)
        or "not" in opening.lower()
    )


def read_correction(message: str) -> Correction | None:
    if len(message) > _LONGEST:
        return None
    text = " ".join(message.replace("\u2019", "'").split())
    mark = markers.MARKS.match(text)
    first, *others = split_sentences(text[mark.end() if mark else 0 :]) or [""]
    said, old = without_asides(re.sub(r"^\*|\*$|,? (?:sorry|[iI] meant?)\W*$", "", first)), list[str]()
    contrast = markers.DENIED_FIRST.fullmatch(said) or markers.DENIED_LAST.fullmatch(said)
    if contrast and _is_whole(contrast["new"]):
        said, old = without_asides(contrast["new"]), contrast["old"].split()
    elif (denial := re.fullmatch(r"(?:it'?s |it is )?not (.+)", said, re.I)) and others:
        said, old = without_asides(others.pop(0)), denial[1].split()
    meant = markers.MEANT.match(said)
    outright = bool(mark or meant or old or markers.AFTERTHOUGHT.search(first))
    if not said or not (outright or markers.CHANGED.search(text)):
        return None
    rephrases = said.lower().startswith("i mean")
    said = said[meant.end() if meant else 0 :]
    being = markers.IT_IS.match(said)
    value = _first_remark(said[being.end() if being else 0 :])
    asked = first.endswith("?")
    announced, denies = bool(being or meant or old), bool(mark and markers.DENIES.search(mark[0]))
    # After a mere "wait" or "sorry", plain words are more talk and no value.
    evident = denies or first.startswith("*") or any(is_capitalised(word) or shape(word) for word in value)
    bare = not asked and (outright or being) and (announced or evident) and _is_value(value, announced)
    rephrases |= not (denies or announced) and keys(value[:1]) in (["in"], ["for"], ["with"], ["as"])
    whole = " ".join([said + ("?" if asked else "."), *others])
    return Correction(
        whole,
        value if bare else [],
        old,
        rephrases,
        outright,
        bool(re.search(rf"\b(?:{markers.LATELY})\b", text, re.I)),
        bool(mark and not markers.HESITATES.fullmatch(mark[0])),
    )


def _first_remark(text: str) -> list[str]:
    """ "Mirabel, autocorrect got me" gives one value, and so does "Paris, Texas"."""
    return re.split(r", (?=I\b|[a-z])(?![^,]* and )", text)[0].split()


def _is_whole(text: str) -> bool:
    """In "I do not eat meat" the words before "not" are no statement."""
    last = key(text.split()[-1]) if text.split() else ""
    return (
        bool(last)
        and not verbs.is_auxiliary(last)
        and "'" not in last
        and last not in LISTS["adverbs"] | {"or", "but", "why", "im", "its"}
    )


def _is_value(words: Words, announced: bool) -> bool:
    found = keys(words)
    if not 0 < len(words) <= 8 or (is_question(words) and not shape(words[0])):
        return False
    if (clause := parse(words)) and (clause.rest or clause.past or found[0] in PRONOUNS):
        return False
    if all(word.istitle() for word in words) and announced and found[0] not in LISTS["moods"]:
        return True
    chat = LISTS["moods"] | LISTS["vague"] | LISTS["commands"] | LISTS["passing things"] | PRONOUNS
    chat |= {
        "not",
        "no",
        "never",
        "nevermind",
        "nvm",
        "yet",
        "me",
        "maybe",
        "later",
        "enough",
        "shorter",
        "longer",
    }
    chat |= {"more", "less", "too", "just", "other", "else", "please", "thanks", "really", "nah", "again"}
    chat |= {"short", "brief", "simpler", "formal", "casual", "rhyme", "funnier", "bullet", "worries", "sec"}
    if found == ["a", "second"] or (len(found) == 1 and words[0].islower() and found[0].endswith("ously")):
        return False
    return not chat.intersection(found) and (announced or len(words) <= 4)


def may_change(correction: Correction, old: Clause, asked: bool) -> bool:
    """Whether a loosely worded correction is about this statement, and is not news of something else."""
    clause = parse(correction.text.split())
    described = clause.subject if clause and key(clause.subject[0]) in ("my", "our", "the") else ()
    if described and not content(described) & {"one", *content(old.subject)}:
        return False
    speaker = clause is not None and key(clause.subject[0]) in ("i", "we")
    if markers.TOLD_OF_CHANGE.search(correction.text):
        return asked or correction.outright or not speaker or old.verb not in ("work", "live")
    if correction.says_now and asked and (clause is None or clause.verb in LISTS["light verbs"]):
        return True
    return correction.outright and (not speaker or correction.says_now)
