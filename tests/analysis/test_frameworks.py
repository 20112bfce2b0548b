"""Advice in a framework's terms, on made-up traces with stacks."""

import itertools

import pytest
import traces
from hwtrace import COMPILER, COPY, DETAIL_END, DETAIL_START, Trace

US, MS = 1000, 1000_000
LIBRARY = "/venv/lib/python3.12/site-packages/"
ADD = "at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>>"
CAST = "at::native::vectorized_elementwise_kernel<4, at::native::bfloat16_copy_kernel_cuda>"
PRODUCT = "nvjet_sm90_tst_128x256_64x4_2x1_v_bz_coopA_NTN"
MODULE = (LIBRARY + "torch/nn/modules/module.py", "Module._call_impl", 1)


def line(number, function="step"):
    return "/home/train.py", function, number


@pytest.fixture
def analyse(hotwarp):
    def analyse(step, steps=12):
        trace = Trace()
        for _ in range(steps):
            step(trace)
        trace.save(hotwarp.folder / "run.hwtrace")
        return hotwarp.json("analyze", "run.hwtrace")

    return analyse


def first(analysis):
    finding = analysis["findings"][0]
    return finding["fix"]["name"], finding["source"] and finding["source"]["line"]


def advice(analysis):
    return " ".join(finding["action"] for finding in analysis["findings"])


@pytest.mark.parametrize(
    ("operators", "is_upload", "kind", "cure"),
    [
        (["item", "_local_scalar_dense"], False, "`.item()`", "as tensors"),
        (["is_nonzero", "item"], False, "a tensor in an `if`", "torch.where"),
        (["index_Tensor", "nonzero"], False, "a boolean mask", "ignore_index"),
        (["_sparse_mm", "_coalesce"], False, "a sparse tensor that is sorted again", "`.coalesce()`"),
        (["nonzero"], False, "a size that depends on values", "nonzero_static"),
        (["to_device", "copy_"], False, "`.cpu()`", "non_blocking"),
        (["to_device", "copy_"], True, "a tensor made from Python values", "outside the step"),
    ],
)
def test_a_wait_is_named_by_its_kind(analyse, operators, is_upload, kind, cure):
    def step(trace):
        for _ in range(4):
            trace.at(line(3), "mm").launch(PRODUCT, 200 * US, 300 * US)
            trace.at(line(4), *operators).copy(4, 2 * US, is_upload)
        trace.at(line(6), "add").launch(ADD, 20 * US, 10 * US)

    analysis = analyse(step)
    assert first(analysis) == ("drop_waits", 4)
    assert analysis["findings"][0]["sites"][0]["what"] == kind
    assert cure in analysis["findings"][0]["action"]


def test_the_brief_names_every_line_to_change(analyse, hotwarp):
    def step(trace):
        for number in range(10, 16):
            trace.at(line(3), "mm").launch(PRODUCT, 200 * US, 300 * US)
            trace.at(line(number), "item").copy(4, 2 * US, False)
            trace.wait()

    analyse(step)
    brief = hotwarp("analyze", "run.hwtrace", "--format", "brief").stdout
    assert all(f"train.py:{number}" in brief for number in range(10, 16)), brief


def test_the_wait_that_leaves_the_gpu_idle_leads_not_the_longest(analyse):
    def step(trace):
        trace.at(line(1), "mm").launch(PRODUCT, 20 * US, 5 * MS)
        trace.at(line(2), "item").copy(4, 2 * US, False)
        for _ in range(20):
            trace.at(line(3), "add").launch(ADD, 100 * US, 5 * US)
            trace.at(line(4), "item").copy(4, 2 * US, False)

    assert first(analyse(step)) == ("drop_waits", 4)


def host_work_in(*frames):
    def step(trace):
        trace.at(line(2), *frames).work(20 * MS)
        trace.at(line(3), "to_device").copy(1 << 20, 30 * US, True)
        trace.at(line(4), "mm").launch(PRODUCT, 20 * US, 2 * MS)

    return step


def test_workers_are_advised_only_for_a_data_loader(analyse):
    loader = LIBRARY + "torch/utils/data/dataloader.py"
    plain = analyse(host_work_in(line(9, "make_batch")))
    assert first(plain) == ("speed_up_host", 9)
    assert "`make_batch`" in plain["findings"][0]["title"]
    assert "num_workers" not in advice(plain)
    loading = analyse(host_work_in((loader, "_SingleProcessDataLoaderIter._next_data", 1), line(9, "__getitem__")))
    assert first(loading) == ("load_ahead_in_workers", 9)
    waiting = analyse(host_work_in((loader, "_MultiProcessingDataLoaderIter._get_data", 1)))
    assert first(waiting) == ("speed_up_workers", 2)


def test_time_in_autograd_is_not_the_user_s_to_speed_up(analyse):
    engine = LIBRARY + "torch/autograd/__init__.py", "backward", 1
    assert first(analyse(host_work_in(engine))) == ("fewer_operators", 2)


def test_recompiling_is_seen_in_the_samples(analyse):
    analysis = analyse(host_work_in((LIBRARY + "torch/_dynamo/convert_frame.py", "_compile", 1)))
    assert first(analysis) == ("stop_recompiling", 2)


def compiled(breaks):
    entry = line(20), (LIBRARY + "torch/_dynamo/eval_frame.py", "compile_wrapper", 1)

    def piece(trace, name, *frames):
        trace.at(*entry, *frames, (f"/tmp/torchinductor_user/{name}7/c{name}7.py", "Runner.call", 9))
        for number in range(4):
            trace.launch(f"triton_poi_fused_{name}_{number}", (300 if breaks and number == 0 else 30) * US, 8 * US)

    def step(trace):
        for _ in range(6):
            piece(trace, "a", line(5, "forward"))
            piece(trace, "b", line(8, "torch_dynamo_resume_in_forward_at_7") if breaks else line(5, "forward"))
        trace.at(line(21), "add").launch(ADD, 30 * US, 5 * US)

    return step


def test_graph_breaks_come_before_a_graph(analyse):
    analysis = analyse(compiled(breaks=True))
    assert first(analysis) == ("remove_graph_breaks", 7)
    assert analysis["findings"][0]["source"]["function"] == "forward"
    assert 28 < analysis["findings"][0]["saving_pct"] < 35  # In a step of 4710 us, 11 gaps shrink by 135 us.
    assert analysis["findings"][1]["cause"] == "launch_overhead"


@pytest.mark.parametrize("cache", ["/tmp/torchinductor_user", "/home/cache"])
def test_the_break_that_costs_most_leads_also_where_dynamo_gave_up_a_loop(analyse, cache):
    entry = line(20), (LIBRARY + "torch/_dynamo/eval_frame.py", "compile_wrapper", 1)
    resumed = *entry, line(8, "torch_dynamo_resume_in_forward_at_7")
    notes = (
        "break\t/home/train.py\t\t12\t0\tDynamic shape operator\n"
        + "recompile\t/home/train.py\tforward\t4\t9000\tsize\n" * 2
    )

    def step(trace):
        trace.record(COMPILER, notes.encode())
        trace.at(*entry, line(5, "forward"), (f"{cache}/aa/c{'a' * 51}.py", "call", 9)).launch(
            "triton_poi", 30 * US, US
        )
        trace.at(*entry, line(7, "forward"), "item").wait()
        for _ in range(24):
            trace.at(*resumed, line(12, "route"), "nonzero").launch(ADD, 60 * US, US)
            trace.wait()
            trace.at(*resumed, line(13, "route"), "mm").launch(PRODUCT, 60 * US, US)
        trace.at(line(21), "add").launch(ADD, 30 * US, 5 * US)

    analysis = analyse(step)
    steps = analysis["steady_state"]["steps"]
    rows = [(one["line"], one["count"] / steps, one["reason"]) for one in analysis["graph_breaks"]]
    assert rows == [(12, 24, "Dynamic shape operator"), (7, 1, None)]
    assert analysis["graph_breaks"][0]["host_ns"] / steps == pytest.approx(24 * 120 * US, rel=0.02)
    assert [(one["line"], one["count"], one["host_ns"]) for one in analysis["recompiles"]] == [(4, 2, 18 * MS)]
    assert first(analysis) == ("remove_graph_breaks", 12)
    assert {one["file"] for one in analysis["lines"]} == {"/home/train.py"}


@pytest.mark.parametrize(("mask", "pairs"), [("[1]", 1025 / 2), ("[0]", 1024), (None, None)])
def test_attention_counts_the_pairs_that_its_mask_leaves_or_nothing(hotwarp, mask, pairs):
    trace, sizes = Trace(), [[8, 1024, 12, 64]] * 3
    values = f", values = [{'[], ' * 8}{mask}]" if mask else ""
    for step in range(12):
        if step in (4, 8):
            trace.record(DETAIL_START if step == 4 else DETAIL_END, trace.now)
        if 4 <= step < 8:
            trace.push(f"aten::_flash_attention_forward, op_id = 0, sizes = {sizes + [[]] * 6}{values}")
        trace.at(line(3)).launch("flash_fwd_kernel<cutlass::bfloat16_t>", 20 * US, 200 * US)
        if 4 <= step < 8:
            trace.pop()
        trace.at(line(4)).launch(ADD, 20 * US, US)
        trace.wait()
    analysis = hotwarp.json("analyze", trace.save(hotwarp.folder / "run.hwtrace"))
    assert analysis["operators"][0]["flops"] == (pairs and 4 * 8 * 12 * 1024 * 64 * pairs)
    assert (analysis["mfu_pct"] is None) == (pairs is None)


def convolving(hotwarp, operator, kernel, wrapper=()):
    trace = Trace()
    for step in range(12):
        if step in (4, 8):
            trace.record(DETAIL_START if step == 4 else DETAIL_END, trace.now)
        if is_described := 4 <= step < 8:
            trace.push(f"aten::{operator}")
        trace.at(line(3), *wrapper * is_described).launch(kernel, 20 * US, 400 * US)
        if is_described:
            trace.pop()
        trace.at(line(4)).launch(PRODUCT, 20 * US, US)
        trace.wait()
    return hotwarp.json("analyze", trace.save(hotwarp.folder / "run.hwtrace"))


@pytest.mark.parametrize("has_dynamo", [False, True])
def test_an_operator_that_the_tracer_wraps_in_python_keeps_its_line_and_so_its_flops(hotwarp, has_dynamo):
    wrapper = [(LIBRARY + "torch/_dynamo/eval_frame.py", "DisableContext.__call__.<locals>._fn", 1)] * has_dynamo
    wrapper += [("<string>", "describing.<locals>.kernel", 2), (LIBRARY + "torch/_ops.py", "OpOverload.redispatch", 3)]
    operator = (
        "_conv_depthwise2d, op_id = 0, sizes = [[8, 64, 32, 32], [64, 1, 3, 3], [], [], [], [], []], "
        "values = [[], [], [3, 3], [], [1, 1], [1, 1], [1, 1]]"
    )
    analysis = convolving(hotwarp, operator, "at::native::conv_depthwise2d_forward_kernel<3, float, int>", wrapper)
    assert analysis["operators"][0]["flops"] == 2 * 8 * 64 * 32 * 32 * 9 and analysis["mfu_pct"] > 0


def test_an_odd_length_in_a_convolution_is_not_taken_for_a_width_to_pad(hotwarp):
    operator = "cudnn_convolution, op_id = 0, sizes = [[16, 256, 1, 3199], [512, 256, 1, 1]]"
    analysis = convolving(hotwarp, operator, "cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_128x128_32x3_tn_align1>")
    finding = next(one for one in analysis["findings"] if one["cause"] == "unaligned_sizes")
    assert finding["basis"] == "hypothesis" and "the size is 3,199" in finding["summary"]


def test_a_token_against_the_time_that_its_weights_take_to_read(hotwarp):
    trace, source = (
        Trace(),
        "for prompt in prompts:\n    model(prompt)\n    for token in range(30):\n        model(last)\n        pick()\n",
    )
    trace.source("/home/train.py", source)

    def product(number, place, rows, gpu_ns, is_described):
        trace.at(line(number, "<module>"), MODULE, ("/home/model.py", "Net.forward", place))
        if is_described:
            trace.push(f"aten::mm, op_id = 1, sizes = [[{rows}, 4096], [4096, 32768]]")
        trace.launch(PRODUCT + "_bf16", 20 * US, gpu_ns)
        if is_described:
            trace.pop()

    for prompt in range(6):
        for place in (1, 2):
            product(2, place, 500, 2 * MS, False)
        for token in range(30):
            if (prompt, token) in ((2, 10), (2, 14)):
                trace.record(DETAIL_START if token == 10 else DETAIL_END, trace.now)
            for place in (1, 2):
                product(4, place, 4, 250 * US, prompt == 2 and 10 <= token < 14)
            trace.at(line(5, "<module>"), "argmax").launch(ADD, 20 * US, 10 * US)
            trace.wait()
    path = trace.save(hotwarp.folder / "run.hwtrace")
    serving = hotwarp.json("analyze", path)["steady_state"]["serving"]
    assert serving["first_token"]["median_ns"] == pytest.approx(4 * MS, rel=0.02) and serving["batch_sizes"] == [4]
    assert serving["weight_bytes"] == 2 * 4096 * 32768 * 2
    assert serving["least_ns"] == pytest.approx(serving["weight_bytes"] / 4800, rel=0.01)
    assert "reading 537 MB of weights takes at least 112 us" in " ".join(hotwarp("analyze", path).stdout.split())


def test_a_compiled_model_is_not_told_to_compile(analyse):
    analysis = analyse(compiled(breaks=False))
    assert [finding["cause"] for finding in analysis["findings"]] == ["launch_overhead"]
    assert advice(analysis).startswith('Pass `mode="reduce-overhead"`')


@pytest.mark.parametrize(("cache", "fix"), [("DynamicLayer", "static_cache"), ("StaticLayer", "cuda_graph")])
def test_generation(analyse, cache, fix):
    generating = line(10), (LIBRARY + "transformers/generation/utils.py", "GenerationMixin._sample", 1)

    def step(trace):
        for _ in range(15):
            trace.at(*generating, MODULE, "mm").launch(PRODUCT, 30 * US, 5 * US)
            trace.at(*generating, MODULE, (LIBRARY + "transformers/cache_utils.py", f"{cache}.update", 1), "cat")
            trace.launch(ADD, 30 * US, 3 * US)
        trace.at(*generating, "argmax").launch("at::native::reduce_kernel<ArgMax>", 30 * US, 3 * US)

    assert first(analyse(step)) == (fix, 10)


@pytest.mark.parametrize(
    ("kernels", "words"),
    [
        (["wrapped_add", "wrapped_multiply"], "under one `jax.jit`"),
        (["loop_add_fusion", "input_reduce_fusion_1"], "jax.lax.scan"),
        (["cupy_add__float32_float32_float32", "cupy_sum"], "@cupy.fuse"),
        (["cudapy::__main__::blur", "cudapy::__main__::sharpen"], "Merge the kernels"),
        (["_ZN8__main__4blurB2v1B4cw51Eb", "_ZN8__main__4edgeB2v1B4cw51Eb"], "Merge the kernels"),
        (["relax_41_gpu", "relax_57_gpu"], "`async`"),
        (["relax", "restrict"], "CUDA graph"),
    ],
)
def test_many_launches_in_each_framework_s_words(analyse, kernels, words):
    def step(trace):
        for kernel in 20 * kernels:
            trace.launch(kernel, 12 * US, 2 * US)
        trace.wait()

    action = analyse(step)["findings"][0]["action"]
    assert words in action
    assert "torch" not in action


def round_trip(kernel, *frames, down=64 << 20):
    def step(trace):
        trace.at(line(3), *frames).copy(64 << 20, 6 * MS, True)
        trace.launch(kernel, 20 * US, 500 * US)
        trace.copy(down, 6 * MS, False)

    return step


def test_arrays_that_numba_moves_unasked(analyse):
    analysis = analyse(round_trip("cudapy::__main__::blur", (LIBRARY + "numba/cuda/args.py", "InOut.to_device", 1)))
    assert first(analysis) == ("keep_on_device", 3)
    assert analysis["findings"][0]["basis"] == "predicted"
    assert "cuda.to_device" in analysis["findings"][0]["action"]


def test_a_model_s_input_and_output_are_no_round_trip(analyse):
    for step in (round_trip(ADD, MODULE, line(7, "Net.forward")), round_trip("cupy_sum", down=1 << 20)):
        assert "round_trips" not in [finding["cause"] for finding in analyse(step)["findings"]]


def test_casts(analyse):
    def step(trace):
        trace.at(line(3), "to_dtype", "copy_").launch(CAST, 20 * US, 400 * US)
        trace.at(line(4), "mm").launch(PRODUCT, 20 * US, 600 * US)

    analysis = analyse(step)
    assert first(analysis) == ("avoid_casts", 3)
    assert analysis["findings"][0]["basis"] == "hypothesis"


@pytest.mark.parametrize(
    ("product", "softmax", "found"),
    [
        ("bmm", "cunn_SoftMaxForward<4, float, at::native::SoftMaxForwardEpilogue>", ["fused_attention"]),
        ("bmm", "cunn_SoftMaxForward<4, float, at::native::LogSoftMaxForwardEpilogue>", []),
        ("mm", "cunn_SoftMaxForward<4, float, at::native::SoftMaxForwardEpilogue>", []),
    ],
)
def test_a_loss_or_a_gate_is_not_attention(analyse, product, softmax, found):
    def step(trace):
        trace.at(line(3), product).launch(PRODUCT, 20 * US, 300 * US)
        trace.at(line(4), "_softmax").launch("at::native::" + softmax, 20 * US, 600 * US)
        trace.at(line(5), product).launch(PRODUCT, 20 * US, 300 * US)

    assert [finding["fix"]["name"] for finding in analyse(step)["findings"]] == found


@pytest.mark.parametrize(("pause_us", "found"), [(1000, ["avoid_casts"]), (1100, ["speed_up_host"])])
def test_a_host_that_returns_just_as_the_gpu_ends_was_polling(analyse, pause_us, found):
    def step(trace):
        trace.launch(CAST, 10 * US, 600 * US)
        trace.launch(PRODUCT, 10 * US, 410 * US)
        trace.now += pause_us * US

    assert [finding["fix"]["name"] for finding in analyse(step)["findings"]] == found


def test_compare_finds_a_line_that_has_moved(hotwarp):
    for name, above, gpu_ns in (("before", 0, 4 * MS), ("after", 3, 1 * MS)):
        trace = Trace()
        trace.source("/home/train.py", "\n" * above + "y = x @ w\nz = y + b\n")
        for _ in range(12):
            trace.at(line(above + 1), "mm").launch(PRODUCT, 20 * US, gpu_ns)
            trace.at(line(above + 2), "add").launch(ADD, 20 * US, 1 * MS)
            trace.wait()
        trace.save(hotwarp.folder / f"{name}.hwtrace")
    comparison = hotwarp.json("compare", "before.hwtrace", "after.hwtrace")
    assert [(row["line"], row["text"], row["delta_ns"]) for row in comparison["lines"]] == [
        (4, "y = x @ w", -3 * MS),
        (5, "z = y + b", 0),
    ]
    assert [(row["name"], row["delta_ns"]) for row in comparison["operators"]] == [
        ("aten::mm", -3 * MS),
        ("aten::add", 0),
    ]


def test_a_source_file_saved_on_windows(analyse):
    def step(trace):
        trace.source("/home/train.py", "\ufeffy = x @ w\r\n")
        trace.at(line(1), "mm").launch(PRODUCT, 20 * US, MS)

    assert analyse(step)["lines"][0]["text"] == "y = x @ w"


def test_source_stays_text(hotwarp):
    trace = Trace()
    trace.source("/home/train.py", "y = '</td><script>alert(1)</script>' | `x` # \x1b[31m\r\n")
    for _ in range(12):
        trace.at(line(1, "<img src=x>"), "mm").launch(PRODUCT, 20 * US, MS)
        trace.wait()
    trace.save(hotwarp.folder / "run.hwtrace")
    page = hotwarp("analyze", "run.hwtrace", "--format", "html").stdout
    assert "&#60;script" in page
    assert "<script>alert" not in page and "<img" not in page
    for form in ("text", "md", "html"):
        assert "\x1b" not in hotwarp("analyze", "run.hwtrace", "--format", form).stdout


def test_a_step_whose_shapes_depend_on_its_data_is_not_sent_to_a_graph(analyse):
    def step(trace):
        trace.at(line(3), "nonzero").copy(4, 2 * US, False)
        trace.wait()
        for _ in range(200):
            trace.at(line(4), "add").launch(ADD, 30 * US, 3 * US)

    analysis = analyse(step)
    assert first(analysis) == ("fixed_shapes", 4) and "at train.py:3" in advice(analysis)
    assert not analysis["findings"][0]["try_command"]


def test_the_waits_inside_adam_are_ended_by_fusing_it(analyse):
    def step(trace):
        trace.at(line(3), "mm").launch(PRODUCT, 20 * US, 500 * US)
        adam = line(5), (LIBRARY + "torch/optim/adam.py", "_multi_tensor_adam", 1)
        for _ in range(40):
            trace.at(*adam, "item").copy(4, 2 * US, False)
            trace.wait()
        trace.at(*adam, "add").launch(ADD, 20 * US, 10 * US)

    (finding,) = analyse(step)["findings"]
    assert finding["fix"]["name"] == "fused_optimiser" and "waits for the GPU 40 times" in finding["summary"]


def test_host_time_on_the_line_of_cudnns_attention_is_its_planning(analyse):
    def step(trace):
        trace.at(line(3)).work(20 * MS)
        trace.at(line(3), "scaled_dot_product_attention").launch("cudnn_generated_native_sdpa_fprop", 20 * US, 50 * US)
        trace.at(line(4), "mm").launch(PRODUCT, 20 * US, 50 * US)

    assert first(analyse(step)) == ("no_cudnn_attention", 3)


def test_host_time_on_the_lines_of_cudnns_convolutions_is_one_finding_about_their_planning(analyse):
    def step(trace):
        for place in line(3, "encode"), line(9, "decode"):
            trace.at(place).work(10 * MS)
            trace.at(place, "conv1d").launch("cudnn::implicit_convolve_sgemm<float>", 20 * US, 50 * US)
        trace.at(line(14), "mm").launch(PRODUCT, 20 * US, 50 * US)

    (finding,) = analyse(step)["findings"]
    assert finding["fix"]["name"] == "reuse_convolution_plans" and finding["saving_pct"] > 90


@pytest.mark.parametrize(("file", "compiles"), [("rnn.py", False), ("linear.py", True)])
def test_a_graph_of_an_rnn_is_captured_and_not_compiled(analyse, file, compiles):
    def step(trace):
        for _ in range(60):
            trace.at(line(3), MODULE, (LIBRARY + "torch/nn/modules/" + file, "forward", 1), "add")
            trace.launch(ADD, 20 * US, 2 * US)

    finding = analyse(step)["findings"][0]
    assert finding["fix"]["name"] == "cuda_graph" and ("reduce-overhead" in finding["action"]) == compiles


def eager_model(*around, waits=False):
    layers = [
        (LIBRARY + "transformers/models/llama/modeling_llama.py", f"Llama{name}.forward", 1)
        for name in ("Model", "MLP")
    ]

    def step(trace):
        inside = line(2), *around, MODULE, layers[0], MODULE, layers[1]
        for _ in range(4):
            trace.at(*inside, "mm").launch(PRODUCT, 20 * US, 400 * US)
            trace.at(*inside, "_to_copy").launch(CAST, 20 * US, 100 * US)
            trace.at(*inside, "mul").launch(ADD, 20 * US, 100 * US)
            trace.at(*inside, "add").launch(ADD, 20 * US, 200 * US)
            if waits:
                trace.at(*inside, "nonzero").wait()
        trace.at(line(3), "add").launch(ADD, 20 * US, 5 * US)

    return step


def test_compiling_is_one_finding_for_casts_and_chains_unless_the_model_waits(analyse):
    (finding,) = analyse(eager_model())["findings"]
    assert finding["action"].startswith("Call `model.compile()`") and finding["saving_pct"] == pytest.approx(
        22.5, abs=1
    )
    assert finding["sites"][0]["what"] == "in LlamaModel > LlamaMLP"
    assert "model.compile()" not in advice(analyse(eager_model(waits=True)))


def test_a_model_that_is_differentiated_twice_is_not_told_to_compile(analyse):
    assert "model.compile()" not in advice(analyse(eager_model((LIBRARY + "torch/autograd/__init__.py", "grad", 1))))


def test_a_step_that_branches_on_tensors_is_not_sent_to_a_graph(analyse):
    def step(trace):
        for stage in range(12):
            trace.at(line(10 + stage), line(3, "solve"), "is_nonzero", "item").copy(1, 2 * US, False)
            trace.wait()
            for _ in range(30):
                trace.at(line(10 + stage), line(4, "solve"), "add").launch(ADD, 30 * US, 3 * US)

    analysis = analyse(step)
    assert first(analysis) == ("fixed_control_flow", 4) and not analysis["findings"][0]["try_command"]
    assert "12 times a step, most of all at train.py:3" in advice(analysis)


def test_a_cache_that_grows_in_each_layer_is_padded_though_most_launches_keep_their_shape(analyse):
    tokens = itertools.count(40)

    def step(trace):
        length = next(tokens)
        for layer in range(12):
            trace.at(line(10 + layer), line(3, "attend"), "cat").launch(CAST, 30 * US, 3 * US, blocks=length)
            for _ in range(20):
                trace.at(line(10 + layer), line(4, "attend"), "add").launch(ADD, 30 * US, 3 * US)
        trace.wait()

    assert first(analyse(step)) == ("fixed_shapes", 4)


def test_convolutions_change_their_layout_before_their_precision(analyse, hotwarp):
    def step(trace):
        trace.at(line(2), MODULE, "conv2d", "cudnn_convolution")
        trace.launch("cudnn::engines_precompiled::nchwToNhwcKernel<float>", 20 * US, 100 * US)
        trace.launch("sm90_xmma_fprop_implicit_gemm_f32f32_tf32f32_f32", 20 * US, 3 * MS)

    assert [one["fix"]["name"] for one in analyse(step)["findings"]] == ["channels_last", "half_precision"]
    assert "Next: Make changes 1 and 2 together" in hotwarp("analyze", "run.hwtrace").stdout


def test_under_a_trainer_its_setting_is_named(analyse):
    analysis = analyse(eager_model((LIBRARY + "transformers/trainer.py", "Trainer.training_step", 1)))
    assert advice(analysis) == "Set `torch_compile=True` in `TrainingArguments`."


@pytest.mark.parametrize(
    ("blocks", "registers", "cause"),
    [(4096, 255, "local_memory"), (16, 32, "small_grid"), (1_000_000, 32, "narrow_accesses"), (4096, 32, "unknown")],
)
def test_a_triton_kernel_without_counters(analyse, blocks, registers, cause):
    def step(trace):
        trace.at(line(2), (LIBRARY + "triton/runtime/jit.py", "JITFunction.run", 1))
        trace.launch("norm_kernel", 20 * US, 800 * US, blocks, registers=registers)
        trace.at(line(3), "add").launch(ADD, 20 * US, 5 * US)

    (finding,) = analyse(step)["findings"]
    assert (finding["cause"], finding["basis"], finding["source"]["line"]) == (cause, "hypothesis", 2)
    assert "program" in finding["summary"] and "--kernel norm_kernel --set num_warps=" in finding["try_command"]


@pytest.mark.parametrize(("fetcher", "says"), [("Map", "keep it on the host"), ("Iterable", "get_worker_info")])
def test_a_dataset_on_the_gpu_or_an_iterable_one_must_change_before_it_gets_workers(analyse, fetcher, says):
    fetching = line(2), (LIBRARY + "torch/utils/data/_utils/fetch.py", f"_{fetcher}DatasetFetcher.fetch", 1)

    def step(trace):
        trace.at(*fetching, line(9, "read")).work(20 * MS)
        if fetcher == "Map":
            trace.at(*fetching, line(10, "read"), "add").launch(ADD, 20 * US, 10 * US)
        trace.at(line(4), "mm").launch(PRODUCT, 20 * US, 2 * MS)

    finding = analyse(step)["findings"][0]
    assert says in finding["action"] and not finding["try_command"]


@pytest.mark.parametrize(("dimensions", "fix"), [(1, "convolve_in_2d"), (2, "channels_last"), (3, "channels_last_3d")])
def test_the_layout_fits_the_convolution_s_dimensions(analyse, dimensions, fix):
    def step(trace):
        trace.at(line(2), MODULE, f"conv{dimensions}d", "cudnn_convolution")
        trace.launch("cudnn::engines_precompiled::nchwToNhwcKernel<__half>", 20 * US, 500 * US)
        trace.launch("sm90_xmma_fprop_implicit_gemm_f16f16_f16f32", 20 * US, MS)

    assert first(analyse(step)) == (fix, 2)


@pytest.mark.parametrize(("optimiser", "says"), [("adam", "adamw_torch_fused"), ("sgd", "`fused=True`")])
def test_a_trainer_keeps_its_kind_of_optimiser(analyse, optimiser, says):
    trainer = line(2), (LIBRARY + "transformers/trainer.py", "Trainer.train", 1)

    def step(trace):
        trace.at(*trainer, "mm").launch(PRODUCT, 20 * US, 500 * US)
        trace.at(*trainer, (f"{LIBRARY}torch/optim/{optimiser}.py", f"_multi_tensor_{optimiser}", 1), "add")
        trace.launch(ADD, 20 * US, 800 * US)

    assert says in advice(analyse(step))


def test_a_trainer_is_not_sent_to_bf16_on_a_gpu_that_lacks_it(hotwarp):
    trace = Trace("Tesla V100-SXM2-32GB", 7)
    for _ in range(12):
        trace.at(line(2), (LIBRARY + "transformers/trainer.py", "Trainer.train", 1), "mm")
        trace.launch("volta_sgemm_128x64_nn", 20 * US, 5 * MS)
    analysis = hotwarp.json("analyze", trace.save(hotwarp.folder / "run.hwtrace"))
    assert advice(analysis) == "Set `fp16=True` in `TrainingArguments`."


def test_convolutions_in_fp32_have_their_own_flag(analyse):
    def step(trace):
        trace.at(line(3), "convolution").launch("sm80_xmma_fprop_implicit_gemm_f32f32_f32f32_f32_ffma", 20 * US, 5 * MS)

    analysis = analyse(step)
    assert "cudnn.allow_tf32" in advice(analysis) and "matmul_precision" not in advice(analysis)


@pytest.mark.parametrize(
    ("optimiser", "functors", "is_found"),
    [
        ("AdamW", ["Lerp", "Pointwise"], True),
        (None, ["Lerp", "Pointwise"], True),
        ("NAdam", ["Lerp", "Pointwise"], False),
        (None, ["FusedAdamMath", "Lerp"], False),
    ],
)
def test_without_stacks_not_every_interpolation_is_adam_s(hotwarp, optimiser, functors, is_found):
    kernels = [PRODUCT, *(f"at::native::multi_tensor_apply_kernel<at::native::{name}Functor>" for name in functors)]
    events = []
    for number, kernel in enumerate(12 * kernels):
        events += traces.launch(kernel, 1000 * number, 1000, number + 1)
        if optimiser and kernel == PRODUCT:
            name = f"Optimizer.step#{optimiser}.step"
            events.append(traces.event("user_annotation", name, 1000 * number + 500, 2000))
    findings = hotwarp.json("analyze", traces.write_trace(hotwarp.folder / "trace.json", events))["findings"]
    assert any("fused=True" in finding["action"] for finding in findings) == is_found


@pytest.mark.parametrize(("is_upload", "fix"), [(True, "pin_memory"), (False, "pin_results")])
def test_a_download_is_not_simply_made_non_blocking(analyse, is_upload, fix):
    def step(trace):
        trace.at(line(2), "mm").launch(PRODUCT, 20 * US, 2 * MS)
        trace.at(line(3), "to_device", "copy_").copy(64 << 20, 12 * MS, is_upload)

    analysis = analyse(step)
    assert first(analysis) == (fix, 3) and ("non_blocking" in analysis["findings"][0]["action"]) == is_upload


def test_a_batch_that_is_uploaded_with_a_wait_is_no_python_value(analyse):
    def step(trace):
        trace.at(line(2), "to_device", "copy_").call("cudaMemcpyAsync", 5 * US, None)
        start = max(trace.now, trace.gpu_free)
        trace.gpu_free = start + 700 * US
        trace.event(COPY, start, 700 * US, 0, 7, 32 << 20, 1, 2, 3)  # From pinned memory.
        trace.wait()
        trace.at(line(3)).work(3 * MS)
        trace.at(line(4), "mm").launch(PRODUCT, 20 * US, 3 * MS)

    (waits,) = (one for one in analyse(step)["findings"] if one["cause"] == "synchronization")
    assert waits["sites"][0]["what"] == "a blocking upload" and "non_blocking=True" in waits["action"]


def test_attention_that_falls_back_is_not_told_to_call_itself(analyse):
    def step(trace):
        sdpa = line(3), "scaled_dot_product_attention"
        trace.at(*sdpa, "bmm").launch(PRODUCT, 20 * US, 300 * US)
        trace.at(*sdpa, "_softmax").launch("at::native::cunn_SoftMaxForward<4, float>", 20 * US, 600 * US)
        trace.at(*sdpa, "bmm").launch(PRODUCT, 20 * US, 300 * US)

    assert "falls back" in advice(analyse(step))


@pytest.mark.parametrize(("lengths", "fix"), [([64], "cuda_graph"), (range(40, 52), "fixed_shapes")])
def test_a_step_whose_shapes_differ_each_time_is_padded_before_it_is_a_graph(analyse, lengths, fix):
    lengths = itertools.cycle(lengths)

    def step(trace):
        length = next(lengths)
        for layer in range(100):
            trace.at(line(4), "add").launch(ADD, 30 * US, 3 * US, blocks=length * (1 + layer % 2 * 100))
        trace.wait()

    assert first(analyse(step)) == (fix, 4)


@pytest.mark.parametrize(
    ("has_other_layer", "said"), [(True, "the size is 1,001, and 1,024 would do"), (False, "1,001 or 12,345")]
)
def test_an_odd_batch_is_not_blamed_for_an_unaligned_product(hotwarp, has_other_layer, said):
    trace, slow = Trace(), "cutlass::Kernel2<cutlass_80_tensorop_bf16_s16816gemm_bf16_128x128_32x4_nn_align1>"
    for step in range(12):
        if step in (4, 8):
            trace.record(DETAIL_START if step == 4 else DETAIL_END, trace.now)
        for number, kernel, width in [(3, slow, 1001), *[(4, PRODUCT, 1024)] * has_other_layer]:
            if 4 <= step < 8:
                trace.push(f"aten::mm, op_id = 1, sizes = [[12345, 1024], [1024, {width}]]")
            trace.at(line(number), "mm").launch(kernel, 20 * US, 400 * US)
            if 4 <= step < 8:
                trace.pop()
        trace.wait()
    findings = hotwarp.json("analyze", trace.save(hotwarp.folder / "run.hwtrace"))["findings"]
    assert said in next(one for one in findings if one["cause"] == "unaligned_sizes")["summary"]
