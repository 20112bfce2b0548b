#include "measure/loops/serving.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/pattern.hpp"
#include "base/statistics.hpp"
#include "measure/loops/periods.hpp"
#include "measure/sites/operator_work.hpp"

namespace hotwarp::measure {
namespace {

// It says so, or it is within a function that generates, and picks one of many scores in each iteration.
bool makes_tokens(const Loop& step, const SiteIndex& sites, const LaunchSequence& sequence) {
  static const Pattern kNamed("(?i)token|decod(e|ing)([^r]|$)|_generation_");
  if (!step.marks.empty()) return kNamed.found_in(step.name);
  if (step.origin != StepSource::kStacks || step.share_with(Launch::kModel) == 0) return false;
  const auto generates = sites.within(R"((?i):(.*[._])?(generate|decode|sample)(_\w+)?$)");
  const auto picks = sites.within(R"(:aten::(multinomial|argmax|topk)$)");
  bool is_in_generate = false, has_pick = false;
  for (Index place = 0; place < sequence.place_sites.size(); ++place) {
    is_in_generate |= step.is_usual[place] && generates(sequence.place_sites[place]);
    has_pick |= step.is_usual[place] && picks(sequence.place_sites[place]);
  }
  return kNamed.found_in(step.words) || (is_in_generate && has_pick);
}

// SGLang's ranges say "bs=8", and vLLM's "generation_8(8)".
std::vector<std::int64_t> marked_batch_sizes(const Loop& step, const View& timeline) {
  static const Pattern kBatch(R"((?:\bbs=|_generation_)(\d{1,9}))");
  std::set<Index> names;
  for (std::size_t i = 0; i < step.marks.size(); ++i) {
    if (step.iterations[i].kind != Iteration::Kind::kUnlike) names.insert(step.marks[i].name);
  }
  std::set<std::int64_t> sizes;
  for (const Index name : names) {
    if (const auto found = kBatch.search(timeline.range_names[name]))
      sizes.insert(std::stoll(std::string((*found)[1])));
  }
  return {sizes.begin(), sizes.end()};
}

}  // namespace

std::optional<Serving> find_serving(const Loop& step, const std::vector<Iteration>& iterations, const View& timeline,
                                    const SiteIndex& sites, const LaunchSequence& sequence) {
  if (!makes_tokens(step, sites, sequence)) return std::nullopt;
  // A prompt is read between two runs of the loop, in an iteration of another kind, or else in a run's first iteration.
  std::vector<double> prefills, first_iterations;
  bool is_warm = false, has_ended = false;
  for (const Iteration& iteration : iterations) {
    const bool is_other = iteration.kind == Iteration::Kind::kUnlike;
    const bool runs_model = step.marks.empty() ? (iteration.work & Launch::kModel) != 0 : iteration.lacks_usual;
    if (is_warm && !iteration.is_cut && is_other && runs_model) prefills.push_back(iteration.ns);
    if (is_warm && !iteration.is_cut && has_ended && !is_other && step.marks.empty())
      first_iterations.push_back(iteration.ns);
    if (!is_other) has_ended = iteration.is_last;
    is_warm |= iteration.kind == Iteration::Kind::kSteady;
  }
  Serving serving{.batch_sizes = marked_batch_sizes(step, timeline)};
  if (!prefills.empty() || !first_iterations.empty())
    serving.first_token = period_of("prefill", prefills.empty() ? first_iterations : prefills);
  return serving;
}

void add_weights(const Code& code, const Environment& environment, std::uint64_t steps, Serving& serving) {
  double bytes = 0;
  std::optional<std::int64_t> rows;
  std::pair<double, double> of_head{-HUGE_VAL, 0};
  for (const OperatorStats& row : code.operators) {
    // The weights are a product's last matrix. Batched products are attention's.
    if (row.kind != OperatorKind::kMatrixProduct || !row.bytes || !row.flops || row.operands.size() < 2) continue;
    const auto weights =
        std::ranges::find_if(row.operands, [](const Operand& one) { return one.shape.size() > 1; }) + 1;
    if (weights >= row.operands.end() || weights->shape.size() != 2 || weights[-1].shape.size() != 2) continue;
    const double values = static_cast<double>(weights->shape[0]) * static_cast<double>(weights->shape[1]);
    bytes += OperatorWork{0, values}.bytes(row.type) * ratio(row.calls, steps);
    // The widest of the rarest products gives the scores. Others may see every position, or an expert's tokens only.
    const std::pair likeness{-std::max(1.0, ratio(row.calls, steps)), static_cast<double>(weights->shape[1])};
    if (likeness > of_head) of_head = likeness, rows = weights[-1].shape[0];
  }
  if (serving.batch_sizes.empty() && rows) serving.batch_sizes = {*rows};
  if (bytes > 0) serving.weight_bytes = bytes;
  // What fits in the L2 cache need not come from DRAM again.
  const GpuFacts gpu = gpu_facts(environment);
  if (environment.devices.size() == 1 && gpu.dram_bytes_per_s > 0 &&
      bytes > static_cast<double>(environment.devices.front().l2_bytes.value_or(0)))
    serving.least_ns = 1e9 * bytes / *gpu.dram_bytes_per_s;
}

}  // namespace hotwarp::measure
