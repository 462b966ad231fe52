"""The features of saved web pages: their structure, their words, and dictionary categories."""

import hashlib
import itertools
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
from selectolax.lexbor import LexborHTMLParser

from salfast.errors import InputError, OptionError, SalfastWarning, printable
from salfast.gain import lexicon, words
from salfast.gain.dictionary import Dictionary, read_dictionary
from salfast.io.files import AnyPath
from salfast.io.tables import read_bytes

MAX_PAGE_BYTES = 100 << 20
#: The most that these elements' depth times a page's tags may be. For each tag, the parser may copy
#: all formatting that is still open, and search all blocks.
_NESTING = {
    b"b|i|u|s|em|strong|font|small|big|code|tt|strike": 2e7,
    b"div|span|ul|ol|dl|table|section|article|blockquote|center": 1e9,
}
COUNTED = {
    "h_link": ["a"],
    "h_oth_ul": ["ul"],
    "h_ol": ["ol"],
    "h_heading": "h1 h2 h3 h4 h5 h6".split(),
    "h_table": ["table"],
    "h_script": ["script"],
    "h_img": ["img"],
    "h_vid": ["video"],
    "h_aud": ["audio"],
    "h_obj": ["object", "embed"],
}
_FEATURE_OF = {tag: name for name, tags in COUNTED.items() for tag in tags}
_PLAYERS = (
    "youtube.com/embed",
    "youtube-nocookie.com/embed",
    "player.vimeo.com",
    "dailymotion.com/e",
)
_UNSEEN = "script style noscript svg iframe select textarea video audio object".split()
_BLOCKS = (
    "address article aside blockquote button caption dd details div dl dt figcaption figure footer "
    "form h1 h2 h3 h4 h5 h6 header hr li main nav ol p pre section summary table td th ul"
).split()
#: Characters that are measured at once. It bounds the memory.
_BATCH = 8_000_000
_INFO = {"page": pl.String, "language": pl.String, "problem": pl.String}


def page_features(
    pages: AnyPath | Iterable[AnyPath],
    dictionary: AnyPath | Dictionary | None = None,
    language: str | None = None,
) -> pl.DataFrame:
    """A row for each saved HTML file: page, language, problem, and the text features.

    `language` is "en" or "de"; by default each page's words decide. A page with a problem is a
    `SalfastWarning`, and if it cannot be measured its features are null.
    """
    if isinstance(dictionary, str | os.PathLike):
        dictionary = read_dictionary(dictionary)
    paths = [pages] if isinstance(pages, str | os.PathLike) else pages
    table = measure_pages([os.fspath(path) for path in paths], dictionary, language)
    for page, problem in table.select("page", "problem").drop_nulls().rows():
        warnings.warn(f"{page}: {problem}", SalfastWarning, 2)
    return table


def measure_pages(
    paths: list[str], dictionary: Dictionary | None, language: str | None
) -> pl.DataFrame:
    """`page_features` without the warnings. Files with the same content are measured once."""
    check_language(language)
    keys: list[str] = []
    parts = [_measure(batch, dictionary, language) for batch in _batches(paths, keys)]
    table = pl.DataFrame({"page": map(printable, paths), "key": keys}, {"page": str, "key": str})
    if parts:
        measured = pl.concat(parts, how="diagonal_relaxed")
        table = table.join(measured, "key", "left", maintain_order="left")
    table = pl.concat([pl.DataFrame(schema=_INFO), table.drop("key")], how="diagonal_relaxed")
    return table.with_columns(pl.exclude(*_INFO).cast(pl.Float64))


def check_language(language: str | None) -> None:
    if language not in (None, *lexicon.LANGUAGES):
        raise OptionError(f"language: expected en or de, got {language!r}")


def read_page(path: str) -> bytes:
    """A file that may be a page. What is empty or binary is an `InputError`."""
    content = read_bytes(path, MAX_PAGE_BYTES)
    head = content[:2048]
    if not head.startswith((b"\xff\xfe", b"\xfe\xff")) and (
        head.startswith(b"%PDF") or len(head.translate(None, bytes(range(9)))) < len(head) * 0.995
    ):
        raise InputError(path, "binary, not HTML")
    return content


def _check_nesting(path: str, content: bytes) -> None:
    tags = content.count(b"<")
    for names, most in _NESTING.items():
        if tags * tags > most:
            ends = re.findall(rb"(?i)<(/?)(?:%b)[\s>]" % names, content)
            depth = max(itertools.accumulate(-1 if end else 1 for end in ends), default=0)
            if depth * tags > most:
                cause = f"its elements nest {depth:,} deep, which is too much for {tags:,} tags"
                raise InputError(path, cause)


def _batches(paths: list[str], keys: list[str]) -> Iterator[list[dict[str, Any]]]:
    """The distinct pages, parsed. Each path's key is added to `keys`."""
    seen, batch, size = set[str](), list[dict[str, Any]](), 0
    for path in paths:
        try:
            content, problem = read_page(path), None
            if (key := hashlib.sha256(content).hexdigest()) not in seen:
                _check_nesting(path, content)
        except InputError as error:
            key = problem = error.cause
        keys.append(key)
        if key not in seen:
            seen.add(key)
            batch.append({"key": key, "problem": problem} | ({} if problem else _parse(content)))
            size += len(batch[-1].get("text", ""))
        if size > _BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _parse(content: bytes) -> dict[str, Any]:
    # With scripting, <noscript> holds no elements, so its copies of images are not counted.
    tree = LexborHTMLParser(content, encoding=True, scripting=True)
    found: dict[str, Any] = dict.fromkeys(COUNTED, 0)
    for node in tree.css(",".join(_FEATURE_OF).replace("a,", "a[href],", 1)):
        found[_FEATURE_OF[node.tag or ""]] += 1
    for node in tree.css("iframe[src]"):
        found["h_vid"] += any(player in (node.attrs["src"] or "") for player in _PLAYERS)
    if (body := tree.body) is None:  # a frameset
        return found | {"h_p": 0.0, "text": ""}
    hidden = "[hidden]", '[style*="display:none"]', '[style*="display: none"]'
    for node in body.css(",".join([*_UNSEEN, *hidden])):
        # Some sites hide the whole body until a script has run.
        if node.tag != "body":
            node.decompose(recursive=False)
    for node in body.css("br"):
        node.insert_before(" ")
    lengths = [length for node in body.css("p") if (length := len(node.text().split()))]
    for node in body.css(",".join(_BLOCKS)):
        node.insert_before(words.BREAK)
        node.insert_after(words.BREAK)
    return found | {"h_p": sum(lengths) / max(len(lengths), 1), "text": body.text()}


def _measure(
    batch: list[dict[str, Any]], dictionary: Dictionary | None, language: str | None
) -> pl.DataFrame:
    texts = [page.pop("text", "") for page in batch]
    tokens = words.Tokens.of(texts)
    guessed, votes = words.languages_of(tokens)
    spoken = np.array(lexicon.LANGUAGES)[guessed] if language is None else [language] * len(texts)
    table = pl.DataFrame(batch, infer_schema_length=None).with_columns(language=pl.Series(spoken))

    count = tokens.total(tokens.is_word)
    features: dict[str, Any] = {}
    for name in sorted(set(spoken)):
        rows = np.equal(spoken, name)
        for feature, values in words.measure(tokens.only(rows), name).items():
            features.setdefault(feature, np.zeros(len(texts)))[rows] = values
    if dictionary:
        features = {name: values for name, values in features.items() if name[:2] != "w_"}
        shares = dictionary.count(tokens) / count.clip(1)[:, None]
        names = [f"l_{name}" for name in dictionary.categories]
        features |= dict(zip([*names, "c_dictionary"], shares.T, strict=True))
    measured = pl.DataFrame(features)
    measured = measured.with_columns(pl.when(pl.col("c_word") > 0).then(pl.exclude("c_word")))
    table = pl.concat(
        [pl.DataFrame(schema=dict.fromkeys(COUNTED, pl.Int64)), table], how="diagonal"
    )

    garbled = pl.Series([text.count("\ufffd") for text in texts])
    media = pl.sum_horizontal("h_img", "h_vid", "h_aud", "h_obj")
    unusable = {
        "the page is empty": (pl.col("c_word") == 0) & (media == 0),
        "its text is not in the encoding that it declares": garbled > pl.col("c_word"),
    }
    doubtful = {
        "some letters are unreadable: it declares no encoding, or the wrong one": garbled > 2,
        "neither English nor German, so its word classes and readability mean little": pl.lit(
            pl.Series((count >= 200) & (votes < count / 200) & (language is None))
        ),
    }

    def first(causes: dict[str, Any]) -> pl.Expr:
        reasons = (pl.when(holds).then(pl.lit(cause)) for cause, holds in causes.items())
        return pl.coalesce(pl.col("problem").cast(pl.String), *reasons)

    table = measured.hstack(table).with_columns(problem=first(unusable))
    usable = pl.when(pl.col("problem").is_null()).then(pl.exclude("key", "problem")).name.keep()
    return table.with_columns(usable, problem=first(doubtful))
