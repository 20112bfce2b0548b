"""The SVG files of --output."""

import json
import re
from xml.etree import ElementTree

import pytest
from traces import MARKUP, event, launch, write_trace

SYSTEMS = [
    {"name": "sim::Solver", "engine_aware": True, "strong_deps": ["sim::Matrix<a::B>"], "weak_deps": ["sim::Contact"]},
    {"name": "sim::Matrix<a::B>", "engine_aware": False, "strong_deps": []},
    {"name": "sim::Contact", "deps": ["sim::Solver", "sim::Contact"]},
]


def elements(path, tag):
    return list(ElementTree.parse(path).iter(f"{{http://www.w3.org/2000/svg}}{tag}"))


def tips(path):
    return [title.text for title in elements(path, "title")]


def texts(path):
    return [text.text for text in elements(path, "text")]


def timers(folder, solve_s, **record):
    def node(name, seconds, *children):
        return {"name": name, "duration": seconds, "count": 1, "parent": "", "children": children}

    frames = [node("", 0, node("Pipeline", s + 0.003, node("Solve", s), node("Detect", 0.002))) for s in solve_s]
    folder.mkdir()
    (folder / "timer_frames.json").write_text(json.dumps(frames))
    record = {"name": "cloth", "num_frames": len(frames), "wall_time": sum(solve_s) + 0.003 * len(frames), **record}
    (folder / "benchmark.json").write_text(json.dumps(record))
    return folder


def test_report_md_links_every_chart(hotwarp, data, tmp_path):
    hotwarp("analyze", data / "heat-slow.sqlite", data / "heat-slow.ncu-repz", "--range", "run", "--output", "out")
    out = tmp_path / "out"
    linked = set(re.findall(r"!\[.*\]\((.*)\)", (out / "report.md").read_text()))
    assert linked == {path.name for path in out.glob("*.svg")}
    assert linked == {"stages.svg", "stages-gpu.svg", "frames.svg", "frames-gpu.svg", "roofline.svg", "steps.svg"}
    assert "6.83 ms (92%) in run > step > solve > diffusion" in tips(out / "stages-gpu.svg")
    assert sum(tip.startswith("diffusion: 85") for tip in tips(out / "frames-gpu.svg")) == 8
    diffuse, add_sources = (float(dot.get("r")) for dot in elements(out / "roofline.svg", "circle"))
    assert (diffuse / add_sources) ** 2 == pytest.approx(6831325 / 505123, rel=0.05)


def test_timers_give_each_frame_a_bar(hotwarp, tmp_path):
    hotwarp("analyze", timers(tmp_path / "run", [0.01, 0.03]), "--output", "out")
    bars = {
        "Solve: 10 ms of 13 ms in frame 1",
        "Solve: 30 ms of 33 ms in frame 2",
        "(the rest): 1 ms of 33 ms in frame 2",
    }
    assert bars <= set(tips(tmp_path / "out" / "frames.svg"))


def test_many_frames_are_averaged_and_the_last_bar_may_have_fewer(hotwarp, tmp_path):
    hotwarp("analyze", timers(tmp_path / "run", [0.01, 0.03] * 100 + [0.05]), "--output", "out")
    bars = {"Solve: 20 ms of 23 ms, on average from frame 1 to frame 2", "Solve: 50 ms of 53 ms in frame 201"}
    assert bars <= set(tips(tmp_path / "out" / "frames.svg"))


def test_any_name_leaves_the_file_well_formed(hotwarp, tmp_path):
    name = MARKUP + "\x01\uffff"
    events = [one for at in (0, 100) for one in (event("user_annotation", name, at, 90), *launch(name, at, 50, at + 1))]
    hotwarp("analyze", write_trace(tmp_path / "t.json", events), "--output", "out")
    assert any(MARKUP in tip for tip in tips(tmp_path / "out" / "stages.svg"))
    assert tips(tmp_path / "out" / "frames.svg")


def test_a_long_name_is_cut_between_characters(hotwarp, tmp_path):
    events = [event("user_annotation", "\u6c42\u89e3" * 20, 0, 90), *launch("kernel", 0, 50, 1)]
    hotwarp("analyze", write_trace(tmp_path / "t.json", events), "--output", "out")
    assert "\u6c42\u89e3\u6c42\u89e3\u2026\u89e3\u6c42\u89e3\u6c42\u89e3" in texts(tmp_path / "out" / "stages.svg")


def test_a_long_caption_wraps_in_a_file(hotwarp, data, tmp_path):
    hotwarp("analyze", data / "heat-slow.ncu-repz", "--output", "out")
    assert "Tensor-core and integer work is not counted." in " ".join(texts(tmp_path / "out" / "roofline.svg"))


def test_markdown_does_not_turn_underscores_into_emphasis(hotwarp, tmp_path):
    events = [*launch("__scale__", 0, 50, 1), *launch("add__rows_", 100, 50, 2)]
    text = hotwarp("analyze", write_trace(tmp_path / "t.json", events), "--format", "md").stdout
    assert r"| \_\_scale\_\_ |" in text and r"| add__rows\_ |" in text


def test_a_waterfall_adds_up_and_counts_no_stage_twice(hotwarp, tmp_path):
    sides = timers(tmp_path / "a", [0.03] * 4), timers(tmp_path / "b", [0.01] * 4)
    hotwarp("compare", *sides, "--output", "out")
    assert "](waterfall-stages.svg)" in (tmp_path / "out" / "comparison.md").read_text()
    steps = tips(tmp_path / "out" / "waterfall-stages.svg")[1:]
    assert steps == ["Baseline: 132 ms", "Solve: \u221280 ms", "Candidate: 52 ms"]


def test_the_workspace_gives_a_graph_of_systems(hotwarp, tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "systems.json").write_text(json.dumps({"sim_systems": SYSTEMS}), "utf-8-sig")
    hotwarp("analyze", timers(tmp_path / "run", [0.01], workspace=str(tmp_path / "work")), "--output", "out")
    graph = tmp_path / "out" / "systems.svg"
    assert "](systems.svg)" in (tmp_path / "out" / "report.md").read_text()
    edges = {tip for tip in tips(graph) if re.search(" needs | can use ", tip)}
    assert edges == {"Solver needs Matrix<B>", "Solver can use Contact", "Contact needs Solver"}
    assert hotwarp("export", "--format", "systems", "work").stdout == graph.read_text()


@pytest.mark.parametrize("text", ["", '{"sim_systems": [', "[]", '{"sim_systems": [3]}', "[" * 100_000], ids=len)
def test_a_damaged_systems_file_is_named_and_costs_only_its_graph(hotwarp, tmp_path, text):
    (timers(tmp_path / "run", [0.01]) / "systems.json").write_text(text)
    assert "run/systems.json" in hotwarp("export", "--format", "systems", "run", status=2).stderr
    assert "run/systems.json" in hotwarp("analyze", "run", "--output", "out").stderr
    assert (tmp_path / "out" / "report.md").exists()
