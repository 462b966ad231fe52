"""Generated pages of the kinds that no package holds: news, search, video, slides and the like."""

import random
from random import choice, randint, uniform

from design import ICONS, Design, chance, colour, repeat


def encyclopedia(d):
    facts = f"""<div class=box style='float:{"none" if d.phone else "right"};width:300px;margin:8px;
    font-size:.88em'>{d.picture(284)}{d.table(2)}</div>"""
    notes = f"<ol style='font-size:.88em'>{repeat(lambda: f'<li>{d.prose(1, 2)}', 0, 14)}</ol>"
    body = d.heading(1, 1, 3) + facts * chance(0.6) + repeat(d.paragraph, 1, 3)
    body += d.contents() * chance(0.7) + repeat(d.section, 4, 6) + d.heading(2, 1, 1) + notes
    return d.header() + d.columns(d.side_menu(), f"<div class=ruled>{body}</div>")


def article(d):
    opener = choice([d.picture(900, uniform(1.4, 2.6)), d.player(800), ""])
    body = (
        d.heading(1, 3, 10) + f"<small>{d.words(3, 7)}</small>" + opener + repeat(d.section, 3, 6)
    )
    right = choice(["", d.teasers(100, 3, 8, True), d.picture(300) + d.heading(3) + d.bullets()])
    widest = randint(1000, 1350) if right else randint(680, 1100)
    return d.header() + d.columns(d.side_menu() * chance(0.2), body + d.cards(), right, widest)


def portal(d):
    def headline():
        title = f"<h1 style='font-size:{randint(26, 52)}px'>{d.title(2, 7)}</h1>"
        return f"<div class=box>{d.picture(900, 2) * chance(0.5)}{title}{d.words(3, 20)}</div>"

    def link_columns():
        return f"<div class=row>{repeat(d.side_menu, 3, 5)}</div>"

    parts = [d.cards, d.cards, headline, d.gallery, d.section, lambda: d.teasers(200, 2, 4, True)]
    body = repeat(lambda: choice(parts)(), 4, 6) + link_columns() * chance(0.2)
    return d.header() + d.columns("", body, d.teasers(300, 0, 5, False), randint(1000, 1500))


def search(d):
    def result():
        address = f"<div><small>{d.words(2, 4).replace(' ', ' / ')}</small></div>"
        title = f"""<h3 style='margin:2px 0;font-weight:400;font-size:1.35em;color:{d.link}'>
        {d.title(3, 9)}</h3>"""
        found = (title + address if flipped else address + title) + f"<div>{d.prose(2, 3)}</div>"
        extra = choice([""] * 9 + [d.gallery(3, 5), d.teasers(140, 2, 3, True)])
        return f"<div style='max-width:650px;margin:0 0 26px {indent}px'>{found}{extra}</div>"

    flipped, indent = chance(0.5), 0 if d.phone else randint(10, 170)
    panel = f"<div class=box>{d.picture(380)}{d.heading(2, 1, 2)}{d.paragraph()}{d.table(2)}</div>"
    body = d.gallery(30, 40) if chance(0.3) else repeat(result, 9, 12)
    return d.header() + d.menu_bar() + d.columns("", body, panel * chance(0.5), 1500)


def video(d):
    if chance(0.3):
        return d.header() + d.columns(
            d.side_menu(),
            choice([d.cards() + d.cards() + d.cards(), d.teasers(randint(200, 360), 7, 9, True)]),
        )

    def comment():
        face = d.picture(40, 1, "border-radius:50%;flex:none;align-self:start")
        return f"<div class=row>{face}<p><b>{d.title()}</b><br>{d.words(4, 40)}</p></div>"

    body = (
        d.player(1400)
        + d.heading(2, 3, 9)
        + d.buttons(2, 5)
        + d.paragraph()
        + repeat(comment, 0, 5)
    )
    return d.header() + d.columns("", body, d.teasers(168, 9, 12, True), randint(1200, 1800))


def full_screen(d):
    return f"""<div style='height:100vh;overflow:hidden;background:#000;display:grid;
    place-items:center'>{d.player(d.width).replace("/slide/", "/any/")}</div>"""


def slide(d):
    def stroke():
        x, y, sway = randint(50, 900), randint(100, 550), choice([3, 25])
        if chance(0.25):
            size = f"width='{randint(100, 800)}' height='{randint(50, 250)}'"
            return f"<rect x='{x / 3}' y='{y}' {size} rx='{randint(10, 60)}'/>"
        bends = repeat(lambda: f"t{randint(-40, 130)} {randint(-sway, sway)}", 1, 4)
        return f"<path d='M{x} {y}q40 {randint(-sway, sway)} 80 0{bends}'/>"

    def formula():
        terms = repeat(
            lambda: f"{choice('fGxEk∑∀')}<sub>{choice('ijn01')}</sub>({choice('xAB')})",
            2,
            4,
            choice([" = ", " ≤ ", " → "]),
        )
        return f"<p data-label=4 class={choice(['box', 'x'])} style='margin:.8em 15%'>{terms}</p>"

    def line():
        indent = f"margin-inline-start:{choice([0, 0, 2, 6])}em"
        return f"<p data-label=4 style='{indent}'>{d.words(3, 14)}</p>"

    items = f"<ul>{repeat(lambda: f'<li>{d.words(2, 9)}', 2, 6)}</ul>"
    body = choice([items, items + line(), repeat(lambda: choice([line, line, formula])(), 2, 5)])
    picture = d.picture(int(d.width * uniform(0.25, 0.5)), None, "align-self:start")
    ink = f"""<div style="position:fixed;inset:0;background:url(&quot;data:image/svg+xml,
    <svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 1000 600' fill='none' stroke-width='3'
    stroke='{choice(["red", "blue", "green"])}'>{repeat(stroke, 1, 9)}</svg>&quot;)"></div>"""
    band = f"background:{d.accent};color:#fff;padding:.3em" * chance(0.3)
    font = "font-family:'Comic Neue'" * chance(0.1)
    return f"""<div style="height:100vh;overflow:hidden;padding:1% 4%;{font};
    font-size:{uniform(1.9, 3.6)}vw"><h1 style='font-size:{uniform(1.3, 1.8)}em;margin:.3em 0;
    {band};text-align:{choice(["start", "center"])}'>{d.title(2, 6)}</h1><div class=row>
    <div style='flex:1'>{body}</div>{picture * chance(0.4)}</div></div>
    {ink.replace(chr(10), "") * chance(0.4)}"""


def sparse(d):
    """A start page, or a page that has not loaded yet."""
    if chance(0.45):
        fill = choice([d.paper, "#fff", "#000", colour(uniform(0.2, 0.8)), colour(0.5, 0.9)])
        return f"<div style='height:100vh;background:{fill}'>{d.header() * chance(0.3)}</div>"

    def link():
        return f"""<div style='width:150px'><b data-label=2>{d.anchor()}</b>
        <div><small>{d.words(1, 3)}</small></div></div>"""

    return f"""<div style='display:grid;justify-items:center;gap:18px;padding-top:8vh'>
    {d.heading(1, 1, 2)}{d.picture(randint(120, 300)) * chance(0.6)}
    <div class=row style='flex-wrap:wrap;max-width:600px'>{repeat(link, 0, 10)}</div>
    <input style='width:min(560px,80%);height:44px'>
    <div>{d.buttons(0, 2)}</div>{d.words(0, 12)}</div>"""


KINDS = {
    encyclopedia: 20,
    article: 18,
    portal: 15,
    search: 14,
    video: 16,
    full_screen: 12,
    slide: 16,
    sparse: 8,
}


def page(words, width, names=None):
    """The name of a kind of page, from `names` if given, and a page of that kind."""
    kinds = [kind for kind in KINDS if not names or kind.__name__ in names]
    (kind,) = random.choices(kinds, [KINDS[kind] for kind in kinds])
    d = Design(words, width)
    dialog = d.dialog() if kind in (article, portal) and chance(0.15) else ""
    return kind.__name__, f"<style>{d.css()}</style>{kind(d)}{dialog}"


def browser_bars(words, width):
    """The tabs, address field and bookmarks of a browser, in the element #bars."""
    d = Design(words, width)
    d.direction, d.size = "ltr", 16 if d.phone else randint(12, 14)
    frame = choice([d.line, d.panel, colour(0.2 if d.dark else 0.87)])

    def row(content, fill, pad):
        return f"""<div class='row bar' style='gap:14px;background:{fill};padding:{pad}px 12px'>
        {content}</div>"""

    def tab():
        return f"""<span style='width:{min(230, width // 7)}px;overflow:hidden;padding:6px;
        border-radius:8px 8px 0 0;background:{choice([d.paper, frame])}'>
        <i style='color:{colour(0.5)}'>{choice(ICONS)}</i> {d.title(1, 5)}</span>"""

    names = repeat(lambda: f"<span>{d.title(1, 1)}</span>", 2, 9)
    system = row(names, choice(["#000;color:#fff", d.panel]), 3) * chance(0.9 if d.phone else 0.3)
    lights = "".join(f"<i style='color:{c}'>\uf111</i>" for c in ("#f55", "#fb2", "#2c4"))
    tabs = row(lights * chance(0.3) + repeat(tab, 1, 6) + "+", frame, 2) * (not d.phone)
    field = f"<input style='flex:1;min-width:0' value='{d.words(1, 7).replace(' ', '/')}'>"
    address = row(repeat(d.icon, 1, 4) + field + repeat(d.icon, 1, 4), d.paper, randint(0, 4))
    marks = row(repeat(lambda: d.icon() + d.title(), 2, 9), d.paper, 3) * chance(
        0.3 * (not d.phone)
    )
    return f"""<style>{d.css()}</style><div id=bars style='font-family:Roboto;
    border-bottom:1px solid {d.line}'>{system}{tabs}{address}{marks}</div>"""
