// The timeline's data and controls. assets/timeline_data.js reads the data, and says how marks are written.
#include <array>

#include "base/format.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "report/pages/analysis_parts.hpp"

namespace hotwarp::report {
namespace {

using Kind = TimelineView::Kind;

constexpr std::string_view kTimeline = R"(<div id="timeline">
<div class="toolbar"><button type="button" data-action="in" aria-label="Zoom in">+</button>
<button type="button" data-action="out" aria-label="Zoom out">−</button>
<button type="button" data-action="step">Typical step</button>
<button type="button" data-action="all">Whole run</button>
<button type="button" data-action="gap">Next longest gap</button>
<button type="button" data-action="exact">Sample in full detail</button>
<output class="faint" aria-live="off"></output></div>
<canvas tabindex="0" role="application" aria-label="Timeline" aria-describedby="timeline-help"></canvas>
<div class="tip" hidden></div><p class="selection" role="status"></p>
<p id="timeline-help" class="faint">Drag to pan, hold Ctrl and scroll to zoom, and double-click an event to zoom to it.
The arrow keys select an event, <kbd>Enter</kbd> zooms to it, <kbd>W</kbd> and <kbd>S</kbd> zoom, <kbd>A</kbd> and
<kbd>D</kbd> pan, and <kbd>0</kbd> shows the whole run. Where events are too small to tell apart, height shows how busy
the lane is.{}</p>
<script type="application/json">{}</script></div>)";

const char* kind_name(Kind kind) {
  return std::array{"stage", "call", "wait", "kernel", "copy", "idle", "left-out"}.at(static_cast<std::size_t>(kind));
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

std::string data_json(const TimelineView& view, RunCharts& charts) {
  struct Label {
    std::vector<std::string> names, kinds, colours;
  } labels;
  for (const auto& [kind, name] : view.labels) {
    labels.names.push_back(name);
    labels.kinds.emplace_back(kind_name(kind));
    Palette* palette = kind == Kind::kStage    ? &charts.stage_colours
                       : kind == Kind::kKernel ? &charts.kernel_colours
                                               : nullptr;
    labels.colours.emplace_back(palette == nullptr ? "" : palette->colour(name));
  }
  std::vector<std::vector<std::string>> lanes;
  lanes.reserve(view.lanes.size());
  for (const auto& [group, name, kind, marks] : view.lanes)
    lanes.push_back({group, name, kind_name(kind), encode(marks)});
  JsonWriter json;
  json.value([&] {
    json.field("duration", view.duration_ns).field("lanes", lanes);
    if (view.resolution_ns > 0) json.field("exact", std::array{view.exact_stretch.start, view.exact_stretch.end});
    if (view.typical_step) json.field("step", std::array{view.typical_step->start, view.typical_step->end});
    json.field("names", labels.names).field("kinds", labels.kinds).field("colours", labels.colours);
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

}  // namespace

std::string timeline_html(const Analysis& analysis, RunCharts& charts) {
  if (!analysis.view || analysis.view->lanes.empty()) return {};
  return strf(kTimeline, caveats(analysis, *analysis.view), data_json(*analysis.view, charts));
}

}  // namespace hotwarp::report
