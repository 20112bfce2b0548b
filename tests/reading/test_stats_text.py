"""Tables of nsys and nvprof, and sanitizer logs."""

import re

import pytest

HEADER = "Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name\n"


def analyze(hotwarp, text, *args):
    return hotwarp.json("analyze", "-", *args, stdin=text.encode())


def kernels(report):
    return {kernel["name"]: (kernel["launches"], kernel["total_duration_ns"]) for kernel in report["kernels"]}


def transfers(report):
    return {
        (row["direction"], row["memory"]): (row["count"], row["total_ns"], row["bytes"]) for row in report["transfers"]
    }


def kernel_table(total_ns):
    return HEADER + f"100.0,{total_ns},1,{total_ns}.0,{total_ns}.0,{total_ns},{total_ns},0.0,blur(float *)\n"


def in_locale(text, group, decimal):
    def spell(match):
        return f"{int(match[1]):,}".replace(",", group) + (decimal + match[2] if match[2] else "")

    return re.sub(r"(?<= )(\d+)(?:\.(\d+))?(?=  )", spell, text)


def test_stats_give_the_totals_of_their_export(hotwarp, data):
    ours, truth = (hotwarp.json("analyze", data / name) for name in ("heat-slow.stats.txt", "heat-slow.sqlite"))
    assert kernels(ours) == kernels(truth)
    assert ours["time"]["transfer_ns"] == truth["time"]["transfer_ns"]
    assert ours["time"]["basis"] == "api_total"
    assert ours["time"]["span_ns"] == sum(call["total_ns"] for call in ours["api_calls"])
    assert all(call["name"].startswith("cu") for call in ours["api_calls"])
    assert {stage["name"]: stage["host_ns"] for stage in ours["stages"]}["run"] == 7594093


@pytest.mark.parametrize(
    "change",
    [
        lambda text: re.sub(" +", " ", text),
        lambda text: re.sub(" +", " ", in_locale(text, ",", ".")).replace("\n\n", "\n"),
        lambda text: in_locale(text, ".", ","),
        lambda text: in_locale(text, " ", ","),
        lambda text: re.sub(" +", " ", in_locale(text, "\u202f", ",")),
        lambda text: re.sub(r"(?m)^.*(\*\*|Processing).*\n", "", text),
        lambda text: re.sub(r"(?m)(?<=\S)  +", "\t", text),
        lambda text: text.replace("\n", "\r\n\r\n"),
    ],
    ids=["collapsed", "commas", "german", "french", "narrow spaces", "untitled", "tabs", "double-spaced"],
)
def test_stats_read_the_same_however_they_were_pasted(hotwarp, data, change):
    text = (data / "heat-slow.stats.txt").read_text()
    assert analyze(hotwarp, change(text)) == analyze(hotwarp, text)


def test_the_tables_of_2020(hotwarp):
    report = analyze(
        hotwarp,
        """Generating CUDA API Statistics...
CUDA API Statistics (nanoseconds)

Time(%)  Total Time  Calls  Average  Minimum  Maximum  Name
-------  ----------  -----  -------  -------  -------  ----------------
  100.0        9000      2   4500.0     4000     5000  cudaLaunchKernel
Generating CUDA Kernel Statistics...
Generating CUDA Memory Operation Statistics...
CUDA Kernel Statistics (nanoseconds)

Time(%)  Total Time  Instances  Average  Minimum  Maximum  Name
-------  ----------  ---------  -------  -------  -------  ----
  100.0        3000          2   1500.0     1000     2000  blur

CUDA Memory Operation Statistics (nanoseconds)

Time(%)  Total Time  Operations  Average  Minimum  Maximum  Name
-------  ----------  ----------  -------  -------  -------  ----
  100.0         800           4    200.0      100      300  [CUDA Unified Memory memcpy HtoD]

CUDA Memory Operation Statistics (KiB)

  Total  Operations  Average  Minimum  Maximum  Name
-------  ----------  -------  -------  -------  ----
 16.000           4    4.000    4.000    4.000  [CUDA Unified Memory memcpy HtoD]

MPI Statistics (nanoseconds)

Time(%)  Total Time  Instances  Average  Minimum  Maximum  Name
-------  ----------  ---------  -------  -------  -------  ----
  100.0      700000          1 700000.0   700000   700000  MPI_Init
""",
    )
    assert kernels(report) == {"blur": (2, 3000)}
    assert transfers(report) == {("host_to_device", "unified"): (4, 800, 16384)}
    assert (report["time"]["span_ns"], report["warnings"]) == (9000, [])


@pytest.mark.parametrize(
    "text",
    [
        "| Time (%) | Total Time (ms) | Instances | Name |\n|---|---|---|---|\n| 100.0 | 1.2345 | 2 | blur(int) |\n",
        "Time\tTotal Time\tInstances\tAvg\tName\n100,0%\t1,2345 ms\t2\t617,250 μs\tblur(float *)\n",
        "Time(%)  Time (ns)  Instances  Avg (ns)  Name\n100.0  1234500  2  617250.0  blur\n",
        "Time (%),Total Time (ns),Instances,Category,Operation\n100,1234500,2,CUDA_KERNEL,blur(float *)\n",
    ],
    ids=["markdown", "gui", "2019", "categories"],
)
def test_other_forms_of_the_kernel_table(hotwarp, text):
    assert kernels(analyze(hotwarp, text)) == {"blur": (2, 1234500)}


def test_two_tables_of_the_same_kernels_count_once(hotwarp):
    by_shape = "Time (%),Total Time (ns),Instances,GridXYZ,BlockXYZ,Name\n100,500,1,8  1  1,64  1  1,blur(float *)\n"
    report = analyze(hotwarp, kernel_table(500) + by_shape)
    assert (kernels(report), report["warnings"]) == ({"blur": (1, 500)}, [])


def test_runs_are_never_summed(hotwarp):
    text = "$ nsys profile --stats true -o a ./slow 3\n" + kernel_table(900)
    text += "$ nsys profile --stats=true ./fast 3\n" + kernel_table(200)
    last, first = analyze(hotwarp, text), analyze(hotwarp, text, "--run", 1)
    assert (kernels(last), last["environment"]["program"]) == ({"blur": (1, 200)}, ["./fast", "3"])
    assert (kernels(first), first["environment"]["program"]) == ({"blur": (1, 900)}, ["./slow", "3"])
    assert last["warnings"][0].startswith("standard input holds 2 runs") and "--run" in last["warnings"][0]
    assert kernels(analyze(hotwarp, kernel_table(900) + kernel_table(200))) == {"blur": (1, 200)}


def test_a_row_quoted_again_in_prose_is_not_added(hotwarp):
    table = kernel_table(900)
    assert kernels(analyze(hotwarp, f"{table}\nThe slow one is\n{table.splitlines()[1]}\n")) == {"blur": (1, 900)}


def test_missing_and_damaged_rows_are_reported(hotwarp):
    report = analyze(hotwarp, HEADER + "60.0,600,1,600.0,600.0,600,600,0.0,a\n30.0,300,1,300.0\n...\n")
    assert kernels(report) == {"a": (1, 600)}
    assert any("60%" in warning for warning in report["warnings"])
    assert any("Skipped 1 row" in warning for warning in report["warnings"])


GPU_TRACE = """\
 Start (ns)  Duration (ns)  CorrId  GrdX  GrdY  GrdZ  BlkX  BlkY  BlkZ  Reg/Trd  Bytes (MB)  SrcMemKd  DstMemKd    Device   Ctx  Strm         Name
 ----------  -------------  ------  ----  ----  ----  ----  ----  ----  -------  ----------  --------  --------  ---------  ---  ----  ------------------
      1,000            500       1                                                    0.250  Pageable  Device    GPU 9 (0)    1     7  [CUDA memcpy HtoD]
      2,000          3,000       2     8     1     1    64     1     1       20                                  GPU 9 (0)    1     7  blur(float *, int)
"""  # noqa: E501


@pytest.mark.parametrize("text", [GPU_TRACE, re.sub(" +", " ", GPU_TRACE)], ids=["aligned", "collapsed"])
def test_a_trace_table_is_a_timeline(hotwarp, text):
    report = analyze(hotwarp, text)
    assert (report["time"]["basis"], report["time"]["gpu_busy_ns"]) == ("timeline", 3500)
    assert transfers(report) == {("host_to_device", "pageable"): (1, 500, 250000)}
    assert (report["kernels"][0]["registers_per_thread"], report["environment"]["gpu"]) == (20, "GPU 9")


def test_a_trace_table_lists_every_device(hotwarp):
    text = GPU_TRACE.replace("GPU 9 (0)    1     7  blur", "GPU 8 (1)    1     7  blur")
    devices = analyze(hotwarp, text)["environment"]["devices"]
    assert [(device["id"], device["name"]) for device in devices] == [(0, "GPU 9"), (1, "GPU 8")]


def test_an_excerpt_of_a_trace_does_not_replace_the_summary(hotwarp):
    summary = HEADER + "100.0,9000,3,3000.0,3000.0,3000,3000,0.0,blur(float *)\n"
    assert kernels(analyze(hotwarp, summary + "\n" + GPU_TRACE)) == {"blur": (3, 9000)}


def test_nvprof(hotwarp):
    report = analyze(
        hotwarp,
        """==9== Profiling application: ./blur 4
==9== Profiling result:
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
 GPU activities:   80.00%  12.345ms         2  6.1725ms  6.0000ms  6.3450ms  cudaBlur(float*, int)
                   20.00%  3.0000ms         1  3.0000ms  3.0000ms  3.0000ms  [CUDA memcpy DtoH]
      API calls:  100.00%  1.50000s         1  1.50000s  1.50000s  1.50000s  cudaMalloc

==9== Unified Memory profiling result:
Device "Tesla T4 (0)"
   Count  Avg Size  Min Size  Max Size  Total Size  Total Time  Name
      16  128.00KB  4.0000KB  1.0000MB  2.000000MB  250.0000us  Host To Device
       5         -         -         -           -  1.000000ms  Gpu page fault groups
Total CPU Page faults: 3

==9== NVTX result:
==9==   Thread "<unnamed>" (id = 1)
==9==       Range "frame"
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
          Range:  100.00%  20.000ms         2  10.000ms  9.0000ms  11.000ms  frame
 GPU activities:  100.00%  12.345ms         2  6.1725ms  6.0000ms  6.3450ms  cudaBlur(float*, int)
""",
    )
    assert kernels(report) == {"cudaBlur": (2, 12345000)}
    assert transfers(report) == {
        ("device_to_host", "unknown"): (1, 3000000, None),
        ("host_to_device", "unified"): (16, 250000, 2 << 20),
    }
    assert [(stage["name"], stage["host_ns"]) for stage in report["stages"]] == [("frame", 20000000)]
    assert (report["time"]["span_ns"], report["warnings"]) == (1500000000, [])
    assert (report["environment"]["gpu"], report["environment"]["program"]) == ("Tesla T4", ["./blur", "4"])


@pytest.mark.parametrize(
    "text",
    [
        '"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"\n,%,ms,,us,us,us,\n'
        '"GPU activities",100.000000,1.500000,2,750.000000,700.000000,800.000000,"blur(float*)"\n',
        "Time(%)  Time  Calls  Avg  Min  Max  Name\n100.00%  1.5000ms  2  750.00us  700.00us  800.00us  blur(float*)\n"
        "\n==9== API calls:\nTime(%)  Time  Calls  Avg  Min  Max  Name\n100.00%  9ns  1  9ns  9ns  9ns  cudaFree\n",
        "   Start  Duration  Grid Size  Block Size  Regs*  Size  Device  Context  Stream  Name\n"
        "1.0000ms  700.00us  (8 1 1)  (64 1 1)  20  -  Tesla T4 (0)  1  7  blur(float*) [12]\n"
        "2.0000ms  800.00us  (8 1 1)  (64 1 1)  20  -  Tesla T4 (0)  1  7  blur(float*) [13]\n",
    ],
    ids=["csv", "cuda 8", "trace"],
)
def test_other_forms_of_nvprof(hotwarp, text):
    report = analyze(hotwarp, text)
    assert (kernels(report), report["warnings"]) == ({"blur": (2, 1500000)}, [])


@pytest.mark.parametrize(
    ("lines", "verdict", "errors"),
    [
        (["ERROR SUMMARY: 0 errors"], "clean", 0),
        (["RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)"], "clean", 0),
        (["RACECHECK SUMMARY: 3 hazards displayed (2 errors, 1 warning)"], "failed", 2),
        (["RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)"], "failed", 0),
        (["Error: process didn't terminate successfully", "ERROR SUMMARY: 0 errors"], "failed", 0),
        (["ERROR SUMMARY: 150 errors", "ERROR SUMMARY: 50 errors were not printed."], "failed", 150),
        (["Invalid __global__ read of size 4 bytes"], "failed", 1),
        ([], "failed", 0),
    ],
)
def test_sanitizer_verdicts(hotwarp, lines, verdict, errors):
    log = "".join(f"========= {line}\n" for line in ["COMPUTE-SANITIZER", *lines])
    for text in (log, kernel_table(5) + log):
        sanitizer = analyze(hotwarp, text)["sanitizer"]
        assert (sanitizer["verdict"], sanitizer["errors"]) == (verdict, errors)


def test_a_real_sanitizer_log_beside_a_profile(hotwarp, data):
    sanitizer = hotwarp.json("analyze", data / "heat-slow.txt", data / "sanitizer-overrun.log")["sanitizer"]
    assert sanitizer["errors"] == 2
    assert "heat.cu:35" in sanitizer["messages"][0]


def test_a_programs_own_banner_is_no_sanitizer_log(hotwarp):
    assert analyze(hotwarp, "========= Error bounds =========\n" + kernel_table(5))["sanitizer"] is None
