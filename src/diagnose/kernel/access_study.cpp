#include "diagnose/kernel/access_study.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/statistics.hpp"
#include "model/kernel_name.hpp"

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

std::vector<ArrayRow> array_rows(const AccessedLaunch& launch, const std::vector<AccessedLaunch>& all) {
  std::map<std::pair<std::int64_t, std::int64_t>, int> numbers;
  for (const AccessedLaunch& one : all) {
    for (const ArrayUse& array : one.arrays) numbers.try_emplace({one.process, array.address}, numbers.size() + 1);
  }
  std::vector<ArrayRow> rows;
  rows.reserve(launch.arrays.size());
  for (const ArrayUse& array : launch.arrays)
    rows.push_back({static_cast<double>(array.bytes), array.read_bytes, array.written_bytes, launch.loaded_bytes(array),
                    numbers[{launch.process, array.address}]});
  std::ranges::sort(rows, {}, &ArrayRow::number);
  return rows;
}

}  // namespace

AccessStudy study_accesses(const AccessedLaunch& launch, const std::vector<AccessedLaunch>& all) {
  AccessStudy study{launch.has_all_sectors, access_rows(launch), array_rows(launch, all)};
  for (const AccessedLaunch& other : all) {
    if (&other == &launch || other.process != launch.process) continue;
    const std::string name = kernel_name(other.kernel);
    const bool conflicts = launch.conflicts_with(other);
    if (conflicts || (launch.has_all_sectors && other.has_all_sectors)) study.depends_on[name] |= conflicts;
    if (const double bytes = &other > &launch && conflicts ? launch.bytes_fed_to(other) : 0; bytes > 0)
      study.feeds[name] = bytes;
  }
  return study;
}

}  // namespace hotwarp::diagnose
