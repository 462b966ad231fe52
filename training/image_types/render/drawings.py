"""Block diagrams, networks, circuits and dimensioned machine parts."""

import io
import random
import subprocess

from PIL import Image, ImageDraw

from render import style
from render.style import chance, words


def drawing(work):
    return random.choice([_blocks, _blocks, _network, _circuit, _part])(*style.paper(white=0.75))


def _blocks(background, ink):
    count = random.randint(4, 16)
    colours = style.palette() if chance(0.7) else [background]
    shapes = random.sample("box box box ellipse cylinder diamond circle box3d record".split(), 3)
    lines = [
        f'bgcolor="{background}" size="6,6" dpi=85 pad=0.2 rankdir={random.choice(["TB", "LR"])}',
        f"splines={random.choice(['true', 'line', 'ortho'])}",
        f'node [style="filled{random.choice(["", ",rounded"])}" fontname="DejaVu Sans"]',
        f'node [color="{ink}" fontcolor="{ink}"] edge [color="{ink}" penwidth={1 + chance(0.3)}]',
    ]
    for node in range(count):
        label = "\\n".join(words(1) for _ in range(random.randint(1, 3)))
        fill, shape = random.choice(colours), random.choice(shapes)
        lines.append(f'{node} [label="{label}" shape={shape} fillcolor="{fill}"]')
        for other in random.sample(range(node), min(node, 1 + chance(0.3))):
            lines.append(f"{other} -> {node}")
    if chance(0.4):
        lines.append(f'subgraph cluster {{color="{ink}" {count - 1} {count - 2} {count - 3}}}')
    graph = "digraph {" + "\n".join(lines) + "}"
    done = subprocess.run(["dot", "-Tpng"], input=graph.encode(), capture_output=True, check=True)
    return Image.open(io.BytesIO(done.stdout))


def _sheet(background):
    picture = Image.new("RGB", (random.randint(550, 900), random.randint(420, 700)), background)
    face = style.font(random.choice(style.fonts()), random.randint(12, 18))
    return picture, ImageDraw.Draw(picture), face


def _network(background, ink):
    """Tiers of icons, joined by lines."""
    picture, pen, face = _sheet(background)
    tiers, size, flat = random.randint(3, 5), random.randint(45, 85), chance(0.5)
    tint, elbows = random.choice([None, ink, style.palette()[0]]), chance(0.5)
    columns = []
    for tier in range(tiers):
        count = random.randint(1, 4)
        shares = [((tier + 0.5) / tiers, (k + 0.5) / count) for k in range(count)]
        shares = shares if flat else [share[::-1] for share in shares]
        columns.append([(x * picture.width, y * picture.height) for x, y in shares])
    for tier, column in enumerate(columns):
        if chance(0.3):
            (left, top), (right, bottom), pad = column[0], column[-1], size * 0.8
            pen.rounded_rectangle((left - pad, top - pad, right + pad, bottom + pad), 9, None, ink)
        for x, y in column if tier else []:
            for u, v in random.choices(columns[tier - 1], k=2):
                pen.line([(x, y), (u, y), (u, v)] if elbows else [(x, y), (u, v)], ink, 2)
    for x, y in (node for column in columns for node in column):
        box = int(x - size / 2), int(y - size / 2)
        pen.rectangle((*box, box[0] + size, box[1] + size), background)
        picture.paste(symbol := style.icon(size, tint), box, symbol)
        pen.text((x, y + size / 2), words(1), ink, face, "ma")
    return picture


def _circuit(background, ink):
    picture, pen, face = _sheet(background)
    step, width = random.randint(90, 170), random.randint(1, 3)
    across, down = (picture.width - 60) // step, (picture.height - 60) // step
    zigzag = [(0.3 + k / 20, 0.07 * (-1) ** k * (0 < k < 8)) for k in range(9)]
    box = [(0.3, -0.07), (0.7, -0.07), (0.7, 0.07), (0.3, 0.07), (0.3, -0.07)]
    plates = [[(0.3, 0), (0.46, 0)], [(0.54, 0), (0.7, 0)]]
    plates += [[(t, -0.14), (t, 0.14)] for t in (0.46, 0.54)]
    diode = [[(0.3, 0.15), (0.3, -0.15), (0.7, 0), (0.3, 0.15)], [(0.7, -0.15), (0.7, 0.15)]]
    wire = [[(0.3, 0), (0.7, 0)]]
    for column in range(across + 1):
        for row in range(down + 1):
            x, y = 30 + column * step, 30 + row * step
            for dx, dy in [(step, 0)] * (column < across) + [(0, step)] * (row < down):
                if chance(0.2):
                    continue
                strokes = random.choice([[zigzag], [box], plates, diode, wire, wire])
                for stroke in [[(0, 0), (0.3, 0)], [(0.7, 0), (1, 0)], *strokes]:
                    line = [(x + t * dx + s * dy, y + t * dy + s * dx) for t, s in stroke]
                    pen.line(line, ink, width)
                pen.circle((x, y), width + 1, ink)
                if strokes is not wire:
                    name = f"{random.choice('RCLD')}{random.randint(1, 20)}"
                    pen.text((x + dx / 2 + 18, y + dy / 2 + 18), name, ink, face)
    return picture


def _part(background, ink):
    """A stepped shaft in section, its end view, and dimension lines."""
    picture, pen, face = _sheet(background)
    width, height = picture.size
    middle, x, steps = height * random.uniform(0.4, 0.55), width * 0.07, random.randint(3, 7)
    for _ in range(steps):
        length, radius = width * 0.5 / steps, min(width, height) * random.uniform(0.04, 0.19)
        pen.rectangle((x, middle - radius, x + length, middle + radius), None, ink, 2)
        for y in range(int(middle - radius + length / 3), int(middle), 8) if chance(0.6) else []:
            pen.line((x, y, x + length, y - length / 3), ink)
        pen.circle((width * 0.78, middle), radius, None, ink, random.randint(1, 2))
        level = middle + height * random.uniform(0.22, 0.36) * random.choice([1, -1])
        pen.line([(x, middle), (x, level), (x + length, level), (x + length, middle)], ink)
        pen.text((x + length / 2, level), f"{length:.1f}", ink, face, "md")
        x += length
    for x in range(10, width - 30, 30):
        pen.line((x, middle, x + 20, middle), ink)
    if chance(0.5):
        pen.rectangle((8, 8, width - 8, height - 8), None, ink, 2)
        for y in height - 60, height - 34:
            pen.rectangle((width * 0.6, y, width - 8, y + 26), None, ink)
            pen.text((width * 0.61, y + 3), words(3), ink, face)
    return picture
