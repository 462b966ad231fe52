"""Colours, fonts, words and icons. All classes draw on the same ones, so style gives none away."""

import colorsys
import functools
import random
import re
from pydoc_data.topics import topics

import matplotlib
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont

WORDS = sorted(set(re.findall(r"\b[a-z]{3,9}\b", " ".join(topics.values()))))
RAMPS = "viridis magma Blues Greens YlOrRd RdBu Spectral YlGnBu Purples BrBG turbo Greys".split()
_FAMILIES = r"(DejaVu|Liberation) (Sans|Serif)|Noto (Sans|Serif)|Lato|Roboto|Open Sans|Carlito"


def chance(share):
    return random.random() < share


def words(count):
    return " ".join(random.choices(WORDS, k=count)).capitalize()


def colour(saturation, value):
    hsv = random.random(), random.uniform(*saturation), random.uniform(*value)
    return to_hex(colorsys.hsv_to_rgb(*hsv))


def palette():
    """Twelve colours."""
    if chance(0.4):
        named = matplotlib.colormaps[random.choice(["tab10", "Set2", "Set1", "Pastel1", "Dark2"])]
        return [to_hex(named(k % named.N)) for k in range(12)]
    few = [colour((0.3, 0.9), (0.55, 1)) for _ in range(random.randint(2, 6))]
    return (few * 6)[:12]


def paper(white):
    """A background, which is white with the given chance, and an ink that shows on it."""
    if chance(white):
        return "#ffffff", random.choice(["#000000", "#333333", "#555555"])
    if chance(0.55):
        return colour((0, 0.25), (0.88, 1)), "#222222"
    return colour((0, 0.8), (0.05, 0.45)), "#f0f0f0"


@functools.cache
def fonts():
    known = font_manager.fontManager.ttflist
    return sorted({font.fname for font in known if re.fullmatch(_FAMILIES, font.name)})


@functools.cache
def font(path, size):
    return ImageFont.truetype(path, max(5, int(size)), layout_engine=ImageFont.Layout.BASIC)


def icon(size, ink=None):
    """A Font Awesome symbol in the given ink, or else a colour emoji."""
    if ink:
        path = "/usr/share/fonts/truetype/font-awesome/fontawesome-webfont.ttf"
        code = random.randint(0xF000, 0xF1FE)
    else:
        path = "/usr/share/fonts/truetype/noto/NotoColorEmoji.ttf"
        spans = (0x1F330, 0x1F393), (0x1F3E0, 0x1F3F0), (0x1F400, 0x1F4FC), (0x1F680, 0x1F6C5)
        code = random.randint(*random.choice(spans))
    tile = Image.new("RGBA", (136, 136))
    ImageDraw.Draw(tile).text((68, 68), chr(code), ink, font(path, 109), "mm", embedded_color=True)
    return tile.resize((int(size), int(size)), Image.Resampling.BILINEAR)


def figure(background):
    return Figure((random.uniform(3, 6.5), random.uniform(3, 5)), 80, facecolor=background)


def to_picture(drawn):
    canvas = FigureCanvasAgg(drawn)
    canvas.draw()
    return Image.frombytes("RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba()))
