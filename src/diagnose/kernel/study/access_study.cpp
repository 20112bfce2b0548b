#include "diagnose/kernel/study/access_study.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/statistics.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::diagnose {
namespace {

std::vector<AccessRow> access_rows(const AccessedLaunch& launch) {
  std::map<std::tuple<std::int32_t, Space, bool, bool, int, std::optional<std::int64_t>>, AccessRow> by_kind;
  for (const AccessSite& site : launch.sites) {
    const auto [space, reads, writes, bytes] = site.memory;
    if (site.samples.empty() || (space != Space::kGlobal && space != Space::kShared)) continue;
    const Instruction* instruction = launch.code.at(site.offset);
    const std::optional<std::int64_t> stride = site.samples.front().lane_stride();
    AccessRow& row = by_kind[{instruction == nullptr ? -1 : instruction->line, space, reads, writes, bytes, stride}];
    const bool is_global = space == Space::kGlobal;
    const int size = bytes;
    row = {instruction == nullptr ? std::nullopt : launch.code.location(*instruction),
           site.memory,
           row.requests + site.requests,
           stride,
           row.units + site.requests * site.mean([&](auto& one) {
             return is_global ? one.distinct(kSectorBytes) : one.wavefronts(size);
           }),
           row.ideal_units + site.requests * site.mean([&](auto& one) {
             return is_global ? one.ideal_sectors(size) : one.ideal_wavefronts(size);
           })};
  }
  std::vector<AccessRow> rows;
  rows.reserve(by_kind.size());
  for (auto& [kind, row] : by_kind) rows.push_back(std::move(row));
  // A pass over shared memory costs L1 as much as four sectors.
  std::ranges::stable_sort(rows, std::greater(), [](const AccessRow& row) {
    return row.units * (row.memory.space == Space::kShared ? 4 : 1);
  });
  for (AccessRow& row : rows)
    row.units = ratio(row.units, row.requests), row.ideal_units = ratio(row.ideal_units, row.requests);
  return rows;
}

}  // namespace

RecordedLaunches::RecordedLaunches(const std::vector<AccessedLaunch>& all) : all_(all) {
  for (const AccessedLaunch& launch : all) {
    const std::string& name = names_.emplace_back(kernel_name(launch.kernel));
    by_kernel_.try_emplace({name, launch.kernel.shape}, &launch);
    ++launch_counts_[{launch.process, name}];
    for (const ArrayUse& array : launch.arrays)
      array_numbers_.try_emplace({launch.process, array.address}, array_numbers_.size() + 1);
  }
}

const AccessedLaunch* RecordedLaunches::find(const KernelLaunch& kernel) const {
  const auto found = all_.empty() ? by_kernel_.end() : by_kernel_.find({kernel_name(kernel), kernel.shape});
  return found == by_kernel_.end() ? nullptr : found->second;
}

AccessStudy RecordedLaunches::study(const AccessedLaunch& launch) const {
  AccessStudy study{launch.has_all_sectors, access_rows(launch), array_rows(launch)};
  relate_to_others(launch, study);
  return study;
}

std::vector<ArrayRow> RecordedLaunches::array_rows(const AccessedLaunch& launch) const {
  std::vector<ArrayRow> rows;
  rows.reserve(launch.arrays.size());
  for (const ArrayUse& array : launch.arrays)
    rows.push_back({static_cast<double>(array.bytes), array.read_bytes, array.written_bytes, launch.loaded_bytes(array),
                    array_numbers_.at({launch.process, array.address})});
  std::ranges::sort(rows, {}, &ArrayRow::number);
  return rows;
}

void RecordedLaunches::relate_to_others(const AccessedLaunch& launch, AccessStudy& study) const {
  // Only kernels that run close together can be fused or overlapped, and all pairs would grow with the square of their
  // number. This is twice as many as `profile` records by default, on either side.
  constexpr std::size_t kReach = 32;
  const auto own = static_cast<std::size_t>(&launch - all_.data());
  std::map<std::string_view, std::size_t> independent;
  for (std::size_t at = own - std::min(own, kReach); at < std::min(own + kReach + 1, all_.size()); ++at) {
    const AccessedLaunch& other = all_[at];
    const std::string& name = names_[at];
    if (at == own || other.process != launch.process) continue;
    if (launch.conflicts_with(other)) {
      study.depends_on[name] = true;
      if (const double bytes = at > own ? launch.bytes_fed_to(other) : 0; bytes > 0) study.feeds[name] = bytes;
    } else if (launch.has_all_sectors && other.has_all_sectors) {
      // A kernel is independent only if all of its launches are seen to be.
      const std::size_t others = launch_counts_.at({launch.process, name}) - (name == names_[own] ? 1 : 0);
      if (++independent[name] == others) study.depends_on[name] = false;
    }
  }
}

}  // namespace hotwarp::diagnose
