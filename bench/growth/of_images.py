import os
from pathlib import Path

from cases import case
from of_classroom import KEPT, copy_of, visitor

WIDTH, CLASSES = 1496, 8


def vectors(count):
    """Row n is of the class n % CLASSES."""
    import numpy as np

    if not (path := Path(KEPT.name, f"{count}.npy")).exists():
        rng = np.random.default_rng(2027)
        rows = rng.random((count, WIDTH), np.float32)
        for number in range(CLASSES):
            rows[number::CLASSES] += 0.3 * rng.random(WIDTH, np.float32)
        np.save(path, rows)
    return np.load(path, "r")


def files(folder, count):
    from PIL import Image

    names = [f"{n % CLASSES}/{n}.jpg" for n in range(count)]
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if number < CLASSES:
            Image.new("RGB", (64, 48), (30 * number, 90, 90)).save(folder / name)
        else:
            os.link(folder / names[number % CLASSES], folder / name)
    return names


def indexed(count, folder):
    def make(root):
        from salfast.imagesearch import index

        names = files(root / "images", count)
        (root / "rows.txt").write_text("\n".join(names))
        own = {"vectors": vectors(count).filename, "rows": root / "rows.txt"}
        index(root / "images", root / "out", **own, workers=1)

    return copy_of(f"{count} images", make, folder)


def tasks(folder, count=4):
    rows = (f"{n},{'exploratory' if n % 2 else 'lookup'},Find it.,0/0.jpg" for n in range(count))
    (folder / "tasks.csv").write_text("\n".join(["task,kind,text,target", *rows]))
    return folder / "tasks.csv"


@case("`salfast images index`", "images", 4, 100)
def index(size, folder):
    from salfast.imagesearch import simulate

    simulate.write_images(folder / "images", size // 4, seed=2027)
    yield ["images", "index", "images", "--out=out"]


@case("`imagesearch.index` again, with a table of vectors", "images", 48, 300)
def index_again(size, folder):
    import polars as pl

    from salfast.imagesearch import index

    names = pl.Series("image", files(folder / "images", size))
    pl.DataFrame(vectors(size)).with_columns(names).write_csv(folder / "v.csv")
    yield lambda: index(folder / "images", folder / "out", vectors=folder / "v.csv")


@case("`imagesearch.Search.upload`", "megapixels", 1, 4)
def upload(size, folder):
    from PIL import Image

    from salfast.imagesearch import Search, index

    files(folder / "images", CLASSES)
    search, side = Search(index(folder / "images", folder / "out").folder), int(1000 * size**0.5)
    Image.radial_gradient("L").resize((side, side)).convert("RGBA").save(folder / "a.png")
    yield lambda: search.upload(folder / "a.png")


@case("`imagesearch.Index.from_vectors`", "vectors", 48, 10_000)
def from_vectors(size, folder):
    from salfast.imagesearch import Index

    rows = vectors(size)
    yield lambda: Index.from_vectors(rows)


@case("`imagesearch.Index`: rank, uncertain and results", "vectors", 48, 10_000)
def rank(size, folder):
    from salfast.imagesearch import Index

    def work():
        index.rank(yes, no)
        index.uncertain(model := index.fit(yes, no), 12), index.results(model, 20)

    index, yes, no = Index.from_vectors(vectors(size)), [0, 8, 16, 24], range(1, 8)
    yield work


def nearest(metric, usual):
    @case(f"`imagesearch.Index.nearest`, {metric}", "vectors", 48, usual)
    def prepare(size, folder):
        from salfast.imagesearch import Index

        index = Index.from_vectors(vectors(size))
        yield lambda: index.nearest(index.vectors[0], metric=metric)


for name, usual in {
    "cosine": 10_000,
    "cityblock": 10_000,
    "minkowski": 1000,
    "spearman": 1000,
}.items():
    nearest(name, usual)


@case("`imagesearch.Search`: opening, two rounds and the export", "images", 48, 1000)
def search(size, folder):
    from salfast.imagesearch import Search

    def work():
        found = Search(out, seed=2027).pick("0/0.jpg").start()
        for _ in range(2):
            found.mark(found.state.shown[0]).submit()
        found.export(folder / "found.zip")

    out = indexed(size, folder)
    yield work


@case("`salfast images compare --queries 1`", "images", 48, 1000)
def compare(size, folder):
    yield ["images", "compare", indexed(size, folder), "--queries=1"]


@case("`salfast images report`", "participants", 2, 6)
def report(size, folder):
    import random

    from salfast.imagesearch import Collection, Search, Study

    study, rng = Study(Collection(indexed(48, folder)), tasks(folder, 2)), random.Random(2027)
    for who in map(str, range(size)):
        while (step := study.step(who))["step"] != "done":
            if step["step"] == "questions":
                study.answer(who, step["trial"], {q: rng.randint(1, 5) for q in step["questions"]})
                continue
            found = Search(study.collection, id=step["search"])
            for name in found.state.shown[: rng.randrange(3)]:
                found.save(name)
            study.finish(who, step["trial"])
    yield ["images", "report", "out"]


PAINTED = "() => state && [...document.querySelectorAll('#grid img')].every((i) => i.complete)"


@case("The images page: first paint", "images", 48, 1000)
def first_paint(size, folder):
    def work():
        with page.context.browser.new_page() as fresh:  # with an empty cache
            fresh.goto(url)
            fresh.wait_for_function(PAINTED)

    with visitor("images", indexed(size, folder)) as (page, url):
        yield work


@case("The images page: a round", "images", 48, 1000)
def a_round(size, folder):
    def work():
        for key in ("Space", "g"):
            page.keyboard.press(key)
        page.evaluate("lastAction")
        page.wait_for_function(PAINTED)

    with visitor("images", indexed(size, folder)) as (page, url):
        page.goto(url)
        page.wait_for_function(PAINTED)
        work()
        yield work
