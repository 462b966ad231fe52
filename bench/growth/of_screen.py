"""The last cases need `salfast models fetch`."""

import functools
import json

from cases import case

RATE = 5


def picture(seed, width=1280, height=800):
    import numpy as np

    from salfast.scan import simulate

    return simulate.picture(np.random.default_rng(2027 + seed), width, height)


def recording(path, seconds, scale=1):
    """Pages of 20 s, each scrolled once, and their timeline."""
    import numpy as np

    from salfast.nets import selfcheck

    import clips

    @functools.lru_cache(1)
    def page(number):
        tall = np.roll(np.vstack([selfcheck.picture()] * 2), 173 * number, axis=0)
        tall[300:600, 820:1220] = picture(number, 400, 300)
        return tall[::scale, ::scale]

    def frame(index):
        number, step = divmod(index, 20 * RATE)
        return page(number)[80 // scale * min(max(step - 50, 0), 4) :][: 800 // scale]

    frames = map(frame, range(seconds * RATE))
    clips.write(path, frames, rate=RATE, options={"preset": "ultrafast", "g": "50"})
    rows = (f"{time},https://site{time % 3}.example/{time}" for time in range(0, seconds, 20))
    path.with_suffix(".csv").write_text("\n".join(["time,url", *rows]))
    return {"timeline": path.with_suffix(".csv"), "offset": 0, "workers": 1}


def screened(folder, seconds):
    from salfast.screen import screen

    options = recording(folder / "a.mp4", seconds, scale=4)
    screen(folder / "a.mp4", folder / "out", **options)
    return options


def labelled(folder, count):
    from PIL import Image

    shape = {"name": "rect", "x": 80, "y": 60, "width": 700, "height": 500}
    regions = [{"shape_attributes": shape, "region_attributes": {"class": "image"}}]
    Image.fromarray(picture(0)).save(folder / "0.png", compress_level=1)
    for number in range(1, count):
        (folder / f"{number}.png").hardlink_to(folder / "0.png")
    labels = {n: {"filename": f"{n}.png", "regions": regions} for n in range(count)}
    (folder / "via.json").write_text(json.dumps(labels))
    return folder / "via.json"


@case("`salfast screen`, 1280×800", "s of video", 1, 30)
def screen_command(size, folder):
    recording(folder / "a.mp4", size)
    yield ["screen", "a.mp4", "--timeline", "a.csv", "--offset", 0, "--out", "out"]


@case("`screen.screen`, another blacklist", "s of video", 1, 30)
def screen_again(size, folder):
    from salfast.screen import screen

    options, barred = screened(folder, size), iter(["site0", "0.example"])
    yield lambda: screen(folder / "a.mp4", folder / "out", blacklist=next(barred), **options)


@case("`gain.multimedia_features`, 3 s each", "recordings", 1, 4)
def multimedia_features(size, folder):
    import polars as pl

    from salfast import gain

    recording(folder / "0.mp4", 3, scale=4)
    for number in range(1, size):
        for suffix in (".mp4", ".csv"):
            (folder / f"{number}{suffix}").hardlink_to(folder / f"0{suffix}")
    manifest = pl.DataFrame({"recording": [f"{n}.mp4" for n in range(size)], "offset": 0})
    yield lambda: gain.multimedia_features(folder, folder, manifest=manifest, workers=1)


@case("`salfast models sample`, a frame for each 6 s", "s of video", 6, 30)
def sample(size, folder):
    screened(folder, size)
    yield ["models", "sample", "out", "--out", "frames", "--count", size // 6]


@case("`salfast models check`", "frames", 1, 10)
def check(size, folder):
    yield ["models", "check", folder, labelled(folder, size)]


@case("`salfast models teach`", "images", 6, 40)
def teach(size, folder):
    from PIL import Image

    for number in range(size):
        (kind := folder / "examples" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture(number, 400, 300)).save(kind / f"{number}.jpg")
    yield ["models", "teach", "examples", "--out", "types.npz"]


@case("`salfast models list`", "run", 1, 1)
def listing(size, folder):
    yield ["models", "list"]


@case("`nets.LayoutNet`: predict, analyse", "frames", 1, 4)
def layout(size, folder):
    from salfast import nets

    net, rgb = nets.LayoutNet(), picture(0)
    yield lambda: [(net.predict(rgb).max(), net.analyse(rgb)) for _ in range(size)]


@case("`nets.ImageTypeNet`, `EmbeddingNet`", "images", 1, 10)
def image_types(size, folder):
    from salfast import nets

    types, embedding = nets.ImageTypeNet(), nets.EmbeddingNet()
    images = [picture(0, 400, 300)] * size
    yield lambda: (types.predict_proba(images), embedding.embed(images))


@case("`nets.PersonDetector`, `PoseNet`", "frames", 1, 4)
def pose(size, folder):
    from salfast import nets
    from salfast.nets.pose import Square

    detector, net, rgb = nets.PersonDetector(), nets.PoseNet(), picture(0)
    within = Square(640, 400, 600)
    yield lambda: [(detector.detect(rgb), net.estimate(rgb, within)) for _ in range(size)]


@case("`nets.SpeakerNet`", "s of sound", 10, 30)
def speakers(size, folder):
    import numpy as np

    from salfast import nets

    net = nets.SpeakerNet()
    sound = np.random.default_rng(2027).normal(0, 0.1, (size // 10, 160_000)).astype(np.float32)
    yield lambda: [net.speakers(part) for part in sound]
