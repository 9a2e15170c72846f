"""The encoder's tokenizer. A multilingual Unigram vocabulary takes 290 MB in the library's own trie.

Only the pieces that occur in a text can decide how it is cut. So the vocabulary lies in sorted arrays, and
the library is given those pieces alone, anew for each call.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import tokenizers
from tokenizers.models import Unigram


@dataclass(frozen=True)
class Tokens:
    ids: list[int]
    offsets: list[tuple[int, int]]
    truncated: bool


class Tokenizer:
    def __init__(self, path: Path, max_tokens: int) -> None:
        settings = orjson.loads(path.read_bytes())
        model = settings["model"]
        is_plain = model.get("type") == "Unigram" and not model.get("byte_fallback")
        self._pieces = _Pieces(settings) if is_plain and settings["pre_tokenizer"] else None
        if self._pieces:
            model |= {"vocab": self._pieces.scored(self._pieces.always), "unk_id": 0}
        self._library = tokenizers.Tokenizer.from_buffer(orjson.dumps(settings))
        self._library.no_padding()
        self._library.enable_truncation(max_tokens)

    def encode(self, text: str, add_special_tokens: bool = True) -> Tokens:
        return self.encode_each([text], add_special_tokens)[0]

    def encode_each(self, texts: Sequence[str], add_special_tokens: bool = True) -> list[Tokens]:
        chosen = self._pieces.within(texts, self._library) if self._pieces and texts else []
        if self._pieces and texts:
            self._library.model = Unigram(self._pieces.scored(chosen), 0, False)
        encoded = []
        for found in (self._library.encode(text, add_special_tokens=add_special_tokens) for text in texts):
            # The opening and closing tokens come with their own ids.
            pairs = zip(found.ids, found.special_tokens_mask, strict=True)
            ids = [each if added or not chosen else chosen[each] for each, added in pairs]
            encoded.append(Tokens(ids, found.offsets, bool(found.overflowing)))
        return encoded


class _Pieces:
    def __init__(self, settings: dict[str, Any]) -> None:
        vocabulary, added = settings["model"]["vocab"], settings["added_tokens"]
        self._texts = np.array([text.encode() for text, _ in vocabulary])
        self._scores = np.array([score for _, score in vocabulary])
        self._order = np.argsort(self._texts)
        self._longest = max(len(text) for text, _ in vocabulary)
        self._added = re.compile("|".join(re.escape(each["content"]) for each in added) or "(?!)")
        # The least likely piece sets the score of what is unknown.
        always = settings["model"]["unk_id"], *(each["id"] for each in added), int(self._scores.argmin())
        self.always: list[int] = list(dict.fromkeys(always))

    def within(self, texts: Sequence[str], library: tokenizers.Tokenizer) -> list[int]:
        """Their ids, after those that are always there."""
        parts = [part for text in texts for part in self._added.split(text)]
        plain = map(library.normalizer.normalize_str, parts) if library.normalizer else parts
        words = {word for part in plain for word, _ in library.pre_tokenizer.pre_tokenize_str(part)}
        spans = {
            word[start:end].encode()
            for word in words
            for start in range(len(word))
            for end in range(start + 1, min(start + self._longest, len(word)) + 1)
        }
        wanted = np.array([each for each in spans if len(each) <= self._texts.itemsize], self._texts.dtype)
        nearest = self._order[np.searchsorted(self._texts, wanted, sorter=self._order) % len(self._order)]
        return list(dict.fromkeys([*self.always, *nearest[self._texts[nearest] == wanted].tolist()]))

    def scored(self, ids: list[int]) -> list[tuple[str, float]]:
        return [(self._texts[each].decode(), float(self._scores[each])) for each in ids]
