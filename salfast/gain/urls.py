"""Which URLs are one page, which are search results, and which are only navigation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import parse_qs, unquote

from salfast.screen.blacklist import matching

_ENGINE = re.compile(
    r"((\w\w\.)?search\.|html\.|scholar\.|images\.)?"
    r"(google|bing|duckduckgo|ecosia|yahoo|startpage|qwant|baidu|yandex|brave)(\.\w{2,3}){1,2}"
)
_SEARCH_PATH = re.compile(r"(?i)\b(search|results|suche|serp)")
_QUERY_KEYS = "q", "query", "search_query", "search"
_ENGINE_KEYS = "p", "wd", "text"
_BROWSER = "about:", "chrome:", "edge:", "moz-extension:", "chrome-extension:"


def page_of(url: str) -> str:
    """A URL without what does not change the page.

    >>> page_of("https://www.Example.org/Bl%C3%BCte/#top"), page_of("http://example.org/Blüte")
    ('example.org/Blüte', 'example.org/Blüte')
    """
    host, slash, rest = re.sub(r"(?i)^https?://|#(?![!/]).*", "", url).partition("/")
    return unquote(host.lower().removeprefix("www.") + slash + rest).rstrip("/")


def host_of(url: str) -> str:
    return re.split("[/?]", page_of(url))[0]


class Address(NamedTuple):
    page: str
    kind: str
    """"results", "navigation" or "content"."""
    asked: str | None
    """What was searched for, if this is a page of results."""


@dataclass(frozen=True)
class Urls:
    blacklist: Sequence[str] = ()
    """Lower-case pieces of the URLs that are not for learning."""
    result_pages: Sequence[str] = ()
    """Lower-case pieces of the URLs of the study's own search engine."""
    _known: dict[str, Address] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def pieces(self) -> dict[str, Sequence[str]]:
        return {"blacklist": self.blacklist, "result_pages": self.result_pages}

    def describe(self, url: str) -> Address:
        if url not in self._known:
            query = self._query(url)
            self._known[url] = Address(page_of(url), self._kind(url, query), query)
        return self._known[url]

    def kind(self, url: str) -> str:
        return self.describe(url).kind

    def _query(self, url: str) -> str | None:
        address, _, parameters = url.partition("?")
        engine = _ENGINE.fullmatch(host_of(url)) and not address.endswith("/url")  # a redirect
        if not (engine or _SEARCH_PATH.search(address) or self._is_own(url)):
            return None
        values = parse_qs(parameters.partition("#")[0])
        keys = (*_QUERY_KEYS, *_ENGINE_KEYS) if engine else _QUERY_KEYS
        return next((values[key][0] for key in keys if key in values), None)

    def _kind(self, url: str, query: str | None) -> str:
        if query is not None or self._is_own(url):
            return "results"
        barred = url.lower().startswith(_BROWSER) or any(matching(url, self.blacklist))
        return "navigation" if barred or _ENGINE.fullmatch(host_of(url)) else "content"

    def _is_own(self, url: str) -> bool:
        return any(matching(url, self.result_pages))
