"""The forms of English verbs."""

import re

from afterturn.pipeline.language.lexicon import LISTS, key

BE = frozenset({"am", "is", "are", "was", "were", "be", "been", "being"})
HAVE, DO = frozenset({"have", "has", "had"}), frozenset({"do", "does", "did"})
UNREAL = frozenset({"would", "could", "should", "might", "may", "shall"})
AUXILIARIES = (BE - {"be", "been", "being"}) | HAVE | DO | UNREAL | {"can", "will", "must"}
_NEGATED = {f"{verb}{ending}": verb for verb in AUXILIARIES for ending in ("n't", "nt")}
_NEGATED |= {"can't": "can", "cant": "can", "cannot": "can", "won't": "will", "wont": "will"}


def third_person(base: str) -> str:
    if base == "have":
        return "has"
    if re.search(r"[^aeiou]y$", base):
        return base[:-1] + "ies"
    return base + ("es" if base.endswith(("s", "sh", "ch", "x", "z", "o")) else "s")


def _list_forms() -> dict[str, tuple[str, str]]:
    irregular = sorted(entry.split("/") for entry in LISTS["irregular verbs"])
    bases = sorted(LISTS["verbs"] | {base for base, _, _ in irregular})
    forms = {base: (base, "base") for base in bases}
    for base in bases:
        stem = base.removesuffix("e")
        forms[third_person(base)] = (base, "present")
        for past in (stem + "ed", base + base[-1] + "ed", re.sub("y$", "ied", base)):
            forms.setdefault(past, (base, "past"))
        for ongoing in (stem + "ing", base + "ing", base + base[-1] + "ing"):
            forms.setdefault(ongoing, (base, "ongoing"))
    for base, past, participle in irregular:
        if past != base:
            forms[past] = (base, "past")
        forms.setdefault(participle, (base, "participle"))
    return forms | {"born": ("born", "participle")} | dict.fromkeys(BE, ("be", "present"))


_FORMS = _list_forms()


def plain(word: str) -> str:
    """An auxiliary without its "n't"."""
    return _NEGATED.get(key(word), key(word))


def is_negative(word: str) -> bool:
    return key(word) in _NEGATED or key(word) in ("not", "never", "no")


def is_auxiliary(word: str) -> bool:
    # "Will" and "May" are names.
    return plain(word) in AUXILIARIES and word.rstrip(",") not in ("Will", "May")


def is_known(word: str) -> bool:
    return plain(word) in _FORMS


def analyse(word: str) -> tuple[str, str]:
    """A verb's base and form, guessed from the ending if it is not listed."""
    found = plain(word)
    if found in _FORMS:
        return _FORMS[found]
    for ending, form in (("ed", "past"), ("ing", "ongoing")):
        if found.endswith(ending) and len(stem := found.removesuffix(ending)) > 2:
            stem = re.sub(r"([bdgmnprt])\1$", r"\1", re.sub("i$", "y", stem))
            return stem + ("e" if re.search(r"([^aeo]at|[cgvzu]|is|[^aeiou]l|ur|in)$", stem) else ""), form
    if re.search(r"[^sui']s$", found):
        return re.sub(r"(?<=[sc]h)es$|(?<=ss)es$|(?<=x)es$|s$", "", re.sub("ies$", "y", found)), "present"
    return found, "base"
