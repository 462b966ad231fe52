"""A random look for a generated page, and the parts that such pages are made of."""

import colorsys
import html
import random
import re
from random import choice, randint, uniform

SANS = ["Liberation Sans"] * 3 + ["Roboto", "Roboto", "Open Sans", "Lato", "Inter", "Carlito"]
SANS += ["Noto Sans", "DejaVu Sans"]
SERIF = ["Liberation Serif", "Linux Libertine O", "Noto Serif", "Vollkorn", "Roboto Slab"]
LANGUAGES = ["en-US"] * 10 + ["de-DE"] * 4 + ["fr-FR", "es-ES", "nb-NO", "ru-RU", "ru-RU"]
LANGUAGES += ["ja-JP", "zh-CN", "ar-MA", "fa-IR", "vi-VN"]
ICONS = "\uf002\uf007\uf015\uf013\uf0c9\uf004\uf005\uf0e0\uf0f3\uf019\uf021\uf060\uf061\uf1e0\uf164"


def chance(p):
    return random.random() < p


def repeat(make, low, high, between=""):
    return between.join(make() for _ in range(randint(low, high)))


def colour(light, saturation=None, hue=None):
    hue = random.random() if hue is None else hue
    rgb = colorsys.hls_to_rgb(hue, light, random.random() if saturation is None else saturation)
    return "#" + "".join(f"{int(255 * part):02x}" for part in rgb)


def read_words(handbook):
    """Running words by language, from the translations of the Debian Administrator's Handbook."""
    words = {}
    for language in set(LANGUAGES):
        pages = sorted((handbook / language).glob("sect.*.html"))[::3]
        text = "".join(page.read_text() for page in pages)
        found = [
            re.sub("<.*?>", "", p) for p in re.findall(r'class="para">(.*?)</div>', text, re.S)
        ]
        if language[:2] in ("ru", "ja", "zh", "ar", "fa"):  # leave out what is untranslated
            found = [p for p in found if not p.isascii() and " the " not in p]
        pattern = r"\S{1,3}" if language[:2] in ("ja", "zh") else r"\S{1,18}"
        words[language] = [
            html.escape(w) for w in re.findall(pattern, html.unescape(" ".join(found)))
        ]
    return words


class Design:
    """One random look, and the parts from which pages are put together."""

    def __init__(self, words, width):
        language = choice(LANGUAGES)
        self.pool, self.width, self.phone = words[language], width, width < 600
        self.space = "" if language[:2] in ("ja", "zh") else " "
        self.direction = "rtl" if language[:2] in ("ar", "fa") else "ltr"
        self.dark = chance(0.22)
        self.paper = self.shade(0 if chance(0.65) else uniform(0, 0.09))
        self.panel, self.line = self.shade(uniform(0.02, 0.1)), self.shade(uniform(0.1, 0.35))
        self.ink, self.faint = self.shade(uniform(0.72, 0.98)), self.shade(uniform(0.5, 0.7))
        self.accent = colour(uniform(0.2, 0.55))
        self.link = colour(0.72 if self.dark else 0.38, 0.8, choice([0.6, 0.62, 0.66, None]))
        self.size = choice([13, 14, 14, 14, 15, 16, 16, 16, 17, 18, 20])

    def shade(self, depth):
        return colour(0.08 + 0.9 * depth if self.dark else 1 - depth, uniform(0, 0.25))

    def css(self):
        font = choice(SANS * 2 + SERIF)
        scale, radius = uniform(1.1, 1.35), choice([0, 0, 3, 6, 12])
        return f"""*{{box-sizing:border-box}} body{{margin:0;background:{self.paper};
        color:{self.ink};direction:{self.direction};
        font:{self.size}px/{uniform(1.25, 1.7)} '{font}'}}
        h1,h2,h3{{font-family:'{choice([font, choice(SANS + SERIF)])}';line-height:1.2;
        font-weight:{choice([400, 600, 700, 700, 900])};margin:.8em 0 .4em;
        color:{choice([self.ink] * 4 + [self.link])}}} h1{{font-size:{1.1 * scale**3}em}}
        h2{{font-size:{scale**2}em}} h3{{font-size:{scale}em;font-weight:700}}
        .ruled h1,.ruled h2{{border-bottom:1px solid {self.line}}} i{{font:1.1em FontAwesome}}
        p{{margin:{uniform(0.4, 1.1)}em 0;text-align:{choice(["start"] * 5 + ["justify"])}}}
        a{{color:{self.link};text-decoration:{choice(["none"] * 5 + ["underline"])}}}
        h3 a,nav a{{color:{choice(["inherit", self.link])};text-decoration:none}}
        li{{margin:{choice([0, 0.1, 0.3, 0.5])}em 0}}
        ul,ol{{padding-inline-start:{randint(20, 44)}px}}
        nav ul{{list-style:none;padding:0;margin:.4em 0}} small{{color:{self.faint}}}
        img{{display:block;max-width:100%;object-fit:cover;border-radius:{radius}px}}
        button,input{{font:inherit;border:1px solid {self.line};padding:.35em 1em;margin:3px;
        border-radius:{choice([radius, 20])}px;background:{self.panel};color:{self.ink}}}
        button.on{{background:{self.accent};color:#fff}} table{{border-collapse:collapse}}
        td,th{{padding:3px 9px;border:{choice([0, 1])}px solid {self.line}}}
        th{{background:{self.panel}}} .row{{display:flex;gap:{randint(10, 32)}px}}
        .row>*{{min-width:0}} .bar{{align-items:center;white-space:nowrap;overflow:hidden}}
        .bar>*{{flex:none}} .box{{background:{choice([self.panel, self.paper])};padding:8px;
        border:{choice([0, 1, 1])}px solid {self.line};border-radius:{radius}px}}"""

    def words(self, low, high):
        start = randint(0, len(self.pool) - high)
        return self.space.join(self.pool[start : start + randint(low, high)])

    def title(self, low=1, high=2):
        return self.words(low, high).strip(".,()").capitalize()

    def anchor(self, low=1, high=2):
        return f"<a href=#>{self.title(low, high)}</a>"

    def heading(self, level, low=1, high=6):
        return f"<h{level}>{self.title(low, high)}</h{level}>"

    def icon(self):
        return f"<i>{choice(ICONS)}</i>"

    def prose(self, low=1, high=7):
        def run():
            return f"{self.words(4, 16)} " + choice(
                ["", "", "", self.anchor(1, 3), self.anchor(), f"<b>{self.words(1, 2)}</b>"]
            )

        return repeat(run, low, high, " ")

    def paragraph(self, low=2, high=8):
        return f"<p>{self.prose(low, high)}</p>"

    def picture(self, width, shape=None, style=""):
        """The renderer answers the address with a picture."""
        ratio = f"aspect-ratio:{shape}" if shape else "max-height:520px"
        return f"<img src=/picture/any/{randint(0, 10**6)} style='width:{width}px;{ratio};{style}'>"

    def buttons(self, low=1, high=4):
        return repeat(
            lambda: f"<button class={choice('x on'.split())}>{self.title()}</button>", low, high
        )

    def bullets(self):
        item = choice(
            [lambda: self.words(1, 7), lambda: self.prose(1, 2), lambda: self.anchor(1, 6)]
        )
        tag = choice(["ul", "ul", "ol"])
        return f"<{tag}>{repeat(lambda: f'<li>{item()}', 2, 8)}</{tag}>"

    def contents(self):
        items = ""
        for number in range(1, randint(4, 9)):
            items += f"<li>{number} &nbsp;{self.anchor(1, 4)}"
            for sub in range(1, choice([1, 1, 3, 5])):
                items += f"<li style='margin-inline:2em 0'>{number}.{sub} {self.anchor(1, 4)}"
        return f"""<div class=box style='display:table;font-size:.93em'>
        <center data-label=1><b>{self.title(1, 1)}</b></center>
        <ul data-label=3 style='list-style:none;padding:0 1em;margin:4px'>{items}</ul></div>"""

    def table(self, columns=None):
        columns = columns or randint(2, 3 if self.phone else 6)
        cell = choice([lambda: self.words(1, 3), lambda: str(randint(0, 9999))])
        rows = repeat(
            lambda: (
                f"<tr><td>{self.title()}"
                + repeat(lambda: f"<td>{cell()}", columns - 1, columns - 1)
            ),
            3,
            9,
        )
        return f"<table><tr>{repeat(lambda: f'<th>{self.title()}', columns, columns)}{rows}</table>"

    def figure(self):
        side = "none" if self.phone else choice(["right", "right", "left", "none"])
        width = randint(280, 680) if side == "none" else randint(170, 340)
        return f"""<div class=box style='float:{side};clear:{side};width:{width}px;max-width:100%;
        margin:6px 14px;padding:3px;font-size:.86em'>
        {self.picture(width)}{self.words(0, 16)}</div>"""

    def menu_bar(self):
        look = choice(
            [f"background:{self.accent};color:#fff", "background:#222;color:#eee", "", ""]
        )
        look += choice(["", ";font-weight:700", ";text-transform:uppercase", ";font-size:.88em"])
        links = repeat(lambda: f"<span>{self.title(1, choice([1, 1, 2]))}</span>", 3, 9)
        return f"""<div class='row bar' data-label=2 style='{look};padding:{randint(5, 18)}px 3%;
        justify-content:{choice(["start", "start", "center", "end"])};
        border-bottom:1px solid {self.line}'>{links}</div>"""

    def header(self):
        logo = choice([self.picture(randint(40, 130), 2), self.heading(2, 1, 2), self.icon()])
        search = f"<input style='width:{randint(15, 45)}%' value='{self.words(0, 4)}'>"
        tools = f"<span data-label=2>{repeat(self.icon, 1, 4, ' &emsp; ')}</span>"
        top = f"""<div class='row bar' style='justify-content:space-between;padding:4px 2%;
        background:{choice([self.paper, self.panel])}'>{logo}{choice([search, search, ""])}
        <span>{choice([self.buttons(1, 2), tools])}</span></div>"""
        pin = f"position:sticky;top:0;z-index:2;background:{self.paper}" * chance(0.3)
        return f"<div style='{pin}'>{top * chance(0.8)}{repeat(self.menu_bar, 0, 2)}</div>"

    def side_menu(self):
        if self.phone:
            return ""
        icons = chance(0.25)

        def group():
            items = repeat(
                lambda: f"<li>{(self.icon() + '&emsp;') * icons}{self.anchor(1, 3)}", 3, 9
            )
            return f"<ul data-label=2>{items}</ul>" + choice(["", "<hr>", self.heading(3, 1, 1)])

        return f"""<nav style='flex:none;width:{randint(150, 260)}px;padding:12px;
        font-size:{uniform(0.8, 1)}em;background:{choice([self.paper, self.panel])}'>
        {self.picture(120, 1) * chance(0.3)}{repeat(group, 2, 6)}</nav>"""

    def teasers(self, width, low, high, beside):
        shape, lead, linked = choice([1, 1.33, 1.78, 1.78]), chance(0.5), chance(0.5)
        size = choice(["font-size:1em", "", ""])

        def teaser():
            title = self.anchor(3, 9) if linked else self.title(3, 9)
            more = self.paragraph(1, 2) if lead else f"<small>{self.words(2, 5)}</small>"
            return f"""<div class={"row" if beside else "x"} style='margin-bottom:10px;gap:10px'>
            {self.picture(width, shape, "flex:none;align-self:start")}
            <div><h3 style='margin:.2em 0;{size}'>{title}</h3>{more}</div></div>"""

        return repeat(teaser, low, high)

    def grid(self, content, width, gap):
        return f"""<div style='display:grid;gap:{gap}px;margin:12px 0;
        grid-template-columns:repeat(auto-fill,{width}px)'>{content}</div>"""

    def cards(self):
        width = randint(170, 360)
        return self.grid(self.teasers(width, 3, 8, False), width, randint(8, 28))

    def gallery(self, low=4, high=10):
        height, gap, captions = randint(100, 220), choice([0, 2, 4, 8, 12, 20]), chance(0.4)

        def tile():
            width = int(height * uniform(0.8, 1.8))
            caption = f"<div><small>{self.words(1, 3)}</small></div>" * captions
            return (
                f"<div style='width:{width}px'>{self.picture(width, width / height)}{caption}</div>"
            )

        return f"<div class=row style='flex-wrap:wrap;gap:{gap}px'>{repeat(tile, low, high)}</div>"

    def player(self, width):
        """A video, whose controls belong to the image."""
        name = choice(["any", "any", "slide"])
        fit = choice(["cover", "cover", "contain"])
        controls = f"""<div data-label=-1 style='position:absolute;bottom:0;width:100%;color:#fff;
        padding:8px 16px;background:#0006;border-top:3px solid {choice(["red", self.accent])}'>
        <i>\uf04b &emsp; \uf051 &emsp; \uf028</i> &emsp; {randint(0, 9)}:{randint(10, 59)}</div>"""
        return f"""<div style='position:relative;width:{width}px;max-width:100%'>
        <img src=/picture/{name}/{randint(0, 10**6)} style='width:100%;aspect-ratio:16/9;
        max-height:100vh;border-radius:0;background:#000;object-fit:{fit}'>
        {controls * chance(0.5)}</div>"""

    def dialog(self):
        place = choice(["inset:auto 0 0 0", "top:15%;left:8%;right:8%;margin:auto;max-width:600px"])
        veil = f"background:#000{choice('0358')}"
        return f"""<div style='position:fixed;inset:0;z-index:8;{veil}'></div>
        <div class=box style='position:fixed;z-index:9;padding:8px 24px;{place}'>
        {self.heading(2, 1, 3)}{repeat(self.paragraph, 1, 2)}{self.buttons(2, 3)}</div>"""

    def columns(self, left, middle, right="", widest=3000):
        right = f"<div style='flex:none;width:{randint(260, 400)}px'>{right}</div>" if right else ""
        if self.width < 1000:
            right = ""
        return f"""<div class=row style='max-width:{widest}px;margin:auto'>{left}
        <div style='flex:1;padding:8px 16px'>{middle}</div>{right}</div>"""

    def section(self):
        parts = [self.paragraph] * 7 + [self.bullets] * 3 + [self.figure] * 2 + [self.table]
        return self.heading(choice([2, 2, 3])) + repeat(lambda: choice(parts)(), 1, 4)
