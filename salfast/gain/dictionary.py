"""Dictionaries in LIWC's .dic format: categories of words, stems and phrases."""

import hashlib
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from salfast.errors import InputError
from salfast.gain import words
from salfast.gain.outcome import Array
from salfast.io.files import AnyPath
from salfast.io.tables import decode, read_bytes

MAX_BYTES, MAX_CATEGORIES, MAX_LINE = 20 << 20, 1000, 1000
# LIWC2007 gives a few words categories that depend on a neighbour: "(02 134)125/464" or
# "<of>131/125". The category after the stroke is the one that holds otherwise.
_CONDITIONAL = re.compile(r"(?:\([\d ]+\)|<[^<>]+>)\d+(?:/(\d+))?")
# A stem may end where the parts of a word join, as "fair-*" does.
_STEM = r"(?:['.-]?\*)?"


class _Phrase(NamedTuple):
    parts: tuple[str, ...]
    context: int
    """How many of the first parts, as "to" in "(to) like", are only a condition."""
    categories: frozenset[int]


@dataclass
class Dictionary:
    categories: list[str]
    digest: str
    """Of the entries: a model checks that new sessions are measured with the same."""
    entries: dict[str, frozenset[int]] = field(default_factory=dict)
    """Words, and stems with their asterisk."""
    phrases: dict[str, list[_Phrase]] = field(default_factory=lambda: defaultdict(list))
    """By the first part that is not context."""
    aliases: dict[str, int] = field(default_factory=dict)
    """The categories' numbers and names, by which context may refer to them."""

    def count(self, tokens: words.Tokens) -> Array:
        """(texts, categories + 1): the matches in each category, and the words that matched."""
        vocabulary = tokens.vocabulary.str.to_lowercase().to_list()
        patterns = [_patterns(word) for word in vocabulary]
        own = [
            next((self.entries[p] for p in each if p in self.entries), frozenset[int]())
            for each in patterns
        ]
        counts = np.zeros((tokens.texts, len(self.categories) + 1))
        alone = np.ones(len(tokens.ids), bool)
        for start, stop, categories in self._phrases_in(tokens, patterns, own):
            alone[start:stop] = False
            counts[tokens.text[start], list(categories)] += 1
            counts[tokens.text[start], -1] += tokens.is_word[start:stop].sum()
        members = [(i, c) for i, found in enumerate(own) if found for c in (*found, -1)]
        rows, columns = np.array(members, int).reshape(-1, 2).T
        shape = len(own), counts.shape[1]
        membership = sparse.csr_array((np.ones(len(rows)), (rows, columns % shape[1])), shape)
        return np.asarray(counts + (tokens.counts(alone) @ membership).toarray())

    def _phrases_in(
        self, tokens: words.Tokens, patterns: list[list[str]], own: list[frozenset[int]]
    ) -> list[tuple[int, int, frozenset[int]]]:
        """From left to right, the longest that fits. No word belongs to two."""
        if not self.phrases:
            return []
        options = [
            sorted(
                (phrase for p in each for phrase in self.phrases.get(p, ())),
                key=lambda phrase: -len(phrase.parts),
            )
            for each in patterns
        ]
        ids, found, free = tokens.ids.tolist(), [], 0

        def fits(phrase: _Phrase, first: int) -> bool:
            # Every text ends in a break, which no phrase holds, so none runs past the end.
            return first >= 0 and all(
                part in patterns[ids[first + k]]
                or (k < phrase.context and self.aliases.get(part) in own[ids[first + k]])
                for k, part in enumerate(phrase.parts)
            )

        for start in np.flatnonzero(np.array(list(map(bool, options)))[tokens.ids]).tolist():
            for phrase in options[ids[start]] if start >= free else ():
                if fits(phrase, start - phrase.context):
                    free = start - phrase.context + len(phrase.parts)
                    found.append((start, free, phrase.categories))
                    break
        return found


def read_dictionary(path: AnyPath, encoding: str | None = None) -> Dictionary:
    """Reads a .dic file: numbered categories between two lines of "%", and then the entries."""
    text = decode(os.fspath(path), read_bytes(path, MAX_BYTES), encoding)
    numbered = enumerate(unicodedata.normalize("NFC", text).splitlines(), 1)
    lines = [(number, line.strip()) for number, line in numbered if line.strip()]
    marks = [i for i, (_, line) in enumerate(lines) if line == "%"]
    if len(marks) < 2 or marks[1] - marks[0] < 2 or marks[1] == len(lines) - 1:
        raise InputError(path, "not a .dic file: expected '%', categories, '%' and then words")
    if marks[1] - marks[0] - 1 > MAX_CATEGORIES:
        raise InputError(path, f"more categories than the limit of {MAX_CATEGORIES:,}")
    if long := [number for number, line in lines[marks[0] :] if len(line) > MAX_LINE]:
        raise InputError(path, f"line {long[0]} is over the limit of {MAX_LINE:,} characters")
    names: dict[int, str] = {}
    for number, line in lines[marks[0] + 1 : marks[1]]:
        match = re.fullmatch(r"(\d+) (.+?)( \(.*\))?", " ".join(line.split()))
        if not match or int(match[1]) in names or match[2] in names.values():
            raise InputError(path, f"line {number}: {line[:60]!r} is not a new number and name")
        names[int(match[1])] = match[2]
    index = {code: i for i, code in enumerate(names)}

    entries: dict[str, frozenset[int]] = defaultdict(frozenset)
    for number, line in lines[marks[1] + 1 :]:
        entry, codes = _entry(line, index)
        if not codes:
            raise InputError(path, f"line {number}: {line[:60]!r} has no category numbers")
        if unknown := [code for code in codes if code not in index]:
            raise InputError(path, f"line {number}: no category has the number {unknown[0]}")
        entries[entry] |= {index[code] for code in codes}

    content = repr([list(names.values()), sorted((k, sorted(v)) for k, v in entries.items())])
    dictionary = Dictionary(list(names.values()), hashlib.sha256(content.encode()).hexdigest()[:16])
    dictionary.aliases = {
        alias: i for code, i in index.items() for alias in (str(code), names[code].lower())
    }
    _add(dictionary, entries)
    return dictionary


def _entry(line: str, known: Container[int]) -> tuple[str, list[int]]:
    """Real files mix tabs and spaces, so a number before the first tab may be a category too.

    >>> _entry("Abuse*  02\\t7", {2, 7}), _entry("catch 22\\t7", {2, 7})
    (('abuse*', [2, 7]), ('catch 22', [7]))
    """
    head, tab, tail = _CONDITIONAL.sub(lambda match: match[1] or "", line).partition("\t")
    parts, cells = head.split(), tail.split()
    if not all(map(str.isdecimal, cells)):
        return head, []
    codes = [int(cell) for cell in cells]
    while len(parts) > 1 and parts[-1].isdecimal() and (not tab or int(parts[-1]) in known):
        codes.insert(0, int(parts.pop()))
    return " ".join(parts).strip('"').lower(), codes


def _add(dictionary: Dictionary, entries: dict[str, frozenset[int]]) -> None:
    """Entries are cut into tokens as texts are, so an emoticon is a phrase."""
    halves = pl.Series(list(entries)).str.extract_groups(r"^(?:\(([\w' ]+)\) +)?(.+)$")
    contexts, bodies = (words.split(half.fill_null(""), _STEM) for half in halves.struct.unnest())
    for context, body, categories in zip(
        contexts.to_list(), bodies.to_list(), entries.values(), strict=True
    ):
        if body and (context or len(body) > 1):
            phrase = _Phrase((*context, *body), len(context), categories)
            dictionary.phrases[body[0]].append(phrase)
        elif body:
            dictionary.entries[body[0]] = dictionary.entries.get(body[0], categories) | categories


def _patterns(word: str) -> list[str]:
    """The entries that would match: the word itself, then its stems, the longest first."""
    return [word, *(word[:length] + "*" for length in range(min(len(word), 40), 0, -1))]
