"""The words with which people open a correction, or tell of a change."""

import re

MARKS = re.compile(
    r"(?:(?:oh|ah|um+|hmm+|well|ok|okay|lol|haha|but|ugh|argh)\W+){0,2}(?:(?:"
    r"old (?:news|info)|outdated|out of date|brain ?fart|jk|(?:ignore|forget|disregard) that"
    r"|no longer(?=[,.])|"
    r"that(?:'?s| is| was) (?:last \w+|(?:\w+ ){1,2}ago|before|then|old)"
    r"|(?:that )?used to be(?: true)?(?=[,.])|"
    r"i take (?:that|it) back|not (?:since|for|after) [\w ]{1,24}(?=[,.!])|that(?:'?s| is) (?:stale"
    r"|obsolete|off)|"
    r"that(?:'?s| is| was) (?:my|our|the|an?|his|her) (?:old|previous|former|last) \w+|slip of the \w+|"
    r"[\w' ]{0,16}\b(?:apologi[sz]e|apologies|pardon|forgive me|excuse me|(?:silly|stupid) (?:of )?me"
    r"|muddled?|mix-?up"
    r"|mixed up|got confused|getting confused|what am i (?:saying|thinking)|tell a lie|d'?oh|duh)(?=[,.!?])|"
    r"(?:i|we|he|she|it|they) used to(?: be)?(?=[,.])|not any longer|(?:dear|love|mate|man|dude|bro)(?=[,.])|"
    r"[\w' ]{1,30}(?=[,.!?] i meant )|"
    r"er+m?|fat fingers|autocorrect|or rather|false|untrue|my memory is \w+|things have changed|"
    r"no+(?! (?:one|problem|worries|idea|way|thanks|thank|need|longer|more)\b)|nope|nah|wrong|incorrect"
    r"|actually|(?:(?:small|quick) )?(?:correction|update)|sorry|oops|whoops|wait|hold on|hang on|typo"
    r"|my (?:bad|mistake)|not (?:quite|really|exactly|any ?more|true|right)|(?:scratch|strike) that"
    r"|i (?:misspoke|misread|got (?:mixed up|confused|muddled)|mistyped|misremembered|was wrong|lied"
    r"|made a (?:mistake|typo)|mixed \w+ up)|close"
    r"|(?:i|you)(?:'ve)? (?:got|had|have) (?:that|it) wrong|that (?:changed|isn'?t (?:right|true|correct))"
    r"|(?:that|this|it|you)(?:'?s|'?re| is| are| was| has) (?:wrong|incorrect|mistaken|outdated|changed"
    r"|out of date|old(?: news| info)?|the old \w+|not (?:quite )?(?:right|correct|true|it))|change of plans?"
    r"|(?:i(?:'ve)? )?changed my mind|on second thoughts?|(?:please )?update that(?=[,.:])"
    r")(?:[\s,.!?:;\u2013\u2014-]+|$))+",
    re.I,
)
MEANT = re.compile(
    r"(?:i meant?(?: to (?:say|type|write))?|make (?:that|it)|(?:please )?(?:change|update|correct"
    r"|fix) (?:that|it) to"
    r"|(?:it'?s )?more like|(?:the|my|our) (?:new|right|correct|current) one(?: is|'s)"
    r"|(?:it |that )?should (?:be|have been|say)|(?:the )?(?:correct |right |real )?answer is)[\s:,]+",
    re.I,
)
# With no "no", these still say that something has changed.
CHANGES = (
    r"changed|switched|swapped|moved|relocated|pushed|rescheduled|postponed|renamed|went (?:up|down)"
    r"|gone (?:up|down)|t(?:ook|aken) over|stepped down|replaced|traded|upgraded|transferred|gave \w+ up"
    r"|any ?more|no longer"
    r"|dropped|gave up|gone off|took up|retrained|retired|quit|sold|cancell?ed|stopped|put \w+ (?:up|back)"
    r"|rewrote|rewritten|rebuilt|repainted|rebooked|migrated|ported|cut over|raised|lowered|bumped|extended"
    r"|ditched"
    r"|increased|reduced|promoted|brought forward|updated|shifted|downsized|upped|doubled|halved"
    r"|f(?:ell|allen) through|called off|closed down|shut down|(?:got|been|was) cut|slashed"
)
LATELY = r"(?<!right )(?<!for )now|these days|nowadays|lately|this (?:year|term|season)|used to be|instead"
CHANGED = re.compile(rf"\b(?:{CHANGES}|{LATELY}|actually|my bad|sorry|i meant?)\b|\*", re.I)
TOLD_OF_CHANGE = re.compile(rf"\b(?:{CHANGES}|left|quit|sold|it'?s|it is)\b", re.I)
AFTERTHOUGHT = re.compile(r"^\*|\*$|\b(?:sorry|actually|my bad|my mistake|i meant?)\W*$", re.I)
DENIES = re.compile(r"\b(?:no+|nope|nah|wrong|incorrect|actually|correction|not[ \w]+|typo)[,.!:;]", re.I)
HESITATES = re.compile(
    r"(?:(?:oh|ah|um+|hmm+|well|ok|okay|lol|haha|but|actually|sorry|wait|close)\W*)+", re.I
)
IT_IS = re.compile(
    r"(?:it'?s|it is|it was|that'?s|that is|they'?re|they are)(?: actually| really| now)? ", re.I
)
DENIED_FIRST = re.compile(
    r"(?:(?:it'?s|it is|it was) not|it (?:is|was)n'?t|not) (?!bad\b)(?P<old>[^,;]+?)"
    r"(?:[,;] (?:but )?| but | - | (?=it'?s ))(?P<new>.+)",
    re.I,
)
DENIED_LAST = re.compile(
    r"(?P<new>.+?)[,;]? (?:- |\(|and )?(?:not|instead of|rather than) (?P<old>[^,]+?)\)?", re.I
)
# Unlike the markers above, these may stand anywhere in a message.
ERRS = re.compile(
    r"^\W*no+\b(?! (?:one|problem|worries|idea|way|thanks|thank|need))|\*|\b(?:nope|nah|wrong|incorrect"
    r"|mistak\w+|mis(?:read|spoke|typed|spel\w+|remember\w+|heard|told)|typos?|meant|oops|whoops|correction"
    r"|autocorrect\w*|(?:mix|mess|screw|muddl|mash)\w*(?: \w+)?[ -]up|confus\w+|my bad|scra(?:tch|p) that"
    r"|make that|changed my mind|update that"
    r"|i say|should(?:'ve| have)? (?:be|been|say|said|read)"
    r"|technically|strictly speaking|or rather|(?<=, )rather(?=\W*$)|my error|lied?|checked"
    r"|(?:sorry|wait|actually|hang on|hold on)(?=\W*(?:it|that|they|he|she|no)\b)|apolog\w+|edit(?=:))\b",
    re.I,
)
DOUBTS = re.compile(
    rf"{ERRS.pattern}|\b(?:{CHANGES}|outdated|stale"
    r"|former\w*|previous\w*|used to|out of date|old (?:one|news)"
    r"|last (?:year|term|season)|(?:s|was) (?:the|my|our) old|new one|not since|(?:ages|years|months) ago"
    r"|(?:(?!(?:lov|lik|enjoy|need|want|hat)ed)\w+ed|left|reset|lost|broke|put|gave|got rid of) "
    r"(?:it|that|them)"
    r"|that one (?:\w+ed|broke)|re(?:assign|number|locat|organi[sz]|set|issu|brand)\w*"
    r"|over (?:that|those|them)|been \w+ed to|t(?:ook|aken) up|i (?:said|typed|wrote))\b|^new \w+[!,:]",
    re.I,
)
RECENT = re.compile(rf"\b(?:{LATELY}|actually|currently)\b", re.I)
MENDS = re.compile(r"(?:please )?(?:make|change|update|correct|fix|put|try|swap) (?:that|it|\S*\d)", re.I)
