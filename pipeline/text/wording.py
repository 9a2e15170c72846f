"""A statement's answer and a question for it, where the model has written neither."""

import re

from afterturn.pipeline.text.words import TABLES, WORD, as_sentence, names_and_figures

_WORD_OR_QUOTATION = re.compile(r'"[^"\n]*"|“[^”\n]*”|[^\s,;!?()]*\w')
_LONGEST_QUESTION = 160


def second_person(statement: str) -> str:
    """English only. Quotations, titles such as "My Way", and documents stay as they are.

    A statement that is about both speakers is quoted whole: only a parser could tell "I" from "me" in it.
    """
    if "\n" in statement:
        return statement
    found = list(_WORD_OR_QUOTATION.finditer(statement))
    lowered = [each[0].lower().replace("\u2019", "'") for each in found]
    addressed = bool(found) and lowered[0] in TABLES["first_person"]
    table = TABLES["second_person"] | (TABLES["first_person"] if addressed else {})
    pieces, position, since_i = [], 0, 3
    for index, (word, key) in enumerate(zip(found, lowered, strict=True)):
        opens = not index or statement[found[index - 1].end() : word.start()].strip() in (".", "!", "?", ":")
        is_i = key.partition("'")[0] == "i" or key in ("im", "ive")
        numeral = (
            word[0] == "I"
            and index > 1
            and found[index - 1][0].istitle()
            and word.end() + 1 >= len(statement)
        )
        new = None if numeral or (word[0][0].isupper() and not (opens or is_i)) else table.get(key)
        if key == "am" and "i" in lowered[:index] and not found[index - 1][0][-1].isdigit():
            new = "are"
        elif since_i < 1:
            new = TABLES["agreeing"].get(key, new)
        elif addressed and index == 1 and key == "are":
            new = "am"
        since_i = 0 if key == "i" else since_i + 1
        if new:
            capital = opens and (not index or word[0][0].isupper())
            pieces += [statement[position : word.start()], new[0].upper() + new[1:] if capital else new]
            position = word.end()
    unturnable = {"you"} if addressed else TABLES["first_person"].keys()
    if pieces and any(word[0].replace("\u2019", "'") in unturnable for word in found[1:]):
        return f"“{as_sentence(statement)}”"
    return as_sentence("".join([*pieces, statement[position:]]))


def value_of(statement: str) -> str:
    """A guess at what one would ask for: the last name or figure, or else the last word."""
    return (names_and_figures(statement) or WORD.findall(statement) or [statement])[-1]


def echo_question(statement: str) -> str:
    """ "My sister lives in what?" """
    before, _, after = statement.rpartition(value_of(statement))
    question = " ".join(f"{before}what{after}".split())
    return question[:_LONGEST_QUESTION].rstrip(".!?。 ") + "?"
