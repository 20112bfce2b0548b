// The parts of the analysis report. Each adds nothing if the analysis has nothing for it.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "report/analysis/analysis_report.hpp"

namespace hotwarp::report {

template <class Item>
std::span<const Item> first_of(const std::vector<Item>& items, std::size_t count) {
  return std::span(items).first(std::min(count, items.size()));
}

// Figures are of one step, where there are steps.
class PerStep {
 public:
  explicit PerStep(const Analysis& analysis) : steps_(analysis.judged_steps()) {}

  bool has_steps() const { return steps_ != nullptr; }
  std::string heading(const std::string& what) const { return steps_ != nullptr ? what + ", per step" : what; }
  double operator()(auto total) const { return ratio(total, steps_ != nullptr ? steps_->steps : 1); }
  Quantity time(Nanos ns) const { return duration(ns > 0 ? std::optional((*this)(ns)) : std::nullopt); }

 private:
  const SteadyState* steps_;
};

// The sanitizer's verdict, the headline, and what makes the findings less than whole.
void add_opening(const Analysis& analysis, Document& document);
void add_no_findings(const Analysis& analysis, Document& document);
void add_findings(const Analysis& analysis, Detail detail, Document& document);
// "30 ms a step (27 steps, after 4.1 s of warm-up)"
std::string steps_phrase(const Analysis& analysis);
void add_steps(const Analysis& analysis, Detail detail, Facts& block);
void add_model_facts(const Analysis& analysis, Facts& block);
void add_model(const Analysis& analysis, Document& document);
void add_code(const Analysis& analysis, Detail detail, Document& document);
void add_stages(const Analysis& analysis, Detail detail, Document& document);
void add_kernels(const Analysis& analysis, Detail detail, Document& document);
void add_kernel_details(const Analysis& analysis, Document& document);
void add_transfers_and_calls(const Analysis& analysis, Document& document);
void add_ranks(const Analysis& analysis, Detail detail, Document& document);

void add_accesses(const AccessStudy& study, Facts& block);
Facts kernel_block(const KernelStats& kernel);

enum class KernelColumn {
  kLaunches,
  kTotal,
  kShare,
  kMedian,
  kBound,
  kMeasuredBound,  // A dash rather than "unknown" for a kernel without counters.
  kSm,
  kDram,
  kOccupancy,
  kLibrary,
  kTopStall,
};

// A row for each of `kernels`: its name, and then those of `columns` that any of them has something for.
Table kernel_table(const Analysis& analysis, std::span<const KernelStats> kernels,
                   std::initializer_list<KernelColumn> columns);

// "saves about 5 ms of 20 ms (20-30%), predicted", or only the basis if its fix is not about time.
std::string saving_phrase(const Analysis& analysis, const Finding& finding);
// "kernels", "the host": what a run is bound by.
std::string bound_phrase(RunBound bound);

// A dash if it is not known.
inline std::string duration_phrase(std::optional<double> ns) { return display_text(duration(ns)); }

}  // namespace hotwarp::report
