from cases import case

#: Far fewer trees than by default. Time is in proportion to them.
FEW = {"trees": 20, "repeats": 1, "folds": 5, "permutations": 19, "workers": 1}


def vocabulary(rng, count):
    return ["".join(rng.choice([*"etaoinshrdlu"], n)) for n in rng.integers(2, 11, count)]


def pages(folder, count, words=1500):
    """Pages with a menu, and paragraphs of words with Zipf's frequencies."""
    import numpy as np

    rng = np.random.default_rng(2027)
    known = np.array(["the", "of", "and", "is", *vocabulary(rng, 5000)])
    menu = "<div><a href=x><span>Home</span></a></div>" * 100
    (folder / "pages").mkdir()
    files = [folder / "pages" / f"{number}.html" for number in range(count)]
    for file in files:
        lines = known[rng.zipf(1.2, (words // 25, 25)) % len(known)].tolist()
        body = "".join(f"<p>{' '.join(line).capitalize()}.</p>" for line in lines)
        file.write_text(f"<link rel=canonical href=https://site.example/{file.stem}>{menu}{body}")
    return files


def dictionary(folder, entries):
    import numpy as np

    rng = np.random.default_rng(2028)
    lines = ["%", *(f"{n}\tcategory{n}" for n in range(80)), "%"]
    for word in vocabulary(rng, entries):
        ending = rng.choice(["", "*", " of"], p=[0.6, 0.39, 0.01])
        lines.append("\t".join([word + ending, *map(str, rng.integers(0, 80, 3))]))
    (folder / "own.dic").write_text("\n".join(lines))
    return folder / "own.dic"


def log(rows, seed, sites):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(seed)
    event = rng.choice(["focus", "load", "mouse", "scroll"], rows, p=[0.02, 0.02, 0.7, 0.26])
    event[:2], page = "focus", rng.integers(0, sites * 4 // 3, rows).tolist()
    page[0] = 0
    urls = [
        f"https://site.example/{n}" if n < sites else f"https://www.bing.com/search?q=a+{n}"
        for n in page
    ]
    columns = {"time": 1.7e9 + rng.exponential(0.7, rows).cumsum().round(3), "event": event}
    columns |= {name: rng.integers(0, 800, rows) for name in ("x", "y", "scroll")}
    return pl.DataFrame(columns | {"url": urls, "tab": rng.integers(0, 3, rows)})


def study(folder, people, saved=True):
    """Each participant has a log of 2,000 events, and there are three pages for each."""
    folder = folder / "study"
    (folder / "logs").mkdir(parents=True)
    if saved:
        pages(folder, 3 * people, 500)
    scores = ["participant,pre,post,max"]
    for number in range(people):
        log(2000, number, 3 * people).write_csv(folder / "logs" / f"s{number}_browser.csv")
        scores.append(f"s{number},{number % 4},{number % 4 + number % 3 * 2},10")
    (folder / "scores.csv").write_text("\n".join(scores))
    return folder


def table(people, features):
    import numpy as np

    rng = np.random.default_rng(2029)
    pre = rng.integers(0, 5, people)
    return rng.normal(size=(people, features)), pre, pre + np.arange(people) % 3


@case("`io.read_browsing`, `focus_timeline`", "events", 10, 50_000)
def read_browsing(size, folder):
    from salfast import io

    log(size, 0, 300).write_csv(folder / "log.csv")
    yield lambda: io.focus_timeline(io.read_browsing(folder / "log.csv"))


@case("`gain.read_dictionary`", "entries", 5, 7000)
def read_dictionary(size, folder):
    from salfast import gain

    path = dictionary(folder, size)
    yield lambda: gain.read_dictionary(path)


@case("`gain.page_features`, with a dictionary", "pages", 1, 100)
def page_features(size, folder):
    from salfast import gain

    files, path = pages(folder, size), dictionary(folder, 7000)
    yield lambda: gain.page_features(files, path)


@case("`gain.page_features`, one page", "words", 50, 50_000)
def long_page(size, folder):
    from salfast import gain

    files = pages(folder, 1, size)
    yield lambda: gain.page_features(files)


@case("`gain.text_features`", "participants", 1, 25)
def text_features(size, folder):
    from salfast import gain

    made = study(folder, size)
    yield lambda: gain.text_features(made / "pages", made / "logs")


@case("`gain.behaviour_features`, with a blacklist of 600", "participants", 1, 25)
def behaviour_features(size, folder):
    from salfast import gain

    logs, barred = study(folder, size, saved=False) / "logs", [f"ad{n}.*/" for n in range(600)]
    yield lambda: gain.behaviour_features(logs, blacklist=barred)


@case("`gain.evaluate`, few forests, 100 features", "participants", 15, 113)
def evaluate(size, folder):
    from salfast import gain

    made = table(size, 100)
    yield lambda: gain.evaluate(*made, **FEW)


@case("`gain.compare`, few forests, two sets", "features", 2, 120)
def compare(size, folder):
    from salfast import gain

    features, *scores = table(113, size)
    yield lambda: gain.compare({"half": features[:, ::2], "all": features}, *scores, **FEW)


@case("`gain.GainModel`: save, load, predict", "participants", 1, 1000)
def model(size, folder):
    from salfast import gain

    fitted, new = gain.evaluate(*table(113, 100), **FEW).model, table(size, 100)[0]

    def work():
        fitted.save(folder / "model.npz")
        gain.GainModel.load(folder / "model.npz").predict(new)

    yield work


@case("`salfast gain check`", "participants", 1, 25)
def check(size, folder):
    yield ["gain", "check", study(folder, size)]


@case("`salfast gain`, few forests", "participants", 15, 25)
def fit(size, folder):
    options = (f"--{name}={value}" for name, value in FEW.items())
    yield ["gain", study(folder, size), "--out", "out", *options]


@case("`salfast gain predict`", "participants", 1, 25)
def predict(size, folder):
    from salfast import gain

    gain.analyse(study(folder / "old", 15, saved=False), folder / "out", **FEW)
    yield ["gain", "predict", "out", study(folder, size, saved=False)]
