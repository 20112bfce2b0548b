"""`export --format sqlite`: the JSON's tables, and every event with its place in the program."""

import json
import sqlite3

import pytest
from test_secrets import result_folder
from traces import MARKUP, event, launch, write_trace


@pytest.fixture
def tables(hotwarp):
    def export(*inputs):
        hotwarp("export", *inputs, "--format", "sqlite", "--output", "tables.sqlite")
        return lambda sql, *values: sqlite3.connect(hotwarp.folder / "tables.sqlite").execute(sql, values).fetchall()

    return export


def test_every_list_of_the_json_is_a_table_with_the_same_rows(hotwarp, tables, data):
    trace = data / "workloads/wide_mlp.hwtrace.zst"
    query, report = tables(trace), hotwarp.json("analyze", trace)
    lists = {name: rows for name, rows in report.items() if isinstance(rows, list) and name != "warnings"}
    assert {"lines", "operators", "loops", "kernels", "findings"} <= {name for name, rows in lists.items() if rows}
    for name, rows in lists.items():
        assert query(f'SELECT count(*) FROM "{name}"') == [(len(rows),)], name
    first = report["findings"][0]
    assert query("SELECT cause, source_line, evidence FROM findings")[0][:2] == (
        first["cause"],
        first["source"]["line"],
    )
    assert json.loads(query("SELECT evidence FROM findings")[0][0]) == first["evidence"]
    assert query("SELECT peak_bytes FROM memory") == [(report["memory"]["peak_bytes"],)]
    assert query("SELECT bytes FROM memory_lines") == [(line["bytes"],) for line in report["memory"]["lines"]]


def test_the_events_add_up_to_the_report(hotwarp, tables, data):
    trace = data / "workloads/wide_mlp.hwtrace.zst"
    query, report = tables(trace), hotwarp.json("analyze", trace)
    assert query("SELECT count(DISTINCT step) FROM events WHERE is_steady") == [(report["steady_state"]["steps"],)]
    hottest = report["kernels"][0]
    assert query("SELECT count(*), sum(duration_ns) FROM events WHERE name = ?", hottest["name"]) == [
        (hottest["launches"], hottest["total_duration_ns"])
    ]
    line = report["lines"][0]
    on_gpu = "SELECT sum(duration_ns) FROM events WHERE is_steady AND kind IN ('kernel', 'copy') AND "
    assert query(on_gpu + "line = ?", line["line"]) == [(pytest.approx(line["gpu_ns"], rel=0.01),)]
    products = sum(row["gpu_ns"] for row in report["operators"] if row["name"] == "aten::addmm")
    assert query(on_gpu + "operator = 'aten::addmm'") == [(pytest.approx(products, rel=0.01),)]


def test_every_column_is_described_and_names_stay_text(tables, tmp_path):
    name = MARKUP + "'); DROP TABLE events; --"
    query = tables(write_trace(tmp_path / "t.json", [event("user_annotation", name, 0, 200), *launch(name, 10, 50, 1)]))
    assert query("SELECT name, stage, duration_ns FROM events WHERE kind = 'kernel'") == [(name, name, 50_000)]
    for table, sql in query("SELECT name, sql FROM sqlite_schema"):
        assert all(line.partition(" -- ")[2] for line in sql.splitlines()[1:-1]), table


def test_percentiles_of_a_kernel(hotwarp, tmp_path):
    launches = [one for n in range(1, 101) for one in launch("k", 1000 * n, n, n)]
    kernel = hotwarp.json("analyze", write_trace(tmp_path / "t.json", launches))["kernels"][0]
    assert [kernel[name] for name in ("p90_ns", "p99_ns")] == pytest.approx([90_000, 99_000], abs=1000)


def test_it_replaces_only_an_earlier_export(hotwarp, tables, data, tmp_path):
    tables(data / "heat-slow.sqlite")
    assert tables(data / "heat-slow.ncu-repz")("SELECT count(*) FROM events") == [(0,)]
    mine = tmp_path / "mine.sqlite"
    sqlite3.connect(mine).execute("CREATE TABLE notes (text)")
    before = mine.read_bytes()
    hotwarp("export", data / "heat-slow.sqlite", "--format", "sqlite", "--output", mine, status=2)
    assert mine.read_bytes() == before


def test_a_folder_gives_the_findings_that_analyze_gives(hotwarp, tables, tmp_path):
    manifest = result_folder(tmp_path / "before", ["train"]) / "hotwarp.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"wall": {"tracing_ns_per_call": 4000}}))
    query, report = tables("before"), hotwarp.json("analyze", "before")
    assert query("SELECT untraced_span_ns FROM time") == [(report["time"]["untraced_span_ns"],)]
    assert query("SELECT cause, saving_ns FROM findings") == [(f["cause"], f["saving_ns"]) for f in report["findings"]]


def test_events_and_ranks_have_the_rank_that_their_files_name(tables, tmp_path):
    names = ["rank0.json", "rank1.json"]
    for number, name in enumerate(names):
        write_trace(tmp_path / name, launch(f"k{number}", 10, 50, 1))
    query = tables(*names)
    assert query("SELECT rank, name FROM events WHERE kind = 'kernel'") == [(0, "k0"), (1, "k1")]
    assert query("SELECT rank, file FROM ranks") == list(enumerate(names))
