"""Nsight Compute reports and Nsight Systems exports, whole and damaged. tests/data/README.md has the right answers."""

import gzip
import random
import sqlite3
import subprocess

import pytest


def totals(report):
    return {kernel["name"]: (kernel["launches"], kernel["total_duration_ns"]) for kernel in report["kernels"]}


@pytest.fixture
def decompressed(data):
    return subprocess.run(["zstd", "-dc", data / "heat-slow.ncu-repz"], capture_output=True, check=True).stdout


def test_a_report_gives_durations_figures_and_bounds(hotwarp, data):
    report = hotwarp.json("analyze", data / "heat-slow.ncu-repz")
    assert totals(report) == {"diffuse": (1, 429408), "add_sources": (1, 62304), "read_probes": (1, 2784)}
    diffuse, sources, probes = report["kernels"]
    assert (diffuse["registers_per_thread"], diffuse["shapes"][0]["grid"]) == (18, [128, 512, 1])
    assert diffuse["stage"] == "run/step/solve/diffusion"
    assert (sources["bound"], round(sources["avg_dram_pct"]), probes["bound"]) == ("memory", 87, "launch")
    assert report["environment"]["gpu"] == "NVIDIA H100 80GB HBM3"
    assert report["environment"]["settings"]["clock_control"] == "none"
    assert (report["time"]["basis"], report["time"]["idle_ns"]) == ("kernel_sum", None)


def test_counters_that_were_not_collected_are_null_and_named(hotwarp, data):
    kernel = hotwarp.json("analyze", data / "heat-basic.ncu-rep")["kernels"][0]
    assert kernel["l1_hit_pct"] is None
    assert "l1tex__t_sector_hit_rate.pct" in kernel["missing_metrics"]


def test_ranges_and_graphs_are_results_too(hotwarp, data):
    assert [ns for _, ns in totals(hotwarp.json("analyze", data / "range.ncu-repz")).values()] == [344448]
    graph = hotwarp.json("analyze", data / "graph.ncu-repz")
    assert sorted(ns for _, ns in totals(graph).values()) == [265824, 270080, 340608]


def test_an_export_gives_kernels_transfers_and_calls(hotwarp, data):
    report = hotwarp.json("analyze", data / "heat-slow.sqlite")
    assert totals(report) == {"diffuse": (16, 6831325), "add_sources": (8, 505123), "read_probes": (8, 12000)}
    assert {(t["direction"], t["memory"]): (t["count"], t["bytes"], t["total_ns"]) for t in report["transfers"]} == {
        ("host_to_device", "pageable"): (1, 65536, 6688),
        ("device_to_host", "pinned"): (8, 2048, 43552),
        ("fill", "device"): (4, 268435456, 84737),
    }
    assert hotwarp.json("analyze", data / "heat-slow.sqlite", "--range", "run")["time"]["span_ns"] == 7594093


def test_a_graph_traced_whole_is_gpu_time(hotwarp, data):
    report = hotwarp.json("analyze", data / "graph.sqlite", "--range", "run")
    assert [(graph["count"], graph["total_ns"]) for graph in report["graphs"]] == [(3, 64801)]
    assert (report["kernels"], report["time"]["gpu_busy_ns"]) == ([], 64801)
    assert "hotwarp profile" in report["next_command"]


def test_the_reader_is_chosen_by_content(hotwarp, data, tmp_path):
    expected = totals(hotwarp.json("analyze", data / "heat-slow.sqlite"))
    content = (data / "heat-slow.sqlite").read_bytes()
    (tmp_path / "50% odd?name#.csv").write_bytes(content)
    assert totals(hotwarp.json("analyze", "50% odd?name#.csv")) == expected
    assert totals(hotwarp.json("analyze", "-", stdin=gzip.compress(content))) == expected


def test_a_file_named_twice_counts_once(hotwarp, data):
    path = data / "heat-slow.sqlite"
    assert totals(hotwarp.json("analyze", path, path))["diffuse"] == (16, 6831325)


def test_a_report_cut_short_keeps_its_whole_launches(hotwarp, decompressed, tmp_path):
    (tmp_path / "cut.ncu-rep").write_bytes(decompressed[:-100_000])
    report = hotwarp.json("analyze", "cut.ncu-rep")
    assert totals(report) == {"diffuse": (1, 429408), "add_sources": (1, 62304)}
    assert "cut short" in report["warnings"][0]


def test_source_text_is_found_however_its_path_is_spelled(hotwarp, decompressed):
    stored = decompressed.replace(b"/tmp/hotwarp/heat/heat.cu", rb"\tmp\heat\\.\a\..\heat.cu")
    respelled = stored.replace(b"/tmp/hotwarp/heat\0", b"/tmp/./ab/../heat\0")
    ours, truth = (
        hotwarp.json("analyze", "-", stdin=one)["findings"][0]["source"] for one in (respelled, decompressed)
    )
    assert truth["text"] and ours == {**truth, "file": "/tmp/heat/heat.cu"}


def test_a_report_damaged_anywhere_never_crashes(hotwarp, decompressed, tmp_path):
    generator = random.Random(1)
    for _ in range(30):
        damaged = bytearray(decompressed)
        for _ in range(20):
            damaged[generator.randrange(4, 200_000)] = generator.randrange(256)
        (tmp_path / "damaged.ncu-rep").write_bytes(damaged)
        done = subprocess.run([hotwarp.binary, "analyze", tmp_path / "damaged.ncu-rep"], capture_output=True)
        assert done.returncode == 0 or (done.returncode == 2 and b"damaged.ncu-rep" in done.stderr)


@pytest.mark.parametrize(
    ("source", "length", "cause"),
    [("heat-slow.sqlite", 0, "empty"), ("heat-slow.sqlite", 5000, "damaged"), ("heat-basic.ncu-rep", 300, "cut short")],
)
def test_an_unusable_file_gets_its_name_the_cause_and_a_remedy(hotwarp, data, tmp_path, source, length, cause):
    (tmp_path / "broken").write_bytes((data / source).read_bytes()[:length])
    done = hotwarp("analyze", "broken", status=2)
    first, remedy = done.stderr.splitlines()
    assert first.startswith("hotwarp: broken: ") and cause in first and remedy.endswith(".")
    assert done.stdout == ""


def test_other_databases_are_refused(hotwarp, export, tmp_path):
    sqlite3.connect(tmp_path / "shop.db").execute("CREATE TABLE orders (id)").connection.close()
    assert "not an Nsight Systems export" in hotwarp("analyze", "shop.db", status=2).stderr
    export.range("work", 0, 10)
    assert "no CUDA activity" in hotwarp("analyze", export.save(tmp_path / "host.sqlite"), status=2).stderr


@pytest.mark.parametrize(("script", "status"), [('cp "$EXPORT" "$5"', 0), ('touch "$5"; echo too new; exit 1', 2)])
def test_an_nsys_report_goes_through_nsys(hotwarp, data, tmp_path, script, status):
    (tmp_path / "run.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report 1.\n")
    nsys = tmp_path / "nsys"
    nsys.write_text(f"#!/bin/sh\n{script}\n")
    nsys.chmod(0o755)
    env = {"NSYS_PATH": str(nsys), "EXPORT": str(data / "heat-slow.sqlite")}
    done = hotwarp("analyze", "run.nsys-rep", status=status, env=env)
    assert "diffuse" in done.stdout if status == 0 else "too new" in done.stderr and "nsys export" in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["nsys", "run.nsys-rep"]


def test_a_counter_without_a_value_is_not_zero(hotwarp):
    frames = b'[{"children": [{"name": "solve", "duration": 1}], "counters": {"residual": null, "iterations": 2}}]'
    assert hotwarp.json("analyze", "-", stdin=frames)["environment"]["settings"] == {"count.iterations": "2"}


def test_a_trace_cut_before_its_version_is_empty_rather_than_newer(hotwarp):
    assert hotwarp.json("analyze", "-", stdin=b"\x89hotwarp-trace\n")["kernels"] == []


def test_a_raw_nsys_stream_is_told_how_to_be_converted(hotwarp):
    stream = b"U3w[END]NVIDIA Nsight Systems Stream 2025.3.1.0!" + bytes(100)
    assert "QdstrmImporter" in hotwarp("analyze", "-", stdin=stream, status=2).stderr


def test_times_that_would_overflow_a_sum_are_refused(hotwarp, export, tmp_path):
    for _ in range(4000):
        export.kernel("k", 0, 29 * 24 * 3600 * 10**9)
    assert "damaged" in hotwarp("analyze", export.save(tmp_path / "trace.sqlite"), status=2).stderr
