"""The manual's commands work and print what it shows. Those that need a GPU are checked against their recordings."""

import os
import re
import shlex
import shutil
import sqlite3
import subprocess

import pytest
from conftest import ROOT
from test_schemas import CAUSES

GUIDES = ROOT / "examples/guides"
WALK_THROUGHS = [ROOT / "README.md", *sorted(ROOT.glob("docs/guide-*.md"))]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md"), *ROOT.glob("skills/*/*.md")]
PAGES += [ROOT / "CHANGELOG.md"]


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)


def session(page):
    """Each command, with the lines that are shown under it."""
    commands = [part.splitlines() for block in blocks(page, "console") for part in re.split(r"(?m)^\$ ", block)[1:]]
    return [(command, [line for line in shown if line]) for command, *shown in commands]


@pytest.fixture
def shell(hotwarp):
    subprocess.run(["tar", "--extract", "--file", GUIDES / "results.tar.xz"], cwd=hotwarp.folder, check=True)
    shutil.copy(GUIDES / "blur.cu", hotwarp.folder)
    env = os.environ | {"PATH": f"{hotwarp.binary.parent}:{os.environ['PATH']}", "COLUMNS": "120"}
    return lambda line: subprocess.run(line, shell=True, cwd=hotwarp.folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("page", WALK_THROUGHS, ids=lambda page: page.name)
def test_a_walk_through_prints_what_it_shows(shell, page):
    commands, status = session(page), 0
    assert commands
    for command, shown in commands:
        if command == "echo $?":
            assert shown == [str(status)]
            continue
        assert status in (0, 1)
        if recorded := re.match(r"hotwarp (profile|try) .*--output (\S+)", command):
            command = f"hotwarp analyze {recorded[2]}"
            if recorded[1] == "try":  # Of its output, `analyze` repeats the table.
                shown = shown[next(at for at, line in enumerate(shown) if line.startswith("Trial ")) :]
        done = shell(command)
        status, printed = done.returncode, iter(done.stdout.splitlines())
        assert status == 0 or "--gate" in command, done.stderr
        for line in shown:
            assert line in printed, f"{command} no longer prints, in this order:\n{line}\n\n{done.stdout}"


def test_the_guides_other_commands_that_need_no_gpu_work(shell, data, tmp_path):
    for name, capture in (
        ("trace.sqlite", "heat-slow.sqlite"),
        ("report.ncu-rep", "heat-slow.ncu-repz"),
    ):
        shutil.copy(data / capture, tmp_path / name)
    for tree in ("old", "new"):
        (tmp_path / tree).mkdir()
        (tmp_path / tree / "solver").write_text("#!/bin/sh\necho step: 1.25 ms\n")
        (tmp_path / tree / "solver").chmod(0o755)
    text = "".join(block for page in [*WALK_THROUGHS, ROOT / "docs/profiling.md"] for block in blocks(page, "sh"))
    commands = re.findall(r"(?m)^hotwarp (?:analyze trace\.|run )[^#\n]*", text)
    assert len(commands) >= 3
    for command in commands:
        # Two samples of a shell's start-up may earn any verdict, but no error.
        is_timed = command.startswith("hotwarp run")
        done = shell(command.replace("hotwarp run", "hotwarp run --repeat 2"))
        assert done.returncode in ((0, 1, 3) if is_timed else (0,)), done.stderr
        assert ("solver against" if is_timed else "NVIDIA H100") in done.stdout, command


def test_every_command_in_the_manual_takes_the_flags_that_it_is_shown_with(hotwarp):
    text = "".join(block for page in PAGES for block in blocks(page, "(?:sh|console|yaml)"))
    commands = re.findall(r"\bhotwarp ([a-z]+ [^\n&|>]*)", re.sub(r"(?m)#.*", "", text))
    assert len(commands) > 40
    for name, *words in map(shlex.split, commands):
        flags = {word for word in words[: [*words, "--"].index("--")] if word.startswith("--")}
        assert flags <= set(re.findall(r"--[\w-]+", hotwarp(name, "--help").stdout)), (name, words)


def test_a_wait_that_comes_every_tenth_step_explains_no_change(shell):
    assert "cudaStreamSynchronize" not in shell("hotwarp compare train-before train-after").stdout


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


def test_every_cause_has_an_example():
    assert set(re.findall(r"(?m)^\*\*`(\w+)`\*\*", (ROOT / "docs/causes.md").read_text())) == set(CAUSES)


def test_the_manuals_query_runs(shell, tmp_path):
    commands = next(block for block in blocks(ROOT / "docs/reports.md", "sh") if "sqlite3" in block)
    assert shell(commands.splitlines()[0].replace("before", "train-before")).returncode == 0
    file, line, _ = sqlite3.connect(tmp_path / "tables.sqlite").execute(commands.split('"')[1]).fetchone()
    assert file.endswith("train.py") and line == 13
