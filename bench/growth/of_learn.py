from cases import case
from of_kernels import generator, one_hot, paths


def ratings(rows):
    X = one_hot(rows, 0, 7 * (rows // 40 + 2), 7 * (rows // 40 + 2))
    return X, X @ generator().normal(size=X.shape[1])


def bags(count):
    rng = generator()
    return [rng.normal(size=(rng.integers(1, 14), 29)) for _ in range(count)], [0, 1] * (count // 2)


def distances(pairs):
    from scipy.spatial.distance import cdist

    points = generator().normal(size=(round(pairs**0.5), 5))
    return cdist(points, points).astype("float32")


def fitting(estimator, solver, usual):
    @case(f"`learn.{estimator}.fit`, {solver}", "rows", 20, usual)
    def prepare(size, folder):
        X, y = ratings(size)
        more = [generator().integers(0, size // 10, size)] * (estimator == "FMRanker")

        def work():
            from salfast import learn

            model = getattr(learn, estimator)(solver=solver, random_state=0)
            model.fit(X, y > y.mean() if estimator == "FMClassifier" else y, *more)

        yield work


fitting("FMRegressor", "als", 20_000)
fitting("FMRegressor", "sgd", 20_000)
fitting("FMClassifier", "mcmc", 10_000)
fitting("FMRanker", "adagrad", 20_000)


@case("`learn.FMClassifier`: `partial_fit`, `save`, `load`, `predict_proba`", "rows", 20, 100_000)
def online(size, folder):
    from salfast.learn import FMClassifier

    X, y = ratings(size)

    def work():
        FMClassifier(solver="adagrad").partial_fit(X, y > y.mean()).save(folder / "fm.npz")
        FMClassifier.load(folder / "fm.npz").predict_proba(X)

    yield work


@case("`learn.MILClassifier.fit`", "pairs of bags", 16, 160_000)
def fit_bags(size, folder):
    from salfast.learn import MILClassifier

    X, y = bags(round(size**0.5) // 2 * 2)
    yield lambda: MILClassifier().fit(X, y)


def applying(method):
    @case(f"`learn.MILClassifier.{method}`", "bags", 2, 1000)
    def prepare(size, folder):
        from salfast.learn import MILClassifier

        model, X = MILClassifier().fit(*bags(150)), bags(size)[0]
        yield lambda: getattr(model, method)(X)


applying("predict")
applying("key_instances")


@case("`learn.KMedoids.fit`", "pairs", 100, 4_000_000)
def medoids(size, folder):
    from salfast.learn import KMedoids

    matrix = distances(size)
    yield lambda: KMedoids(7, random_state=0).fit(matrix)


@case("`learn.cluster_quality`", "pairs", 100, 4_000_000)
def quality(size, folder):
    from salfast.learn import cluster_quality

    matrix = distances(size)
    labels = matrix[:7].argmin(axis=0)
    yield lambda: cluster_quality(matrix, labels)


@case("`learn.MarkovMixture.fit`", "sequences", 10, 1000)
def markov(size, folder):
    from salfast.learn import MarkovMixture

    sequences = [(steps % 3).cumsum() % 173 for steps in paths(size**2 // 2)[0]]
    yield lambda: MarkovMixture(random_state=0).fit(sequences)


@case("`learn.MarkovMixture.predict_proba`", "sequences", 10, 5000)
def markov_predict(size, folder):
    from salfast.learn import MarkovMixture

    model = MarkovMixture(4, random_state=0).fit(paths(50_000)[0])
    sequences = paths(size**2 // 2)[0]
    yield lambda: model.predict_proba(sequences)
