// Tensor cores load 16 bytes at a time, so a matrix whose rows are no multiple of that gets a slow kernel.
#include "diagnose/calibration.hpp"
#include "diagnose/program/rewrite.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kPadSizes{Cause("unaligned_sizes"),
                           "pad_sizes",
                           "Matrix products have a size that is not a multiple of 8",
                           "Pad the leading dimensions to a multiple of 64, or at least 8, and align the pointers.",
                           "Round that size, such as a vocabulary or a width, up to a multiple of 64, or at least 8.",
                           "The library then picks a kernel that loads 16 bytes at a time.",
                           "What is added must be masked or never used, and saved weights change shape.",
                           "No kernel has `align1` or `align2` in its name."};

// The largest size of a product that makes a row unaligned, or 0.
std::int64_t odd_size(const Program& program, const DeviceNode& node) {
  std::int64_t largest = 0;
  for (const Operand& operand : program.sites.frame(program.sites.facts(program.site(node)).op).operands) {
    for (const std::int64_t size : std::span(operand.shape).last(std::min<std::size_t>(2, operand.shape.size())))
      largest = std::max(largest, size % 8 != 0 && size < INT32_MAX ? size : 0);
  }
  return largest;
}

void find_unaligned_sizes(const Program& program, Opportunities& found) {
  if (!program.has_kind(OperatorKind::kMatrixProduct)) return;
  Rewrite padded(program);
  const DeviceNode* longest = nullptr;
  for (Index i = 0; i < program.schedule.device.size(); ++i) {
    const DeviceNode& node = program.schedule.device[i];
    if (!program.has(node, Trait::kUnaligned)) continue;
    const MathType type = program.role(node).type;
    const double share = type == MathType::kTf32 ? calibration::kTf32PeakShare : calibration::kHalfPeakShare;
    padded.shorten(i, share_left_at_roof(program, node, type, share)
                          .value_or(std::max(calibration::kLeftByAlignment,
                                             ratio(calibration::kLaunchSizedNs, node.duration_ns))));
    if (longest == nullptr || node.duration_ns > longest->duration_ns) longest = &node;
  }
  if (longest == nullptr) return;
  Finding finding = program.advise(kPadSizes);
  finding.summary = strf("{} of kernels for unaligned operands take {}",
                         program.count_phrase(padded.seen.count, "launch", false), program.time_phrase(padded.seen.ns));
  if (const std::int64_t size = odd_size(program, *longest)) {
    const std::int64_t rounded = (size + 63) / 64 * 64;
    finding.summary += strf("; the size is {}, and {} would do", format_count(size), format_count(rounded));
    finding.fix.settings = {{"size", size}, {"padded", rounded}};
  }
  finding.evidence = {{"time in unaligned kernels", padded.seen.ns, "ns"}};
  found.push_back(std::move(padded).priced(finding, {1, 0.65, 1.15}));
}

const Listed<ProgramRule> kAlignmentRule({112, find_unaligned_sizes});

}  // namespace
}  // namespace hotwarp::diagnose
