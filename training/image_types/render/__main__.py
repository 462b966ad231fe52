"""Write simulated pictures to WORK/rendered/<class>/, keeping those that are there."""

import random
import sys
from pathlib import Path

import numpy as np

from render.charts import chart
from render.drawings import drawing
from render.infographics import infographic
from render.maps import geographic_map

RENDERERS = {
    "information_visualisation": chart,
    "map": geographic_map,
    "technical_drawing": drawing,
    "infographic": infographic,
}


def render(work, count=600):
    for seed, (kind, renderer) in enumerate(RENDERERS.items()):
        folder = work / "rendered" / kind
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(count):
            if not (file := folder / f"{number:04}.jpg").exists():
                random.seed(seed * 10**6 + number)
                np.random.seed(seed * 10**6 + number)
                picture = renderer(work).convert("RGB")
                picture.thumbnail((512, 512))
                picture.save(file, quality=92)


render(Path(sys.argv[1]), *map(int, sys.argv[2:]))
