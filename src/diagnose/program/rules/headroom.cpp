// What a training step does to save memory, on a GPU that has memory to spare.
#include <algorithm>
#include <set>

#include "diagnose/program/rewrite.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kMergeBatches{
    Cause("accumulation"),
    "larger_micro_batches",
    "Gradients are accumulated over small batches, though memory is free",
    "",
    nullptr,
    "Each micro-batch launches every kernel again, and adds its gradients to the others.",
    "Batch normalisation then sees larger batches, and longer inputs than these would need more memory.",
    "Fewer launches in a step, and a higher peak of memory."};

constexpr Remedy kKeepActivations{Cause("checkpointing"),
                                  "no_checkpointing",
                                  "Checkpointing runs the forward pass twice, though memory is free",
                                  "",
                                  nullptr,
                                  "The backward pass computes again what the forward pass could have kept.",
                                  "Longer inputs than these would need more memory.",
                                  "No forward kernels in the backward pass, and a higher peak of memory."};

// The allocator's reserve is taken to grow with what it holds, and a tenth of the GPU stays free.
bool would_fit(const MemoryUse& memory, double more_bytes) {
  constexpr double kUsable = 0.9, kMostSlack = 1.25;
  const auto peak = static_cast<double>(memory.peak_bytes),
             reserve = static_cast<double>(memory.reserve_bytes.value_or(0));
  return memory.limit_bytes && peak + reserve + std::min(kMostSlack, 1 + ratio(reserve, peak)) * more_bytes <=
                                   kUsable * static_cast<double>(*memory.limit_bytes);
}

std::string memory_phrase(const MemoryUse& memory, double more_bytes) {
  return strf("The peak of memory goes from {} to at most {}, of {}.",
              format_bytes(static_cast<double>(memory.peak_bytes)),
              format_bytes(static_cast<double>(memory.peak_bytes) + more_bytes),
              format_bytes(static_cast<double>(memory.limit_bytes.value_or(0))));
}

// For each device node, which micro-batch since the last update it belongs to; kNoIndex in an update. Empty unless all
// backward passes begin alike, as those of two models in one step do not.
std::vector<Index> micro_batches(const Program& program) {
  std::vector<Index> numbers;
  std::set<measure::SiteIndex::LineKey> beginnings;
  Index number = 0;
  Phase last = Phase::kOther;
  for (const DeviceNode& node : program.schedule.device) {
    const Phase phase = program.phase(node);
    if (phase == Phase::kForward && last != Phase::kForward) number = last == Phase::kBackward ? number + 1 : 0;
    const Index line = program.sites.facts(program.site(node)).line;
    if (phase == Phase::kForward && last != Phase::kForward) beginnings.insert(program.sites.line_key(line));
    if (phase == Phase::kForward || phase == Phase::kBackward || phase == Phase::kOptimiser) last = phase;
    numbers.push_back(phase == Phase::kForward || phase == Phase::kBackward ? number : kNoIndex);
  }
  return beginnings.size() == 1 ? numbers : std::vector<Index>();
}

void find_accumulation(const Program& program, const MemoryUse& memory, Opportunities& found) {
  const std::vector<Index> numbers = micro_batches(program);
  Index count = 1;
  for (const Index number : numbers) count = std::max(count, number + 1);
  std::int64_t activations = 0;
  for (const MemoryUse::Moment& moment : memory.curve)
    activations = std::max(activations, moment.split[MemoryRole::kActivations]);
  const auto more_bytes = [&](Index merged) { return static_cast<double>(activations) * (merged - 1); };
  Index merged = count;
  while (merged > 1 && (count % merged != 0 || !would_fit(memory, more_bytes(merged)))) --merged;
  const auto updates = [&](const DeviceNode& node) { return program.phase(node) == Phase::kOptimiser; };
  if (merged < 2 || activations == 0 || std::ranges::none_of(program.schedule.device, updates)) return;

  // The GPU is taken to need as long for the same samples, but for adding up their gradients.
  const auto adds_gradients = program.sites.within(":(torch::autograd::)?AccumulateGrad$");
  Rewrite rewrite(program);
  for (Index i = 0; i < numbers.size(); ++i) {
    if (numbers[i] == kNoIndex) continue;
    const bool adds = adds_gradients(program.site(program.schedule.device[i]));
    numbers[i] % merged != 0 ? rewrite.remove(i) : rewrite.scale(i, adds ? 1 : merged);
  }
  Finding finding = program.advise(kMergeBatches);
  finding.fix.settings = {{"factor", merged}};
  finding.summary = strf("an update follows {} micro-batches, each with {} of activations", count,
                         format_bytes(static_cast<double>(activations)));
  finding.action = strf("Make the micro-batch {} times as large, and accumulate {} in place of {}. {}", merged,
                        count / merged, count, memory_phrase(memory, more_bytes(merged)));
  finding.evidence = {{"micro-batches", static_cast<double>(count)}, {"more memory", more_bytes(merged), "byte"}};
  found.push_back(std::move(rewrite).priced(finding, {1, 0.7, 1.5}));  // Larger kernels often run better.
  found.back().replaces.clear();
}

// Counted in the steps, since an update may leave no mark, and the step may be a single micro-batch.
std::uint64_t passes_in_a_step(const Program& program) {
  std::uint64_t passes = 0;
  Index last = kNoIndex;
  for (const Index number : micro_batches(program)) {
    if (number == kNoIndex || number == last) continue;
    last = number;
    ++passes;
  }
  return std::max<std::uint64_t>(1, passes / program.steps);
}

void find_checkpointing(const Program& program, const MemoryUse& memory, Opportunities& found) {
  if (!memory.recomputed_bytes) return;
  const double more_bytes = ratio(*memory.recomputed_bytes, passes_in_a_step(program));
  if (!would_fit(memory, more_bytes)) return;
  // The older kind of checkpoint also runs its own backward pass below that frame, under further nodes.
  const auto again = program.sites.within(R"(torch/utils/checkpoint\.py:.*(recompute_fn|backward)$)");
  Rewrite rewrite(program);
  for (Index i = 0; i < program.schedule.device.size(); ++i) {
    Index site = program.site(program.schedule.device[i]);
    while (again(site) && program.sites.frame(site).kind != Frame::Kind::kBackward &&
           !program.sites.frame(site).file.ends_with("torch/autograd/graph.py"))
      site = program.sites.tree().caller_of(site);
    if (!again(site) && again(program.site(program.schedule.device[i]))) rewrite.remove(i);
  }
  if (rewrite.seen.count < kFewestRepeats) return;
  Finding finding = program.advise(kKeepActivations);
  finding.summary = strf("{} repeat the forward pass, in {}", program.count_phrase(rewrite.seen.count, "launch", false),
                         program.time_phrase(rewrite.seen.ns));
  finding.action = strf("Turn checkpointing off, and call the layers directly. {}", memory_phrase(memory, more_bytes));
  finding.evidence = {{"time of the second forward pass", rewrite.seen.ns, "ns"}, {"more memory", more_bytes, "byte"}};
  found.push_back(std::move(rewrite).priced(finding, {1, 0.8, 1.2}));
  found.back().replaces.clear();
}

void find_headroom(const Program& program, Opportunities& found) {
  const std::optional<MemoryUse>& memory = program.report.code.memory;
  if (program.steps == 0 || !memory || !memory->split || memory->growth) return;
  find_checkpointing(program, *memory, found);
  // Both would take the same room.
  if (found.empty()) find_accumulation(program, *memory, found);
}

const Listed<ProgramRule> kHeadroomRule({105, find_headroom});

}  // namespace
}  // namespace hotwarp::diagnose
