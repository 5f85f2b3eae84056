"""The pages of `gcdafs report --html`, in a real browser."""

import importlib.util
import shutil

import pytest

from html_trees import RUNS, SIGN, SOURCES, SUM, add_runs, build, report
from skipping import require
from support import GCC, gcdafs, gcdafs_json

pytestmark = pytest.mark.unsanitized

ENTER, ESCAPE, LEFT = "\ue007", "\ue00c", "\ue012"


@pytest.fixture
def tree(tmp_path):
    return build(tmp_path / "tree", SOURCES, RUNS)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    require(shutil.which("chromedriver") and importlib.util.find_spec("selenium"), "Chromium and Selenium")
    from browser import chromium
    with chromium(tmp_path_factory.mktemp("chromium")) as started:
        yield started


def gutter(browser):
    """{line: the texts of change, mark, count, branches and labels}, for the lines in sight."""
    return {int(number): [cell.strip() for cell in cells]
            for number, *cells in browser.cells(".sheet .gutter")}


def names(browser):
    return browser.texts(".long-list .column-name")


def totals(browser):
    return browser.texts(".card small")


def stops(browser, keys):
    lines = []
    for key in keys:
        browser.press(key)
        lines.append(int(*browser.texts(".line[aria-current] .number")))
    return lines


def test_the_tree(tree, tmp_path, browser):
    browser.open(report(tree, tmp_path / "pages"))
    assert totals(browser) == ["13 of 17", "3 of 4", "5 of 6"]
    assert browser.cells(".long-list .row") == [
        ["lib", "71.4%10 / 14", "4", "66.7%2 / 3", "83.3%5 / 6"],
        ["deep", "55.6%5 / 9", "4", "50.0%1 / 2", "75.0%3 / 4"],
        ["sign.c", "55.6%5 / 9", "4", "50.0%1 / 2", "75.0%3 / 4"],
        ["sum.c", "100.0%5 / 5", "", "100.0%1 / 1", "100.0%2 / 2"],
        ["main.c", "100.0%3 / 3", "", "100.0%1 / 1", "–"],
    ]
    browser.click(".head button", "Lines")
    browser.click(".head button", "Lines")
    assert names(browser) == ["main.c", "lib", "sum.c", "deep", "sign.c"]
    browser.press("h")
    browser.click(".head button", "Executions")
    assert names(browser) == ["lib", "sum.c", "deep", "sign.c", "main.c"]
    browser.click(".row .column-missed:not([role=columnheader])")
    assert names(browser) == ["lib", "main.c"]

    browser.press("/SIGN")
    assert names(browser) == ["lib/deep", "sign.c"]
    browser.press(ENTER)
    assert browser.texts("#crumbs a") == ["Coverage", "lib", "deep", "sign.c"]
    browser.press("]")
    assert browser.driver.title == "lib/sum.c – Coverage"
    browser.press("u")
    assert (names(browser), totals(browser)[0]) == (["sum.c", "deep", "sign.c"], "10 of 14")
    browser.press("j", LEFT)
    assert names(browser) == ["sum.c", "deep"]
    browser.driver.back()
    browser.settle()
    assert browser.texts(".code") == [SUM]


def test_a_source_and_its_labels(tree, tmp_path, browser):
    browser.open(report(tree, tmp_path / "pages"), path="lib/deep/sign.c")
    assert browser.texts(".code") == [SIGN]
    assert {line: cells[1:] for line, cells in gutter(browser).items() if any(cells)} == {
        3: ["", "3", "", "3"], 5: ["", "3", "2/2", "3"], 6: ["", "1", "", "1"], 7: ["◐", "2", "1/2", "2"],
        8: ["✕", "0", "", ""], 9: ["", "2", "", "2"], **dict.fromkeys((12, 14, 15), ["✕", "0", "", ""])}
    assert browser.cells("#functions .item") == [["sign", "3"], ["never", "✕ 0"]]
    assert stops(browser, "nnnpjb") == [8, 12, 8, 12, 13, 7]
    assert browser.cells("#about li") == [["Branch 1", "✕ never"], ["Branch 2", "2"]]
    assert browser.script("""return [...CSS.highlights.get("comment")]
        .map(range => range.startContainer.data.slice(range.startOffset, range.endOffset))
    """) == SIGN.splitlines()[:2]

    browser.press("]")
    assert stops(browser, "mm") == [4, 5]
    assert browser.cells("#tests .item") == [["plus.large", "500"], ["plus.small", "3"]]
    browser.click("#tests .item", "small")
    assert gutter(browser)[5][2:] == ["3", "", "1"]
    browser.click(".sheet .gutter", "6")
    browser.driver.refresh()
    browser.settle()
    assert browser.texts("#about h2, #matches") == ["1 of 3", "Line 6"]


def test_the_filter_gives_what_the_option_does(tree, tmp_path, browser):
    def shown(**state):
        browser.open(tmp_path / "pages", path="lib/deep/sign.c", heat=1, **state)
        counts = {line: cells[:4] for line, cells in gutter(browser).items()}
        browser.click("#crumbs a")
        return counts, totals(browser), browser.cells(".long-list .row")

    for typed, glob in {"minus": "minus", " PLUS ": "plus*", "*.?arge": "plus.large"}.items():
        report(tree, tmp_path / "pages", "--label", glob)
        expected = shown()
        report(tree, tmp_path / "pages")
        assert shown(label=typed) == expected
    browser.press("lnothing")
    assert (totals(browser)[0], browser.texts("#matches")) == ("0 of 17", ["0 of 3"])
    browser.press(ESCAPE)
    assert totals(browser)[0] == "13 of 17"


def test_gained_and_lost(tree, tmp_path, browser):
    gcdafs("snapshot", tree, "before")
    add_runs(tree, {"huge": 2000, "small": 3}, "--fresh")
    browser.open(report(tree, tmp_path / "pages", "--baseline", tree / ".snapshots/before"))
    assert [row[-2:] for row in browser.cells(".long-list .row")] == 3 * [["▲ 1", "▼ 1"]] + 2 * [["", ""]]
    browser.click(".row a", "sign.c")
    assert {line: cells[0] for line, cells in gutter(browser).items() if cells[0]} == {6: "▼", 8: "▲"}
    assert stops(browser, "ccC") == [6, 8, 6]
    assert browser.texts("#about .lost") == ["▼ The baseline ran it."]


def test_conditions(compilers, tmp_path, browser):
    source = "int main(int argc, char **argv)\n{\n    if (argc > 1 && argc > 5)\n        return 1;\n}\n"
    tree = build(tmp_path / "tree", {"main.c": source}, {"one": 1}, compilers["gcc-16"],
                 ["-fcondition-coverage"])
    browser.open(report(tree, tmp_path / "pages"), path="main.c", line=3)
    assert totals(browser)[-1] == "1 of 4"
    assert [name for name, mark in browser.cells("#about li") if mark == "✓"] == ["Condition 2 false"]


def test_text_stays_text(tmp_path, browser):
    markup = "<script>document.title='x'</script><img src=x onerror=f()>&amp;\"'@DATA@"
    name = "<i>&#+%41 é\udcff/" + markup.replace("/", "") + ".c"
    source = f"\ufeff// {markup} \udce9\f\u202e 字\r\nint main(void)\r\n{{\r\n\treturn 0;\r\n}}"
    tree = build(tmp_path / "tree", {name: source}, {markup: 1, "__proto__": 1, "a\nb": 1})
    browser.open(report(tree, tmp_path / "pages"))
    assert names(browser) == name.replace("\udcff", "\\xff").split("/")
    browser.click(".row a", "script")
    assert browser.texts(".code") == [f"// {markup} \ufffd␌\ufffd 字\nint main(void)\n{{\n\treturn 0;\n}}\n"]
    assert stops(browser, "m") == [2]
    assert browser.texts("#tests .name") == [markup, "__proto__", "a\\x0ab"]
    browser.click("#tests .item")
    assert browser.texts("#tests .name") == [markup]
    assert browser.texts("body script, body img, #crumbs i") == []


def test_what_is_missing_is_named(tree, tmp_path, browser):
    (tree / "lib/sum.c").unlink()
    (tree / "main.c").write_text("// edited\n")
    pages = report(tree, tmp_path / "pages")
    browser.open(pages)
    assert sorted(browser.texts(".notice b")) == ["lib/sum.c", "main.c"]
    browser.click(".row a", "sum.c")
    assert "No such file" in browser.texts(".notice")[0] and gutter(browser)[5][2] == "503"

    for part in pages.glob("gcdafs-report/*.js"):
        if part.name not in (pages / "index.html").read_text():
            part.write_text("")
    browser.open(pages, path="main.c")
    assert "is missing or damaged" in browser.texts("[role=alert]")[0]


def test_a_patch(tree, tmp_path, browser):
    patch = "--- a/lib/deep/sign.c\n+++ b/lib/deep/sign.c\n@@ -8 +8 @@\n-        return 1;\n+        return 2;\n"
    browser.open(report(tree, tmp_path / "pages", "--diff", "-", input=patch), path="lib/deep/sign.c")
    assert "the patch" in browser.texts(".notice")[0] and totals(browser)[0] == "0 of 1"
    assert [line for line, cells in gutter(browser).items() if any(cells)] == [8]

    browser.open(report(tree, tmp_path / "pages", "--diff", "-", input=""))
    assert browser.texts(".empty") == ["No sources."]


def test_a_long_source_with_many_labels_draws_only_what_is_in_sight(tmp_path, browser):
    source = ("int main(int argc, char **argv)\n{\n" + "\n" * 20000
              + "    if (argc > 2)\n        return 1;\n}\n")
    tree = build(tmp_path / "tree", {"main.c": source}, {f"test{number}": 1 for number in range(200)})
    browser.open(report(tree, tmp_path / "pages"), path="main.c")
    assert stops(browser, "b") == [20003]
    assert browser.texts("#tests h2") == ["Run by 200 labels"] and len(browser.texts("#tests .item")) < 50
    assert len(gutter(browser)) < 100 and browser.texts(".code") == [source]
    # The text and its counts are laid out apart, and must meet.
    assert browser.script("""const row = document.querySelector(".line[aria-current]").getBoundingClientRect();
        const caret = document.caretRangeFromPoint(row.left + 400, row.top + row.height / 2);
        return caret.startContainer.data.slice(0, caret.startOffset).split("\\n").pop()
    """).startswith("    if (argc")


CONTRASTS = """
    const style = getComputedStyle(document.documentElement);
    const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
    const luminance = name => {
        pen.fillStyle = style.getPropertyValue("--" + name);
        pen.fillRect(0, 0, 1, 1);
        return [0.2126, 0.7152, 0.0722].reduce((sum, weight, i) =>
            sum + weight * ((pen.getImageData(0, 0, 1, 1).data[i] / 255 + 0.055) / 1.055) ** 2.4, 0.05);
    };
    return arguments[0].map(ink => arguments[1].map(paper => luminance(ink) / luminance(paper))).flat();
"""


def test_light_and_dark_are_both_readable(tree, tmp_path, browser):
    def contrasts():
        inks = "ink muted accent ran partial missed comment string keyword number".split()
        papers = "page paper shade accent-wash ran-wash partial-wash missed-wash".split()
        return browser.script(CONTRASTS, inks, papers)

    browser.prefer("dark")
    browser.open(report(tree, tmp_path / "pages"))
    assert min(contrasts()) >= 4.5
    browser.press("d")
    browser.open(tmp_path / "pages")
    assert max(contrasts()) <= 1 / 4.5


def test_samples_show_as_seconds(browser, tmp_path):
    program = GCC.build(tmp_path / "build", "primes/primes.c", flags=("-O1", "-g", "-pg"))
    for label, limit in (("large", 1_000_000), ("small", 100)):
        gcdafs("run", tmp_path / "prof", "--label", label, "--", program.path, limit, cwd=tmp_path)
    tables = gcdafs_json("show", tmp_path / "prof")["samples"]
    line, function = tables["lines"][0], tables["functions"][0]
    gcdafs("report", tmp_path / "prof", "--html", tmp_path / "pages")
    browser.open(tmp_path / "pages")
    assert browser.texts("[role=columnheader]") == ["Name", "Time"]
    assert totals(browser) == [f"of {tables['seconds']:.2f}s that were sampled"]
    browser.open(tmp_path / "pages", path="primes.c", line=line["line"])
    assert float(gutter(browser)[line["line"]][2].rstrip("s")) == pytest.approx(line["seconds"], abs=0.006)
    assert not browser.texts("main .missed")
    name, figure = browser.cells("#functions .item")[0]
    assert (name, figure.split(" · ")[0]) == ("is_prime", "1.00M")
    assert float(figure.split(" · ")[1].rstrip("s")) == pytest.approx(function["seconds"], abs=0.006)
    browser.open(tmp_path / "pages", path="primes.c", label="small")
    assert browser.cells("#functions .item")[0][1].startswith("98 · ")
