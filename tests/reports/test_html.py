"""The HTML report in a real browser."""

import json
import re
import shutil

import pytest
from conftest import ROOT
from playwright.sync_api import sync_playwright
from traces import MARKUP, event, launch, write_trace


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("google-chrome")
        assert program, "these tests need Chromium; ./dev test installs it"
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-software-rasterizer"]
        )


@pytest.fixture
def report(browser, hotwarp, tmp_path):
    """Opens what a command prints. Any request for another file, and any error in the console, fails the test."""
    context, faults = browser.new_context(offline=True), []

    def show(*args):
        path = tmp_path / "report.html"
        path.write_text(hotwarp(*args, "--format", "html").stdout)
        assert path.stat().st_size < 5_000_000
        page = context.new_page()
        page.set_default_timeout(15_000)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri())
        return page

    yield show
    context.close()
    assert not faults


@pytest.fixture
def heat(report, data):
    return report("analyze", data / "heat-slow.sqlite", data / "heat-slow.ncu-repz", "--range", "run")


def kernels(page):
    return page.locator(".kernels th[scope=row]:visible").all_text_contents()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    return page.text_content("#timeline .selection")


def test_the_answer_comes_first_and_leads_to_the_guilty_line(heat):
    card = heat.locator(".finding").first
    assert "diffuse" in card.locator("h2").text_content() and "saves" in card.text_content()
    assert card.bounding_box()["y"] < 200
    card.locator("summary").click()
    card.locator("a").click()
    details = heat.locator("#kernel-0 .details")
    assert "in[at - 1]" in details.locator(".guilty").first.inner_text()
    assert "long_scoreboard" in details.inner_text()
    details.locator("summary").click()
    assert "gpu__time_duration.sum\t429 us" in details.inner_text()


def test_the_kernel_table_sorts_filters_and_opens_by_keyboard(heat):
    assert kernels(heat) == ["diffuse", "add_sources", "read_probes"]
    heat.focus(".kernels thead button >> nth=0")
    press(heat, "Enter")
    assert kernels(heat) == ["add_sources", "diffuse", "read_probes"]
    press(heat, "Tab", "Enter", "Enter")
    assert kernels(heat) == ["read_probes", "add_sources", "diffuse"]
    heat.fill(".kernels input", "SOLVE add")
    assert kernels(heat) == ["add_sources"]
    heat.focus("#chart-roofline a >> nth=0")
    press(heat, "Enter")
    assert heat.is_visible("#kernel-0 .details")
    press(heat, "Space")
    assert heat.is_hidden("#kernel-0 .details")


def test_the_timeline_follows_keys_and_pointer(report, tmp_path):
    write_trace(tmp_path / "t.json", [*launch("first", 0, 100, 1), *launch("second", 700, 290, 2)])
    page = report("analyze", "t.json")
    window = page.locator("#timeline output")
    assert window.text_content() == "990 us of 990 us"
    page.focus("canvas")
    assert press(page, "ArrowDown", "ArrowDown").startswith("first · 100 us")
    assert press(page, "ArrowRight", "Enter").startswith("second · 290 us")
    assert window.text_content() == "348 us of 990 us"
    page.click("text=Next longest gap")
    assert press(page).startswith("GPU idle · 600 us")

    box = page.locator("canvas").bounding_box()
    before = page.evaluate("document.querySelector('canvas').toDataURL()")
    page.mouse.move(box["x"] + box["width"] - 40, box["y"] + 100)
    assert page.text_content(".tip").startswith("second")
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.wait_for_selector("#timeline output:not(:text('990 us of 990 us'))")
    assert page.evaluate("document.querySelector('canvas').toDataURL()") != before


def test_dark_and_narrow(heat):
    def background():
        return heat.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    heat.emulate_media(color_scheme="dark")
    heat.wait_for_selector("[data-theme=dark]")
    assert background() != light
    heat.click("#theme")
    assert background() == light
    heat.set_viewport_size({"width": 340, "height": 700})
    heat.click("#kernel-0 button")
    assert heat.evaluate("document.documentElement.scrollWidth") == 340
    assert heat.locator("#kernel-0 .details > div").bounding_box()["width"] < 340


def test_names_with_markup_stay_text(report, tmp_path):
    for name, duration in (("old.json", 900), ("<b>new.json", 300)):
        stages = [event("user_annotation", MARKUP, 1000 * step, 990) for step in range(3)]
        work = [one for step in range(3) for one in launch(MARKUP, 1000 * step, duration, step + 1)]
        write_trace(tmp_path / name, stages + work)
    analysis = report("analyze", "old.json")
    analysis.focus("canvas")
    assert press(analysis, "ArrowDown").startswith(MARKUP)
    assert MARKUP in analysis.text_content("#chart-stages")
    for page in (analysis, report("compare", "old.json", "<b>new.json")):
        assert kernels(page) == [MARKUP]
        assert page.locator("img, main script:not([type]), h1 b").count() == 0


def test_a_comparison_opens_on_its_verdict_and_waterfall(report, data):
    sides = (f"{data}/heat-{side}.sqlite,{data}/heat-{side}.ncu-repz" for side in ("slow", "fixed"))
    page = report("compare", *sides, "--range", "run")
    assert page.text_content(".verdict p").startswith("Improved")
    steps = page.locator("#chart-waterfall rect title").all_text_contents()
    assert steps[:2] + steps[-1:] == ["Baseline: 922 us", "diffuse: \u2212715 us", "Candidate: 210 us"]
    page.click("#kernel-1-0 button")
    assert "gpu__time_duration.sum\t429 us\t62.3 us" in page.inner_text("#kernel-1-0 .details")
    assert page.locator("th:text-is('Metric')").count() == 0


def test_a_new_kernel_shows_only_its_own_launches(report, tmp_path):
    write_trace(tmp_path / "old.json", launch("solve", 0, 100, 1))
    write_trace(tmp_path / "new.json", [*launch("solve", 0, 100, 1), *launch("added", 100, 300, 2)])
    page = report("compare", "old.json", "new.json")
    assert kernels(page)[0] == "added"
    assert page.text_content("#kernel-1-0 dt:text-is('Launches') + dd") == "1"


def test_a_long_trace_with_many_long_names_stays_small(report, tmp_path):
    events = []
    for step in range(20_000):
        name = f"k{step % 1500}x" + '&"' * 40
        events += [event("user_annotation", name, 50 * step, 45), *launch(name, 50 * step, 20, step + 1, step % 30)]
    page = report("analyze", write_trace(tmp_path / "long.json", events))
    assert "merged" in page.text_content("#timeline-help")
    page.click("text=Sample in full detail")
    assert page.text_content("#timeline output") == "250 ms of 1 s"
    assert "minor kernels" in page.text_content("main")
    lanes = json.loads(page.text_content("#timeline script"))["lanes"]
    marks = [mark.split(",") for _, _, kind, text in lanes if kind == "kernel" for mark in text.split()]
    assert sum(int(mark[3]) if len(mark) > 3 else 1 for mark in marks) == 20_000


def test_flame_graphs_and_the_source_with_its_times(report, data):
    page = report("analyze", data / "workloads" / "diffusion.hwtrace.zst")
    gpu = page.locator("#chart-flame-gpu")
    assert {"run", "Attention", "aten::softmax"} <= set(gpu.locator("text").all_text_contents())
    assert page.locator("#chart-flame-host rect").count() > 5
    blamed = page.locator(".source tr.guilty td").all_text_contents()
    assert blamed[1].endswith("ms") and blamed[4] == "18" and ".softmax(-1)" in blamed[5]
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_finding_is_selected_in_every_view_and_the_address_keeps_it(heat):
    heat.click(".finding .rank >> nth=0")
    assert press(heat).startswith("diffuse · ")
    assert heat.locator("#kernel-0 > tr.related").count() == 1
    heat.click("#selection button:text-is('Kernels')")
    line = heat.locator(".listing tr.guilty.related").first
    assert line.is_visible() and "in[at - 1]" in line.inner_text()

    heat.reload()
    assert "#select=finding-" in heat.url and heat.locator(".finding.selected").count() == 1
    assert press(heat).startswith("diffuse · ")
    heat.click("#selection > button")
    assert "#" not in heat.url and heat.locator(".selected, .related").count() == 0 and press(heat) == ""


def test_a_kernels_source_has_its_stalls_and_traffic_and_its_instructions_on_request(heat):
    heat.click("#kernel-0 button")
    cells = heat.locator("#kernel-0 .listing tr.hottest td").all_text_contents()
    assert cells[0].endswith("%") and cells[1] and "× ideal" in cells[3] and "in[at" in cells[6]
    loads = heat.locator("#kernel-0 .listing .sass:has-text('LDG')")
    assert loads.first.is_hidden()
    heat.check("#kernel-0 .listing input")
    assert loads.first.is_visible() and loads.count() == 5


def test_instructions_have_their_operands_where_nvdisasm_is_installed(report, data, monkeypatch):
    (tools,) = ROOT.glob("build/triton/lib/*/site-packages/triton/backends/nvidia/bin")
    monkeypatch.setenv("PATH", str(tools), prepend=":")
    page = report("analyze", data / "heat-slow.sqlite", data / "heat-slow.ncu-repz")
    loads = page.locator("#kernel-0 .listing .sass:has-text('LDG') td:last-child").all_text_contents()
    assert len(loads) == 5 and all(re.search(r"LDG\.E\S* R\d+, desc\[UR\d+\]\[R\d+\.64.*\]$", one) for one in loads)


def test_a_span_a_line_and_a_loop_select_each_other(report, data):
    page = report("analyze", data / "workloads" / "diffusion.hwtrace.zst")
    lanes = [name for _, name, _, _ in json.loads(page.text_content("#timeline script"))["lanes"]]
    assert {"Functions", "Lines", "Operators"} <= set(lanes)
    page.click(".source tr.guilty")
    assert press(page).startswith("diffusion.py:18")
    assert page.locator(".finding.related").count() > 0 and page.locator(".kernels tr.related").count() > 0

    page.focus("canvas")
    span = press(page, "ArrowDown")
    assert span.startswith("aten::") and page.locator("tr.selected").first.inner_text().startswith(span.split()[0])
    page.reload()
    assert "&span=" in page.url and press(page) == span

    page.click("text=Whole run")
    whole = page.text_content("#timeline output")
    page.click(".loops button >> nth=0")
    assert "Loops, " in press(page) and page.text_content("#timeline output") != whole


def test_a_comparison_shows_both_steps_on_one_scale(report, data):
    page = report("compare", data / "heat-slow.sqlite", data / "heat-fixed.sqlite")
    windows = page.locator(".paired output")
    before = windows.all_text_contents()
    assert len(before) == 2 and before[0] == before[1]
    page.click(".paired [data-action=in] >> nth=0")
    assert len(set(windows.all_text_contents())) == 1 and windows.all_text_contents() != before
    page.click("#kernel-1-0 button")
    assert [text.split()[0] for text in page.locator(".paired .selection").all_text_contents()] == ["diffuse"] * 2
