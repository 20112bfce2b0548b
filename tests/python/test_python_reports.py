"""hotwarp.analyze and hotwarp.compare."""

import html
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import hotwarp as hw
import pytest


def files(data, side):
    return [data / f"heat-{side}.sqlite", data / f"heat-{side}.ncu-repz"]


def tables(report):
    return {name: getattr(report, name) for name in dir(report) if isinstance(getattr(report, name), hw.Table)}


def test_analysis_is_the_commands(hotwarp, data):
    analysis = hw.analyze(*files(data, "slow"), range="run", min_share=0)
    printed = hotwarp.json("analyze", *files(data, "slow"), "--range", "run", "--min-share", 0)
    assert analysis.data == printed
    assert analysis.bound == printed["bound"] and analysis.time["basis"] == "timeline"
    assert analysis.kernels["name"] == ["diffuse", "add_sources", "read_probes"]
    assert analysis.kernels[0]["total_duration_ns"] == 6831325
    assert len(analysis.kernels[1:]) == 2
    assert "diffuse" in str(analysis) and "diffuse" in analysis.markdown
    assert analysis.charts["roofline"]._repr_svg_().count("<svg") == 1
    assert pickle.loads(pickle.dumps(analysis)).data == printed


def test_every_table_shows_and_converts(data):
    slow, fixed = files(data, "slow"), files(data, "fixed")
    model = data / "workloads/wide_mlp.hwtrace.zst"
    comparisons = hw.compare(slow, fixed, gate_kernel=["diffuse", "probes"]), hw.compare(model, model)
    for report in (hw.analyze(slow), hw.analyze(model), *comparisons):
        lists = {name for name, rows in report.data.items() if rows and isinstance(rows, list)}
        assert {name for name in lists if isinstance(report[name][0], dict)} <= set(tables(report))
        for name, table in tables(report).items():
            frame = table.to_pandas()
            rows = (report["memory"] or {"lines": []})["lines"] if name == "memory" else report[name]
            assert len(frame) == len(rows) and list(frame.columns) == table.columns != []
            assert table._repr_html_().count("<tr>") == len(repr(table).splitlines()) - 1 == min(len(table), 20) + 1


def test_pandas_keeps_whole_numbers_and_absent_values():
    frame = hw.Table([{"ns": 7}, {"ns": None}], ["ns"]).to_pandas()
    assert frame["ns"].dtype == "Int64" and frame["ns"].isna().tolist() == [False, True]


def test_notebook_gets_the_whole_page_and_no_markup_from_names(data):
    analysis = hw.analyze(data / "mlp.json.gz")
    assert (
        html.unescape(re.fullmatch(r'<iframe [^<]*srcdoc="([^"]*)"></iframe>', analysis._repr_html_())[1])
        == analysis.html
    )
    assert "<img" not in hw.Table([{"name": "k<img src=x>"}], ["name"])._repr_html_()


def test_verdicts_raise_nothing(data):
    slow, fixed = files(data, "slow"), files(data, "fixed")
    better = hw.compare(slow, fixed, range="run", output_dir="out")
    assert better.verdict == "improved" and better.end_to_end["delta_pct"] < -70
    assert json.loads(Path("out/comparison.json").read_text()) == better.data
    assert hw.compare(fixed, slow, gate=0).verdict == "regressed"
    other = hw.compare(slow, data / "mlp.json.gz")
    assert (other.verdict, other.end_to_end) == ("not_comparable", None)
    assert hw.compare(slow, data / "mlp.json.gz", force=True).end_to_end
    assert hw.compare(slow, kernel=["diffuse", "add_sources"]).verdict == "improved"


def test_paths_and_names_stay_text(data):
    shutil.copy(data / "heat-slow.sqlite", "--odd, $name")
    assert hw.analyze("--odd, $name", kernel="-?diffuse").kernels["name"] == ["diffuse"]
    assert hw.compare("--odd, $name", "--odd, $name").verdict == "unchanged"
    with pytest.raises(ValueError, match="commas"):
        hw.compare(["--odd, $name", data / "heat-slow.ncu-repz"], "--odd, $name")


def test_errors_are_the_commands(monkeypatch):
    with pytest.raises(hw.HotwarpError, match=r"absent\.sqlite") as error:
        hw.analyze("absent.sqlite")
    assert error.value.status == 2
    monkeypatch.setenv("HOTWARP_BINARY", "nowhere")
    with pytest.raises(hw.HotwarpError, match="Check HOTWARP_BINARY"):
        hw.analyze("absent.sqlite")


def test_module_is_the_command_of_the_same_version():
    done = subprocess.run([sys.executable, "-m", "hotwarp", "--version"], capture_output=True, text=True, check=True)
    assert done.stdout.split()[-1] == hw.__version__


def test_import_needs_only_the_standard_library():
    subprocess.run([sys.executable, "-S", "-c", "import hotwarp, hotwarp.profile.nsight"], check=True)


def test_markdown_has_no_links_to_files(hotwarp, data):
    analysis = hw.analyze(files(data, "slow"), output_dir="out")
    assert analysis.markdown == hotwarp("analyze", *files(data, "slow"), "--format", "md").stdout
    assert "(roofline.svg)" in Path("out/report.md").read_text().removeprefix(analysis.markdown)


def test_an_error_is_whole_whatever_words_it_holds(hotwarp):
    name = "absent\nhotwarp: \nThe command to run:.sqlite"
    with pytest.raises(hw.HotwarpError) as error:
        hw.analyze(name)
    assert f"hotwarp: {error.value}\n" == hotwarp("analyze", name, status=2).stderr


def test_a_knob_given_as_a_string_is_not_split_into_letters():
    with pytest.raises(hw.HotwarpError, match="'two words' cannot be passed"):
        hw.try_switches(["true"], set={"MODE": "fast,two words"}, build="true")


def test_try_switches_gives_the_trials(monkeypatch):
    fakes, build = Path(__file__).parents[1] / "fakes", Path(os.environ["HOTWARP_BINARY"]).parent
    monkeypatch.setenv("PYTHONPATH", str(fakes))
    monkeypatch.setenv("FAKE_CUPTI", str(build / "tracer/testing/libcupti.so.13"))
    monkeypatch.setenv("LD_PRELOAD", os.environ["FAKE_CUPTI"])
    monkeypatch.setenv("FAKE_CLOCK", "1")
    program = "import sys, gpu\ngpu.start()\nfor _ in range(9): gpu.launch('k', int(sys.argv[1]) * 10**6); gpu.wait()"
    report = hw.try_switches([sys.executable, "-c", program, "{MS}"], set={"MS": [8, 4]}, budget=10)
    assert report.best["name"] == "MS=4" and len(report.trials) == 1
    assert "Best: MS=4" in repr(report) and list(report.charts) == ["trials"]


def test_events_have_their_step_line_and_operator(data):
    trace = data / "workloads/wide_mlp.hwtrace.zst"
    events, analysis = hw.events(trace), hw.analyze(trace)
    steady = events[(events.kind == "kernel") & (events.is_steady == 1)]
    assert steady.step.nunique() == analysis["steady_state"]["steps"] and str(events.bytes.dtype) == "Int64"
    assert steady.groupby("line").duration_ns.sum().idxmax() == analysis.lines[0]["line"]
    assert set(steady.operator.dropna()) >= set(analysis.operators[:5]["name"])
    assert hw.events(data / "heat-slow.ncu-repz").dtypes.equals(events.dtypes)
