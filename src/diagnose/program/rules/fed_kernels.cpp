// The access pass shows which kernel reads what another wrote.
#include "diagnose/calibration.hpp"
#include "diagnose/program/rewrite.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kFusePair{
    Cause("unfused_kernels"),
    "fuse_kernels",
    "A kernel writes to memory what the next one reads straight back",
    "Do the elementwise kernel's work inside its neighbour, where the value is still in a register.",
    nullptr,
    "The values cross DRAM twice for nothing.",
    "If a later kernel needs them too, they must still be written, and only the reading is saved.",
    "One kernel in place of the two."};

// It takes each value once, in order, and shares nothing between threads, so its work can move into any kernel.
bool maps_elements(const KernelStats& kernel) {
  const AccessStudy& study = *kernel.accesses;
  double read = 0, requested = 0, written = 0;
  for (const ArrayRow& array : study.arrays)
    read += array.read_bytes, requested += array.requested_bytes, written += array.written_bytes;
  const auto is_plain = [](const AccessRow& row) {
    return row.memory.space == Space::kGlobal && row.memory.reads != row.memory.writes &&
           (row.lane_stride_bytes == row.memory.bytes || row.lane_stride_bytes == 0);
  };
  constexpr double kMostInputs = 4;
  return study.is_whole && std::ranges::all_of(study.rows, is_plain) && requested < 2.5 * read &&
         read <= kMostInputs * written;
}

// A kernel that loads a fed value more than once takes it from other threads, whose blocks may not have run yet. It
// could only work them out again itself, which needs an elementwise kernel that leaves its own inputs as they were.
bool would_race(const KernelStats& earlier, const KernelStats& later) {
  constexpr double kOnce = 1.25;  // A warp's first and last sectors may be its neighbours' too.
  for (const ArrayRow& fed : earlier.accesses->arrays) {
    const auto read = std::ranges::find(later.accesses->arrays, fed.number, &ArrayRow::number);
    if (fed.written_bytes == 0 || read == later.accesses->arrays.end()) continue;
    if (read->requested_bytes > kOnce * read->read_bytes && (fed.read_bytes > 0 || !maps_elements(earlier)))
      return true;
  }
  return false;
}

void find_fed_kernels(const Program& program, Opportunities& found) {
  const std::vector<DeviceNode>& steps = program.schedule.device;
  const auto is_recorded = [](const KernelStats* kernel) {
    return kernel != nullptr && kernel->accesses && kernel->ceiling;
  };
  if (std::ranges::none_of(program.kernels, is_recorded)) return;
  Rewrite fusion(program);
  std::string example;
  double all_bytes = 0;
  for (Index i = 1; i < steps.size(); ++i) {
    const KernelStats *earlier = program.kernel(steps[i - 1]), *later = program.kernel(steps[i]);
    if (steps[i].previous != i - 1 || earlier == later || !is_recorded(earlier) || !is_recorded(later)) continue;
    const auto fed = earlier->accesses->feeds.find(later->name);
    if (fed == earlier->accesses->feeds.end() || !(maps_elements(*earlier) || maps_elements(*later))) continue;
    if (would_race(*earlier, *later)) continue;
    // The elementwise one loses the share of its traffic that is the writing and the reading back.
    const Index moved = maps_elements(*later) ? i : i - 1;
    const Ceiling& least = *program.kernel(steps[moved])->ceiling;
    if (fed->second < least.bytes / 8) continue;
    fusion.absorb(moved, std::max(0.0, 1 - ratio(2 * fed->second, least.bytes)) +
                             (least.time_share < 0.7 ? calibration::kFusedStepShare : 0));
    all_bytes += fed->second;
    if (example.empty())
      example = strf("`{}` writes {} that `{}` reads next", earlier->short_name, format_bytes(fed->second),
                     later->short_name);
  }
  if (fusion.seen.count == 0) return;
  Finding finding = program.advise(kFusePair);
  finding.summary = strf("{}; {} could be removed", example, program.count_phrase(fusion.seen.count, "launch"));
  finding.evidence = {{"written and read back", all_bytes, "byte"}};
  found.push_back(std::move(fusion).priced(finding, {1, 0.5, 1.05}));
}

const Listed<ProgramRule> kFedRule({99, find_fed_kernels});

}  // namespace
}  // namespace hotwarp::diagnose
