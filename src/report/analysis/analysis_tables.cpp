// The tables of stages, transfers and calls.
#include <algorithm>

#include "base/text.hpp"
#include "report/analysis/analysis_sections.hpp"

namespace hotwarp::report {
namespace {

Nanos weight(const StageStats& stage) { return std::max(stage.host_ns, stage.gpu_ns).value_or(0); }

// The heaviest stages, in their tree's order. A parent weighs at least as much as its children, so none is orphaned.
std::vector<const StageStats*> heaviest_stages(const std::vector<StageStats>& stages, std::size_t count) {
  std::vector<const StageStats*> chosen;
  chosen.reserve(stages.size());
  for (const StageStats& stage : stages) chosen.push_back(&stage);
  std::stable_sort(chosen.begin(), chosen.end(), [](auto* a, auto* b) { return weight(*a) > weight(*b); });
  chosen.resize(std::min(count, chosen.size()));
  std::sort(chosen.begin(), chosen.end());
  return chosen;
}

Row tally_row(const std::string& name, const Tally& time) {
  return {name,
          Count{time.count},
          duration(time.total_ns > 0 ? std::optional(time.total_ns) : std::nullopt),
          duration(time.min_ns),
          duration(time.median_ns),
          duration(time.max_ns)};
}

Table tally_table(const std::string& heading) {
  return {{{heading, kLeft}, {"Count"}, {"Total"}, {"Min"}, {"Median"}, {"Max"}}};
}

}  // namespace

void add_stages(const Analysis& analysis, Detail detail, Document& document) {
  constexpr std::size_t kOnOneScreen = 6, kInFull = 100;
  const bool is_full = detail == Detail::kFull;
  if (analysis.stages.size() < (is_full ? 1 : 2)) return;
  const bool by_timers = analysis.timers && analysis.time.basis != TimeBasis::kTimeline;
  Table table{
      {{"Stage", kLeft}, {"Calls"}, {"Host time"}, {"GPU time"}, {by_timers ? "Median per frame" : "Median on host"}}};
  if (is_full) table.columns.insert(table.columns.end(), {{"10% to 90%"}, {"Outliers"}});
  const PerStep each(analysis);
  const bool is_per_step = !is_full && each.has_steps();
  const auto shown = [&](auto total) {
    return total && is_per_step ? std::optional(each(*total)) : std::optional<double>(total);
  };
  if (is_per_step) table.columns[0].heading = each.heading("Stage");
  bool has_inferred = false;
  const auto chosen = heaviest_stages(analysis.stages, is_full ? kInFull : kOnOneScreen);
  for (const StageStats* stage : chosen) {
    const auto& spread = stage->spread;
    const bool is_inferred = 2 * stage->inferred_gpu_ns > stage->gpu_ns.value_or(0);
    has_inferred |= is_inferred;
    Row& row = table.rows.emplace_back(
        Row{Branch{elide(stage->name(), 60), stage->path_names.size() - 1},
            is_per_step ? Cell(Reading{shown(stage->calls)}) : Count{stage->calls}, duration(shown(stage->host_ns)),
            Quantity{shown(stage->gpu_ns), "ns", is_inferred ? Quantity::Note::kInferred : Quantity::Note::kNone},
            duration(spread ? std::optional(spread->median_ns) : std::nullopt)});
    if (!is_full) continue;
    if (spread) {
      row.insert(row.end(), {TimeRange{static_cast<double>(spread->p10_ns), static_cast<double>(spread->p90_ns)},
                             Count{spread->outlier_count}});
    } else {
      row.insert(row.end(), {duration({}), Count{}});
    }
  }
  if (is_full) document.begin({"Stages", Section::Tag::kStages});
  document.add(by_timers ? Need::kHigh : Need::kLeast, table);
  if (has_inferred) {
    document.add(Need::kLeast,
                 Paragraph{"~ marks GPU time that is inferred, since a thread with no NVTX ranges launched most of it.",
                           Tone::kFaint});
  }
  if (is_full && chosen.size() < analysis.stages.size()) {
    document.add(Paragraph{strf("The JSON lists all {} stages.", format_count(analysis.stages.size())), Tone::kFaint});
  }
}

void add_transfers_and_calls(const Analysis& analysis, Document& document) {
  const auto add = [&](const Section& section, const Table& table) {
    if (table.rows.empty()) return;
    document.begin(section);
    document.add(table);
  };
  Table graphs = tally_table("Graph");
  for (const GraphStats& graph : analysis.graphs) graphs.rows.push_back(tally_row(graph.name, graph.time));
  add({"Graphs"}, graphs);

  Table transfers = tally_table("Transfer");
  transfers.columns.insert(transfers.columns.end(), {{"Bytes"}, {"Bandwidth"}});
  for (const TransferTotal& transfer : analysis.transfers) {
    std::string name = replace_all(to_string(transfer.kind.direction), "_", " ");
    if (transfer.kind.memory != MemoryKind::kDevice && transfer.kind.memory != MemoryKind::kUnknown)
      name += strf(", {}", to_string(transfer.kind.memory));
    Row& row = transfers.rows.emplace_back(tally_row(name, transfer.time));
    row.insert(row.end(), {Quantity{transfer.bytes, "byte"}, Quantity{transfer.bytes_per_s(), "byte/s"}});
  }
  add({"Transfers"}, transfers);
  if (analysis.gpu_page_faults + analysis.cpu_page_faults > 0) {
    document.add(Paragraph{strf("Unified memory: {} and {}.", format_plural(analysis.gpu_page_faults, "GPU page fault"),
                                format_plural(analysis.cpu_page_faults, "CPU page fault"))});
  }

  Table calls = tally_table("Call");
  for (const ApiTotal& call : analysis.api_calls) calls.rows.push_back(tally_row(call.name, call.time));
  add({.heading = "CUDA calls, start-up included", .short_heading = "CUDA calls"}, calls);
}

}  // namespace hotwarp::report
