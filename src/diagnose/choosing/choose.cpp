#include "diagnose/choosing/choose.hpp"

#include <algorithm>
#include <tuple>

#include "base/format.hpp"
#include "base/statistics.hpp"

namespace hotwarp::diagnose {
namespace {

// Each forecast is a pass over the whole trace. Past this many, a saving is taken to lie on the critical path.
constexpr std::size_t kMostForecasts = 24;
// A flaw of the program that touches less than this is not even worth a mention.
constexpr double kMentionedShare = 0.01;

struct Priced {
  const Opportunity* opportunity;
  double share;  // Of the run.
  Outcome after;
  bool clears_the_way = false;  // For a change that is worth making.

  Cause::Kind kind() const { return opportunity->finding.cause.kind(); }
};

class Chooser {
 public:
  Chooser(const Forecast& forecast, const Baseline& baseline, double min_share_pct)
      // Even with no threshold, a saving within the model's rounding is none.
      : forecast_(forecast),
        baseline_(baseline),
        now_(baseline.now),
        span_ns_(baseline.span_ns),
        least_share_(std::max(min_share_pct / 100, 1e-5)) {}

  Diagnosis choose(const Opportunities& opportunities) const {
    std::vector<Priced> all, chosen;
    for (const Opportunity& one : opportunities)
      all.push_back({&one, std::min(1.0, ratio(one.removed_ns.value, now_.run_ns)), {}});
    sort(all);
    price(all);
    for (Priced& one : all) one.share = ratio(saving_ns(one), span_ns_);
    std::erase_if(all, [&](const Priced& one) { return one.share > 0 && 2 * doubt_ns(one) > saving_ns(one); });
    sort(all);
    put_prerequisites_first(all);
    Diagnosis diagnosis;
    for (const Priced& one : all) {
      if (one.share >= least_share_ || one.clears_the_way) {
        chosen.push_back(one);
        diagnosis.findings.push_back(with_saving(one));
      } else if (!one.opportunity->finding.kernel.empty() || (one.after.run_ns > 0 && one.share >= kMentionedShare)) {
        diagnosis.set_aside.push_back(set_aside(one));
      }
    }
    diagnosis.plan = make_plan(chosen);
    return diagnosis;
  }

 private:
  double most_ns(const Priced& priced) const {
    return priced.opportunity->only_fills_idle_time ? baseline_.idle_ns : span_ns_;
  }

  // The forecast leaves out what tracing added, so its shares carry over to the span and its times do not. Where that
  // cost is only assumed, a kernel is still not promised more than its own time.
  double removed_ns(const Priced& priced) const {
    const bool is_to_scale = baseline_.is_untraced || priced.opportunity->shortens.empty();
    return (is_to_scale ? ratio(span_ns_, now_.run_ns) : 1) * priced.opportunity->removed_ns.value;
  }

  double saving_ns(const Priced& priced) const {
    return std::min({priced.share * span_ns_, removed_ns(priced), most_ns(priced)});
  }

  // How much of a saving may be only the GPU work that the capture lost. A kernel that is there is as slow as it looks.
  double doubt_ns(const Priced& priced) const {
    return priced.opportunity->shortens.empty() ? baseline_.doubtful_idle_ns : 0;
  }

  // The surer of two savings comes first, unless it is far smaller. On whole programs an untimed edit of a kernel pays
  // far less often than other advice, and less often still if its saving may be nothing (docs/accuracy.md).
  void sort(std::vector<Priced>& all) const {
    const auto rank = [&](const Priced& one) {
      const Estimate& range = one.opportunity->removed_ns;
      const bool is_untimed_edit = !one.opportunity->finding.kernel.empty() && !one.opportunity->finding.trial;
      const double trust = range.low > 0 ? (1 + range.low / range.value) / (is_untimed_edit ? 3 : 2) : 0.25;
      const double cautious_ns = saving_ns(one) * trust;
      return std::tuple(one.opportunity->is_priced, !one.opportunity->goes_last, cautious_ns);
    };
    std::stable_sort(all.begin(), all.end(), [&](const Priced& a, const Priced& b) { return rank(a) > rank(b); });
  }

  void put_prerequisites_first(std::vector<Priced>& all) const {
    for (auto one = all.begin(); one != all.end() && one->share >= least_share_; ++one) {
      const auto needed = std::find_if(one, all.end(), [&](const Priced& other) {
        return std::ranges::count(one->opportunity->after, other.opportunity->finding.cause) > 0 && other.share > 0;
      });
      if (needed == all.end()) continue;
      needed->clears_the_way = true;
      std::rotate(one, needed, needed + 1);
    }
  }

  void price(std::vector<Priced>& all) const {
    std::size_t forecasts = 0;
    std::vector<const Opportunity*> without_waits;
    for (Priced& one : all) {
      if (one.share < least_share_ || ++forecasts > kMostForecasts) continue;
      one.after = forecast_({one.opportunity});
      one.share = std::max(0.0, 1 - ratio(one.after.run_ns, now_.run_ns));
      if (one.share >= least_share_ && one.kind() == Cause::Kind::kWaiting) without_waits.push_back(one.opportunity);
    }
    // Idle time that needless waits cause is theirs, so the host answers only for what would be left.
    for (Priced& one : all) {
      if (without_waits.empty() || one.share < least_share_ || one.kind() != Cause::Kind::kHostWork) continue;
      std::vector<const Opportunity*> both = without_waits;
      both.push_back(one.opportunity);
      one.share =
          std::clamp(ratio(forecast_(without_waits).run_ns - forecast_(both).run_ns, now_.run_ns), 0.0, one.share);
    }
  }

  static SetAside set_aside(const Priced& priced) {
    const Finding& finding = priced.opportunity->finding;
    const std::string gain =
        priced.share > 0 ? "would save only " + format_percent(100 * priced.share) : "would not shorten the run";
    if (!priced.opportunity->is_priced) return {finding.kernel, std::nullopt, "even removing it " + gain};
    if (finding.trial && finding.trial->outcome != Trial::Outcome::kFaster) {
      const bool differs = finding.trial->outcome == Trial::Outcome::kDifferentResults;
      const double gain_pct = differs ? -finding.trial->change_pct.value_or(0) : 0;
      return {
          finding.kernel, finding.cause,
          strf("{}, but {} {}{}", finding.title, finding.trial->title, differs ? "changed its results" : "gave no gain",
               gain_pct > 1 ? strf(", while saving {} of its time", format_percent(gain_pct)) : "")};
    }
    return {finding.kernel, finding.cause, strf("{}, but fixing that {}", finding.title, gain)};
  }

  Finding with_saving(const Priced& priced) const {
    Finding finding = priced.opportunity->finding;
    finding.title = priced.opportunity->title();
    finding.only_prepares = priced.clears_the_way && priced.share < least_share_;
    if (priced.clears_the_way)
      finding.action += finding.only_prepares
                            ? " Alone it gains little, so make the next change with it, which needs it."
                            : " This comes first, since the next change needs it.";
    if (!priced.opportunity->is_priced) return finding;
    const Estimate& removed = priced.opportunity->removed_ns;
    Estimate saving = removed * ratio(saving_ns(priced), removed.value);
    saving.high = std::max(saving.value, std::min({saving.high, (span_ns_ + saving.value) / 2, most_ns(priced)}));
    saving.low = std::clamp(saving.low, 0.0, saving.value - doubt_ns(priced));
    finding.saving_ns = saving;
    finding.saving_pct = 100 * priced.share;
    return finding;
  }

  std::vector<PlannedChange> make_plan(const std::vector<Priced>& chosen) const {
    constexpr std::size_t kLongestPlan = 8;
    std::vector<PlannedChange> plan;
    std::vector<const Opportunity*> applied;
    Nanos left_ns = to_nanos(span_ns_);
    for (const Priced& one : chosen) {
      if (!one.opportunity->is_priced || plan.size() == kLongestPlan) break;
      applied.push_back(one.opportunity);
      const Outcome after = plan.empty() && one.after.run_ns > 0 ? one.after : forecast_(applied);
      const Nanos gained_ns = std::max<Nanos>(0, left_ns - to_nanos(span_ns_ * ratio(after.run_ns, now_.run_ns)));
      const Nanos saved_ns = plan.empty() ? to_nanos(saving_ns(one)) : std::min(gained_ns, to_nanos(removed_ns(one)));
      const Finding& finding = one.opportunity->finding;
      plan.push_back(
          {finding.cause, finding.kernel, one.opportunity->title(), saved_ns, left_ns -= saved_ns, after.bound});
    }
    return plan;
  }

  const Forecast& forecast_;
  Baseline baseline_;
  Outcome now_;
  double span_ns_, least_share_;
};

}  // namespace

Diagnosis choose_findings(const Opportunities& opportunities, const Forecast& forecast, const Baseline& baseline,
                          double min_share_pct) {
  return Chooser(forecast, baseline, min_share_pct).choose(opportunities);
}

}  // namespace hotwarp::diagnose
