"""The skill for coding agents, and the files for tools that keep a history of benchmarks."""

import json

import pytest
from conftest import ROOT


def test_the_skill_is_installed_and_an_edited_copy_is_kept(hotwarp, tmp_path):
    hotwarp("skill")
    copies = [tmp_path / folder / "skills/hotwarp/SKILL.md" for folder in (".claude", ".agents")]
    skill = (ROOT / "skills/hotwarp/SKILL.md").read_text()
    assert [copy.read_text() for copy in copies] == [skill, skill]
    copies[1].write_text("mine")
    assert "--overwrite" in hotwarp("skill", status=2).stderr and copies[1].read_text() == "mine"
    hotwarp("skill", "--overwrite")
    assert copies[1].read_text() == skill
    hotwarp("skill", "--user", env={"HOME": str(tmp_path / "home")})
    assert (tmp_path / "home/.claude/skills/hotwarp/SKILL.md").read_text() == skill


def test_a_comparison_gives_the_candidates_step_and_its_hot_kernels(hotwarp, data):
    sides = (data / "heat-fixed.sqlite", data / "heat-slow.sqlite", "--gate", 5)
    step_ns = hotwarp.json("compare", *sides, status=1)["end_to_end"]["candidate_ns"]
    github = json.loads(hotwarp("compare", *sides, "--format", "github-benchmark", status=1).stdout)
    assert {(entry["name"], entry["unit"]) for entry in github} == {
        ("step/add_sources", "ms"),
        ("step", "ms"),
        ("step/diffuse", "ms"),
    }
    assert github[0]["value"] == pytest.approx(step_ns / 1e6, rel=1e-4) and github[0]["extra"].startswith("Regressed")
    bencher = json.loads(hotwarp("compare", *sides, "--format", "bencher", status=1).stdout)
    assert bencher["step"] == {"latency": {"value": pytest.approx(step_ns, rel=1e-4)}}


def test_a_benchmark_gives_its_time_with_an_interval(hotwarp, tmp_path):
    printed = hotwarp("run", "--repeat", 4, "--output", "out", "--format", "bencher", "--", "true").stdout
    latency = json.loads(printed)["true"]["latency"]
    stored = json.loads((tmp_path / "out/benchmark.json").read_text())
    assert latency["value"] == pytest.approx(1e9 * stored["wall_time"], rel=1e-3)
    assert latency["lower_value"] <= latency["value"] <= latency["upper_value"]
