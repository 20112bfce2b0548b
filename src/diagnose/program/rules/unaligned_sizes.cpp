// Tensor cores load 16 bytes at a time, so a matrix whose rows are no multiple of that gets a slow kernel.
#include <set>

#include "base/text.hpp"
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

std::set<std::int64_t> odd_sizes(const Program& program, Index op) {
  std::set<std::int64_t> sizes;
  for (const Operand& operand : program.sites.frame(op).operands) {
    for (const std::int64_t size : std::span(operand.shape).last(std::min<std::size_t>(2, operand.shape.size()))) {
      if (size % 8 != 0 && size > 1 && size < INT32_MAX) sizes.insert(size);
    }
  }
  return sizes;
}

// An odd number of rows, such as a batch's, does no harm. It shows by being in products that get a fast kernel too.
std::set<std::int64_t> harmful_sizes(const Program& program, const DeviceNode& slow) {
  const auto op_of = [&](const DeviceNode& node) { return program.sites.facts(program.site(node)).op; };
  std::map<Index, bool> is_slow;
  for (const DeviceNode& node : program.schedule.device) {
    if (program.role(node).kind == OperatorKind::kMatrixProduct)
      is_slow[op_of(node)] |= program.has(node, Trait::kUnaligned);
  }
  std::set<std::int64_t> sizes = odd_sizes(program, op_of(slow));
  for (const auto& [op, has_slow_kernel] : is_slow) {
    for (const std::int64_t size : has_slow_kernel ? std::set<std::int64_t>() : odd_sizes(program, op)) {
      if (sizes.size() > 1) sizes.erase(size);
    }
  }
  return sizes;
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
  if (const std::set<std::int64_t> sizes = harmful_sizes(program, *longest); sizes.size() > 1) {
    finding.summary += strf("; the size is {} or {}, whichever is the length of a row", format_count(*sizes.begin()),
                            format_count(*sizes.rbegin()));
  } else if (!sizes.empty()) {
    const std::int64_t size = *sizes.begin(), rounded = (size + 63) / 64 * 64;
    finding.summary += strf("; the size is {}, and {} would do", format_count(size), format_count(rounded));
    finding.fix.settings = {{"size", size}, {"padded", rounded}};
  }
  finding.evidence = {{"time in unaligned kernels", padded.seen.ns, "ns"}};
  // A convolution's size is the input's length, which the layers between would have to leave out again.
  const bool convolves = contains(program.sites.frame(program.sites.facts(program.site(*longest)).op).function, "conv");
  if (convolves && program.caller == Caller::kPyTorch) {
    finding.basis = Basis::kHypothesis;
    finding.action = "Choose the length of the input so that these convolutions get a multiple of 8.";
    finding.risks = "That changes the data. Padding and slicing around each convolution costs about what it saves.";
  }
  found.push_back(std::move(padded).priced(finding, {1, convolves ? 0 : 0.65, 1.15}));
}

const Listed<ProgramRule> kAlignmentRule({112, find_unaligned_sizes});

}  // namespace
}  // namespace hotwarp::diagnose
