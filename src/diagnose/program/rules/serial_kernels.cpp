// Kernels that are too small to fill the GPU run together, unless the access pass shows that they depend on each other.
#include <algorithm>
#include <cmath>
#include <set>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "diagnose/program/rules.hpp"

namespace hotwarp::diagnose {

namespace {

constexpr Remedy kOverlapKernels{Cause("no_overlap"),
                                 "overlap_kernels",
                                 "Kernels too small to fill the GPU run one at a time",
                                 "If they are independent, spread them over four streams or batch them into one "
                                 "launch; if not, give each more blocks.",
                                 nullptr,
                                 "One stream runs one kernel at a time, however many SMs that leaves idle.",
                                 "A trace cannot show that they are independent; if they are not, streams make a race.",
                                 "The kernels run side by side."};

// Empty unless the access pass recorded both.
std::optional<bool> must_follow(const KernelStats& earlier, const KernelStats& later) {
  if (!earlier.accesses) return std::nullopt;
  const auto found = earlier.accesses->depends_on.find(later.name);
  return found == earlier.accesses->depends_on.end() ? std::nullopt : std::optional(found->second);
}

void find_serial_small_kernels(const Program& program, Opportunities& found) {
  constexpr double kStreams = 4;           // A number that is easy to feed; more can gain more.
  constexpr float kLongEnoughNs = 20'000;  // Shorter kernels are bound by their launches.
  const Schedule& schedule = program.schedule;
  if (program.environment.devices.empty()) return;
  const auto sms = static_cast<double>(program.environment.devices.front().sm_count.value_or(0));
  const auto fit_together = [=, &program](const DeviceNode& node) {
    const KernelStats* kernel = program.kernel(node);
    if (kernel == nullptr || !kernel->library.empty() || node.duration_ns < kLongEnoughNs || !node.takes_turns)
      return 1.0;
    // A large flaw of the kernel's own is the surer fix, unless its launches are known to be independent.
    if (!kernel->flaws.empty() && kernel->flaws.front().saving.value > 0.5 && must_follow(*kernel, *kernel) != false)
      return 1.0;
    const auto& shape = program.timeline.kernels[program.op(node).what].shape;
    return shape ? std::clamp(std::floor(ratio(sms, shape->grid.volume())), 1.0, kStreams) : 1.0;
  };
  std::vector<float> speed_up(schedule.device.size(), 1);
  Sightings kernels(program);
  bool is_shown = true;
  for (std::size_t first = 0, end = 0; first < schedule.device.size(); first = ++end) {
    // Streams let a launch run beside any earlier one of the stretch, and not only its neighbour.
    std::set<const KernelStats*> earlier;
    for (; end < schedule.device.size() && fit_together(schedule.device[end]) > 1; ++end) {
      const KernelStats& own = *program.kernel(schedule.device[end]);
      if (std::ranges::any_of(earlier, [&](auto* one) { return must_follow(*one, own).value_or(false); })) break;
      is_shown =
          is_shown && std::ranges::all_of(earlier, [&](auto* one) { return must_follow(*one, own).has_value(); });
      earlier.insert(&own);
    }
    for (std::size_t i = first; i < end && end - first >= kFewestRepeats; ++i) {
      speed_up[i] = static_cast<float>(std::min(fit_together(schedule.device[i]), static_cast<double>(end - first)));
      kernels.add(schedule.device[i]);
    }
  }
  if (kernels.count == 0) return;

  Finding finding = program.advise(kOverlapKernels);
  finding.basis = is_shown ? Basis::kPredicted : Basis::kHypothesis;
  if (is_shown) {
    finding.action = "Spread them over four streams, or batch them into one launch.";
    finding.risks =
        "The launches that were recorded touch different memory, but others may not, and streams would then make a "
        "race.";
  }
  kernels.locate(finding);
  finding.summary = strf("{} that each use at most half of the {} SMs follow each other, for {}",
                         program.count_phrase(kernels.count, "launch", false), sms, program.time_phrase(kernels.ns));
  finding.evidence = {{"small launches", static_cast<double>(kernels.count)}, {"their time", kernels.ns, "ns"}};
  const auto on_device = [speed_up = std::move(speed_up)](Index i, DeviceNode& node) {
    node.duration_ns /= speed_up[i];
  };
  found.push_back({finding, Estimate{1, 0, 1.2} * kernels.ns, {{}, on_device}});
}

const Listed<ProgramRule> kSerialKernelRule({80, find_serial_small_kernels});

}  // namespace

}  // namespace hotwarp::diagnose
