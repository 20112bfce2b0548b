#include "compare/results/tensors.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/format.hpp"
#include "base/statistics.hpp"

namespace hotwarp::compare {
namespace {

using Tensors = std::map<std::string, const TensorSketch*>;

Tensors tensors_of(const FirstSteps& run, std::string_view kind, std::uint32_t step) {
  Tensors found;
  for (const TensorSketch& tensor : run.tensors) {
    if (tensor.kind == kind && tensor.step == step) found[tensor.name] = &tensor;
  }
  return found;
}

// Each is a share of the first side's size.
struct Gap {
  double distance = 0, size = 0;
  double worst = 0;  // The distance of one tensor.
  std::string worst_name = {};
  bool is_telling = false;  // Some are on both sides, and are not zero.
};

// A tensor that is tiny beside the others is mostly rounding, so it is measured against them.
Gap gap_between(const Tensors& a, const Tensors& b) {
  constexpr double kLeastScale = 0.3;
  double squares_a = 0, squares_b = 0, apart = 0;
  std::vector<std::pair<const TensorSketch*, double>> each;
  for (const auto& [name, tensor] : a) {
    const auto other = b.find(name);
    if (other == b.end()) continue;
    double squares = 0;
    const auto sum_of = [](const TensorSketch* one, std::size_t i) { return i < one->sums.size() ? one->sums[i] : 0; };
    for (std::size_t i = 0; i < std::max(tensor->sums.size(), other->second->sums.size()); ++i)
      squares += std::pow(sum_of(tensor, i) - sum_of(other->second, i), 2);
    each.emplace_back(tensor, std::sqrt(squares));
    apart += squares, squares_a += std::pow(tensor->norm, 2), squares_b += std::pow(other->second->norm, 2);
  }
  const auto share = [](double part, double whole) {
    return part == 0 ? 0 : std::isnan(part / whole) ? HUGE_VAL : part / whole;
  };
  const double norm = std::sqrt(squares_a), usual = std::sqrt(ratio(squares_a, each.size()));
  Gap gap{share(std::sqrt(apart), norm), share(std::abs(std::sqrt(squares_b) - norm), norm), 0, "", norm > 0};
  for (const auto& [tensor, distance] : each) {
    const double own = share(distance, std::max(tensor->norm, kLeastScale * usual));
    if (own > gap.worst) gap.worst = own, gap.worst_name = tensor->name;
  }
  return gap;
}

const FirstSteps* find_run(const Outputs& side, bool is_rehearsal, double nudge = 0) {
  const auto found = std::ranges::find_if(side.first_steps, [&](const FirstSteps& one) {
    return one.is_rehearsal == is_rehearsal && one.nudge == nudge && !one.tensors.empty();
  });
  return found == side.first_steps.end() ? nullptr : &*found;
}

class DataJudge {
 public:
  // `nudged` may be null.
  DataJudge(const FirstSteps& before, const FirstSteps& after, const FirstSteps* nudged, double tolerance,
            Ledger& ledger)
      : before_(before),
        after_(after),
        nudged_(nudged),
        tolerance_(tolerance),
        ledger_(ledger),
        is_nudge_enough_(nudged != nullptr) {}

  DataShows judge() {
    const Tensors a = tensors_of(before_, "weights", 0), b = tensors_of(after_, "weights", 0);
    // Parameters that were split, joined or frozen no longer pair.
    pairs_ = std::ranges::equal(a, b, [](auto& one, auto& other) { return one.first == other.first; });
    const double start = gap_between(a, b).distance;
    if (!before_.is_rehearsal && pairs_ && start > kLost) return DataShows::kOtherSeeds;
    if (nudged_ != nullptr && gap_between(a, tensors_of(*nudged_, "weights", 0)).distance > kLost) {
      ledger_.ignored("the first steps", "the weights differ from run to run");
      return DataShows::kOtherSeeds;
    }
    for (std::uint32_t step = 0; step <= before_.tensors.back().step && !has_failed_; ++step) {
      judge_outputs(step);
      judge_kind("loss", step);
      if (pairs_) judge_kind("gradients", step), judge_kind("updates", step);
    }
    if (has_failed_ || !is_telling_) return has_failed_ ? DataShows::kUnsure : DataShows::kNothing;
    const auto updates = [](const FirstSteps& run) { return !tensors_of(run, "gradients", 0).empty(); };
    if (updates(before_) && !updates(after_))
      ledger_.doubt("the baseline updates its weights, and the candidate was not seen to", "Give --check.");
    return is_identical_ ? DataShows::kSameBits : DataShows::kSameButForRounding;
  }

 private:
  // Two tensors that have nothing in common are 1.4 apart.
  static constexpr double kLost = 0.5;

  static Tensors of_call(Tensors tensors, std::string_view call) {
    std::erase_if(tensors, [&](const auto& one) { return !one.first.starts_with(call); });
    return tensors;
  }

  // Only where the model was given the same. A generator that has sampled another token is not.
  void judge_outputs(std::uint32_t step) {
    std::set<std::string> calls;
    for (const auto& [name, tensor] : tensors_of(before_, "outputs", step))
      calls.insert(name.substr(0, name.find(':') + 1));
    for (const std::string& call : calls) {
      const auto of = [&](const FirstSteps& run, const char* kind) {
        return of_call(tensors_of(run, kind, step), call);
      };
      const auto is_given_the_same = [&](const FirstSteps& run) {
        const Tensors a = of(before_, "inputs"), b = of(run, "inputs");
        const auto is_near = [&](const auto& one) {
          const double allowed = one.first.ends_with("whole") ? 0 : std::sqrt(rounding());
          return !b.contains(one.first) || gap_between({one}, b).distance <= allowed;
        };
        return std::ranges::any_of(a, [&](auto& one) { return b.contains(one.first); }) &&
               std::ranges::all_of(a, is_near);
      };
      if (!is_given_the_same(after_) || (nudged_ != nullptr && !is_given_the_same(*nudged_))) continue;
      weigh("outputs", strf("the outputs of {}", call.substr(0, call.size() - 1)),
            gap_between(of(before_, "outputs"), of(after_, "outputs")),
            nudged_ == nullptr ? Gap() : gap_between(of(before_, "outputs"), of(*nudged_, "outputs")));
    }
  }

  void judge_kind(const std::string& kind, std::uint32_t step) {
    const Tensors before = tensors_of(before_, kind, step);
    Gap usual = nudged_ == nullptr ? Gap() : gap_between(before, tensors_of(*nudged_, kind, step));
    // One number may stay where it was by chance, but not for long if the updates before it moved.
    if (kind == "loss") usual.distance = usual.size = usual.worst = std::max(usual.size, kOfUpdates * updates_apart_);
    if (kind == "updates") updates_apart_ += usual.distance;
    weigh(kind, strf("the {} of step {}", kind, step + 1), gap_between(before, tensors_of(after_, kind, step)), usual);
  }

  double rounding() const { return nudge_for(before_, after_); }

  // `usual` is what rounding the weights did. A real change of type rounds every activation too.
  void weigh(const std::string& kind, const std::string& what, const Gap& gap, const Gap& usual) {
    constexpr double kTimesUsual = 6;
    if (has_failed_ || (!gap.is_telling && gap.distance == 0)) return;
    is_identical_ &= gap.distance == 0;
    // Without that experiment: errors grow as the root of the rounding, since it flips ReLUs and the signs in Adam.
    const double root = std::sqrt(rounding()), guess = is_nudge_enough_ ? 0 : (kind == "loss" ? 1 : 8) * root;
    // Tensor cores cut FP32 off at TF32 rather than round it, so each layer shrinks a value until one normalises it.
    constexpr double kOfTf32 = 0x1p-11, kOfUnnormalisedLayers = 16;
    const double roundings = rounding() == kOfTf32 ? kOfUnnormalisedLayers : kOfOneLayer;
    const double least = std::max({tolerance_, roundings * rounding(), guess});
    // A coarser type also rounds the activations, which the tiny gradients of early layers feel far more than the
    // nudge. Adam scales those up to whole updates.
    const bool is_coarser_update = kind == "updates" && after_.rounding > before_.rounding;
    const double allowed = std::max({least, kTimesUsual * usual.distance, is_coarser_update ? kLost : 0});
    // The later steps then start from weights that are further apart than the nudged ones.
    if (is_coarser_update && gap.distance > kTimesUsual * usual.distance) is_nudge_enough_ = false;
    const bool by_size = kind == "updates" && nudged_ == nullptr;
    const auto fail = [&](const std::string& text) {
      has_failed_ = true;
      const bool has_other_masks = !before_.is_rehearsal && (before_.has_dropout || after_.has_dropout);
      if (pairs_ && !has_other_masks)
        return ledger_.differs(text, "If the change is meant to lose precision, give --tolerance PCT.");
      ledger_.doubt(
          strf("{}, but {}", text, pairs_ ? "dropout may have drawn other masks" : "the parameters are others"),
          pairs_ ? "`hotwarp run --against` compares the first steps without dropout." : "Give --check.");
    };
    if (std::isinf(gap.distance))
      return fail(strf("{} {} not finite, or was zero", what, kind == "loss" ? "is" : "are"));
    if (gap.size > std::max({least, kTimesUsual * usual.size, usual.distance}) || (!by_size && gap.distance > allowed))
      return fail(strf("{} moved by {:.2g}%", what, 100 * std::max(gap.size, by_size ? 0 : gap.distance)));
    if (!by_size && gap.worst > std::max(2 * allowed, kTimesUsual * usual.worst))
      return fail(strf("{} moved by {:.2g}% in {}", what, 100 * gap.worst, gap.worst_name));
    const bool is_telling =
        kind != "updates" && (nudged_ != nullptr ? allowed < kLost : gap.distance <= std::max(tolerance_, root));
    ledger_.compared(kind, kind == "updates" ? gap.size : gap.distance, is_telling);
    is_telling_ |= is_telling;
  }

  static constexpr double kOfOneLayer = 4, kOfUpdates = 0.01;

  const FirstSteps &before_, &after_;
  const FirstSteps* nudged_;
  double tolerance_;
  Ledger& ledger_;
  bool is_nudge_enough_;
  double updates_apart_ = 0;
  bool pairs_ = true, has_failed_ = false, is_identical_ = true, is_telling_ = false;
};

}  // namespace

DataShows judge_first_steps(const Outputs& baseline, const Outputs& candidate, std::optional<double> tolerance,
                            Ledger& ledger) {
  for (const bool is_rehearsal : {true, false}) {
    const FirstSteps *before = find_run(baseline, is_rehearsal), *after = find_run(candidate, is_rehearsal);
    if (before == nullptr || after == nullptr) continue;
    const FirstSteps* nudged = find_run(baseline, true, nudge_for(*before, *after));
    return DataJudge(*before, *after, is_rehearsal ? nudged : nullptr, tolerance.value_or(0), ledger).judge();
  }
  return DataShows::kNothing;
}

}  // namespace hotwarp::compare
