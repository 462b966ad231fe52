"""Words and sentences of many texts at once. Whatever is known of a word is looked up once."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from salfast.gain import lexicon
from salfast.gain.outcome import Array

#: Stands between the blocks of a page, such as paragraphs and cells, and ends a sentence.
BREAK = "\u2029"
# U+FFFD stands for a letter that could not be decoded.
_LETTER = r"[\p{L}\p{M}\p{N}\x{FFFD}]"
_WORD = rf"(?:\d+(?:[.,]\d+)+|{_LETTER}+(?:['.-]{_LETTER}+)*)"
_ABBREVIATIONS = (
    "mr mrs ms dr prof st vs fig approx ca cf bzw ggf vgl nr abb bspw evtl inkl sog mio mrd jh"
).split()
_AUXILIARIES = "be is are am has have do does"
CLASSES = "noun", "verb", "adjective", "adverb", "number", *lexicon.CLOSED, "other"
#: Shorter sentences are mostly menus, buttons and headings.
LEAST_SENTENCE = 3
PUNCTUATION = {
    "comma": ",",
    "colon": "[:;]",
    "question": r"\?",
    "exclamation": "!",
    "punctuation": r"\p{P}",
}


@dataclass(frozen=True)
class Tokens:
    """The words, marks and breaks of several texts, end to end."""

    vocabulary: pl.Series
    ids: Array
    text: Array
    """Which text each token belongs to."""
    texts: int
    is_word: Array

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Tokens":
        lists = split(text + BREAK for text in texts)
        tokens = lists.explode()
        vocabulary = tokens.unique(maintain_order=True)
        ids = tokens.cast(pl.Enum(vocabulary)).to_physical().to_numpy().astype(np.intp)
        text = np.repeat(np.arange(len(texts)), lists.list.len())
        is_word = vocabulary.str.contains(f"^{_LETTER}").to_numpy()[ids]
        return cls(vocabulary, ids, text, len(texts), is_word)

    def only(self, texts: Array) -> "Tokens":
        """Those of the texts for which `texts` holds, with just their vocabulary."""
        if texts.all():
            return self
        kept = texts[self.text]
        used = np.bincount(self.ids[kept], minlength=len(self.vocabulary)) > 0
        ids, text = (used.cumsum() - 1)[self.ids[kept]], (texts.cumsum() - 1)[self.text[kept]]
        return Tokens(self.vocabulary.filter(used), ids, text, texts.sum(), self.is_word[kept])

    def having(self, condition: pl.Expr) -> Array:
        """For each token, an expression's value on the column `token`."""
        values = self.vocabulary.to_frame("token").select(condition).to_series()
        return values.to_numpy()[self.ids]

    def total(self, values: Array) -> Array:
        """For each text, the sum over its tokens."""
        starts = np.searchsorted(self.text, np.arange(self.texts))
        return np.add.reduceat(values, starts, dtype=np.int64)

    def counts(self, chosen: Array) -> sparse.csr_array:
        """(texts, vocabulary): how often each of the `chosen` tokens occurs."""
        cells = self.text[chosen], self.ids[chosen]
        return sparse.csr_array((np.ones(len(cells[0])), cells), (self.texts, len(self.vocabulary)))


def split(texts: Iterable[str], suffix: str = "") -> pl.Series:
    """Lists of tokens. A word may end in the pattern `suffix`."""
    # Soft hyphens and zero-width spaces are invisible, and common in German pages.
    changes = {"\xad": "", "\u200b": "", "\u2019": "'", "\u2011": "-"}
    # Python sees at a glance that most texts are normalised already, and polars does not.
    composed = pl.Series([unicodedata.normalize("NFC", text) for text in texts], dtype=pl.String)
    cleaned = composed.str.replace_many(changes)
    return cleaned.str.extract_all(rf"{_WORD}{suffix}|\S|{BREAK}")


def languages_of(tokens: Tokens) -> tuple[Array, Array]:
    """Each text's index into `LANGUAGES`, and how many of its words speak for that language."""
    evidence = lexicon.evidence(pl.col("token").str.to_lowercase())
    votes = np.array([tokens.total(tokens.having(evidence[name])) for name in lexicon.LANGUAGES])
    return votes.argmax(axis=0), votes.max(axis=0)


def measure(tokens: Tokens, language: str) -> dict[str, Array]:
    """The features of docs/gain-features.md that come from the words, for each text."""
    token, is_word, total = pl.col("token"), tokens.is_word, tokens.total
    known, sentence = lexicon.describe(tokens.vocabulary, language), _sentences(tokens, language)
    classes = word_classes(tokens, known, sentence, language)
    letters = tokens.having(token.str.count_matches(_LETTER))
    syllables = known["syllables"].to_numpy()[tokens.ids] * is_word
    polarity = known["polarity"].sign().cast(pl.Int8).to_numpy()[tokens.ids]
    count = total(is_word)

    def share(where: Array) -> Array:
        return total(where) / count.clip(1)  # type: ignore[no-any-return]

    def of_class(*names: str) -> Array:
        return sum(share(classes == CLASSES.index(name)) for name in names)  # type: ignore[return-value]

    found = {"c_word": count, "c_char": share(letters), "c_long": share(letters > 6)}
    found |= _readability(tokens, sentence, syllables, language)
    found |= {"c_noun": of_class("noun"), "c_verb": of_class("verb", "modal")}
    found["c_adj"] = of_class("adjective")
    found["c_oth"] = 1 - found["c_noun"] - found["c_verb"] - found["c_adj"]
    for name, marks in PUNCTUATION.items():
        found[f"c_{name}"] = share(tokens.having(token.str.contains(f"^{marks}$")))
    found |= {f"w_{name}": of_class(name) for name in (*lexicon.CLOSED, "adverb", "number")}
    found["w_negation"] = share(known["negation"].to_numpy()[tokens.ids])
    return found | {"w_positive": share(polarity > 0), "w_negative": share(polarity < 0)}


def word_classes(tokens: Tokens, known: pl.DataFrame, sentence: Array, language: str) -> Array:
    """Each token's index into `CLASSES`, or -1 if it is no word."""
    usual, at_start = (
        known[column].cast(pl.Enum(CLASSES)).to_physical().to_numpy().astype(np.int8)
        for column in ("class", "class_at_start")
    )
    classes, positions = usual[tokens.ids], np.flatnonzero(tokens.is_word)
    first = positions[np.diff(sentence[positions], prepend=-1) > 0]
    classes[first] = at_start[tokens.ids[first]]
    noun, verb, adjective = range(3)

    def tagged(*tags: str) -> Array:
        return known["tag"].is_in(tags).fill_null(False).to_numpy()[tokens.ids]

    def among(words: str) -> Array:
        return tokens.having(pl.col("token").str.to_lowercase().is_in(words.split()))

    # Many English words are both noun and verb, and the word before tells which.
    if language == "en":
        lower = tokens.having(pl.col("token").str.contains(r"^\p{Ll}"))
        subject = tagged("MD") | among("i we they he she who don't doesn't didn't")
        classes[np.roll(subject, 1) & (classes == noun) & lower] = verb
        article = among("a an the its their our my your his of every") | (classes == adjective)
        classes[np.roll(article, 1) & tagged("VB", "VBP", "VBZ") & ~among(_AUXILIARIES)] = noun
    else:
        article = (classes == CLASSES.index("determiner")) & ~np.roll(~tokens.is_word, 1)
        classes[np.roll(article, 1) & (classes == verb) & np.roll(classes == noun, -1)] = adjective
    return np.where(tokens.is_word, classes, -1)


def _sentences(tokens: Tokens, language: str) -> Array:
    """Each token's sentence, by number."""
    token = pl.col("token")
    shortened = token.str.contains(r"^\p{L}(\.\p{L})*$") | token.str.to_lowercase().is_in(
        _ABBREVIATIONS
    )
    if language == "de":  # ordinals, as in "am 3. Mai"
        shortened |= token.str.contains(r"^\d\d?$")
    goes_on = np.roll(tokens.having(token.str.contains(r"^[\p{Ll},;]")), -1)
    stop = tokens.having(token == ".") & ~np.roll(tokens.having(shortened), 1)
    ends = (stop | tokens.having(token.is_in(list("!?…")))) & ~goes_on
    ends |= tokens.having(token == BREAK)
    return np.cumsum(ends) - ends


def _readability(
    tokens: Tokens, sentence: Array, syllables: Array, language: str
) -> dict[str, Array]:
    """Of running text: the sentences that are not very short, or all if there are no others."""
    lengths = np.bincount(sentence[tokens.is_word], minlength=sentence[-1] + 1)[sentence]
    running = tokens.is_word & (lengths >= LEAST_SENTENCE)
    running |= tokens.is_word & (tokens.total(running) == 0)[tokens.text]
    positions = np.flatnonzero(running)
    firsts = positions[np.diff(sentence[positions], prepend=-1) > 0]
    sentences = np.bincount(tokens.text[firsts], minlength=tokens.texts).clip(1)
    count, hard = tokens.total(running).clip(1), tokens.total(running & (syllables >= 3))
    length, per_word = count / sentences, tokens.total(syllables * running) / count
    # Flesch's reading ease, and Amstad's for German.
    base, by_length, by_word = (206.835, 1.015, 84.6) if language == "en" else (180, 1, 58.5)
    return {
        "c_sentence": length,
        "c_syllable": per_word,
        "c_gi": 0.4 * (length + 100 * hard / count),
        "c_smog": 1.043 * np.sqrt(30 * hard / sentences) + 3.1291,
        "c_fk": 0.39 * length + 11.8 * per_word - 15.59,
        "c_ease": base - by_length * length - by_word * per_word,
    }
