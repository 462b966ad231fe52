from cases import case


def generator():
    import numpy as np

    return np.random.default_rng(5113)


def pictures(*shape):
    """Flat panels beside noise."""
    found = generator().integers(0, 256, shape, "uint8")
    found[:, :, : shape[2] // 2] = found[:, :1, :1]
    return found


def paths(pairs, pages=173):
    """Enough of uneven lengths for so many pairs, their dwells, and a table of costs."""
    rng = generator()
    lengths = rng.geometric(1 / 37, round((2 * pairs) ** 0.5) + 1)
    places = rng.random(pages)
    return (
        [rng.integers(0, pages, length) for length in lengths],
        [rng.exponential(20, length) for length in lengths],
        abs(places[:, None] - places),
    )


def series(pairs):
    rng = generator()
    return [rng.normal(size=(len(path) + 20, 3)) for path in paths(pairs)[0]]


def one_hot(rows, first, columns, total):
    from scipy import sparse

    rng = generator()
    indices = first + rng.integers(0, columns // 7, (rows, 7)) + range(0, columns, columns // 7)
    starts = range(0, 7 * rows + 1, 7)
    return sparse.csr_array((rng.random(7 * rows), indices.ravel(), starts), (rows, total))


def machine(columns):
    return 0.1, generator().normal(size=columns), generator().normal(size=(columns, 11))


def kernel(name, unit, tiny, usual, arguments, **options):
    @case(f"`kernels.{name}`", unit, tiny, usual)
    def prepare(size, folder):
        given = arguments(size)

        def work():
            from salfast import kernels

            getattr(kernels, name)(*given, **options)

        yield work


for name in ("frame_difference", "changed_pixels", "cooccurrence"):
    kernel(name, "frames", 2, 50, lambda n: [pictures(n, 769, 1367)])
kernel("hsv_histogram", "frames", 1, 20, lambda n: [pictures(n, 769, 1367, 3)])
kernel("compare_frames", "rows", 1, 769, lambda n: pictures(2, n, 1367))
kernel("texture_statistics", "tables", 1, 3000, lambda n: [pictures(n, 24, 24)])
for name in ("dtw_matrix", "hausdorff_matrix"):
    kernel(name, "pairs", 3, 100_000, lambda n: [series(n)])
kernel("nearest_neighbours", "pairs", 30, 100_000, lambda n: [series(n)], k=5, window=9)
kernel("edit_matrix", "pairs", 3, 300_000, lambda n: [(p := paths(n))[0], None, p[2]])
kernel("delta_matrix", "pairs", 3, 300_000, paths)
kernel("dtw_path", "cells", 9, 4_000_000, lambda n: generator().random((2, round(n**0.5), 3)))
kernel("fm_score", "rows", 1, 300_000, lambda n: [one_hot(n, 0, 70_000, 70_000), *machine(70_000)])
kernel(
    "fm_rank",
    "candidates for 500 contexts",
    1,
    20_000,
    lambda n: [one_hot(500, 0, 700, 7700), one_hot(n, 700, 7000, 7700), *machine(7700)],
)


@case("`kernels.FMCandidates.rank`", "candidates", 1, 50_000)
def rank(size, folder):
    from salfast import kernels

    items = kernels.FMCandidates(one_hot(size, 700, 7000, 7700), *machine(7700))
    context = one_hot(1, 0, 700, 7700)
    yield lambda: items.rank(context)


@case("`kernels.dtw_matrix`, with a cost function", "pairs", 3, 3000)
def own_cost(size, folder):
    from salfast import kernels

    def cost(a, b):
        return abs(a[0] - b[0]) + abs(a[1] - b[2])

    xs = series(size)
    yield lambda: kernels.dtw_matrix(xs, cost=cost)


@case("`salfast distances`", "pairs", 3, 2_000_000)
def distances(size, folder):
    import numpy as np
    import polars as pl

    pages, dwells, cost = paths(size)
    names = np.repeat(range(len(pages)), list(map(len, pages)))
    table = {"session": names, "page": np.concatenate(pages), "dwell": np.concatenate(dwells)}
    pl.DataFrame(table).write_csv(folder / "paths.csv")
    columns = {str(page): column for page, column in enumerate(cost)}
    pl.DataFrame({"page": list(columns)} | columns).write_csv(folder / "cost.csv")
    yield "distances paths.csv --out out --measure delta --cost cost.csv".split()
