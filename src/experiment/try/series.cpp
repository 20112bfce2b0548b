#include "experiment/try/series.hpp"

#include <algorithm>
#include <chrono>
#include <deque>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/system/console.hpp"
#include "base/system/signals.hpp"
#include "base/text.hpp"
#include "capture/capture.hpp"
#include "compare/statistics.hpp"
#include "experiment/rehearsals.hpp"
#include "experiment/rounds.hpp"
#include "experiment/run/provenance.hpp"
#include "experiment/try/builder.hpp"
#include "experiment/try/record.hpp"
#include "store/trials_file.hpp"

namespace hotwarp::experiment {
namespace {

using Outcome = Trial::Outcome;

class Series {
 public:
  Series(capture::Session& session, const TryOptions& options) : session_(session), options_(options) {}

  std::optional<Error> profile() {
    if (!options_.build.empty()) builder_.build_baseline();
    const capture::CounterSetup setup = capture::prepare_capture(session_.options());
    const std::string& program = session_.options().program.command.front();
    const std::string executable = session_.locate(find_on_path(program).value_or(program));
    session_.manifest().environment.provenance.build_type = find_build_facts(executable, "").type;
    const double start_s = elapsed_s();
    if (std::optional<Error> failure = capture::capture_program(session_, setup)) return failure;
    run_s_ = elapsed_s() - start_s;
    profile_ = session_.analyze();
    return std::nullopt;
  }

  void try_all() {
    for (Variant& variant : choose_variants(options_, profile_)) add_entry(std::move(variant));
    if (entries_.empty()) return;
    std::vector<std::string> names;
    for (const Entry& entry : entries_) names.push_back(entry.record.trial().name);
    print_message(strf("Trying {}.", join(names, ", ")));
    baseline_.emplace(entry_for({}));
    try_from(0);

    Variant together = combine(winners_fastest_first());
    if (together.switches.size() + (together.knobs.empty() ? 0 : 1) < 2) return;
    add_entry(std::move(together));
    try_from(entries_.size() - 1);
  }

  Builder& builder() { return builder_; }

  Trials trials() const {
    const std::vector<Device>& devices = profile_.environment.devices;
    Trials trials{
        .program = options_.program,
        .gpu = devices.empty() ? "" : devices.front().name,
        .is_per_step = profile_.judged_steps() != nullptr,
        .baseline_ns = baseline_ns_.empty() ? comparable_ns(profile_, profile_) : compare::typical_value(baseline_ns_),
        .baseline_knobs = baseline_variant(options_).knobs,
        .threshold_pct = session_.options().analysis.min_share_pct,
        .runs = runs_};
    for (const Entry& entry : entries_) trials.trials.push_back(entry.record.trial());
    for (const Notice& notice : session_.manifest().notices) {
      if (notice.kind == NoticeKind::kDisturbed) trials.notices.push_back(notice);
    }
    const auto needs_build = [&](const diagnose::Switch& one) { return one.needs_build() && one.applies(profile_); };
    if (entries_.empty() && options_.build.empty() && std::ranges::any_of(diagnose::switches(), needs_build))
      trials.notices.push_back(
          {NoticeKind::kNotUsed,
           "If the kernels are compiled with nvcc, add --build 'make -B' to try nvcc's switches."});
    return trials;
  }

  void save(bool is_finished) {
    Trials all = trials();
    if (!is_finished) all.notices.push_back({NoticeKind::kUnfinished, "The trials did not finish."});
    write_file_atomically(session_.path(store::kTrialsName), store::to_trials_file(all));
    session_.add_file(store::kTrialsName, store::ManifestFile::Role::kTrials);
  }

 private:
  struct Entry {
    TrialRecord record;
    std::optional<Build> build = {};
    double run_s = 0;
  };

  double elapsed_s() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }
  Entry entry_for(Variant variant) const {
    return {{std::move(variant), options_, profile_, session_.options().analysis.min_share_pct}};
  }
  static std::string name_of(const Entry& entry) {
    return entry.record.variant().is_empty() ? "baseline" : entry.record.trial().name;
  }
  void add_entry(Variant variant) { entries_.push_back(entry_for(std::move(variant))); }

  std::vector<Variant> winners_fastest_first() const {
    std::vector<const TrialRecord*> winners;
    for (const Entry& entry : entries_) {
      if (entry.record.trial().outcome == Outcome::kFaster) winners.push_back(&entry.record);
    }
    std::ranges::stable_sort(winners, {}, [](const TrialRecord* one) { return one->trial().change_pct; });
    std::vector<Variant> variants;
    variants.reserve(winners.size());
    for (const TrialRecord* winner : winners) variants.push_back(winner->variant());
    return variants;
  }

  void keep_log(const std::string& name, const ProcessResult& result) {
    const std::string file = strf("trial-{}.log", Pattern(R"([^\w.+=-]+)").replace_all(name, "_").substr(0, 100));
    write_file_atomically(session_.path(file), result.output);
    session_.add_file(file, store::ManifestFile::Role::kLog);
  }

  void build(Entry& entry) {
    print_message(strf("Building {}", entry.record.trial().name));
    const Build& build = entry.build.emplace(builder_.make(entry.record.variant()));
    if (!build.result.succeeded()) {
      keep_log(entry.record.trial().name, build.result);
      entry.record.end(Outcome::kBuildFailed, why_it_failed(build.result));
    } else if (!build.device_code_hash) {
      entry.record.end(Outcome::kNoEffect, "the command rebuilt nothing");
    } else if (build.device_code_hash == builder_.baseline().device_code_hash && entry.record.variant().knobs.empty() &&
               entry.record.variant().switches.size() == 1) {
      entry.record.end(Outcome::kNoEffect, "the device code is the same");
    }
  }

  RunPlan prepare(const Entry& entry) {
    // A run that is this many times slower than the profile has hung. torch.compile can take minutes the first time.
    constexpr double kSlowest = 10, kSlackS = 30, kCompilingS = 600;
    const Variant& variant = entry.record.variant();
    builder_.have_in_place(entry.build ? variant : baseline_variant(options_));
    const bool compiles =
        std::ranges::count(variant.switches, diagnose::Switch::Group::kCompiler, &diagnose::Switch::group) > 0;
    if (compiles) make_inductor_cache();
    return {variant, (entry.build ? *entry.build : builder_.baseline()).changes,
            kSlowest * run_s_ + (compiles ? kCompilingS : kSlackS)};
  }

  void run(Entry& entry, std::size_t round) {
    constexpr int kMostAttempts = 3;  // A trace that is lost this often is lost by the program's doing.
    const Variant& variant = entry.record.variant();
    if (!entry.build && variant.needs_own_build(options_)) build(entry);
    if (entry.record.is_over()) return;
    const bool is_baseline = variant.is_empty();
    const std::string name = name_of(entry);
    print_message(strf("Round {}: {}", round + 1, name));
    const RunPlan plan = prepare(entry);
    Run run;
    for (int attempt = 0; attempt == 0 || (attempt < kMostAttempts && has_lost_its_trace(run, profile_)); ++attempt) {
      if (attempt > 0) print_message("Part of that trace was lost, so the run is repeated.");
      const double start_s = elapsed_s();
      run = run_variant(plan, options_, session_, profile_);
      entry.run_s = elapsed_s() - start_s;
      ++runs_;
      stop_if_interrupted(run.result);
    }
    entry.record.add(run);
    if (entry.record.is_over()) keep_log(name, run.result);
    if (is_baseline && run.check && !run.check->succeeded()) {
      throw Error(strf("--check {} on the unchanged program{}", run.check->describe(), capture::last_words(*run.check)),
                  "The check reads the program's output on standard input, and must succeed when that is right.",
                  ExitStatus::kChildFailed);
    }
  }

  // Whether there is time for this entry, after the rounds that the earlier ones still need. What the user asked for by
  // name is always tried.
  bool fits_budget(std::size_t index) const {
    constexpr std::size_t kMoreRunsPerRound = 3;  // Its own, a combination's, and that one's baseline.
    if (!options_.fixes.empty() || !options_.knobs.empty()) return true;
    double round_s = baseline_->run_s;
    for (std::size_t i = 0; i < index; ++i) round_s += entries_[i].record.is_over() ? 0 : entries_[i].run_s;
    const double needed_s = (Rounds::kFewest - 1) * round_s + kMoreRunsPerRound * Rounds::kFewest * baseline_->run_s;
    return elapsed_s() + needed_s < options_.budget_s;
  }

  // In place, only one variant is built at a time.
  void rehearse_beside_baseline(Entry& entry) {
    if (session_.outputs().first_steps.empty() || !options_.check.empty() || builder_.builds_in_place()) return;
    const auto side = [&](Entry& one) {
      const RunPlan plan = prepare(one);
      Rehearsal rehearsal{session_.options().program, plan.variant.hook_switches(), plan.build.get(),
                          one.record.outputs()};
      plan.variant.apply_to_program(options_, rehearsal.program);
      rehearsal.program.timeout_s = rehearsal.program.timeout_s.value_or(plan.timeout_s);
      return rehearsal;
    };
    rehearse(side(*baseline_), side(entry));
    stop_if_interrupted();
  }

  // Returns whether it has now ended by itself that many times.
  bool run_to_end(Entry& entry, std::ptrdiff_t times, double limit_s) {
    std::vector<RunOutputs>& runs = entry.record.outputs().runs;
    while (std::ranges::count_if(runs, [](const RunOutputs& one) { return one.ending.has_value(); }) < times) {
      print_message(strf("To its end, for its results: {}", name_of(entry)));
      RunPlan plan = prepare(entry);
      plan.is_for_results = true;
      plan.timeout_s = limit_s;
      Run run = run_variant(plan, options_, session_, profile_);
      stop_if_interrupted(run.result);
      if (!run.outputs.ending) return false;
      runs.push_back(std::move(run.outputs));
    }
    return true;
  }

  // A program's answer mostly comes at its end. The baseline's second run shows what varies there.
  void check_answer(Entry& entry) {
    constexpr double kShareOfBudget = 0.2;
    const Trial& trial = entry.record.trial();
    if (is_endless_ || trial.outcome != Outcome::kFaster || trial.results.outcome != Results::Outcome::kUnchecked)
      return;
    const double limit_s = std::max(kShareOfBudget * options_.budget_s, 2 * run_s_);
    is_endless_ = !run_to_end(*baseline_, 1, limit_s);
    if (!is_endless_ && run_to_end(*baseline_, 2, 2 * limit_s) && run_to_end(entry, 1, 2 * limit_s + entry.run_s))
      entry.record.judge(baseline_->record);
  }

  void try_from(std::size_t first) {
    const auto entry = [&](std::size_t side) -> Entry& { return side == 0 ? *baseline_ : entries_[first + side - 1]; };
    Rounds rounds{.sides = 1 + entries_.size() - first, .budget_s = options_.budget_s - elapsed_s()};
    rounds.run = [&](std::size_t side, std::size_t round) {
      if (round == 0 && side > 1 && !fits_budget(side - 1))
        return entry(side).record.end(Outcome::kNotTried, "it did not fit in --budget");
      run(entry(side), round);
      if (baseline_->record.is_over()) {
        throw Error(strf("the unchanged program failed when it was run again: {}", baseline_->record.trial().reason),
                    "It must do the same work each time." + in_place_hint(session_.isolation()),
                    ExitStatus::kChildFailed);
      }
      if (side == 0) baseline_ns_.push_back(baseline_->record.last_ns());
    };
    rounds.keep = [&](std::size_t side) {
      rehearse_beside_baseline(entry(side));
      entry(side).record.pair_with(baseline_->record);
      save(false);
    };
    rounds.is_decided = [&](std::size_t side) { return entry(side).record.is_settled(); };
    rounds.has_dropped_out = [&](std::size_t side) { return entry(side).record.is_over(); };
    run_rounds(rounds);
    for (std::size_t side = 1; side < rounds.sides; ++side) check_answer(entry(side));
  }

  capture::Session& session_;
  const TryOptions& options_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Builder builder_{session_, options_};
  Analysis profile_;
  double run_s_ = 0;  // Of the profile.
  std::optional<Entry> baseline_;
  std::deque<Entry> entries_;
  bool is_endless_ = false;  // As far as the budget shows.
  std::vector<double> baseline_ns_;
  std::uint64_t runs_ = 0;
};

}  // namespace

void check_files_are_safe(const TryOptions& options, bool in_place) {
  if (in_place) return;
  const auto& [best, obstacle] = offered_isolation();
  if (best == Isolation::kOverlay || (best == Isolation::kCopy && options.build.empty())) return;
  throw Error(strf("`try` {} many times, and cannot keep that from your files: {}",
                   options.build.empty() ? "runs the program" : "builds and runs the program", obstacle),
              "If it is safe to repeat, add --in-place. `hotwarp doctor` says how to allow a private view.");
}

std::optional<Error> try_variants(capture::Session& session, const TryOptions& options) {
  const InterruptHold hold;
  session.manifest().command = "try";
  print_message(strf("{} will run many times{}, within a budget of {}. {} Results go to {}.",
                     shell_word(session.options().program.command.front()),
                     options.build.empty() ? "" : ", and be built several times",
                     format_duration(1e9 * options.budget_s),
                     session.options().in_place ? "Each time, it writes its files." : "What it writes is thrown away.",
                     session.folder()));
  Series series(session, options);
  std::optional<Error> failure;
  try {
    if ((failure = series.profile())) return failure;
  } catch (const Interrupted&) {
    throw Error(
        "the build was cut short",
        session.options().in_place ? "Build the program again before you use it." : "Your files are as they were.",
        ExitStatus::kChildFailed);
  }
  try {
    series.try_all();
    series.builder().have_in_place(baseline_variant(options));
  } catch (const Interrupted&) {
    failure = Error("the trials were cut short", strf("The results so far are in {}.", session.folder()),
                    ExitStatus::kChildFailed);
  } catch (const Error& error) {
    failure = error;
  }
  if (series.builder().has_left_a_trial_build())
    print_message("The last build was a trial's, so build the program again before you use it.");
  series.save(!failure);
  return failure;
}

}  // namespace hotwarp::experiment
