// What only a whole job shows: the straggler, communication, and the tables of processes and devices.
#include <algorithm>

#include "base/text.hpp"
#include "report/analysis/analysis_sections.hpp"

namespace hotwarp::report {
namespace {

// Without a rank, the file tells processes apart better than their ids do, unless they share it.
std::string label_of(const RankStats& rank, const std::vector<RankStats>& all) {
  if (rank.process.rank) return strf("rank {}", *rank.process.rank);
  const auto sharing =
      std::count_if(all.begin(), all.end(), [&](const auto& other) { return other.file == rank.file; });
  return sharing == 1 && !rank.file.empty() ? rank.file : strf("pid {}", rank.process.pid);
}

std::string straggler_phrase(const Analysis& analysis) {
  const Straggler& straggler = *analysis.straggler;
  const RankStats& rank = analysis.ranks[straggler.rank];
  std::string text = label_of(rank, analysis.ranks);
  if (!rank.process.host.empty()) text += " on " + rank.process.host;
  text += strf(" is {} ({}) behind {}{}", format_duration(straggler.lag_ns), format_percent(straggler.lag_pct),
               analysis.ranks.size() > 2 ? "the median" : "the other",
               PerStep(analysis).has_steps() ? " over the run" : "");
  if (!straggler.stage.empty()) text += strf(", mostly in `{}`", path_text(straggler.stage));
  const bool is_on_gpu = straggler.extra_gpu_ns >= straggler.extra_idle_ns;
  text += is_on_gpu ? strf(", with {} more GPU work", format_duration(straggler.extra_gpu_ns))
                    : strf(", with its GPU idle for {} more", format_duration(straggler.extra_idle_ns));
  if (!straggler.matters) return "none significant: " + text;
  if (2 * straggler.saving_ns < straggler.lag_ns) {
    text +=
        strf("; others are nearly as slow, so fixing it alone saves at most {}", format_duration(straggler.saving_ns));
  }
  return text;
}

std::optional<Nanos> exposed(const std::optional<Communication>& time) {
  return time ? std::optional(time->exposed_ns) : std::nullopt;
}
std::optional<Nanos> hidden(const std::optional<Communication>& time) {
  return time ? std::optional(time->hidden_ns) : std::nullopt;
}

std::string communication_phrase(const Analysis& analysis) {
  const TimeBreakdown& time = analysis.time;
  const PerStep each(analysis);
  std::string text =
      strf("exposed {}{} ({}) · hidden under compute {}", format_duration(each(time.communication->exposed_ns)),
           each.has_steps() ? " a step" : "", display_text(share_of(exposed(time.communication), time.span_ns)),
           format_duration(each(time.communication->hidden_ns)));
  if (analysis.ranks.empty()) return text;
  // As shares, since only the whole runs of the other ranks are known.
  std::vector<double> shares;
  shares.reserve(analysis.ranks.size());
  for (const RankStats& rank : analysis.ranks)
    shares.push_back(100 * ratio(exposed(rank.time.communication).value_or(0), rank.time.span_ns.value_or(0)));
  const auto [least, most] = std::ranges::minmax(shares);
  return text +
         strf(" · over all ranks, {} to {} exposed, waiting included", format_percent(least), format_percent(most));
}

void add_communication_columns(Table& table, const std::vector<std::optional<Communication>>& times) {
  if (std::none_of(times.begin(), times.end(), [](const auto& time) { return time.has_value(); })) return;
  table.columns.insert(table.columns.end(), {{"Exposed comms"}, {"Hidden comms"}});
  for (std::size_t i = 0; i < times.size(); ++i) {
    table.rows[i].insert(table.rows[i].end(), {duration(exposed(times[i])), duration(hidden(times[i]))});
  }
}

Table device_table(const std::vector<DeviceTime>& devices) {
  Table table{{{"Device"}, {"Busy"}, {"Idle"}, {"Kernels"}, {"Transfers"}}};
  std::vector<std::optional<Communication>> communication;
  for (const DeviceTime& time : devices) {
    table.rows.push_back({std::to_string(time.device), duration(time.busy_ns), duration(time.idle_ns),
                          duration(time.kernel_ns), duration(time.transfer_ns)});
    communication.push_back(time.communication);
  }
  add_communication_columns(table, communication);
  return table;
}

Table rank_table(const std::vector<RankStats>& ranks) {
  Table table{{{"Process", kLeft}, {"Span"}, {"Own time"}, {"GPU busy"}, {"Kernels"}, {"Bound by", kLeft}}};
  std::vector<std::optional<Communication>> communication;
  for (const RankStats& rank : ranks) {
    const TimeBreakdown& time = rank.time;
    table.rows.push_back({label_of(rank, ranks), duration(time.span_ns), duration(time.own_ns()),
                          share_of(time.gpu_busy_ns, time.span_ns), duration(time.kernel_ns),
                          rank.bound == RunBound::kUnknown ? "-" : bound_phrase(rank.bound)});
    communication.push_back(time.communication);
  }
  add_communication_columns(table, communication);
  return table;
}

}  // namespace

void add_ranks(const Analysis& analysis, Detail detail, Document& document) {
  Facts block;
  if (!analysis.ranks.empty()) {
    block.facts.push_back({"Ranks", strf("the time and findings are those of {}; the tables sum all {}",
                                         label_of(analysis.ranks[analysis.slowest], analysis.ranks),
                                         format_count(analysis.ranks.size()))});
  }
  if (analysis.straggler) block.facts.push_back({"Straggler", straggler_phrase(analysis)});
  if (analysis.time.communication) block.facts.push_back({"Comms", communication_phrase(analysis)});
  if (!block.facts.empty()) document.add(block);
  if (detail != Detail::kFull) return;
  if (analysis.time.devices.size() > 1) document.add(device_table(analysis.time.devices));
  if (!analysis.ranks.empty()) document.add(rank_table(analysis.ranks));
}

}  // namespace hotwarp::report
