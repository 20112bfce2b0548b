"""The package replaces only what hotwarp wrote, as the command does."""

from pathlib import Path

import hotwarp as hw
import pytest
from hotwarp import profile


def test_a_report_folder_keeps_the_users_files_and_loses_stale_charts(data):
    Path("logo.svg").write_text("mine")
    assert "roofline" in hw.analyze(data / "heat-slow.ncu-repz", output_dir=".").charts
    analysis = hw.analyze(data / "heat-slow.sqlite", output_dir=".")
    assert {*analysis.charts, "logo"} == {file.stem for file in Path().glob("*.svg")}
    assert not {"roofline", "logo"} & set(analysis.charts)
    Path("report.md").write_text("mine")
    with pytest.raises(hw.HotwarpError, match=r"report\.md"):
        hw.analyze(data / "heat-slow.sqlite", output_dir=".")
    with pytest.raises(hw.HotwarpError, match=r"logo\.svg"):
        analysis.charts["stages"].save("logo.svg")
    assert Path("report.md").read_text() == Path("logo.svg").read_text() == "mine"
    for chart in analysis.charts.values():
        chart.save("chart.svg")


@pytest.mark.parametrize("name", ["plot.png", "plot.svg", "plot.PDF", "plot.ps", "plot.eps"])
def test_a_plot_replaces_only_an_earlier_plot(name):
    stats = profile.run(lambda: None, 2)["stats"]
    stats.plot().savefig(name)  # As earlier releases wrote it.
    for _ in range(2):
        stats.plot(output_path=name)
    mine = b"a photograph"
    Path(name).write_bytes(mine)
    with pytest.raises(hw.HotwarpError, match=name):
        stats.plot(output_path=name)
    assert Path(name).read_bytes() == mine


def test_a_plot_in_a_format_without_a_mark_can_be_drawn_again():
    stats = profile.run(lambda: None, 2)["stats"]
    for _ in range(2):
        stats.plot(output_path="plot.jpg")


@pytest.mark.parametrize("name", ["benchmark.json", "timer_frames.json", "report/report.md"])
def test_a_worlds_own_files_cost_no_result(name):
    file = Path("out/scene", name)

    def step():
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")

    with pytest.warns(UserWarning, match=name):
        result = profile.run(step, 2, output_dir="out")
    assert file.read_text() == "mine" and profile.load_result(result["output_dir"])["num_frames"] == 2


def test_a_taken_name_is_refused_before_any_frame():
    Path("out/scene").mkdir(parents=True)
    Path("out/scene/benchmark.json").write_text("mine")
    with pytest.raises(hw.HotwarpError, match=r"benchmark\.json"):
        profile.run(lambda: 1 / 0, output_dir="out")
