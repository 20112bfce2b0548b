"""What `analyze` prints and writes."""

import csv
import io
import json

from exports import MS

HOSTILE = '=cmd|<script>alert("x")</script>\x1b[2J*a*'


def test_the_default_report_fits_one_screen_and_leads_with_the_answer(hotwarp, data):
    lines = hotwarp(
        "analyze", data / "heat-slow.sqlite", data / "heat-slow.ncu-repz", "--range", "run"
    ).stdout.splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) <= 120
    assert lines[2].startswith("1. `diffuse`") and "heat.cu:2" in lines[3]


def test_detail_adds_the_evidence_and_the_capture(hotwarp, data):
    text = hotwarp("analyze", data / "heat-slow.sqlite", data / "heat-slow.ncu-repz", "--detail").stdout
    for part in ["memory_l2_theoretical_sectors_global_ideal", "Roofline", "--set full", "cudaLaunchKernel", "pinned"]:
        assert part in text


def test_output_writes_the_reports_and_no_drafts(hotwarp, data, tmp_path):
    printed = hotwarp.json("analyze", data / "heat-slow.sqlite", "--output", "new/out")
    folder = tmp_path / "new" / "out"
    assert json.loads((folder / "report.json").read_text()) == printed
    rows = list(csv.DictReader((folder / "kernels.csv").open()))
    assert (rows[0]["name"], rows[0]["total_duration_ns"], rows[0]["avg_sm_pct"]) == ("diffuse", "6831325", "")
    assert "| diffuse |" in (folder / "report.md").read_text()
    assert not list(folder.glob("*.tmp"))


def test_names_stay_text_in_every_format(hotwarp, export, tmp_path):
    export.range(HOSTILE, 0, MS)
    export.launch(HOSTILE, 0, MS, 2 * MS)
    path = export.save(tmp_path / "trace.sqlite")
    assert hotwarp.json("analyze", path)["stages"][0]["name"] == HOSTILE
    assert "\x1b" not in hotwarp("analyze", path, "--detail").stdout
    table = [line for line in hotwarp("analyze", path, "--format", "md").stdout.splitlines() if line.startswith("| =")]
    assert table and all("<script>" not in line and "=cmd\\|" in line for line in table)
    row = next(csv.DictReader(io.StringIO(hotwarp("analyze", path, "--format", "csv").stdout)))
    assert row["name"].startswith("'=cmd") and row["stage"] == "'" + HOSTILE
