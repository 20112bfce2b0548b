// Combines the studies of several launches of one kernel.
#include <algorithm>
#include <map>

#include "diagnose/kernel/study/study.hpp"

namespace hotwarp::diagnose {
namespace {

class Mean {
 public:
  void add(std::optional<double> value, double weight) {
    if (!value) return;
    weight_ += weight;
    mean_ += weight_ > 0 ? (*value - mean_) * (weight / weight_) : 0;  // Exact where all values agree.
  }
  std::optional<double> value() const { return weight_ > 0 ? std::optional(mean_) : std::nullopt; }

 private:
  double mean_ = 0, weight_ = 0;
};

std::vector<Share> mean_shares(const std::vector<WeightedStudy>& parts, std::vector<Share> CounterStudy::*member) {
  std::map<std::string, double> sums;
  double weights = 0;
  for (const auto& [study, weight] : parts) {
    weights += (study->*member).empty() ? 0 : weight;
    for (const Share& share : study->*member) sums[share.name] += weight * share.pct;
  }
  std::vector<Share> shares;
  shares.reserve(sums.size());
  for (const auto& [name, sum] : sums) shares.push_back({name, sum / weights});
  std::stable_sort(shares.begin(), shares.end(), [](const Share& a, const Share& b) { return a.pct > b.pct; });
  return shares;
}

std::vector<Flaw> mean_flaws(const std::vector<WeightedStudy>& parts) {
  double weights = 0;
  for (const WeightedStudy& part : parts) weights += part.weight;
  struct Sum {
    const Flaw* worst = nullptr;
    double worst_saving = -1;
    Estimate saving;
  };
  std::map<Cause, Sum> sums;
  for (const auto& [study, weight] : parts) {
    for (const Flaw& flaw : study->flaws) {
      Sum& sum = sums[flaw.cause];
      const Estimate part = flaw.saving * (weight / weights);
      sum.saving += part;
      if (part.value > sum.worst_saving) sum = {&flaw, part.value, sum.saving};
    }
  }
  std::vector<Flaw> flaws;
  flaws.reserve(sums.size());
  for (const auto& [cause, sum] : sums) flaws.push_back({*sum.worst, sum.saving, sum.worst->effort});
  std::stable_sort(flaws.begin(), flaws.end(), [](auto& a, auto& b) { return a.saving.value > b.saving.value; });
  return flaws;
}

// The longest launch among those with the bound that covers the most time.
const CounterStudy& representative(const std::vector<WeightedStudy>& parts) {
  std::map<KernelBound, double> weights;
  for (const auto& [study, weight] : parts) weights[study->bound] += study->bound == KernelBound::kUnknown ? 0 : weight;
  const auto rank = [&](const WeightedStudy& part) { return std::pair(weights[part.study->bound], part.weight); };
  return *std::max_element(parts.begin(), parts.end(), [&](auto& a, auto& b) { return rank(a) < rank(b); })->study;
}

}  // namespace

CounterStudy combine_studies(const std::vector<WeightedStudy>& parts) {
  if (parts.empty()) return {};
  CounterStudy whole = representative(parts);
  if (parts.size() == 1) return whole;

  using K = KeyFigures;
  for (const auto figure : {&K::sm_pct, &K::memory_pct, &K::dram_pct, &K::l2_pct, &K::l1_pct, &K::occupancy_pct,
                            &K::theoretical_occupancy_pct, &K::ipc, &K::l1_hit_pct, &K::l2_hit_pct}) {
    Mean mean;
    for (const auto& [study, weight] : parts) mean.add(study->figures.*figure, weight);
    whole.figures.*figure = mean.value();
  }
  std::map<std::string, Mean> metrics;
  Mean duration;
  whole.profiled_launches = 0;
  for (const auto& [study, weight] : parts) {
    const auto launches = static_cast<double>(study->profiled_launches);
    // A rate holds for as long as the launch ran; a count belongs to the launch whatever its length.
    for (const auto& [name, value] : study->metrics) {
      metrics[name].add(value, name.ends_with(".sum") || name.starts_with("memory_") ? launches : weight);
    }
    duration.add(study->profiled_mean_ns, launches);
    whole.profiled_launches += study->profiled_launches;
    std::erase_if(whole.unchecked, [&others = study->unchecked](const Unchecked& rule) {
      return std::none_of(others.begin(), others.end(),
                          [&](const Unchecked& other) { return other.cause == rule.cause; });
    });
    std::erase_if(whole.missing, [&missing = study->missing](const std::string& name) {
      return std::count(missing.begin(), missing.end(), name) == 0;
    });
  }
  for (const auto& [name, mean] : metrics) whole.metrics[name] = mean.value().value_or(0);
  whole.profiled_mean_ns = duration.value();
  whole.stalls = mean_shares(parts, &CounterStudy::stalls);
  whole.units = mean_shares(parts, &CounterStudy::units);
  whole.flaws = mean_flaws(parts);
  return whole;
}

}  // namespace hotwarp::diagnose
