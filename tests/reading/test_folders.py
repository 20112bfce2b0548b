"""Folders as inputs: with a manifest, and without."""

import json
import shutil

import pytest


def write_result(folder, data, files, schema="hotwarp.result/1"):
    folder.mkdir()
    for name in ("heat-slow.sqlite", "heat-fixed.sqlite"):
        shutil.copy(data / name, folder)
    (folder / "hotwarp.json").write_text(json.dumps({"schema": schema, "files": files, "warnings": ["It was hot."]}))
    return folder


def test_only_what_the_manifest_lists_for_one_repeat_is_read(hotwarp, data, tmp_path):
    files = [
        {"path": "heat-fixed.sqlite", "role": "timeline", "repeat": 2},
        {"path": "heat-slow.sqlite", "role": "timeline", "repeat": 1},
        {"path": "gone.log", "role": "log"},
        {"path": "gone.bin", "role": "a role of the future"},
    ]
    analysis = hotwarp.json("analyze", write_result(tmp_path / "result", data, files))
    assert (analysis["kernels"][0]["launches"], analysis["kernels"][0]["total_duration_ns"]) == (16, 6831325)
    assert "It was hot." in analysis["warnings"]


@pytest.mark.parametrize(
    ("files", "schema", "why"),
    [
        ([], "hotwarp.result/2", "newer"),
        ([], "hotwarp.result/1", "holds no capture"),
        ({"path": 1}, "hotwarp.result/1", "damaged"),
        ([{"path": "gone.sqlite", "role": "timeline"}], "hotwarp.result/1", "gone.sqlite"),
        ([{"path": "a/../../x.sqlite", "role": "timeline"}], "hotwarp.result/1", "outside its folder"),
        ([{"path": "/x.sqlite", "role": "report"}], "hotwarp.result/1", "outside its folder"),
    ],
)
def test_a_bad_manifest_is_refused(hotwarp, data, tmp_path, files, schema, why):
    assert why in hotwarp("analyze", write_result(tmp_path / "result", data, files, schema), status=2).stderr


def test_a_plain_folder_counts_each_capture_once(hotwarp, data, tmp_path):
    assert "holds no profile" in hotwarp("analyze", ".", status=2).stderr
    for name in ("heat-slow.sqlite", "heat-slow.ncu-repz", "heat-slow.raw.csv", "heat-slow.stats.txt"):
        shutil.copy(data / name, tmp_path)
    (tmp_path / "heat-slow.nsys-rep").write_text("NVIDIA Tegra Profiler Report")
    hotwarp("analyze", ".", "--output", ".")
    analysis = hotwarp.json("analyze", ".")
    assert [entry["path"] for entry in analysis["inputs"]] == ["./heat-slow.ncu-repz", "./heat-slow.sqlite"]
