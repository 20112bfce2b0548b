"""Real output against schemas/. Users get open schemas; here they are closed, so that no field goes undescribed."""

import copy
import gzip
import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
SCHEMAS = {file.name.partition("-")[0]: json.loads(file.read_text()) for file in sorted(ROOT.glob("schemas/*.json"))}
CAPTURES = sorted(
    str(file.relative_to(DATA))
    for file in [*DATA.glob("*"), *DATA.glob("faults/*")]
    if file.suffix in (".sqlite", ".zst", ".gz", ".ncu-rep", ".ncu-repz", ".csv", ".txt")
)
SLOW, FIXED = (f"{DATA}/heat-{side}.sqlite,{DATA}/heat-{side}.ncu-repz" for side in ("slow", "fixed"))
CAUSES = re.findall(r'\{"(\w+)", Kind::', (ROOT / "src/result/cause.hpp").read_text())


def closed(schema):
    """The same, but refusing any field that it does not describe, and any cause that it does not list."""
    schema = copy.deepcopy(schema)
    definitions = schema["$defs"]
    for definition in [*definitions.values(), schema]:
        for base in definition.pop("allOf", []):
            base = definitions[base["$ref"].rpartition("/")[2]]
            definition["properties"] |= base["properties"]
            definition["required"] += base["required"]
        if "properties" in definition:
            definition["additionalProperties"] = False
    definitions.get("cause", {})["enum"] = CAUSES
    return schema


def check(document, kind):
    for schema in (SCHEMAS[kind], closed(SCHEMAS[kind])):
        Draft202012Validator(schema).validate(document)
    return document


@pytest.mark.parametrize("kind", SCHEMAS)
def test_schema_is_valid_and_describes_each_field(kind):
    schema = SCHEMAS[kind]
    Draft202012Validator.check_schema(schema)
    for definition in [schema, *schema["$defs"].values()]:
        assert all(part["description"] for part in [definition, *definition.get("properties", {}).values()])


@pytest.mark.parametrize("capture", CAPTURES)
def test_analysis_of_each_capture(hotwarp, capture):
    check(hotwarp.json("analyze", DATA / capture), "analysis")


def test_analysis_of_joined_files(hotwarp):
    files = [*SLOW.split(","), DATA / "sanitizer-overrun.log"]
    analysis = check(hotwarp.json("analyze", *files, "--range", "run", "--min-share", 0), "analysis")
    assert analysis["sanitizer"] and analysis["stages"] and analysis["kernels"][0]["roofline"]


def test_analysis_of_several_ranks(hotwarp, tmp_path):
    trace = json.loads(gzip.decompress((DATA / "mlp.json.gz").read_bytes()))
    kernel = next(event for event in trace["traceEvents"] if event.get("cat") == "kernel")
    kernel["name"] = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
    for rank in range(3):
        kernel["dur"] /= 2
        (tmp_path / f"{rank}.json").write_text(json.dumps(trace | {"distributedInfo": {"rank": rank}}))
    analysis = check(hotwarp.json("analyze", "0.json", "1.json", "2.json"), "analysis")
    assert analysis["straggler"] and analysis["ranks"][1]["time"]["communication"]


@pytest.mark.parametrize(
    ("arguments", "status", "filled"),
    [
        ([SLOW, FIXED, "--range", "run"], 0, "kernels"),
        ([FIXED, SLOW, "--gate", 5, "--gate-kernel", "diffuse", "--gate-stage", "solve"], 1, "gates"),
        ([SLOW, FIXED, SLOW], 0, "candidates"),
        ([SLOW, DATA / "mlp.json.gz"], 3, "parity"),
        ([SLOW, DATA / "mlp.json.gz", "--force"], 0, "stages"),
        ([DATA / "heat-basic.ncu-rep", DATA / "heat-fixed.ncu-repz"], 0, "kernels"),
        ([DATA / "faults.ncu-repz", "--kernel", "adjust_contrast", "--kernel", "swap_red_blue"], 0, "kernels"),
        ([DATA / "heat-slow.sqlite", "--range", "step", "--range", "run"], 0, "per_step"),
        ([DATA / "heat-slow.stats.txt"] * 2, 0, "api_calls"),
    ],
)
def test_comparison(hotwarp, arguments, status, filled):
    assert check(hotwarp.json("compare", *arguments, status=status), "comparison")[filled]


def test_comparison_of_a_paste(hotwarp):
    paste = (DATA / "heat-slow.stats.txt").read_bytes() * 3
    assert check(hotwarp.json("compare", "-", stdin=paste), "comparison")["progression"]


def test_benchmark(hotwarp):
    program = "echo throughput: 5 frames/s"
    run = hotwarp.json("run", "--repeat", 3, "--against", program, "--output", "out", "--", *program.split())
    assert check(run, "comparison")["end_to_end"]["interval_pct"]
    assert check(hotwarp.json("analyze", "out"), "analysis")["printed"]


def test_schema_takes_new_fields_but_no_changed_ones(hotwarp):
    analysis = hotwarp.json("analyze", DATA / "heat-slow.sqlite")
    validator = Draft202012Validator(SCHEMAS["analysis"])
    assert validator.is_valid(analysis | {"new": 1})
    for change in ({"schema": "hotwarp.analysis/2"}, {"bound": "luck"}, {"kernels": [{"name": "k"}]}, {"time": None}):
        assert not validator.is_valid(analysis | change)


def test_the_schema_lists_every_kind_of_notice_with_its_severity():
    kinds = re.findall(r'\{"(\w+)", Severity::k(\w+)\}', (ROOT / "src/model/notice.cpp").read_text())
    listed = re.findall(
        r"`(\w+)` \((\w+)\)", SCHEMAS["analysis"]["$defs"]["notice"]["properties"]["kind"]["description"]
    )
    assert {kind: severity.replace("_", "") for kind, severity in listed} == {k: s.lower() for k, s in kinds}


def test_the_smaller_documents(hotwarp, tmp_path):
    check(hotwarp.json("doctor"), "doctor")
    check(hotwarp.json("list", "--tree", ROOT), "list")
    check(json.loads((ROOT / "benchmarks/manifest.json").read_text()), "manifest")
    check(hotwarp.json("run", "--repeat", 2, "--", "echo", "step: 2 ms"), "benchmark")
    for capture in ("heat-basic.ncu-rep", "heat-slow.stats.txt"):
        check(hotwarp.json("metrics", DATA / capture), "metrics")
    for capture, status in (("absent", 2), ("heat-slow.sqlite", 0)):
        hotwarp("analyze", DATA / capture, "--output", "out", status=status, env={"HOTWARP_OUTCOME_FILE": "end.json"})
        check(json.loads((tmp_path / "end.json").read_text()), "outcome")
