#include "import/text/launches/ncu_launch.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>
#include <utility>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "import/ncu/session.hpp"
#include "import/text/launches/ncu_advice.hpp"
#include "import/text/launches/ncu_labels.hpp"
#include "import/text/parsing/words.hpp"
#include "model/kernels/metric_catalog.hpp"

namespace hotwarp::import {
namespace {

constexpr std::size_t kEntryBytes = 16, kTextEntryBytes = 128;
constexpr std::string_view kIssuedIpc = "sm__inst_issued.avg.per_cycle_active";

bool is_count(std::string_view metric) {
  if (starts_with_any(metric, {"launch__", "device__"})) return !contains_any(metric, {"waves", "pct"});
  return !metric.starts_with("derived") &&
         (metric.ends_with(".sum") || metric.ends_with(".min") || metric.ends_with(".max") ||
          starts_with_any(metric, {"memory_", "smsp__pcsamp_"}));
}

// Without the warning sign before it, and the count or the list of instances after it: "(!) 12 {8}", "12 (5; 7)".
std::string_view bare_value(std::string_view cell) {
  if (cell.starts_with("(!)")) cell = trim(cell.substr(3));
  if (cell.ends_with('%')) cell.remove_suffix(1);
  const bool has_instances = starts_with_digit(cell) || cell.ends_with(')') || cell.ends_with('}');
  return trim(has_instances ? cell.substr(0, cell.find_first_of("{(")) : cell);
}

std::optional<std::int64_t> whole(std::optional<double> value) {
  constexpr double kLargest = 1e15;
  return value && *value >= 0 && *value < kLargest ? std::optional(std::llround(*value)) : std::nullopt;
}

// A count that a summary or a spreadsheet may have spelled "1,024" or "256.00".
std::optional<std::uint32_t> small_count(std::optional<double> value) {
  constexpr double kLargest = 4e9;
  return value && *value >= 1 && *value < kLargest ? std::optional(static_cast<std::uint32_t>(*value)) : std::nullopt;
}

// A spreadsheet makes "9" or "9,0" of 9.0.
std::string compute_capability(std::string_view text) {
  static const Pattern kVersion(R"(^(\d{1,2})(?:[.,](\d)0*)?$)");
  const auto found = kVersion.search(text);
  return found ? strf("{}.{}", (*found)[1], (*found)[2].empty() ? "0" : (*found)[2]) : "";
}

// An author may cut a long name short.
bool same_name(std::string_view a, std::string_view b) {
  const auto is_cut_from = [](std::string_view part, std::string_view whole) {
    const std::size_t cut = std::min(part.find("..."), part.find("…"));
    return cut != std::string_view::npos && whole.starts_with(part.substr(0, cut));
  };
  return a == b || is_cut_from(a, b) || is_cut_from(b, a);
}

bool is_nvtx_stack(std::string_view key) { return starts_with_any(key, {"threaddomainpushpop", "rangepltype"}); }

}  // namespace

Measure::Measure(std::string_view label, std::string_view unit_text, std::string_view chart)
    : has_unit(!unit_text.empty()), unit(has_unit ? parse_unit(unit_text) : Unit{}) {
  if (const std::size_t open = label.rfind(" ("); open != std::string_view::npos && label.ends_with(')')) {
    const std::string_view name = label.substr(open + 2, label.size() - open - 3);
    if (is_metric_name(name)) label = name;
  }
  is_named = is_metric_name(label);
  const auto labelled = is_named ? std::nullopt : metric_for_label(label, unit_text, chart);
  is_known = is_named || labelled;
  metric = labelled ? *labelled : std::string(current_metric_name(label));
  if (metric == metric::kDuration.name && has_unit && unit && unit->of != Unit::Of::kTime) unit.reset();
  const bool is_unscaled = unit && unit->scale == 1 && (has_unit || metric != metric::kDuration.name);
  if (is_unscaled && is_count(metric)) kind = NumberReader::Kind::kWhole;
}

bool LaunchDraft::is_fact(std::string_view key) {
  constexpr std::array kKeys =
      std::to_array<std::string_view>({"kernelname", "demangledname", "functionname", "mangledname", "gridsize",
                                       "blocksize", "device", "devicename", "cc", "invocations", "processname"});
  return std::find(kKeys.begin(), kKeys.end(), key) != kKeys.end() || is_nvtx_stack(key);
}

void LaunchDraft::set_fact(std::string_view key, std::string_view value) {
  if (value.empty()) return;
  context_->memory.spend(value.size());
  const auto count = [&] { return small_count(context_->numbers.read(value, NumberReader::Kind::kWhole)); };
  KernelLaunch& kernel = launch_.kernel;
  if (key == "kernelname" || key == "demangledname" || (key == "functionname" && kernel.full_name.empty())) {
    kernel.full_name = value;
  } else if (key == "mangledname") {
    kernel.mangled_name = value;
  } else if (key == "gridsize" || key == "blocksize") {
    std::optional<Dim3>& size = key == "gridsize" ? grid_ : block_;
    size = parse_dim3(value);
    if (const auto total = size ? std::nullopt : count()) size = Dim3{*total};
  } else if (key == "device" && starts_with_digit(value)) {
    device_.id = static_cast<std::uint8_t>(parse_id(value).value_or(0));
  } else if (key == "device" || key == "devicename") {
    device_.name = value;
  } else if (key == "cc") {
    device_.compute_capability = compute_capability(value);
  } else if (key == "invocations") {
    launch_.invocations = count().value_or(1);
  } else if (key == "processname") {
    program_ = value;
  } else if (is_nvtx_stack(key)) {
    set_nvtx_stack(value);
  }
}

void LaunchDraft::push_range(std::string_view name) {
  context_->memory.spend(sizeof(std::string) + name.size());
  launch_.nvtx_stack.emplace_back(name);
}

// Each range is quoted, as [domain:]name:payload type:payload:colour type:colour:message type:message.
void LaunchDraft::set_nvtx_stack(std::string_view cell) {
  static const Pattern kRange(R"(^(.*?):\w+:[^:]*:\w+:[^:]*:(?i:none|ascii|unicode|regist\w+):(.*)$)");
  const bool has_domains = starts_with_digit(cell);  // The thread's id comes first.
  const std::vector<std::string_view> parts = split(cell, '"');
  for (std::size_t at = 1; at < parts.size(); at += 2) {
    const auto range = kRange.search(parts[at].substr(has_domains ? parts[at].find(':') + 1 : 0));
    if (range) push_range((*range)[1].empty() ? (*range)[2] : (*range)[1]);
  }
}

void LaunchDraft::keep(std::string_view metric, double value) {
  const std::size_t names = context_->metric_names->size();
  launch_.metrics.set(metric, value);
  context_->memory.spend(kEntryBytes + (context_->metric_names->size() > names ? metric.size() : 0));
  kMetricNames.check(context_->metric_names->size());
}

bool LaunchDraft::set(const Measure& measure, std::string_view value) {
  const std::string_view text = bare_value(value);
  if (is_absent(text) || starts_with_any(measure.metric, {"group:", "breakdown:"})) return true;
  if (!measure.unit) return false;
  const bool is_list = measure.metric == "launch__tpc_enabled";  // "0,1" is two ids.
  const auto number = is_list ? std::nullopt : context_->numbers.read(text, measure.kind);
  if (!number) {
    if (measure.has_unit || measure.metric == metric::kDuration.name) return false;
    context_->memory.spend(kTextEntryBytes + measure.metric.size() + value.size());
    launch_.text_metrics[measure.metric] = measure.metric.starts_with("launch__") ? text : value;
    return true;
  }
  const double scaled = *number * measure.unit->scale;
  if (measure.metric == metric::kDuration.name) {
    constexpr double kLongestLaunchNs = 1e14;  // More than a day.
    if (scaled < 0 || scaled > kLongestLaunchNs) return false;
    context_->assumed_nanoseconds |= !measure.has_unit;
  }
  if (measure.metric == kIssueSlotsBusy || measure.metric == kSmBusy) {
    (measure.metric == kSmBusy ? sm_busy_ : issue_slots_busy_) = scaled;
  } else if (measure.is_named || !has(measure)) {
    keep(measure.metric, scaled);
  }
  if (measure.metric == kIssueSlotsBusy || measure.metric == kIssuedIpc) note_busy_basis();
  return true;
}

bool LaunchDraft::may_be(const LaunchDraft& other) const {
  const auto agree = [](const auto& ours, const auto& theirs) {
    const std::decay_t<decltype(ours)> unknown{};
    return ours == unknown || theirs == unknown || ours == theirs;
  };
  if (!agree(origin.process, other.origin.process) || !agree(origin.id, other.origin.id)) return false;
  if (!origin.has_heading || !other.origin.has_heading) return true;
  return same_name(launch_.kernel.full_name, other.launch_.kernel.full_name) && agree(grid_, other.grid_) &&
         agree(block_, other.block_) && agree(launch_.nvtx_stack, other.launch_.nvtx_stack) &&
         device_.id == other.device_.id && launch_.invocations == other.launch_.invocations;
}

void LaunchDraft::absorb(LaunchDraft other) {
  const auto weight = [](const LaunchDraft& one) {
    return std::pair(one.origin.has_heading, one.launch_.kernel.full_name.size());
  };
  if (weight(other) > weight(*this)) std::swap(*this, other);
  other.launch_.metrics.for_each([&](const std::string& metric, double value) {
    if (!launch_.metrics.get(metric)) launch_.metrics.set(metric, value);
  });
  launch_.text_metrics.merge(other.launch_.text_metrics);
  if (!issue_slots_busy_) issue_slots_busy_ = other.issue_slots_busy_;
  if (!sm_busy_) sm_busy_ = other.sm_busy_;
}

void LaunchDraft::add_advice(std::string_view advice) {
  for (const auto& [metric, value] : metrics_in_advice(advice)) {
    if (!launch_.metrics.get(metric)) keep(metric, value);
  }
}

// An SM issues at most four instructions a cycle, so the issued IPC shows whether the "busy" percentages are of active
// or of elapsed cycles. Only a launch that leaves SMs idle tells the two apart, and it decides for the whole text.
void LaunchDraft::note_busy_basis() {
  constexpr double kPercentPerIpc = 25, kRoundingPercent = 0.14;
  const auto ipc = launch_.metrics.get(kIssuedIpc);
  context_->busy_is_of_elapsed |=
      ipc && issue_slots_busy_ && *issue_slots_busy_ < *ipc * kPercentPerIpc - kRoundingPercent;
}

void LaunchDraft::settle_busy_shares() {
  const std::string_view basis = context_->busy_is_of_elapsed ? "elapsed" : "active";
  for (const auto& [stem, value] : {std::pair(kIssueSlotsBusy, issue_slots_busy_), std::pair(kSmBusy, sm_busy_)}) {
    const std::string metric = strf("{}{}", stem, basis);
    if (value && !launch_.metrics.get(metric)) keep(metric, *value);
  }
}

void LaunchDraft::fill_kernel() {
  const Metrics& metrics = launch_.metrics;
  const auto size_of = [&](std::string_view what, std::optional<Dim3> known) -> std::optional<Dim3> {
    const auto axis = [&](char name) { return small_count(metrics.get(strf("launch__{}_dim_{}", what, name))); };
    const std::string total_metric = strf("launch__{}_size", what);
    const auto total = small_count(metrics.get(total_metric));
    if (known && !total) keep(total_metric, known->volume());
    if (known) return known;
    if (const auto x = axis('x')) return Dim3{*x, axis('y').value_or(1), axis('z').value_or(1)};
    return total ? std::optional(Dim3{*total}) : std::nullopt;
  };
  KernelLaunch& kernel = launch_.kernel;
  const auto grid = size_of("grid", grid_), block = size_of("block", block_);
  if (grid && block) kernel.shape = {*grid, *block};
  kernel.registers_per_thread = whole(metrics.get("launch__registers_per_thread"));
  const auto fixed = metrics.get("launch__shared_mem_per_block_static");
  const auto dynamic = metrics.get("launch__shared_mem_per_block_dynamic");
  if (fixed && dynamic) kernel.shared_bytes_per_block = whole(*fixed + *dynamic);
  if (kernel.full_name == "range" || kernel.full_name == "cmdlist") launch_.kind = ProfiledLaunch::Kind::kRange;
  if (kernel.full_name == "graph") launch_.kind = ProfiledLaunch::Kind::kGraph;
  if (launch_.kind != ProfiledLaunch::Kind::kKernel) kernel.shape.reset();  // It is only the first kernel's.
}

ProfiledLaunch LaunchDraft::finish(Environment& environment) && {
  settle_busy_shares();
  fill_kernel();
  ncu::read_device(launch_, environment);  // Only the raw page has the device's attributes.
  device_.sm_count = whole(launch_.metrics.get("launch__sm_count"));
  if (!device_.name.empty() || !device_.compute_capability.empty() || device_.sm_count) {
    environment.absorb({.devices = {device_}});
  }
  if (!program_.empty()) environment.absorb({.program = {program_}});
  return std::move(launch_);
}

}  // namespace hotwarp::import
