#include "import/text/paste.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/format.hpp"
#include "import/text/launches/quoted_launches.hpp"

namespace hotwarp::import {

Paste::Run& Paste::run_for(Format format, bool is_new) {
  if (is_new) {
    kRuns.check(runs_.size() + 1);
    runs_.emplace_back();
  }
  Run& run = runs_.back();
  run.formats.insert(format);
  constexpr std::size_t kMostCommands = 16, kMostDevices = 256;
  Environment& known = run.profile.environment;
  if (known.capture_commands.size() >= kMostCommands) upcoming_.capture_commands.clear();
  if (known.devices.size() >= kMostDevices) upcoming_.devices.clear();
  known.absorb(std::exchange(upcoming_, {}));
  return run;
}

LaunchDraft& Paste::add_launch(Format format) {
  memory_.spend(sizeof(LaunchDraft) + sizeof(ProfiledLaunch));
  // Whoever pasted counters before the tables of one run does so for the next run too.
  const Run& latest = runs_.back();
  const bool starts_a_cell = !latest.launches.empty() && latest.launch_cell != cell_;
  Run& run = run_for(format, starts_a_cell || (latest.starts_with_launches && !latest.tables.totals.empty()));
  run.starts_with_launches |= run.tables.totals.empty();
  run.starts_a_cell |= starts_a_cell;
  run.launch_cell = cell_;
  session_has_launches_ = true;
  return run.launches.emplace_back(launch_context_, passage_);
}

Totals& Paste::add_table(TableKind kind, Format format, bool continues) {
  const auto starts_a_run = [&] {
    const std::map<TableKind, Totals>& known = tables().totals;
    return !known.empty() && (has_run_ended_ || (known.contains(kind) && !continues));
  };
  if (!continues && (table_passage_ != passage_ || starts_a_run())) fold_quoted_run();
  table_passage_ = passage_;
  const bool is_new = starts_a_run();
  has_run_ended_ = false;
  Run& run = run_for(format, is_new);
  run.table_passage = passage_;
  return run.tables.totals.try_emplace(kind, memory_).first->second;
}

// If the latest tables are those of an earlier run, they join it.
void Paste::fold_quoted_run() {
  constexpr std::ptrdiff_t kMostRunsBack = 64;  // A write-up has a handful.
  const auto has_tables = [](const Run& run) { return !run.tables.totals.empty(); };
  const auto latest = std::find_if(runs_.rbegin(), runs_.rend(), has_tables);
  if (latest == runs_.rend()) return;
  const std::vector<std::string>& program = latest->profile.environment.program;
  auto source = std::next(latest);
  for (std::ptrdiff_t back = 0; back < kMostRunsBack && source != runs_.rend(); ++back, ++source) {
    const std::vector<std::string>& known = source->profile.environment.program;
    if ((!known.empty() && !program.empty() && known != program) || !source->tables.is_quoted_in(latest->tables))
      continue;
    // Whole logs that were joined with no word between them are runs, however alike.
    if (source->table_passage == latest->table_passage && source->tables.has_same_rows(latest->tables)) continue;
    source->absorb(std::move(*latest));
    runs_.erase(std::next(latest).base());
    return;
  }
}

void Paste::begin_cell(std::uint64_t number) {
  begin_ncu_session();
  cell_ = number;
  cell_line_ = numbers().line();
}

void Paste::begin_ncu_session() {
  const NcuErrors errors = std::exchange(ncu_errors_, {});
  if (session_has_launches_ || cell_ == 0) errors.report(session_has_launches_, runs_.back().profile);
  session_has_launches_ = false;
  end_passage();
}

void Paste::skip_value(std::string_view metric) {
  const Notice notice{NoticeKind::kMissingData, strf("Left out unreadable values of {}.", metric)};
  constexpr std::size_t kMostWarnings = 8;
  Notices& notices = runs_.back().profile.notices;
  if (notices.size() < kMostWarnings && std::count(notices.begin(), notices.end(), notice) == 0) {
    notices.push_back(notice);
  }
}

void Paste::skip_row(std::uint64_t line) {
  Run& run = runs_.back();
  if (run.skipped_rows++ > 0) return;
  run.first_skipped_line = cell_ == 0 ? std::to_string(line) : strf("{} of cell {}'s output", line - cell_line_, cell_);
}

std::string Paste::Run::describe_skipped_rows() const {
  if (skipped_rows == 0) return "";
  return strf("{} that could not be read, {}on line {}", format_plural(skipped_rows, "row"),
              skipped_rows > 1 ? "the first " : "", first_skipped_line);
}

void Paste::Run::absorb(Run later) {
  later.profile.environment.provenance.run_title.clear();
  later.profile.absorb({.sanitizer = std::move(later.sanitizer).finish()});
  profile.absorb(std::move(later.profile));
  formats.merge(later.formats);
  launches.splice(launches.end(), later.launches);
  launch_cell = std::max(launch_cell, later.launch_cell);
  tables.absorb(std::move(later.tables));
  if (skipped_rows == 0) first_skipped_line = later.first_skipped_line;
  skipped_rows += later.skipped_rows;
}

Profile Paste::Run::finish() && {
  if (const std::size_t quoted = fold_quoted_launches(launches); quoted > 0) {
    profile.notices.push_back({NoticeKind::kNotUsed, strf("It repeats {} from ncu. Each launch is counted once.",
                                                          format_plural(quoted, "result"))});
  }
  std::set<std::uint64_t> processes;
  for (const LaunchDraft& launch : launches) processes.insert(launch.origin.process_heading);
  processes.erase(0);  // Those without a heading.
  if (processes.size() > 1) {
    profile.notices.push_back(
        {NoticeKind::kMixedRuns, strf("It holds the results of {} processes, and each result is kept as a launch. "
                                      "To compare runs, put each in a file of its own.",
                                      processes.size())});
  }
  for (; !launches.empty(); launches.pop_front()) {
    profile.launches.push_back(std::move(launches.front()).finish(profile.environment));
  }
  std::move(tables).finish(profile);
  profile.absorb({.sanitizer = std::move(sanitizer).finish()});
  if (formats.empty() && profile.sanitizer) formats.insert({"sanitizer-log"});
  if (!formats.empty()) profile.inputs.push_back({.formats = {formats.begin(), formats.end()}});
  if (skipped_rows > 0) {
    profile.notices.push_back(
        {NoticeKind::kUnreadable, strf("Skipped {}. Pass the profiler's output as it was printed, "
                                       "with each row whole on one line.",
                                       describe_skipped_rows())});
  }
  return std::move(profile);
}

std::vector<Profile> Paste::finish() {
  begin_ncu_session();
  fold_quoted_run();
  for (auto run = std::next(runs_.begin()); run != runs_.end();) {
    const bool joins_previous = run->tables.totals.empty() && !run->starts_a_cell;
    if (joins_previous) std::prev(run)->absorb(std::move(*run));
    run = joins_previous ? runs_.erase(run) : std::next(run);
  }
  std::vector<Profile> profiles;
  for (Run& run : runs_) {
    if (Profile profile = std::move(run).finish(); !profile.inputs.empty()) profiles.push_back(std::move(profile));
  }
  for (Profile& profile : profiles) {
    if (launch_context_.assumed_nanoseconds) {
      profile.notices.push_back({NoticeKind::kAmbiguous,
                                 "Its durations have no unit, and were read as nanoseconds. Keep ncu's row of units."});
    }
    if (numbers().saw_rounded()) {
      profile.notices.push_back(
          {NoticeKind::kAmbiguous,
           "A spreadsheet seems to have rounded its large numbers, which now read like 1.2E+10."});
    }
  }
  return profiles;
}

}  // namespace hotwarp::import
