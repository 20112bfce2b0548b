"""hotwarp's own files, after other hands have been at them."""

import json
import os
import tarfile

import pytest
from test_run import ONCE
from test_secrets import result_folder

STREAMS = {"pipe": os.mkfifo, "device": lambda path: path.symlink_to("/dev/zero")}


@pytest.fixture
def result(tmp_path):
    folder = result_folder(tmp_path / "out", ["train"])
    manifest = json.loads((folder / "hotwarp.json").read_text())
    manifest["files"].append({"path": "trials.json", "role": "trials"})
    (folder / "hotwarp.json").write_text(json.dumps(manifest))
    (folder / "trials.json").write_text('{"schema": "hotwarp.trials/1"}')
    return folder


@pytest.fixture
def accesses(data, tmp_path):
    with tarfile.open(data / "patterns/chain.tar.xz") as archive:
        archive.extractall(tmp_path / "chain")
    return next((tmp_path / "chain").rglob("accesses.json"))


@pytest.mark.parametrize("kind", STREAMS)
@pytest.mark.parametrize(
    "name", ["hotwarp.json", "trials.json", "timeline.hwtrace", ".hotwarp-files", "report.md", "report.json"]
)
def test_a_stream_in_a_result_folder_is_refused(hotwarp, result, name, kind):
    (result / name).unlink(missing_ok=True)
    STREAMS[kind](result / name)
    assert f"{name} is a pipe" in hotwarp("analyze", "out", "--output", "out", status=2).stderr


def test_streams_that_nothing_lists_are_passed_over(hotwarp, result):
    for name in ("benchmark.json", "systems.json", "other.hwtrace"):
        os.mkfifo(result / name)
    hotwarp("analyze", "out", "--output", "out")
    (result / "hotwarp.json").unlink()
    hotwarp("analyze", "out")
    assert "is a pipe" in hotwarp("export", "--format", "systems", "out", status=2).stderr


def test_a_pipe_that_the_user_names_is_read(hotwarp, result):
    assert hotwarp.json("analyze", "/dev/stdin", stdin=(result / "timeline.hwtrace").read_bytes())["kernels"]


@pytest.mark.parametrize("name", ["hotwarp.json", "trials.json", ".hotwarp-files"])
def test_a_record_past_its_limit_is_refused(hotwarp, result, name):
    hotwarp("analyze", "out", "--output", "out")
    text = (result / name).read_text()
    (result / name).write_text(text.ljust(16 << 20))
    hotwarp("analyze", "out", "--output", "out")
    os.truncate(result / name, 1 << 36)
    assert f"{name} is larger than 16 MiB" in hotwarp("analyze", "out", "--output", "out", status=2).stderr


def test_a_small_file_of_countless_records_is_refused(hotwarp, result):
    (result / "trials.json").write_text('{"schema": "hotwarp.trials/1", "trials": [' + "{}," * 2_000_000 + "{}]}")
    assert "`trials` is not valid" in hotwarp("analyze", "out", status=2).stderr


@pytest.mark.parametrize(
    ("start", "limit"),
    [
        ('{"schema": "hotwarp.summary/1"', "1 GiB"),
        ('{"schema": "hotwarp.accesses/1"', "256 MiB"),
        ('{"num_frames": 1, "wall_time": 1', "1 GiB"),
    ],
)
def test_an_input_past_its_limit_is_refused(hotwarp, tmp_path, start, limit):
    (tmp_path / "file.json").write_text(start)
    os.truncate(tmp_path / "file.json", 1 << 36)
    assert f"larger than {limit}" in hotwarp("analyze", "file.json", status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_sorted_keys_change_nothing(hotwarp, tmp_path, result, accesses, encoding):
    (tmp_path / "inputs").mkdir()
    for number in range(400):  # Their hashes push the wall time far from the start of the file.
        (tmp_path / "inputs" / str(number)).touch()
    hotwarp("run", *ONCE, "--input", "inputs", "--output", "run", "--", "true")
    hotwarp("reduce", accesses.parent, "--output", "summaries")
    for folder in (result, accesses.parent, tmp_path / "run", tmp_path / "summaries"):
        before = hotwarp.json("analyze", folder)
        for file in folder.glob("*.json"):
            file.write_text(json.dumps(json.loads(file.read_text()), sort_keys=True, indent=4), encoding=encoding)
        assert hotwarp.json("analyze", folder) == before


def test_a_kernel_is_related_to_its_neighbours_alone(hotwarp, export, tmp_path, accesses):
    """So the work and the report grow with the number of kernels, and not with its square."""
    document = json.loads(accesses.read_text())
    names = [f"k{number}" for number in range(100)]
    launch = document["launches"][0] | {"grid": [4096, 1, 1], "block": [256, 1, 1], "mangled_name": "", "arrays": []}
    document["launches"] = [launch | {"name": name} for name in [*names, "k1"]]
    accesses.write_text(json.dumps(document))
    for number, name in enumerate(names):
        export.launch(name, number * 10**6, number * 10**6 + 5000, (number + 1) * 10**6)
    kernels = hotwarp.json("analyze", export.save(tmp_path / "t.sqlite"), accesses)["kernels"]
    related = {kernel["name"]: {other["name"] for other in kernel["accesses"]["kernels"]} for kernel in kernels}
    assert related["k50"] == {*names[18:50], *names[51:83]}
    assert related["k0"] == set(names[2:33])  # One launch of k1 is too far away to be called independent.
