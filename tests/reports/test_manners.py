"""Help, colour, widths and completion."""

import contextlib
import fcntl
import json
import os
import pty
import re
import shlex
import struct
import subprocess
import termios
import unicodedata

import pytest
from traces import event, launch, write_trace


def on_terminal(command, columns=100, **variables):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm", **variables}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=subprocess.DEVNULL, env=environment):
        os.close(theirs)
        output = b""
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with an error.
            while piece := os.read(ours, 65536):
                output += piece
    os.close(ours)
    return output.decode().replace("\r\n", "\n")


def columns_of(line):
    return sum(2 if unicodedata.east_asian_width(character) == "W" else 1 for character in line)


def shell(hotwarp, name, script):
    environment = {"PATH": f"{hotwarp.binary.parent}:{os.environ['PATH']}", "HOME": hotwarp.folder}
    done = subprocess.run([name, "-c", script], cwd=hotwarp.folder, env=environment, capture_output=True, text=True)
    assert not done.stderr
    return done.stdout


def complete(hotwarp, name, line):
    if name == "fish":
        script = f"hotwarp completion fish | source; complete -C {shlex.quote(line)}"
    else:
        script = f"""source <(hotwarp completion bash); COMP_WORDS=({shlex.join(line.split(" "))})
            COMP_CWORD={line.count(" ")}; _hotwarp; printf '%s\\n' "${{COMPREPLY[@]}}" """
    return {offer.split("\t")[0] for offer in shell(hotwarp, name, script).splitlines() if offer}


def test_every_help_has_an_example_with_real_flags(hotwarp):
    commands = complete(hotwarp, "bash", "hotwarp ") - {"--help", "--version"}
    assert {"profile", "analyze", "compare", "export"} <= commands
    for command in commands:
        options, examples = hotwarp(command, "--help").stdout.split("Examples:")
        uses = re.findall(rf"hotwarp {command}\b(.*?)(?: -- |&&|\||$)", examples, re.MULTILINE)
        assert uses, command
        assert set(re.findall(r"--[\w-]+", " ".join(uses))) <= set(re.findall(r"--[\w-]+", options))


def test_colour_follows_the_terminal(hotwarp, data):
    command = [hotwarp.binary, "analyze", data / "heat-slow.sqlite"]
    coloured, plain = on_terminal(command), on_terminal(command, NO_COLOR="1")
    assert "\033[" in coloured and "\033[" in on_terminal(command, NO_COLOR="")
    assert re.sub(r"\033\[[\d;]*m", "", coloured) == plain
    assert on_terminal(command, TERM="dumb") == hotwarp(*command[1:], env={"COLUMNS": "100"}).stdout == plain


@pytest.mark.parametrize("columns", [40, 57, 80])
def test_tables_fit_the_terminal(hotwarp, tmp_path, columns):
    for side, duration in (("a", 80), ("b", 40)):
        stages = [
            event("user_annotation", name, i, 99 - 2 * i) for i, name in enumerate(["outer", "求解器" * 15, "end"])
        ]
        write_trace(tmp_path / f"{side}.json", stages + launch("k" * 200, 5, duration, 1))
    for arguments in (["analyze", tmp_path / "a.json"], ["compare", tmp_path / "a.json", tmp_path / "b.json"]):
        text = on_terminal([hotwarp.binary, *arguments], columns, NO_COLOR="1")
        tables = [block.splitlines() for block in text.split("\n\n") if block.startswith(("Kernel ", "Stage "))]
        assert len(tables) == 2
        assert max(columns_of(line) for table in tables for line in table) <= columns
    assert "… > end" in text


@pytest.mark.parametrize("name", ["bash", "fish"])
def test_completion(hotwarp, name):
    assert complete(hotwarp, name, "hotwarp comp") == {"compare", "completion"}
    assert complete(hotwarp, name, "hotwarp analyze a.sqlite --rang") == {"--range"}
    assert complete(hotwarp, name, "hotwarp analyze --format h") == {"html"}
    assert complete(hotwarp, name, "hotwarp completion ") == {"bash", "fish", "zsh"}
    assert complete(hotwarp, name, "hotwarp profile -- ./solver --ra") == set()


def test_completion_in_zsh(hotwarp):
    """Zsh completes only in its line editor, so this types into one."""
    (hotwarp.folder / "trace.sqlite").touch()
    script = r"""
        zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'autoload compinit; compinit -Du; source <(hotwarp completion zsh); hotwarp() { echo $@ >got }'
        zpty -w shell $'hotwarp ana\t--form\th\ttr\t\nexit'
        while zpty -r shell >/dev/null; do :; done; cat got"""
    assert shell(hotwarp, "zsh", script) == "analyze --format=html trace.sqlite\n"


def run_with_outcome(hotwarp, *args, status=0, env=None):
    done = hotwarp(*args, status=status, env={"HOTWARP_OUTCOME_FILE": "outcome.json", **(env or {})})
    outcome = json.loads((hotwarp.folder / "outcome.json").read_text())
    assert (outcome["schema"], outcome["status"]) == ("hotwarp.outcome/1", status)
    return done, outcome


@pytest.mark.parametrize("arguments", [["analyze", 'absent "\n.sqlite'], ["analyze", "--no-such-flag"]])
def test_a_failure_is_also_given_as_fields(hotwarp, arguments):
    done, outcome = run_with_outcome(hotwarp, *arguments, status=2)
    failure = outcome["failure"]
    assert done.stderr == hotwarp(*arguments, status=2).stderr
    assert done.stderr == f"hotwarp: {failure['message']}\n" == f"hotwarp: {failure['cause']}\n{failure['remedy']}\n"
    assert failure["command"] is None and outcome["markdown"] is None


def test_a_regression_is_no_failure(hotwarp, data):
    sides = [data / "heat-fixed.sqlite", data / "heat-slow.sqlite", "--gate", 5]
    _, outcome = run_with_outcome(hotwarp, "compare", *sides, "--output", "out", status=1)
    assert outcome["failure"] is None
    assert outcome["markdown"] == hotwarp("compare", *sides, "--format", "md", "--detail", status=1).stdout


def test_programs_do_not_inherit_the_outcome_file(hotwarp):
    run_with_outcome(hotwarp, "run", "--repeat", 1, "--", "sh", "-c", 'echo "[$HOTWARP_OUTCOME_FILE]" >seen')
    assert (hotwarp.folder / "seen").read_text() == "[]\n"


def test_an_outcome_file_that_cannot_be_written_hides_nothing(hotwarp):
    (hotwarp.folder / "file").touch()
    message = hotwarp("analyze", "absent.sqlite", status=2, env={"HOTWARP_OUTCOME_FILE": "file/outcome.json"}).stderr
    assert "HOTWARP_OUTCOME_FILE is ignored" in message and "absent.sqlite" in message
