"""Templates. All values are escaped, and a page loads nothing from outside itself."""

import base64
import functools
import re

import jinja2


def render(package: str, template: str, **values: object) -> str:
    """Fills a template from `package`'s templates folder. Pages extend "shell.html"."""
    return _environment(package).get_template(template).render(values)


def clock(seconds: float) -> str:
    """A time as people read it.

    >>> clock(7.31), clock(75), clock(3725.9)
    ('0:07.3', '1:15', '1:02:05')
    """
    minutes, rest = divmod(int(seconds + 1e-6), 60)
    if minutes >= 60:
        return f"{minutes // 60}:{minutes % 60:02d}:{rest:02d}"
    tenths = "" if minutes else f".{int(seconds * 10 + 1e-5) % 10}"
    return re.sub(r"\.0$", "", f"{minutes}:{rest:02d}{tenths}")


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


@functools.cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader(package), jinja2.PackageLoader(__package__)]
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"clock": clock, "data_url": data_url}
    return environment
