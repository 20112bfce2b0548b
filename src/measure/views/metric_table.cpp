#include "measure/views/metric_table.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "measure/views/metric_column.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::measure {
namespace {

constexpr std::size_t kMostValues = 50'000'000;  // 2 GB: every metric of 20,000 launches.

using Visit = std::function<void(const ProfiledLaunch&, const std::string& name)>;

ProfiledLaunch without_counters(const KernelLaunch& kernel, const std::shared_ptr<StringPool>& names) {
  ProfiledLaunch launch{.kernel = kernel, .metrics = Metrics(names)};
  if (kernel.shape) {
    launch.metrics.set(metric::kGridSize, kernel.shape->grid.volume());
    launch.metrics.set(metric::kBlockSize, kernel.shape->block.volume());
  }
  if (const auto registers = kernel.registers_per_thread) launch.metrics.set(metric::kRegisters, *registers);
  return launch;
}

// ncu's launches if there are any, else the kernels of the timelines, else those of the summary.
void for_each_launch(const Profile& profile, const Visit& visit) {
  for (const ProfiledLaunch& launch : profile.launches) visit(launch, kernel_name(launch.kernel));
  if (!profile.launches.empty()) return;
  const auto names = std::make_shared<StringPool>();
  for (const Timeline& timeline : profile.timelines) {
    std::vector<std::pair<ProfiledLaunch, std::string>> kernels;
    kernels.reserve(timeline.kernels.size());
    for (const KernelLaunch& one : timeline.kernels)
      kernels.emplace_back(without_counters(one, names), kernel_name(one));
    for (const GpuOp& op : timeline.ops) {
      if (op.kind != GpuOp::Kind::kKernel) continue;
      auto& [launch, name] = kernels[op.what];
      launch.metrics.set(metric::kDuration, static_cast<double>(op.duration()));
      visit(launch, name);
    }
  }
  if (!profile.timelines.empty() || !profile.summary) return;
  for (const auto& [kernel, time] : profile.summary->kernels) {
    ProfiledLaunch launch = without_counters(kernel, names);
    launch.invocations = time.count;
    launch.metrics.set(metric::kDuration, static_cast<double>(time.total_ns) / static_cast<double>(time.count));
    visit(launch, kernel_name(kernel));
  }
}

void for_each_selected(const Profile& profile, const MetricQuery& query, const Visit& visit) {
  const Pattern kernel(query.kernel);
  for_each_launch(profile, [&](const ProfiledLaunch& launch, const std::string& name) {
    const auto has_range = [&](const auto& path) { return std::count(path.begin(), path.end(), query.range) > 0; };
    if (!query.range.empty() && !has_range(launch.nvtx_stack) && !has_range(stage_path_of(launch))) return;
    if (query.kernel.empty() || is_meant_by(kernel, name) || kernel.found_in(launch.kernel.full_name))
      visit(launch, name);
  });
}

[[noreturn]] void reject_selection(const Profile& profile, const MetricQuery& query) {
  constexpr std::size_t kOffered = 8;
  NameSet kernels, ranges;
  for_each_launch(profile, [&](const ProfiledLaunch& launch, const std::string& name) {
    if (kernels.size() < kOffered) kernels.insert(short_name(name));
    for (const std::string& range : stage_path_of(launch)) {
      if (ranges.size() < kOffered) ranges.insert(range);
    }
  });
  if (kernels.empty()) throw Error("the input holds no kernels", "Collect counters with `hotwarp profile` or ncu.");
  if (!query.range.empty() && ranges.empty()) {
    throw Error("--range needs the NVTX stacks that ncu records with --nvtx, and the input has none",
                "Leave out --range, or use `hotwarp analyze --range` on a timeline.");
  }
  const auto list = [](const NameSet& names) { return join({names.begin(), names.end()}, ", "); };
  const char* flags = query.range.empty() ? "--kernel" : query.kernel.empty() ? "--range" : "--kernel and --range";
  throw Error(strf("no launch matches {}", flags),
              strf("Its kernels include: {}.{}", list(kernels),
                   query.range.empty() ? "" : strf(" Its ranges include: {}.", list(ranges))));
}

NameSet available_metrics(const Profile& profile, const MetricQuery& query) {
  NameSet names;
  bool has_launches = false;
  for_each_selected(profile, query, [&](const ProfiledLaunch& launch, const std::string& /*name*/) {
    has_launches = true;
    launch.metrics.for_each([&](const std::string& name, double /*value*/) { names.insert(name); });
    for (const auto& [name, text] : launch.text_metrics) names.insert(name);
  });
  if (!has_launches) reject_selection(profile, query);
  return names;
}

}  // namespace

MetricTable tabulate_metrics(const Profile& profile, const MetricQuery& query) {
  MetricTable table{.inputs = profile.inputs, .per_kernel = query.per_kernel, .notices = profile.notices};
  std::vector<MetricColumn> columns = choose_columns(query.metrics, available_metrics(profile, query));
  if (profile.launches.empty()) {
    table.notices.push_back(
        {NoticeKind::kMissingData, "The input has no hardware counters, only traced durations and launch settings."});
  }

  std::map<std::pair<std::string, std::optional<LaunchShape>>, std::size_t> row_of_kernel;
  std::vector<std::vector<MetricMean>> means;
  for_each_selected(profile, query, [&](const ProfiledLaunch& launch, const std::string& name) {
    const StagePath stage = stage_path_of(launch);
    std::size_t index = table.rows.size();
    if (query.per_kernel) index = row_of_kernel.try_emplace({name, launch.kernel.shape}, index).first->second;
    if (index == table.rows.size()) table.rows.push_back({name, launch.kernel, stage});
    if (table.rows.size() * columns.size() > kMostValues) {
      throw Error(strf("the table would have more than {} values", format_count(kMostValues)),
                  "Choose fewer with --metric, --kernel or --per kernel.");
    }
    MetricTable::Row& row = table.rows[index];
    if (row.stage != stage) row.stage.clear();
    row.launches += launch.invocations;
    if (query.per_kernel) means.resize(table.rows.size(), std::vector<MetricMean>(columns.size()));
    row.values.resize(columns.size());
    for (std::size_t column = 0; column < columns.size(); ++column) {
      MetricMean own;
      MetricMean& mean = query.per_kernel ? means[index][column] : own;
      columns[column].add(launch, mean);
      row.values[column] = mean.value();
    }
  });

  for (const MetricColumn& column : columns) {
    table.columns.push_back(column.describe());
    if (std::string note = column.note(); !note.empty())
      table.notices.push_back({NoticeKind::kSubstitute, std::move(note)});
  }
  return table;
}

}  // namespace hotwarp::measure
