"""`hotwarp analyze` and `hotwarp compare`, and the reports that they return."""

from __future__ import annotations

import html
import json
import os
import re
import sqlite3
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar, Union

from ._command import StrPath, flags, run_command
from ._display import Chart, Markdown
from ._install import HotwarpError
from ._table import Table, import_pandas

if TYPE_CHECKING:
    import pandas

Run = Union[StrPath, Sequence[StrPath]]  # A file, a result folder, or the files of one run.
Names = Union[str, Sequence[str], None]
Verdict = Literal["improved", "unchanged", "regressed", "inconclusive", "not_comparable"]

_CHANGE = "baseline_ns candidate_ns delta_ns delta_pct"
_COST = "gpu_ns host_ns wait_ns launches"
_CHART_LINK = re.compile(r"^!\[.*\]\(([\w-]+)\.svg\)$", re.MULTILINE)


class Rows:
    """Gives the document's list of the same name as a Table."""

    def __init__(self, main_columns: str) -> None:
        self._main_columns = main_columns.split()

    def __set_name__(self, owner: type[Report], name: str) -> None:
        self._name = name

    def __get__(self, report: Report | None, owner: type[Report]) -> Table:
        return Table(report[self._name] if report else [], self._main_columns)


class Report:
    """All that one run of the command wrote. `report["name"]` is a field of its JSON, which schemas/ describes."""

    _STEM: ClassVar[str]
    _SCHEMA: ClassVar[str]

    def __init__(self, folder: Path, text: str, markdown: str | None = None) -> None:
        self.data: dict[str, Any] = json.loads((folder / f"{self._STEM}.json").read_bytes())
        if self.data["schema"] != self._SCHEMA:
            raise HotwarpError(
                f"the binary writes {self.data['schema']}, and this package reads {self._SCHEMA}\n"
                "Unset HOTWARP_BINARY, or install the package of the same version."
            )
        self.text = text
        written = (folder / f"{self._STEM}.md").read_text("utf-8", "replace")
        self.markdown = Markdown(markdown or written)
        self.html = (folder / f"{self._STEM}.html").read_text("utf-8", "replace")
        charts = sorted(_CHART_LINK.findall(written))  # The folder may hold other pictures too.
        self.charts = {name: Chart((folder / f"{name}.svg").read_text("utf-8", "replace")) for name in charts}
        self.warnings: list[str] = self.data["warnings"]

    def __getitem__(self, field: str) -> Any:
        return self.data[field]

    def __repr__(self) -> str:
        return self.text.rstrip()

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        return (
            f'<iframe title="hotwarp {self._STEM}" sandbox="allow-scripts" style="width:100%;height:640px;border:0" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )


class Analysis(Report):
    """A hotwarp.analysis/1 document. It prints as the one-screen report, and shows as the HTML one in Jupyter."""

    _STEM = "report"
    _SCHEMA = "hotwarp.analysis/1"

    findings = Rows("cause kernel stage saving_ns saving_pct basis")
    plan = Rows("cause kernel saving_ns remaining_ns bound")
    set_aside = Rows("kernel cause reason")
    kernels = Rows("short_name launches total_duration_ns bound avg_sm_pct avg_occupancy_pct")
    graphs = Rows("name count total_ns median_ns")
    stages = Rows("path calls host_ns gpu_ns median_ns")
    transfers = Rows("direction memory count total_ns bytes bytes_per_s")
    api_calls = Rows("name count total_ns median_ns max_ns")
    ranks = Rows("rank host pid bound")
    loops = Rows("name parent iterations per_parent mean_ns")
    lines = Rows(f"file line {_COST}")
    operators = Rows("name phase calls gpu_ns math_type roof_pct")
    modules = Rows(f"name {_COST}")
    phases = Rows(f"name {_COST}")
    operator_kinds = Rows("name gpu_ns")
    math_types = Rows("name gpu_ns")
    graph_breaks = Rows("file line count host_ns reason")
    recompiles = Rows("file line count host_ns reason")
    other_memory = Rows("device peak_bytes reserve_bytes")
    inputs = Rows("path format")
    notices = Rows("kind severity text")

    @property
    def memory(self) -> Table:
        """The lines whose tensors make up the peak. `report["memory"]` has the peak itself and its split."""
        return Table(self["memory"]["lines"] if self["memory"] else [], ["file", "line", "bytes", "text"])

    @property
    def bound(self) -> str:
        """What limits the run: kernel, transfer, launch, host or unknown."""
        return str(self["bound"])

    @property
    def time(self) -> dict[str, Any]:
        return dict(self["time"])

    @property
    def environment(self) -> dict[str, Any]:
        return dict(self["environment"])


class Comparison(Report):
    """A hotwarp.comparison/1 document. With several candidates, the verdict and the tables are the worst one's."""

    _STEM = "comparison"
    _SCHEMA = "hotwarp.comparison/1"

    candidates = Rows("candidate verdict cause summary")
    parity = Rows("name baseline candidate status effect")
    gates = Rows("subject name baseline candidate delta_pct verdict")
    predictions = Rows("cause kernel predicted_ns gained_ns resolved")
    kernels = Rows(f"name {_CHANGE} cause")
    stages = Rows(f"path {_CHANGE}")
    totals = Rows(f"name {_CHANGE}")
    transfers = Rows(f"name {_CHANGE}")
    api_calls = Rows(f"name {_CHANGE}")
    loops = Rows("name file line per_parent mean_ns")
    lines = Rows(f"file line {_CHANGE}")
    operators = Rows(f"name {_CHANGE}")
    progression = Rows("candidate verdict cause summary")
    notices = Rows("kind severity text")
    metrics = Rows("name unit baseline candidate delta_pct")

    @property
    def verdict(self) -> Verdict:
        verdict: Verdict = self["verdict"]
        return verdict

    @property
    def summary(self) -> str:
        return str(self["summary"])

    @property
    def results(self) -> dict[str, Any]:
        """Whether the two computed the same: `outcome`, `summary`, `remedy`, `compared` and `ignored`."""
        return dict(self["results"])

    @property
    def end_to_end(self) -> dict[str, Any] | None:
        """None if the runs are not comparable."""
        return self["end_to_end"] and dict(self["end_to_end"])


def analyze(
    *inputs: Run,
    range: str | None = None,
    kernel: str | None = None,
    min_share: float | None = None,
    source: StrPath | None = None,
    decimal: Literal["point", "comma"] | None = None,
    run: int | None = None,
    output_dir: StrPath | None = None,
    whole_run: bool = False,
    step_at: str | None = None,
) -> Analysis:
    """Says where the time goes and what to change, from any files or result folders of one run.

    The keywords are the flags of `hotwarp analyze`. Raises HotwarpError if an input cannot be used.
    """
    options = flags(range=range, kernel=kernel, min_share=min_share, source=source, decimal=decimal, run=run)
    options += flags(whole_run=whole_run, step_at=step_at)
    paths = [path for given in inputs for path in _paths_of(given)]
    return make_report(Analysis, ["analyze", *options], paths, output_dir)


def compare(
    baseline: Run,
    *candidates: Run,
    range: Names = None,
    kernel: Names = None,
    gate: float | None = None,
    gate_kernel: Names = None,
    gate_stage: Names = None,
    gate_metric: Names = None,
    gate_count: Names = None,
    whole_run: bool = False,
    step_at: str | None = None,
    force: bool = False,
    decimal: Literal["point", "comma"] | None = None,
    output_dir: StrPath | None = None,
    tolerance: float | None = None,
    ignore: Names = None,
    allow_different_results: bool = False,
    run: int | None = None,
) -> Comparison:
    """Says whether a change worked, and why. Each side is a file, a result folder, or a list of one run's files.

    The keywords are the flags of `hotwarp compare`. A regression is a verdict and raises nothing, even under a gate.
    """
    options = flags(
        range=range, kernel=kernel, force=force, decimal=decimal, whole_run=whole_run, gate_count=gate_count
    )
    options += flags(gate=gate, gate_kernel=gate_kernel, gate_stage=gate_stage, gate_metric=gate_metric)
    options += flags(step_at=step_at, tolerance=tolerance, ignore=ignore)
    options += flags(allow_different_results=allow_different_results, run=run)
    return make_report(Comparison, ["compare", *options], [_side(one) for one in (baseline, *candidates)], output_dir)


def events(*inputs: Run, range: str | None = None, step_at: str | None = None) -> pandas.DataFrame:
    """Every kernel, copy, CUDA call and range of a run, with its step, loop, line and operator.

    The columns are those of the table `events` that `hotwarp export --format sqlite` writes.
    """
    read_sql = import_pandas("events()").read_sql
    paths = [path for given in inputs for path in _paths_of(given)]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "tables.sqlite").absolute()
        run_command(["export", *flags(format="sqlite", output=file, range=range, step_at=step_at), "--", *paths])
        with closing(sqlite3.connect(file)) as database:
            types = database.execute("SELECT name, type FROM pragma_table_info('events')")
            dtypes = {name: "Int64" if kind == "INTEGER" else "string" for name, kind in types}
            frame: pandas.DataFrame = read_sql("SELECT * FROM events", database, dtype_backend="numpy_nullable")
    return frame.astype(dtypes)


def _paths_of(run: Run) -> list[str]:
    return [os.fspath(path) for path in ([run] if isinstance(run, (str, os.PathLike)) else run)]


def _side(run: Run) -> str:
    paths = _paths_of(run)
    if len(paths) > 1 and any("," in path for path in paths):
        raise ValueError(f"commas join the files of one run, so none of {paths} may hold one; give their folder")
    return ",".join(paths)


R = TypeVar("R", bound=Report)


def make_report(
    kind: type[R],
    words: list[str],
    paths: list[str],
    output_dir: StrPath | None,
    cwd: str | None = None,
    echo: bool = False,
) -> R:
    if output_dir is not None:
        os.makedirs(output_dir, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch if output_dir is None else output_dir).absolute()
        text, markdown = run_command([*words, *flags(output=folder), "--", *paths], cwd=cwd, echo=echo)
        return kind(folder, text, markdown)
