"""Which language a sentence is in."""

from functools import cache
from typing import Any

LANGUAGES = (
    "en",
    "de",
    "es",
    "fr",
    "it",
    "pt",
    "nl",
    "sv",
    "pl",
    "cs",
    "tr",
    "ru",
    "ar",
    "hi",
    "zh",
    "ja",
    "ko",
)
# In log-likelihood. A few names make a short English sentence look like anything.
_ENGLISH_LEAD = 5.0


def language_of(text: str) -> str:
    scores = dict(_identifier().rank(text[:400]))
    scores["en"] += _ENGLISH_LEAD
    return str(max(scores, key=scores.__getitem__))


@cache
def _identifier() -> Any:
    """Takes a second."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages(LANGUAGES)
    return identifier
