import re
from xml.etree import ElementTree

import pytest

from bench import report, results
from bench.figures import OURS, Ratio, Sheet, added, interleaved, number_text, percentile, turns


def test_percentile_is_the_nearest_rank():
    assert percentile(range(200, 0, -1), 99) == 198
    assert percentile([3, 1, 2], 99) == 3
    assert percentile([3, 1, 2], 50) == 2


def test_added_cost_is_taken_within_each_round():
    samples = {"plain": [1, 10], "ours": [3, 13], "slow": [50]}
    assert added(samples, "plain") == {"ours": [2, 3], "slow": [49]}


def test_every_other_round_runs_backwards():
    assert "".join(turns("abc", 3)) == "abccbaabc"


def test_interleaved_work_gives_a_median_for_each_round():
    clock = iter(range(100))
    works = dict.fromkeys("ab", lambda: next(clock))
    assert interleaved(works, 2, 3) == {"a": [3, 9], "b": [2, 8]}


@pytest.mark.parametrize(
    ("value", "must", "aim", "verdict"),
    [
        (2.999, "≥ 3", "≥ 6", "missed"),
        (3, "≥ 3", "≥ 6", "met"),
        (6, "≥ 3", "≥ 6", "aim met"),
        (1, "< 1", "≤ 1/2", "missed"),
        (0.05, "≤ 1/10", "≤ 1/30", "met"),
        (0.03, "≤ 1/10", "≤ 1/30", "aim met"),
        (None, "< 2", "≤ 1", "missed"),
        (1.2, "", "≤ 1", ""),
    ],
)
def test_verdict(value, must, aim, verdict):
    assert Ratio("", value, must, aim).verdict() == verdict


def test_a_cost_below_zero_meets_no_target():
    sheet = Sheet()
    sheet.ratio("noise", -1, 5, "< 1")
    assert sheet.ratios[0].verdict() == "missed"


def test_numbers_have_three_digits():
    values = (176_449, 9.996, 0.03333, 0, -1.234)
    assert [number_text(x) for x in values] == ["176,000", "10.0", "0.0333", "0", "-1.23"]


def result(ours, commit):
    sheet = Sheet()
    rate = sheet.measure("Rate & more", "a second", {"peer": [10], OURS: ours}, "higher")
    sheet.ratio("Over the peer's", rate[OURS], rate["peer"], "≥ 4", "≥ 10")
    return results.Result(sheet, 1, 1, {"Kafka": "4", "tupletrail": commit})


def test_a_report_shows_the_latest_of_each_part_and_keeps_the_prose(tmp_path):
    file, page = tmp_path / "bench.json", tmp_path / "page.md"
    page.write_text(f"Before\n{report.BEGIN}\n{report.END}\nAfter\n")
    results.store(file, "first", result([1], "old"))
    results.store(file, "second", result([30], "old"))
    report.write(results.load(file), page)
    results.store(file, "first", result([90, 40, 50], "new"))
    report.write(results.load(file), page)

    text = page.read_text()
    assert text.startswith(f"Before\n{report.BEGIN}")
    assert text.endswith(f"{report.END}\nAfter\n")
    assert re.findall(r"Over the peer's \| (\S+) \| ≥ 4 \| ≥ 10 \| (\w+)", text) == [
        ("5.00", "met"),
        ("3.00", "missed"),
    ]
    assert "| tupletrail | 50.0 (40.0 to 90.0) |" in text
    assert "| Kafka | 4 |\n| tupletrail | new for `first` |\n" in text
    bars = ElementTree.parse(tmp_path / "page.svg").findall("{*}rect[@x]")
    assert int(bars[0].get("width")) == 5 * int(bars[1].get("width"))


def test_a_page_without_markers_is_left_alone(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Prose")
    with pytest.raises(report.ReportError, match="lacks the lines"):
        report.write({"part": result([1], "")}, page)
    assert page.read_text() == "Prose"
