import collections
import io
import itertools
import shutil
import sqlite3
import urllib.error
import urllib.request
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect
from scipy import stats

from salfast.errors import InputError, OptionError
from salfast.imagesearch import Collection, Search, Study, analyse_study
from salfast.imagesearch.study import AFTER_TASK, Task, order
from salfast.learn import anova

from servers import visiting

HOSTILE = "=<b onclick=x>&'\".png"
TASKS = (
    "Tasks\nTask;Kind;Text;Target\nfind;Lookup;Find "
    "<this>.;bars\\03.jpg\nvariety;exploratory;Find charts.;\n"
)


def judge(search, kind="bars/"):
    for name in search.state.shown:
        if name.startswith(kind):
            search.mark(name)
    return search.submit()


def test_search_strategy_from_python(collection, pictures, tmp_path):
    search = Search(collection, seed=0).configure(to_label=8, results=10)
    assert (search.state.stage, len(search.state.shown)) == ("pre-focus", 24)
    first = search.upload(pictures / "images/bars/00.jpg").start().state.shown
    second = judge(search).state.shown
    assert len({*first, *second}) == 16
    assert search.state.stage == "focus-formulation"
    results = judge(search).results()
    assert results["image"][:10].str.starts_with("bars/").all()
    assert len(search.refine().state.shown) == 8
    assert search.undo().results().equals(results)

    search.save(HOSTILE).save(best := results["image"][0])
    again = Search(collection.folder.path, id=search.id)
    with zipfile.ZipFile(again.export(tmp_path / "a.zip")) as archive:
        assert archive.namelist() == ["scores.csv", f"images/{best}", f"images/{HOSTILE}"]
        assert archive.read(f"images/{best}") == (pictures / "images" / best).read_bytes()
        assert f"'{HOSTILE}" in pl.read_csv(archive.read("scores.csv"))["image"]
    assert again.restart().state.useful == [HOSTILE, best]


def test_assessed_results_stay_through_a_new_query(collection):
    search = Search(collection, "customised").pick("bars/00.jpg").start()
    search.mark(first := search.state.shown[0]).restart().pick("bars/00.jpg").start()
    assert search.state.assessed == [first]
    assert search.mark(first, False).state.assessed == []


def test_without_an_example_rounds_are_random_until_something_fits(collection):
    search = Search(collection, seed=1).start()
    assert search.submit().submit().state.stage == "focus-formulation"
    assert judge(search).state.stage == "post-focus"


def test_the_baselines(collection):
    goal = Search(collection, "goal")
    with pytest.raises(OptionError, match="example first"):
        goal.start()
    goal.pick("lines/00.jpg").start()
    for _ in range(3):
        judge(goal, "lines/")
    assert sum(name.startswith("lines/") for name in goal.state.shown) == 19
    customised = (
        Search(collection, "customised").pick("lines/00.jpg").start().configure(method="City block")
    )
    assert customised.results()["score"].is_sorted()
    for call in (
        goal.submit,
        goal.refine,
        customised.submit,
        lambda: goal.mark("../x"),
        lambda: goal.configure(results=101),
        lambda: goal.configure(stage="x"),
        Search(collection).undo,
    ):
        with pytest.raises(OptionError):
            call()
    with pytest.raises(InputError, match="the upload: not an image"):
        goal.upload(io.BytesIO(b"junk"))


def test_a_stored_index_and_search_open(out):
    shutil.copytree(Path(__file__).parents[1] / "samples/images-1", out)
    collection = Collection(out)
    assert collection.thumbnail("1.png").startswith(b"\xff\xd8")
    search = Search(collection, id=(out / "search.txt").read_text())
    assert search.start().state.shown == ["1.png", "2.png"]
    shutil.copy(out / "study.sqlite", out / "searches.sqlite")
    assert Study(collection).step("p1")["trial"] == 1
    assert analyse_study(out).trials.select("task", "found", "ease").rows() == [("find", 1, 4)]
    sqlite3.connect(out / "searches.sqlite").execute("PRAGMA user_version = 2").connection.close()
    with pytest.raises(InputError, match="format 2 needs a newer salfast"):
        Search(collection)


def test_tasks_as_people_type_them(collection):
    targets = ["D:\\Study\\Bars\\03.JPG", "lines/01", "images/bars/04.jpg"]
    tasks = pl.DataFrame({"task": list("abc"), "kind": "Look-up", "text": "x", "target": targets})
    found = [task.target for task in Study(collection, tasks).tasks]
    assert found == ["bars/03.jpg", "lines/01.jpg", "bars/04.jpg"]
    with pytest.raises(InputError, match="add its folder"):
        Study(collection, tasks.with_columns(target=pl.lit("03.jpg")))
    with pytest.raises(InputError, match="33 tasks are over the limit"):
        Study(collection, pl.concat([tasks] * 11))


def test_the_page_by_keyboard_through_a_restart(collection, pictures, browse):
    with visiting(browse, "images", collection.folder.path) as page:
        tiles = page.locator("#grid .picture")
        expect(tiles).to_have_count(24)
        page.set_input_files("#upload", pictures / "images/bars/00.jpg")
        expect(page.locator("#examples img")).to_have_count(1)
        page.keyboard.press("g")
        for round in (1, 2):
            expect(page.locator("#hint")).to_contain_text(f"Round {round}")
            for name in page.evaluate("state.shown"):
                if name.startswith("bars/"):
                    page.keyboard.press("Space")
                page.keyboard.press("ArrowRight")
            page.keyboard.press("g")
        expect(page.locator("#hint")).to_contain_text("20 results")
        assert page.evaluate("state.shown")[0].startswith("bars/")
        for key in ("s", "ArrowRight", "s", "u", "v"):
            page.keyboard.press(key)
        page.wait_for_function("() => $('large').naturalWidth == 240")
        page.keyboard.press("Escape")
        page.evaluate("name => act(() => send('save', name))()", HOSTILE)
        expect(page.locator("#useful img").last).to_have_attribute("alt", HOSTILE)
        page.wait_for_function(
            "() => [...document.querySelectorAll('.tile img')].every(i => i.naturalWidth)"
        )
        with page.expect_download() as download:
            page.click("#export")
        assert len(zipfile.ZipFile(download.value.path()).namelist()) == 3
        shown = page.evaluate("state.shown")
        for route in ("thumbnail?name=../salfast.json&", "large?name=/etc/hostname&"):
            with pytest.raises(urllib.error.HTTPError, match="400"):
                urllib.request.urlopen(page.url.replace("/?", f"/{route}"))
    with visiting(browse, "images", collection.folder.path) as page:
        expect(page.locator("#saved")).to_have_text("Useful (2)")
        assert page.evaluate("state.shown") == shown
        page.select_option("#system", "customised")
        expect(page.locator("#method")).to_be_visible()
        page.locator("#grid .picture").first.click()
        page.select_option("#method", "cosine")
        page.click("#start")
        expect(page.locator("#hint")).to_contain_text("20 results")


def test_a_participant_in_the_browser(collection, tmp_path, browse):
    (tmp_path / "tasks.csv").write_text(TASKS)
    with visiting(
        browse, "images", collection.folder.path, "--study", tmp_path / "tasks.csv"
    ) as page:
        page.fill("#participant", "P1")
        page.keyboard.press("Enter")
        expect(page.locator("#text")).to_have_text("Task 1 of 6\nFind <this>.")
        page.locator("#grid .picture").first.click()
        expect(page.locator("#examples img")).to_have_count(1)
        page.reload()
        expect(page.locator("#examples img")).to_have_count(1)
        page.click("#finish")
        expect(page.locator("fieldset")).to_have_count(7)
        for item in AFTER_TASK:
            page.check(f"[name={item}][value='4']")
        page.click("text=Go on")
        expect(page.locator("#text")).to_contain_text("Task 2 of 6")
    assert analyse_study(collection.folder.path).trials.select("system", "ease").rows() == [
        ("strategy", 4)
    ]


def test_orders_are_balanced():
    tasks = [Task(name, "exploratory", "", None) for name in "ab"]
    orders = [order(number, tasks) for number in range(6)]
    assert all(len(set(trials)) == 6 for trials in orders)
    for place in range(6):
        assert len({trials[place] for trials in orders}) == 6
    follows = collections.Counter(
        (a[0], b[0]) for trials in orders for a, b in itertools.pairwise(trials[::2])
    )
    assert list(follows.values()) == [2] * 6


def test_a_simulated_study(collection, tmp_path, browse):
    name = "=<img src=x>$^$[bold]"
    (tmp_path / "tasks.csv").write_text(TASKS.replace("variety", name))
    study, rng = Study(collection, tmp_path / "tasks.csv"), np.random.default_rng(0)
    for who in ("a", "b", "c", "=secret"):
        while (step := study.step(who))["step"] != "done" and (who in "abc" or step["trial"] < 1):
            if step["step"] == "questions":
                study.answer(
                    who,
                    step["trial"],
                    {item: int(rng.integers(1, 6)) for item in step["questions"]},
                )
                continue
            search = Search(collection, id=step["search"]).pick("bars/00.jpg").start()
            while search.state.stage != "post-focus":
                search.submit()
            for image in search.state.shown[: rng.integers(1, 3) + 6 * (step["system"] == "goal")]:
                search.save(image)
            study.finish(who, step["trial"])
            assert not study.is_open(search.id)
    found = analyse_study(collection.folder.path)
    assert len(found.trials) == 19
    cells = (
        found.trials.filter(pl.col("participant") < 4, kind="lookup")
        .group_by("system")
        .agg("useful")["useful"]
    )
    tests = found.tests.filter(kind="lookup", measure="useful")
    assert tests.filter(test="one-way")["f"][0] == pytest.approx(stats.f_oneway(*cells).statistic)
    assert tests["p"].max() < 0.05
    events = pl.read_csv(collection.folder.path / "events.csv")
    assert set(events["stage"]) == {"pre-focus", "focus-formulation", "post-focus"}
    assert (events["action"] == "save").sum() == found.trials["useful"].sum()
    text = browse(found.report).inner_text("body")
    assert "in no test: participant 4" in text and "secret" not in text
    assert name in text and set(events["task"]) == {"find", f"'{name}"}
    (tmp_path / "tasks.csv").write_text(TASKS.replace("charts", "maps"))
    with pytest.raises(InputError, match="has begun"):
        Study(collection, tmp_path / "tasks.csv")
    (tmp_path / "tasks.csv").write_text(TASKS.replace("03.jpg", "99.jpg"))
    with pytest.raises(InputError, match=r"row 3: .* is not in the index"):
        Study(collection, tmp_path / "tasks.csv")


def test_repeated_measures_against_a_linear_model():
    values = np.random.default_rng(0).normal(size=(9, 3)) * [1, 1, 3] + [0, 1, 2]
    people, conditions = np.kron(np.eye(9), np.ones((3, 1))), np.tile(np.eye(3), (9, 1))
    small, full = (
        ((values.ravel() - x @ np.linalg.lstsq(x, values.ravel())[0]) ** 2).sum()
        for x in (people, np.c_[people, conditions])
    )
    contrasts = np.array([[1, -1, 0] / np.sqrt(2), [1, 1, -2] / np.sqrt(6)])
    roots = np.linalg.eigvalsh(contrasts @ np.cov(values.T) @ contrasts.T)
    epsilon, f = roots.sum() ** 2 / (2 * (roots**2).sum()), (small - full) / 2 / (full / 16)
    test, pairs = anova.repeated_measures(values, list("abc"))
    assert test == pytest.approx(
        (f, 2 * epsilon, 16 * epsilon, stats.f.sf(f, 2 * epsilon, 16 * epsilon))
    )
    plain = [
        stats.ttest_rel(*values.T[[i, j]]).pvalue for i, j in itertools.combinations(range(3), 2)
    ]
    assert min(pair.p for pair in pairs) == pytest.approx(3 * min(plain))
