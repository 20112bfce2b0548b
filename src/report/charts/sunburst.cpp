// The stage tree as rings: a stage's children lie just outside it.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/format.hpp"
#include "base/text.hpp"
#include "report/charts/charts.hpp"
#include "report/html/markup.hpp"

namespace hotwarp::report {
namespace {

constexpr double kFullCircle = 2 * std::numbers::pi, kHole = 42, kRadius = 138;
constexpr Point kCentre{kRadius + 2, kRadius + 2};
// A ring must be thick enough for a label, and the keys must fit beside the circle.
constexpr std::size_t kMostRings = 5, kMostArcs = 200, kMostKeys = 13;

struct Arc {
  const StageStats* stage;
  std::size_t ring;
  double ns;
  double start, size;  // In nanoseconds along the ring.
};

// A stage's children can add up to more than it, as in a summary, and are then shrunk to fit.
std::vector<Arc> lay_out(const std::vector<StageStats>& stages, StageClock clock) {
  std::vector<Arc> arcs;
  std::vector<std::size_t> open, parents;  // An index into `arcs`, plus one; 0 is the centre.
  std::vector<double> children_ns{0};
  for (const StageStats& stage : stages) {
    const auto holds = [&](const std::vector<std::string>& outer) {
      return outer.size() < stage.path_names.size() && std::equal(outer.begin(), outer.end(), stage.path_names.begin());
    };
    while (!open.empty() && !holds(arcs[open.back() - 1].stage->path_names)) open.pop_back();
    const double ns = (clock == StageClock::kGpu ? stage.gpu_ns : stage.host_ns).value_or(0);
    if (ns <= 0) continue;
    const std::size_t parent = parents.emplace_back(open.empty() ? 0 : open.back());
    arcs.push_back({&stage, open.size(), ns, children_ns[parent], ns});
    children_ns[parent] += ns;
    children_ns.push_back(0);
    open.push_back(arcs.size());
  }
  for (std::size_t i = 0; i < arcs.size(); ++i) {
    if (parents[i] == 0) continue;
    const Arc& parent = arcs[parents[i] - 1];
    const double shrink = parent.size / std::max(parent.ns, children_ns[parents[i]]);
    arcs[i].start = parent.start + arcs[i].start * shrink;
    arcs[i].size *= shrink;
  }
  return arcs;
}

// The `count` largest, in the tree's order. A parent wins a tie with its child, since it comes first.
std::vector<Arc> largest(std::vector<Arc> arcs, std::size_t count) {
  std::stable_sort(arcs.begin(), arcs.end(), [](const Arc& a, const Arc& b) { return a.size > b.size; });
  arcs.resize(std::min(arcs.size(), count));
  std::sort(arcs.begin(), arcs.end(), [](const Arc& a, const Arc& b) { return a.stage < b.stage; });
  return arcs;
}

std::string on_circle(double radius, double angle) {
  return strf("{:.1f} {:.1f}", kCentre.x + radius * std::sin(angle), kCentre.y - radius * std::cos(angle));
}

// Each edge is drawn in two halves, since one SVG arc cannot close a circle.
std::string sector(double inner, double outer, double from, double to) {
  const auto edge = [&](double radius, double start, double end) {
    return strf("{0}A{1:.1f} {1:.1f} 0 0 {2:d} {3}A{1:.1f} {1:.1f} 0 0 {2:d} {4}", on_circle(radius, start), radius,
                end > start, on_circle(radius, (start + end) / 2), on_circle(radius, end));
  };
  return strf("M{}L{}Z", edge(outer, from, to), edge(inner, to, from));
}

// Straight text along the ring, if enough of it fits before the ring curves away.
void label_arc(std::string_view name, double inner, double outer, double from, double to, Chart& chart) {
  constexpr double kHalfHeight = 5, kSmallCharacter = 6, kFewestCharacters = 5;
  const double radius = (inner + outer) / 2, angle = (from + to) / 2;
  const double chord = 2 * std::sqrt(std::max(0.0, std::pow(outer, 2) - std::pow(radius + kHalfHeight, 2)));
  const double characters = std::min(chord, (to - from) * radius - 6) / kSmallCharacter;
  if (characters < std::min<double>(kFewestCharacters, text_width(name))) return;
  const double degrees = angle / kFullCircle * 360 + (std::cos(angle) < 0 ? 180 : 0);
  chart.body += strf(R"svg(<text transform="translate({}) rotate({:.0f})" y="3.5" class="on-colour">{}</text>)svg",
                     on_circle(radius, angle), degrees, markup_text(name, static_cast<std::size_t>(characters)));
}

void add_keys(const std::vector<Arc>& arcs, double total_ns, Palette& colours, Chart& chart) {
  constexpr double kLegendX = 2 * kRadius + 20, kRowHeight = 20, kIndent = 7, kShareWidth = 42;
  double y = kCentre.y - kRowHeight * (static_cast<double>(arcs.size()) - 1) / 2 + 4;
  for (const Arc& arc : arcs) {
    const double x = kLegendX + kIndent * static_cast<double>(arc.ring);
    chart.key({x, y}, colours.colour(arc.stage->name()), arc.stage->name(), kChartWidth - kShareWidth - x);
    chart.text({kChartWidth, y}, format_percent(100 * arc.ns / total_ns), "end faint");
    y += kRowHeight;
  }
}

}  // namespace

std::optional<Chart> sunburst_chart(const std::vector<StageStats>& stages, StageClock clock, Palette& colours) {
  std::vector<Arc> arcs = lay_out(stages, clock);
  double total_ns = 0;
  for (const Arc& arc : arcs) total_ns += arc.ring == 0 ? arc.ns : 0;
  const double narrowest = total_ns / 1000;  // About a pixel.
  std::erase_if(arcs, [&](const Arc& arc) { return arc.ring >= kMostRings || arc.size < narrowest; });
  if (arcs.empty()) return std::nullopt;
  arcs = largest(std::move(arcs), kMostArcs);
  std::size_t rings = 1;
  for (const Arc& arc : arcs) rings = std::max(rings, arc.ring + 1);

  const bool is_gpu = clock == StageClock::kGpu;
  Chart chart{is_gpu ? "stages-gpu" : "stages", is_gpu ? "Stages by GPU time" : "Stages by host time",
              is_gpu ? "The GPU work that each stage launched." : "The time inside each stage, waits included.",
              kChartWidth, 2 * kCentre.y};
  add_keys(largest(arcs, kMostKeys), total_ns, colours, chart);
  const double thickness = (kRadius - kHole) / static_cast<double>(rings);
  for (const Arc& arc : arcs) {
    const double inner = kHole + thickness * static_cast<double>(arc.ring), outer = inner + thickness;
    const double from = kFullCircle * arc.start / total_ns, to = from + kFullCircle * arc.size / total_ns;
    chart.shape(
        "path",
        strf(R"(d="{}" fill="{}" class="cut")", sector(inner, outer, from, to), colours.colour(arc.stage->name())),
        strf("{} ({}) in {}", format_duration(arc.ns), format_percent(100 * arc.ns / total_ns),
             join(arc.stage->path_names, " > ")));
    label_arc(arc.stage->name(), inner, outer, from, to, chart);
  }
  chart.text({kCentre.x, kCentre.y}, format_duration(total_ns), "middle strong");
  chart.text({kCentre.x, kCentre.y + 15}, "in stages", "middle faint small");
  return chart;
}

}  // namespace hotwarp::report
