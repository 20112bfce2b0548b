"""Jupyter and Colab notebooks."""

import json

import pytest

HEADER = "Time (%),Total Time (ns),Instances,Name\n"


def table(total_ns):
    return f"{HEADER}100.0,{total_ns},1,blur(float *)\n"


def ncu(pid, us):
    heading = f"[{pid}] app@127.0.0.1\n  k() (8, 1, 1)x(64, 1, 1), Context 1, Stream 7\n"
    return f"==PROF== Connected to process {pid} (app)\n{heading}    Section: S\n    Duration  us  {us}\n"


def stream(text, name="stdout"):
    return {"output_type": "stream", "name": name, "text": text}


def shown(**data):
    return {"output_type": "display_data", "data": {kind.replace("_", "/"): value for kind, value in data.items()}}


def cell(*outputs, source=""):
    return {"cell_type": "code", "source": source, "outputs": outputs}


def notebook(*cells, **first):
    return json.dumps({**first, "cells": cells, "nbformat": 4}).encode()


def kernel_ns(hotwarp, content, *args):
    return hotwarp.json("analyze", "-", *args, stdin=content)["time"]["kernel_ns"]


@pytest.mark.parametrize(
    "outputs",
    [
        [stream(table(900))],
        [stream(table(900).splitlines(keepends=True))],
        [stream(table(900)[:47]), stream("a warning\n", "stderr"), stream(table(900)[47:])],
        [stream("[1/8] [0%  ]\r[1/8] [100%]\r\x1b[1;32m" + table(900).replace("\n", "\x1b[0m\r\n"))],
        [shown(text_plain=table(900).strip().splitlines(keepends=True))],
        [shown(image_png="A" * 9_000_000, text_plain="<Figure>"), stream(table(900), "stderr")],
        [stream("\0\1\2" * 500 + "\n" + table(900)), shown(text_html='<table class="dataframe">', text_plain=table(7))],
    ],
    ids=["string", "list", "pieces", "terminal", "result", "image", "other output"],
)
def test_every_form_of_output(hotwarp, outputs):
    report = hotwarp.json("analyze", "-", stdin=notebook(cell(*outputs)))
    assert (report["time"]["kernel_ns"], report["warnings"]) == (900, [])


def test_a_real_output_reads_as_its_text_does(hotwarp, data):
    for name in ("heat-slow.txt", "heat-slow.stats.txt", "heat-slow.details.csv"):
        cells = [cell(stream((data / name).read_text())), cell(stream("1,2,3\n"))]
        content = notebook(*cells, metadata={"colab": {}, "widgets": "x" * 100_000})
        ours, truth = hotwarp.json("analyze", "-", stdin=content), hotwarp.json("analyze", data / name)
        assert (ours["kernels"], ours["warnings"]) == (truth["kernels"], truth["warnings"])


@pytest.mark.parametrize(("slow", "fast"), [(table(9000), table(2000)), (ncu(5, 9), ncu(6, 2))], ids=["nsys", "ncu"])
def test_cells_are_runs(hotwarp, slow, fast):
    content = notebook(cell(stream(slow)), cell(stream("compiled\n")), cell(stream(fast)))
    assert [kernel_ns(hotwarp, content, *run) for run in ([], ["--run", 1])] == [2000, 9000]
    assert ["holds 2 runs" in text for text in hotwarp.json("analyze", "-", stdin=content)["warnings"]] == [True]


def test_a_cell_names_its_program_and_other_tables_of_the_run_join_it(hotwarp):
    calls = "Time (%),Total Time (ns),Num Calls,Name\n100.0,50,1,cudaMalloc\n"
    first = cell(stream(table(900)), source=["!make\n", "!nsys profile --stats=true ./blur 3\n"])
    report = hotwarp.json("analyze", "-", stdin=notebook(first, cell(stream(calls))))
    assert (report["environment"]["program"], report["warnings"]) == (["./blur", "3"], [])
    assert (report["time"]["kernel_ns"], report["api_calls"][0]["name"]) == (900, "cudaMalloc")


def test_a_cell_that_failed_does_not_spoil_the_next(hotwarp):
    content = notebook(cell(stream("==ERROR== LaunchFailed\n")), cell(stream(ncu(5, 9))))
    assert hotwarp.json("analyze", "-", stdin=content)["warnings"] == []


def test_a_damaged_row_is_found_by_its_cell(hotwarp):
    content = notebook(cell(), cell(stream(table(900) + "0.0,12,3\n")))
    assert "line 3 of cell 2's output" in hotwarp.json("analyze", "-", stdin=content)["warnings"][0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (notebook(), "no cell of this notebook"),
        (notebook(cell(stream("{'loss': 1}\n")), {"cell_type": "markdown", "source": table(5)}), "no cell of this"),
        (notebook(cell(stream("==ERROR== ERR_NVGPUCTRPERM - no permission\n"))), "ERR_NVGPUCTRPERM"),
        (notebook(cell(stream(table(5))))[:-30], "JSON breaks"),
    ],
    ids=["empty", "no profile", "error", "cut"],
)
def test_refusals_name_their_cause(hotwarp, content, cause):
    assert cause in hotwarp("analyze", "-", stdin=content, status=2).stderr
