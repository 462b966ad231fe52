"""Posters that mix a headline, icons, big numbers, small charts and short texts."""

import math
import random

from PIL import Image, ImageDraw

from render import style
from render.style import chance, words


def infographic(work):
    width, height = random.choice([(520, 760), (460, 980), (640, 640), (880, 520), (800, 600)])
    poster = _Poster(width, height)
    top = poster.headline()
    if chance(0.2):
        poster.wheel(top)
        return poster.picture
    rows = random.randint(max(2, height // 260), height // 140)
    same = random.choice([None, poster.fact, poster.listed, poster.story])
    tall, columns = (height - top - 10) / rows, random.randint(2, width // 190)
    for row in range(rows):
        y = top + row * tall
        if chance(0.25):
            band, poster.ink = style.paper(white=0.1)
            poster.pen.rectangle((0, y, width, height), band)
        columns = columns if same else random.randint(1, width // 170)
        for column in range(columns):
            wide = (width - 20) / columns
            poster.panel(same, 16 + column * wide, y + 6, wide - 12, tall - 12)
    return poster.picture


class _Poster:
    def __init__(self, width, height):
        background, self.ink = style.paper(white=0.3)
        self.picture = Image.new("RGB", (width, height), background)
        self.pen = ImageDraw.Draw(self.picture, "RGBA")
        self.colours, self.flat, self.cards = style.palette(), chance(0.45), chance(0.5)
        self.title, self.body = random.choices(style.fonts(), k=2)

    def headline(self):
        width, height, ink = self.picture.width, random.randint(60, 130), self.ink
        if chance(0.6):
            self.pen.rectangle((0, 0, width, height - 8), self.colours[0])
            ink = "white"
        text = words(random.randint(2, 4))
        text = text.upper() if chance(0.6) else text
        face = style.font(self.title, min(height // 2, int(1.4 * width / len(text))))
        self.pen.text((width / 2, height * 0.4), text, ink, face, "mm", stroke_width=chance(0.6))
        self.pen.text((width / 2, height * 0.75), words(6), ink, style.font(self.body, 13), "mm")
        return height

    def panel(self, content, x, y, w, h):
        colour = random.choice(self.colours)
        if self.cards:
            self.pen.rounded_rectangle((x, y, x + w, y + h), 10, colour + "44", colour)
        kinds = [self.fact, self.listed, self.story, self.ring, self.bars, self.pictogram]
        (content or random.choice(kinds))(x + 6, y + 6, w - 12, h - 12, colour)

    def wheel(self, top):
        width, height = self.picture.size
        x, y, count = width / 2, (top + height) / 2, random.randint(5, 8)
        self.icon(x, y, min(width, height) * 0.36, self.colours[1])
        for k in range(count):
            u = x + math.cos(math.tau * k / count) * (width / 2 - 85)
            v = y + math.sin(math.tau * k / count) * (height - y - 85)
            self.pen.line(((x + u) / 2, (y + v) / 2, u, v), self.colours[k], 5)
            self.fact(u - 70, v - 70, 140, 145, self.colours[k])

    def fact(self, x, y, w, h, colour):
        size = min(w, h) * 0.55
        self.icon(x + w / 2, y + size / 2, size, colour)
        self.text(x, y + size + 4, w, h - size, colour)

    def listed(self, x, y, w, h, colour):
        size = min(w * 0.4, h * 0.9)
        self.icon(x + size / 2, y + h / 2, size, colour)
        self.text(x + size + 8, y, w - size - 8, h, colour)

    def story(self, x, y, w, h, colour):
        number = random.choice(["{}%", "0{:.1}", "{}k"]).format(str(random.randint(10, 99)))
        size = min(w, h) * 0.35
        self.pen.text((x, y), number, colour, style.font(self.title, int(size)), stroke_width=1)
        self.icon(x + w - size / 2, y + size / 2, size, colour)
        self.text(x, y + size * 1.2, w, h - size * 1.2, self.ink)

    def ring(self, x, y, w, h, colour):
        size, share = min(w * 0.45, h), random.randint(15, 90)
        self.pen.arc((x, y, x + size, y + size), 0, 360, "#99999966", int(size / 6))
        self.pen.arc((x, y, x + size, y + size), 0, share * 3.6, colour, int(size / 6))
        face = style.font(self.title, int(size / 4))
        self.pen.text((x + size / 2, y + size / 2), f"{share}%", self.ink, face, "mm")
        self.text(x + size + 8, y, w - size - 8, h, colour)

    def bars(self, x, y, w, h, colour):
        self.text(x, y, w, h * 0.4, colour)
        for k in range(4):
            top = y + h * (0.45 + k * 0.14)
            end = x + w * random.uniform(0.2, 1)
            self.pen.rounded_rectangle((x, top, end, top + h * 0.1), 4, self.colours[k])

    def pictogram(self, x, y, w, h, colour):
        size = int(min(w / 7, h / 3.5))
        symbol = style.icon(size, colour)
        for k in range(14):
            self.picture.paste(symbol, (int(x + k % 7 * size), int(y + k // 7 * size)), symbol)
        self.text(x, y + 2 * size + 4, w, h - 2 * size, colour)

    def icon(self, x, y, size, colour):
        if chance(0.4):
            self.pen.circle((x, y), size / 2, colour)
            size, colour = size * 0.7, "white"
        symbol = style.icon(size, colour if self.flat else None)
        self.picture.paste(symbol, (int(x - size / 2), int(y - size / 2)), symbol)

    def text(self, x, y, w, h, colour):
        heading = style.font(self.title, 16)
        self.pen.text((x, y), words(3).upper()[: int(w / 12)], colour, heading)
        for line in range(min(int(h - 22) // 14, random.randint(2, 7))):
            text = words(14)[: int(w / 6.3)]
            self.pen.text((x, y + 22 + 14 * line), text, self.ink, style.font(self.body, 11))
