"""The words with which people open a correction, or tell of a change."""

import re

MARKS = re.compile(
    r"(?:(?:oh|ah|um+|hmm+|well|ok|okay|lol|haha|but|ugh|argh)\W+){0,2}(?:(?:"
    r"err+m?|erm|fat fingers|autocorrect|or rather|false|untrue|my memory is \w+|things have changed|"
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
MEANT = re.compile(
    r"(?:i meant?(?: to (?:say|type|write))?|make (?:that|it)|change (?:that|it) to"
    r"|(?:it'?s )?more like|(?:the|my|our) (?:new|right|correct|current) one(?: is|'s)"
    r"|(?:it |that )?should (?:be|have been|say)|(?:the )?(?:correct |right |real )?answer is)[\s:,]+",
    re.I,
)
# With no "no", these still say that something has changed.
CHANGES = (
    r"changed|switched|swapped|moved|relocated|pushed|rescheduled|postponed|renamed|went (?:up|down)"
    r"|gone (?:up|down)|took over|replaced|traded|upgraded|transferred|gave \w+ up|any ?more|no longer"
)
LATELY = r"(?<!right )(?<!for )now|these days|nowadays|this (?:year|term|season)|used to be|instead"
CHANGED = re.compile(rf"\b(?:{CHANGES}|{LATELY}|actually|my bad|sorry)\b|\*", re.I)
TOLD_OF_CHANGE = re.compile(rf"\b(?:{CHANGES}|left|quit|sold|it'?s|it is)\b", re.I)
AFTERTHOUGHT = re.compile(r"^\*|\*$|\b(?:sorry|actually|my bad|my mistake)\W*$", re.I)
DENIES = re.compile(r"\b(?:no+|nope|nah|wrong|incorrect|actually|correction|not[ \w]+|typo)[,.!:;]", re.I)
IT_IS = re.compile(
    r"(?:it'?s|it is|it was|that'?s|that is|they'?re|they are)(?: actually| really| now)? ", re.I
)
DENIED_FIRST = re.compile(
    r"(?:(?:it'?s|it is|it was) not|it (?:is|was)n'?t|not) (?P<old>[^,;]+?)"
    r"(?:[,;] (?:but )?| but | - | (?=it'?s ))(?P<new>.+)",
    re.I,
)
DENIED_LAST = re.compile(
    r"(?P<new>.+?)[,;]? (?:- |\(|and )?(?:not|instead of|rather than) (?P<old>[^,]+?)\)?", re.I
)
