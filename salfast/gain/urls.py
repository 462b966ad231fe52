"""Which URLs are one page, which are search results, and which are only navigation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote

from salfast.screen.blacklist import pattern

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


@dataclass(frozen=True)
class Urls:
    blacklist: Sequence[str] = ()
    """Lower-case pieces of the URLs that are not for learning."""
    result_pages: Sequence[str] = ()
    """Lower-case pieces of the URLs of the study's own search engine."""

    def query(self, url: str) -> str | None:
        """What was searched for, if this is a page of results."""
        address, _, parameters = url.partition("?")
        engine = _ENGINE.fullmatch(host_of(url)) and not address.endswith("/url")  # a redirect
        if not (engine or _SEARCH_PATH.search(address) or self._is_own(url)):
            return None
        values = parse_qs(parameters.partition("#")[0])
        keys = (*_QUERY_KEYS, *_ENGINE_KEYS) if engine else _QUERY_KEYS
        return next((values[key][0] for key in keys if key in values), None)

    def kind(self, url: str) -> str:
        """ "results", "navigation" or "content"."""
        if self._is_own(url) or self.query(url) is not None:
            return "results"
        lower = url.lower()
        barred = lower.startswith(_BROWSER) or any(
            re.search(pattern(piece), lower) for piece in self.blacklist
        )
        return "navigation" if barred or _ENGINE.fullmatch(host_of(url)) else "content"

    def _is_own(self, url: str) -> bool:
        return any(piece in url.lower() for piece in self.result_pages)
