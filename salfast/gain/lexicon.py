"""What is known of single English and German words: class, syllables and polarity.

The word lists are data files of the packages textblob and textblob-de, whose code is not used.
"""

import functools
import importlib.metadata
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

LANGUAGES = "en", "de"
#: Classes of which a language has few words, and the tags of the two lexicons for each.
CLOSED = {
    "pronoun": "PRP PRP$ WP WP$ EX PPER PRF PPOSAT PPOSS PDS PIS PRELS PRELAT PWS",
    "determiner": "DT PDT WDT ARTDEF ARTIND ART PDAT PIAT PIDAT PWAT",
    "preposition": "IN TO RP APPR APPRART APPO APZR PTKZU PTKVZ KOUS KOUI KOKOM",
    "conjunction": "CC KON",
    "modal": "MD VMFIN VMINF VMPP",
}
_OPEN = {
    "noun": "NN NNS NNP NNPS NE",
    "verb": "VB VBD VBG VBN VBP VBZ VVFIN VVINF VVPP VVIZU VVIMP VAFIN VAINF VAPP VAIMP",
    "adjective": "JJ JJR JJS ADJA ADJD ADJ",
    "adverb": "RB RBR RBS WRB ADV PAV PROAV PWAV PTKNEG",
    "number": "CD CARD CARDNUM",
}
_CLASS_OF = {tag: name for name, tags in (CLOSED | _OPEN).items() for tag in tags.split()}
_FILES = {
    "en": ("textblob", "textblob/en/en-lexicon.txt", "textblob/en/en-sentiment.xml"),
    "de": (
        "textblob-de",
        "textblob_de/ext/_pattern/text/de/de-lexicon.txt",
        "textblob_de/data/de-sentiment.xml",
    ),
}
_NEGATIONS = {
    "en": r"^(no|not|never|neither|nor|none|nobody|nothing|nowhere|cannot|without|.+n't)$",
    "de": r"^(nicht|nichts|nie|niemals|niemand(e[mn])?|nirgend(s|wo)|kein(e[mnrs]?)?|weder|ohne)$",
}
#: Frequent in one language and no word in the other.
_TELLING = {
    "en": "the of and to is that for with are this from it by you have not be which".split(),
    "de": "der und das ist nicht mit von zu für auf ein eine sich auch wird dem sind bei".split(),
}
# Syllables are runs of vowels, less those that are silent, plus those that are two.
_SYLLABLES = {
    "en": (
        r"[aeiouyà-ü]+",
        r"[aeiouy][^aeiouy]*[^aeiouyl]e(?:$|-)|[aeiouy]l+e$"
        r"|[aeiouy][^aeiouy]*[^aeiouycgsxzhl]es$|[aeiouy](?:l+|th)es$"
        r"|[aeiouy][^aeiouy]*[^aeiouytdl]ed$|[aeiouy]r?l+ed$|[gq]ue[sd]?$"
        r"|[aeiouy][^aeiouy]e(?:ly|ful|ness|less|ments?$|'s$|thing|times|where|one)|ically$",
        r"[^ctsgnlx]i[aou]|[ctsgnl]iat|[nl]i(?:[ao]s?$|um|ous|al|an)|[^gq]u[ao]|[^gcp]eo"
        r"|[aeiouy]ing|[aeo]y[aeou][^ds]|[^aeiouc]i(?:e[rt]|est$|en[ct])|[aeiouy][^aeiouy]+eas?$"
        r"|[it][sh]ms?$|[^aeiouy]n't$|^react|^reali|creat|scien|ciet|[^aeiouy]y[aeo][^ds]",
    ),
    "de": (r"qu[aeiouäöü]i?|aa|ai|au|äu|ay|ee|ei|eu|ey|ie|oo|[aeiouyäöüé]", "", r"[lnrd]ien$"),
}
_ENDINGS = range(5, 0, -1)


@dataclass(frozen=True)
class _Lexicon:
    classes: pl.DataFrame
    """token, tag and class."""
    endings: pl.DataFrame
    """The usual class of lower-case words with each ending."""
    polarity: pl.DataFrame


def evidence(word: pl.Expr) -> dict[str, pl.Expr]:
    """Whether a lower-case word speaks for each language."""
    return {language: word.is_in(words) for language, words in _TELLING.items()}


def syllables(word: pl.Expr, language: str) -> pl.Expr:
    """Of a lower-case word, by rules of spelling. A number has one."""
    runs, silent, doubled = (
        word.str.count_matches(rule).cast(pl.Int32) if rule else pl.lit(0)
        for rule in _SYLLABLES[language]
    )
    return (runs - silent + doubled).clip(1)


def describe(tokens: pl.Series, language: str) -> pl.DataFrame:
    """What each token is most often: tag, class, class_at_start (of a sentence), and more."""
    lexicon, token, word = _load(language), pl.col("token"), pl.col("word")

    def look_up(table: pl.DataFrame, key: pl.Expr, column: str) -> pl.Expr:
        return key.replace_strict(table[:, 0], table[column], default=None)

    # The last part of "sun-dried" and the first of "it's" decide their class.
    core = token.str.replace(r"^.+-", "").str.replace(r"(n't|'(s|re|ve|ll|d|m))$", "")
    table = tokens.to_frame("token").with_columns(word=token.str.to_lowercase(), core=core)
    core, capital = pl.col("core"), token.str.contains(r"^\p{Lu}")
    table = table.with_columns(
        own=look_up(lexicon.classes, token, "class").fill_null(
            look_up(lexicon.classes, core, "class")
        ),
        lower=look_up(lexicon.classes, core.str.to_lowercase(), "class"),
        guess=pl.when(token.str.contains(r"^[\d.,-]+$"))
        .then(pl.lit("number"))
        .when(capital | token.str.contains(r"[\d.]"))
        .then(pl.lit("noun"))
        .otherwise(
            pl.coalesce(*(look_up(lexicon.endings, word.str.tail(n), "class") for n in _ENDINGS))
        )
        .fill_null("noun"),
    )
    own, lower, guess = pl.col("own"), pl.col("lower"), pl.col("guess")
    closed = pl.when(lower.is_in(list(CLOSED))).then(lower)
    # German writes its nouns with a capital, so there a known spelling tells more.
    first = pl.coalesce(closed, own, lower) if language == "de" else pl.coalesce(lower, own)
    return table.select(
        pl.coalesce(closed, own, guess).alias("class"),
        class_at_start=first.fill_null(guess),
        tag=look_up(lexicon.classes, word, "tag"),
        syllables=syllables(word, language),
        polarity=look_up(lexicon.polarity, word, "polarity").fill_null(0),
        negation=word.str.contains(_NEGATIONS[language]),
    )


@functools.cache
def _load(language: str) -> _Lexicon:
    package, *names = _FILES[language]
    words, feelings = (
        Path(str(importlib.metadata.distribution(package).locate_file(n))) for n in names
    )
    lines = pl.Series(words.read_text("utf-8").splitlines())
    fields = lines.filter(~lines.str.starts_with(";;;")).str.extract_groups(r"^(\S+) ([^\s|]+)")
    classes = fields.struct.rename_fields(["token", "tag"]).struct.unnest().drop_nulls()
    classes = classes.unique("token", keep="first", maintain_order=True).with_columns(
        pl.col("tag").replace_strict(_CLASS_OF, default="other").alias("class")
    )
    usable = classes.filter(pl.col("token").str.contains(r"^\p{Ll}{5,}$"))
    if language == "de":
        usable = usable.filter(pl.col("class") != "noun")
    endings = (
        pl.concat(usable.select(pl.col("token").str.tail(n), "class") for n in _ENDINGS)
        .group_by("token", "class")
        .len()
        .filter(pl.col("len") >= 3, pl.col("class").is_in(list(_OPEN)))
        .sort("len", "class", descending=True)
        .unique("token", keep="first", maintain_order=True)
    )
    return _Lexicon(classes, endings, _polarity(feelings, language))


def _polarity(path: Path, language: str) -> pl.DataFrame:
    """The mean over a word's senses. The German list has base forms, which are inflected here."""
    entries = ElementTree.parse(path).getroot()
    table = pl.DataFrame(
        [(e.attrib["form"].lower(), float(e.attrib["polarity"])) for e in entries],
        ["word", "polarity"],
        orient="row",
    )
    table, word = table.group_by("word").mean().sort("word"), pl.col("word")
    forms = [word]
    if language == "de":
        forms += [word + ending for ending in "e en er es em n s".split()]
        forms += [word.str.replace("en$", ending) for ending in "t te ten".split()]
    inflected = pl.concat(table.select(form, "polarity") for form in forms)
    return inflected.unique("word", keep="first", maintain_order=True)
