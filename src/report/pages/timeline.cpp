// The timeline's data and controls. assets/timeline_data.js reads the data, and says how marks are written.
#include <algorithm>
#include <array>

#include "base/format.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "report/html/markup.hpp"
#include "report/pages/analysis_parts.hpp"

namespace hotwarp::report {
namespace {

using Kind = TimelineView::Kind;

constexpr std::size_t kLongestLoopName = 80;

constexpr std::string_view kTimeline = R"(<div class="timeline"{attributes}>
<div class="toolbar">{title}<button type="button" data-action="in" aria-label="Zoom in">+</button>
<button type="button" data-action="out" aria-label="Zoom out">−</button>
<button type="button" data-action="step">Typical step</button>
<button type="button" data-action="all">Whole run</button>
<button type="button" data-action="gap">Next longest gap</button>
<button type="button" data-action="exact">Sample in full detail</button>
<output class="faint" aria-live="off"></output></div>
<canvas tabindex="0" role="application" aria-label="Timeline" aria-describedby="timeline-help"></canvas>
<div class="tip" hidden></div><p class="selection" role="status"></p>
<script type="application/json">{data}</script></div>)";

constexpr std::string_view kHelp = R"(<p id="timeline-help" class="faint">Drag to pan, hold Ctrl and scroll to zoom, and
double-click an event to zoom to it. The arrow keys select an event, <kbd>Enter</kbd> zooms to it, <kbd>W</kbd> and
<kbd>S</kbd> zoom, <kbd>A</kbd> and <kbd>D</kbd> pan, and <kbd>0</kbd> shows the whole run. Where events are too small to
tell apart, height shows how busy the lane is.{}</p>)";

const char* kind_name(Kind kind) {
  constexpr std::array kNames{"stage",    "call", "wait",     "kernel", "copy",    "idle",
                              "left-out", "loop", "function", "code",   "operator"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string encode(const std::vector<TimelineView::Mark>& marks) {
  std::string text;
  Nanos previous = 0;
  for (const TimelineView::Mark& mark : marks) {
    text += strf("{}{},{},{}", text.empty() ? "" : " ", mark.start - previous, mark.duration(), mark.label);
    if (mark.count > 1 || mark.bytes > 0) text += strf(",{},{}", mark.count, mark.busy_ns);
    if (mark.bytes > 0) text += strf(",{}", mark.bytes);
    previous = mark.start;
  }
  return text;
}

std::string data_json(const TimelineView& view, Palette& stage_colours, Palette& kernel_colours) {
  struct Label {
    std::vector<std::string> names, kinds, colours, keys;
  } labels;
  for (const auto& [kind, name, key] : view.labels) {
    labels.keys.push_back(page_key(key));
    labels.names.push_back(name);
    labels.kinds.emplace_back(kind_name(kind));
    Palette* palette = kind == Kind::kStage ? &stage_colours : kind == Kind::kKernel ? &kernel_colours : nullptr;
    labels.colours.emplace_back(palette == nullptr ? "" : palette->colour(name));
  }
  std::vector<std::vector<std::string>> lanes;
  lanes.reserve(view.lanes.size());
  for (const auto& [group, name, kind, marks] : view.lanes)
    lanes.push_back({group, name, kind_name(kind), encode(marks)});
  std::vector<std::array<Index, 2>> launches;
  launches.reserve(view.launches.size());
  for (const auto& [place, kernel] : view.launches) launches.push_back({place, kernel});
  JsonWriter json;
  json.value([&] {
    json.field("duration", view.duration_ns).field("lanes", lanes);
    if (view.resolution_ns > 0) json.field("exact", std::array{view.exact_stretch.start, view.exact_stretch.end});
    if (view.typical_step) json.field("step", std::array{view.typical_step->start, view.typical_step->end});
    json.field("names", labels.names).field("kinds", labels.kinds).field("colours", labels.colours);
    json.field("keys", labels.keys).field("launches", launches);
  });
  return replace_all(json.finish(), "<", "\\u003c");  // No name can then end the script element.
}

std::string caveats(const Analysis& analysis, const TimelineView& view) {
  std::string text;
  if (!analysis.ranks.empty()) text += " This is the slowest process.";
  if (view.resolution_ns > 0)
    text += strf(" Events within {} of each other are merged, except in one stretch in the middle of the run.",
                 format_duration(view.resolution_ns));
  if (view.hidden_ranges > 0)
    text += strf(" Not drawn: {} nested deeply or on minor threads.", format_plural(view.hidden_ranges, "range"));
  return text.empty() ? "" : text + " <code>hotwarp export</code> keeps every event.";
}

std::string loops_html(const Analysis& analysis, std::optional<std::uint64_t> parent = {}) {
  std::string html;
  for (std::size_t i = 0; i < analysis.loops.size(); ++i) {
    const LoopStats& loop = analysis.loops[i];
    if (loop.parent != parent) continue;
    const std::string name = loop_label(loop);
    html += strf(
        R"(<li><button type="button"{}>{}</button> <span class="faint">{} of {}{}</span>{}</li>)",
        key_attributes(loop_key(i), loop.source ? std::vector{line_key(*loop.source)} : std::vector<std::string>()),
        markup_text(name.empty() ? "a loop" : name, kLongestLoopName),
        format_plural(std::max(loop.iterations, loop.steps), "iteration"), format_duration(loop.mean_ns),
        &loop == analysis.step_loop() ? "; this is the step" : "", loops_html(analysis, i));
  }
  return html.empty() ? "" : strf(R"(<ul class="loops">{}</ul>)", html);
}

// The typical step, as a view of its own.
TimelineView step_of(TimelineView view) {
  if (!view.typical_step) return view;
  const Interval step = *view.typical_step;
  for (TimelineView::Lane& lane : view.lanes) {
    std::erase_if(lane.marks, [&](const Interval& mark) { return mark.end <= step.start || mark.start >= step.end; });
    for (Interval& mark : lane.marks)
      mark = {std::max(mark.start, step.start) - step.start, std::min(mark.end, step.end) - step.start};
  }
  std::erase_if(view.lanes,
                [](const TimelineView::Lane& lane) { return lane.marks.empty() || lane.kind == Kind::kLoop; });
  view.duration_ns = step.duration();
  view.resolution_ns = 0;
  view.typical_step.reset();
  return view;
}

}  // namespace

std::string timeline_html(const Analysis& analysis, RunCharts& charts) {
  if (!analysis.view || analysis.view->lanes.empty()) return {};
  return loops_html(analysis) +
         strf(fmt::runtime(kTimeline), fmt::arg("attributes", R"( id="timeline")"), fmt::arg("title", ""),
              fmt::arg("data", data_json(*analysis.view, charts.stage_colours, charts.kernel_colours))) +
         strf(kHelp, caveats(analysis, *analysis.view));
}

std::string paired_timelines_html(const RunComparison& run) {
  if (!run.baseline_view || !run.view ||
      run.baseline_view->typical_step.has_value() != run.view->typical_step.has_value())
    return {};
  std::array views{step_of(*run.baseline_view), step_of(*run.view)};
  if (views[0].lanes.empty() || views[1].lanes.empty()) return {};
  const Nanos longer_ns = std::max(views[0].duration_ns, views[1].duration_ns);
  Palette stage_colours, kernel_colours;
  std::string html;
  for (TimelineView& view : views) {
    const std::string title =
        strf("<b>{}: {} of {}</b>", markup_text(html.empty() ? run.baseline_label : run.label, kLongestLoopName),
             run.view->typical_step ? "a traced step" : "a run", format_duration(view.duration_ns));
    view.duration_ns = longer_ns;
    html += strf(fmt::runtime(kTimeline), fmt::arg("attributes", ""), fmt::arg("title", title),
                 fmt::arg("data", data_json(view, stage_colours, kernel_colours)));
  }
  return strf(R"(<div class="paired">{}</div>)", html) + strf(kHelp, "");
}

}  // namespace hotwarp::report
