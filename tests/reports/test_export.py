"""Timelines for Perfetto."""

import gzip
import json
import random
from collections import defaultdict
from decimal import Decimal

from hwtrace import Trace
from traces import MARKUP, event, launch, write_trace


def read(text, *categories):
    events = json.loads(text, parse_float=Decimal)["traceEvents"]
    return [one for one in events if one["ph"] == "X" and (one["cat"] in categories or not categories)]


def test_every_event_and_nanosecond_survives(hotwarp, data):
    text = hotwarp("export", data / "heat-slow.sqlite").stdout
    diffuse = [kernel for kernel in read(text, "kernel") if kernel["name"] == "diffuse"]
    assert (len(diffuse), 1000 * sum(kernel["dur"] for kernel in diffuse)) == (16, 6831325)
    assert diffuse[0]["args"]["registers"] == 18
    assert [len(read(text, kind)) for kind in ("call", "transfer", "stage")] == [108, 13, 42]
    calls = {call["bind_id"]: call["name"] for call in read(text, "call") if call.get("flow_out")}
    assert {calls[kernel["bind_id"]] for kernel in diffuse} == {"cudaLaunchKernel"}


def test_a_range_and_a_compressed_file(hotwarp, data, tmp_path):
    hotwarp("export", data / "heat-slow.sqlite", "--range", "probe", "--output", "new/trace.json.gz")
    text = gzip.decompress((tmp_path / "new" / "trace.json.gz").read_bytes())
    assert [kernel["name"] for kernel in read(text, "kernel")] == ["read_probes"] * 8


def test_events_of_one_row_nest_or_lie_apart(hotwarp, tmp_path):
    dice, events = random.Random(1), []
    for number in range(1, 300):
        events.append(event("user_annotation", MARKUP, dice.randrange(3000), dice.randrange(1, 200)))
        events += launch("overlapping", 10 * number, dice.randrange(1, 50), number)
    text = hotwarp("export", write_trace(tmp_path / "t.json", events)).stdout
    assert [stage["name"] for stage in read(text, "stage")] == [MARKUP] * 299
    rows = defaultdict(list)
    for one in read(text):
        start, end, ends = one["ts"], one["ts"] + one["dur"], rows[one["tid"]]
        assert all(other <= start or (end <= other and one["cat"] == "stage") for other in ends)
        ends.append(end)


def test_a_stretch_after_the_profiler_stops_is_not_called_start_up(hotwarp):
    trace = Trace()
    for _ in range(2):
        trace.start_profiler()
        trace.launch("sweep", 10_000, 5000)
        trace.stop_profiler()
        trace.now += 10**9
    text = hotwarp("export", trace.save(hotwarp.folder / "run.hwtrace")).stdout
    assert {one["name"] for one in read(text, "overhead") if one["dur"] > 900_000} == {"not traced"}


def test_refusals(hotwarp, data, tmp_path):
    assert "no timeline" in hotwarp("export", data / "heat-slow.ncu-repz", status=2).stderr
    assert "no range" in hotwarp("export", data / "heat-slow.sqlite", "--range", "nope", status=2).stderr
    assert "cannot write" in hotwarp("export", data / "heat-slow.sqlite", "--output", tmp_path, status=2).stderr
    trace = write_trace(tmp_path / "t.json", launch("kernel", 0, 10, 1))
    before = trace.read_text()
    assert "is an input" in hotwarp("export", trace, "--output", "./t.json", status=2).stderr
    assert trace.read_text() == before
