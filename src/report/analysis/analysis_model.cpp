// What those who train or serve a model ask first: its FLOPs, its memory, its tokens and its compilation.
#include <algorithm>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "report/analysis/analysis_sections.hpp"

namespace hotwarp::report {
namespace {

constexpr std::size_t kModelRows = 25;

std::string bytes_phrase(auto bytes) { return format_bytes(static_cast<double>(bytes)); }

std::string gpu_shares_phrase(std::vector<NamedCost> rows) {
  constexpr std::size_t kMostNamed = 5;
  Nanos all_ns = 0;
  for (const NamedCost& row : rows) all_ns += row.gpu_ns;
  std::ranges::stable_sort(rows, std::greater(), &Cost::gpu_ns);
  std::vector<std::string> parts;
  for (const NamedCost& row : first_of(rows, kMostNamed)) {
    if (100 * row.gpu_ns > all_ns)
      parts.push_back(strf("{} {}", row.name, format_percent(100 * ratio(row.gpu_ns, all_ns))));
  }
  return join(parts, " · ");
}

std::string memory_phrase(const MemoryUse& memory) {
  std::string text = strf("{} {}", memory.failure ? "ran out at" : "peak", bytes_phrase(memory.peak_bytes));
  if (memory.limit_bytes) text += " of " + bytes_phrase(*memory.limit_bytes);
  std::vector<std::string> parts;
  for (const MemoryRole role : MemorySplit::kRoles) {
    if (memory.split && 100 * (*memory.split)[role] > memory.peak_bytes)
      parts.push_back(strf("{} {}", to_string(role), bytes_phrase((*memory.split)[role])));
  }
  if (!parts.empty()) text += strf(" ({})", join(parts, ", "));
  if (memory.reserve_bytes > 0) text += strf(" · {} more in reserve", bytes_phrase(*memory.reserve_bytes));
  if (const auto& growth = memory.growth) {
    text += strf(" · grows by {} a step", bytes_phrase(growth->bytes));
    if (!growth->lines.empty()) text += ", most at " + source_phrase(growth->lines.front().location);
  }
  return text;
}

std::string percentiles_phrase(const Period& period, double scale) {
  const std::string median = format_duration(scale * static_cast<double>(period.median_ns));
  return period.p99_ns ? strf("p50 {}, p99 {}", median, format_duration(scale * static_cast<double>(*period.p99_ns)))
                       : median;
}

void add_serving(const SteadyState& steps, const Serving& serving, Facts& block) {
  const double untraced = ratio(steps.untraced_median_ns.value_or(steps.median_ns), steps.median_ns);
  std::vector<std::string> parts{"each token " + percentiles_phrase(steps, untraced)};
  if (const auto& first = serving.first_token) {
    parts.push_back(
        strf("the first {} ({}, traced)", percentiles_phrase(*first, 1), format_plural(first->steps, "prompt")));
  }
  if (const std::vector<std::int64_t>& sizes = serving.batch_sizes; !sizes.empty())
    parts.push_back(sizes.size() == 1 ? strf("batch {}", sizes[0])
                                      : strf("batches of {} to {}", sizes.front(), sizes.back()));
  if (serving.weight_bytes && serving.least_ns) {
    parts.push_back(
        strf("reading {} of weights takes at least {}, or {} of a token", bytes_phrase(*serving.weight_bytes),
             format_duration(*serving.least_ns),
             format_percent(100 * ratio(*serving.least_ns, untraced * static_cast<double>(steps.median_ns)))));
  }
  block.add(Need::kHigh, "Tokens", join(parts, " · "));
}

Table holders_table(const MemoryUse& memory) {
  Table table{{{"Allocated at", kLeft}, {"Size"}, {"Share", Table::Align::kRight, true}, {"", kLeft}}};
  std::int64_t rest = memory.peak_bytes;
  for (const auto& [place, bytes] : first_of(memory.lines, kModelRows)) {
    table.rows.push_back(
        {source_phrase(place), Quantity{bytes, "byte"}, share_of(bytes, memory.peak_bytes), elide(place.text, 60)});
    rest -= bytes;
  }
  if (rest > 0) {
    table.rows.push_back({"elsewhere", Quantity{rest, "byte"}, share_of(rest, memory.peak_bytes),
                          "made in the backward pass, or before these steps"});
  }
  return table;
}

Table compiler_table(const std::string& subject, const std::vector<CompilerCost>& rows, std::uint64_t steps) {
  Table table{{{subject, kLeft}, {"Times"}, {"Host"}, {"Reason", kLeft}, {"", kLeft}}};
  for (const CompilerCost& row : first_of(rows, kModelRows)) {
    table.rows.push_back({source_phrase(row.location), Reading{ratio(row.count, steps)},
                          duration(row.host_ns > 0 ? std::optional(ratio(row.host_ns, steps)) : std::nullopt),
                          elide(row.reason, 80), elide(row.location.text, 60)});
  }
  return table;
}

}  // namespace

void add_model_facts(const Analysis& analysis, Facts& block) {
  const Code& code = analysis.code;
  if (!code.operators.empty() || !code.math_types.empty())
    block.add(Need::kLeast, "Work", gpu_shares_phrase(code.kinds));
  std::vector<std::string> parts;
  if (code.model_flops && code.model_flops->pct) {
    parts.push_back(strf("MFU {} (from operators with {} of the kernel time)", format_percent(*code.model_flops->pct),
                         format_percent(code.model_flops->covered_pct)));
  }
  if (!code.math_types.empty())
    parts.push_back("matrix math in " + replace_all(gpu_shares_phrase(code.math_types), " ·", ","));
  if (!code.graph_breaks.empty()) parts.push_back("graph breaks at " + format_plural(code.graph_breaks.size(), "line"));
  if (!code.recompiles.empty()) parts.push_back(format_plural(code.recompiles.size(), "function") + " compiled again");
  block.add(Need::kMiddling, "Model", join(parts, " · "));
  if (code.memory)
    block.add(Need::kMiddling, "Memory",
              (code.other_memory.empty() ? "" : strf("GPU {}: ", code.memory->device)) + memory_phrase(*code.memory));
  for (const MemoryUse& other : code.other_memory)
    block.add(Need::kLow, "", strf("GPU {}: {}", other.device, memory_phrase(other)));
  if (const SteadyState* steps = analysis.judged_steps(); steps != nullptr && steps->serving)
    add_serving(*steps, *steps->serving, block);
}

void add_model(const Analysis& analysis, Document& document) {
  const Code& code = analysis.code;
  const SteadyState* steps = analysis.judged_steps();
  if (!code.graph_breaks.empty() || !code.recompiles.empty()) document.begin({"Compilation"});
  if (!code.graph_breaks.empty())
    document.add(compiler_table(steps != nullptr ? "Graph break, per step" : "Graph break", code.graph_breaks,
                                steps != nullptr ? steps->steps : 1));
  if (!code.recompiles.empty()) document.add(compiler_table("Compiled again, in all", code.recompiles, 1));
  if (!code.memory || (code.memory->lines.empty() && code.memory->curve.empty())) return;
  document.begin(
      {code.memory->failure ? "Memory when it ran out" : "Memory at its peak", Section::Tag::kMemory, "Memory"});
  document.add(holders_table(*code.memory));
}

}  // namespace hotwarp::report
