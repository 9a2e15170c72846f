"""Reading a correction, and putting its value in the place of the old one."""

import re
from dataclasses import dataclass

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.clauses import Clause, parse
from afterturn.pipeline.language.lexicon import (
    LISTS,
    PRONOUNS,
    Words,
    content,
    key,
    keys,
    shape,
)
from afterturn.pipeline.language.sentences import is_question, split_sentences, without_asides

_MARKS = re.compile(
    r"(?:(?:oh|ah|um+|hmm+|well|ok|okay|lol|haha|but)\W+){0,2}(?:(?:"
    r"no+(?! (?:one|problem|worries|idea|way|thanks|thank|need|longer|more)\b)|nope|nah|wrong|incorrect"
    r"|actually|(?:(?:small|quick) )?(?:correction|update)|sorry|oops|whoops|wait|hold on|hang on|typo"
    r"|my (?:bad|mistake)|not (?:quite|really|exactly|any ?more|true|right)|(?:scratch|strike) that"
    r"|i (?:misspoke|mistyped|misremembered|was wrong|lied|made a (?:mistake|typo)|mixed \w+ up)|close"
    r"|(?:i|you)(?:'ve)? (?:got|had|have) (?:that|it) wrong|that (?:changed|isn'?t (?:right|true|correct))"
    r"|(?:that|this|it|you)(?:'?s|'?re| is| are| was| has) (?:wrong|incorrect|mistaken|outdated|changed"
    r"|out of date|old(?: news| info)?|the old \w+|not (?:quite )?(?:right|correct|true|it))|change of plans?"
    r")(?:[\s,.!:;\u2013\u2014-]+|$))+",
    re.I,
)
_MEANT = re.compile(
    r"(?:i meant?(?: to (?:say|type|write))?|make (?:that|it)|change (?:that|it) to"
    r"|(?:it |that )?should (?:be|have been|say)|(?:the )?(?:correct |right |real )?answer is)[\s:,]+",
    re.I,
)
# With no "no", these still say that something has changed.
_CHANGED = re.compile(
    r"^\*|\*$|\b(?:actually|instead|my bad|sorry|any ?more|no longer|these days|nowadays|changed|switched"
    r"|swapped|moved|rescheduled|renamed|went (?:up|down)|took over|(?<!right )(?<!for )now)\b",
    re.I,
)
_TOLD_OF_CHANGE = re.compile(
    r"\b(?:changed|switched|swapped|moved|pushed|rescheduled|renamed|went (?:up|down)|took over|replaced"
    r"|left|quit|sold|any ?more|no longer|it'?s|it is)\b",
    re.I,
)
_AFTERTHOUGHT = re.compile(r"^\*|\*$|\b(?:sorry|actually|my bad|my mistake)\W*$", re.I)
_IT_IS = re.compile(
    r"(?:it'?s|it is|it was|that'?s|that is|they'?re|they are)(?: actually| really| now)? ", re.I
)
_DENIED_FIRST = re.compile(
    r"(?:(?:it'?s|it is|it was) not|it (?:is|was)n'?t|not) (?P<old>[^,;]+?)"
    r"(?:[,;] (?:but )?| but | - | (?=it'?s ))(?P<new>.+)",
    re.I,
)
_DENIED_LAST = re.compile(
    r"(?P<new>.+?)[,;]? (?:- |\(|and )?(?:not|instead of|rather than) (?P<old>[^,]+?)\)?", re.I
)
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


def may_correct(text: str) -> bool:
    opening = text[:_LONGEST].strip()
    return bool(
        _MARKS.match(opening) or _MEANT.match(opening) or _CHANGED.search(opening) or "not" in opening.lower()
    )


def read_correction(message: str) -> Correction | None:
    if len(message) > _LONGEST:
        return None
    text = " ".join(message.replace("\u2019", "'").split())
    mark = _MARKS.match(text)
    first, *others = split_sentences(text[mark.end() if mark else 0 :]) or [""]
    said, old = without_asides(re.sub(r"^\*|\*$| sorry\W*$", "", first)), list[str]()
    contrast = _DENIED_FIRST.fullmatch(said) or _DENIED_LAST.fullmatch(said)
    if contrast and _is_whole(contrast["new"]):
        said, old = without_asides(contrast["new"]), contrast["old"].split()
    elif (denial := re.fullmatch(r"(?:it'?s |it is )?not (.+)", said, re.I)) and others:
        said, old = without_asides(others.pop(0)), denial[1].split()
    meant = _MEANT.match(said)
    outright = bool(mark or meant or old or _AFTERTHOUGHT.search(first))
    if not said or not (outright or _CHANGED.search(text)):
        return None
    rephrases = said.lower().startswith("i mean")
    said = said[meant.end() if meant else 0 :]
    being = _IT_IS.match(said)
    value = _first_remark(said[being.end() if being else 0 :])
    asked = first.endswith("?")
    bare = not asked and (outright or being) and _is_value(value, announced=bool(being or meant or old))
    whole = " ".join([said + ("?" if asked else "."), *others])
    return Correction(whole, value if bare else [], old, rephrases, outright, "now" in keys(text.split()))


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
    return not chat.intersection(found) and (announced or len(words) <= 4)


def may_change(correction: Correction, old: Clause) -> bool:
    """Whether a loosely worded correction is about this statement, and is not news of something else."""
    words = correction.text.split()

    clause = parse(words)
    if clause and key(clause.subject[0]) in ("my", "our", "the"):
        return bool(content(clause.subject) & content(old.subject))
    if _TOLD_OF_CHANGE.search(correction.text):
        return True
    return correction.outright and (
        clause is None or key(clause.subject[0]) not in ("i", "we") or correction.says_now
    )
