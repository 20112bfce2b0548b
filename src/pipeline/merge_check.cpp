#include "pipeline/merge_check.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/error.hpp"
#include "base/format.hpp"

namespace hotwarp::pipeline {

namespace {

std::string range_phrase(const std::string& range) {
  return range.empty() ? "the whole run" : strf("the range '{}'", range);
}

}  // namespace

void MergeCheck::check_choices(const store::ReducedTrace& trace) {
  const store::ReduceChoices& own = trace.choices;
  if (std::exchange(is_first_, false) && wanted_.range.empty()) wanted_.range = own.range;
  if (own.range != wanted_.range) {
    throw Error(
        strf("{} covers {}, but the report covers {}", trace.summary_file.empty() ? trace.file : trace.summary_file,
             range_phrase(own.range), range_phrase(wanted_.range)),
        "A summary's range cannot be changed. Give `hotwarp reduce` and `hotwarp analyze` the same --range.");
  }
  if (!wanted_.step_at.empty() && own.step_at != wanted_.step_at) {
    throw Error(strf("the step of {} was chosen when it was reduced", trace.summary_file),
                "Give --step-at to `hotwarp reduce` too, or analyse the trace itself.");
  }
  if (own.min_share_pct != wanted_.min_share_pct) {
    warn_once(strf("The findings in a summary were chosen with --min-share {}.", own.min_share_pct));
  }
  if (own.kernel != wanted_.kernel) warn_once("--kernel narrows the tables, but not the findings in a summary.");
  if (own.had_counters != wanted_.had_counters) {
    warn_once(
        own.had_counters
            ? "A summary's findings use counters that are not among the inputs. Add them to fill the kernel tables."
            : "A summary's findings were made without the counters. Pass them to `hotwarp reduce` too.");
  }
}

bool MergeCheck::is_new(const store::ReducedTrace& trace, const ProcessReport& report) {
  const ProcessId& process = report.process;
  auto& alike = seen_[{std::filesystem::path(trace.file).filename(), process.host, process.pid, report.time.span_ns}];
  const Seen own{process.rank, !trace.summary_file.empty()};
  const bool repeats = std::any_of(alike.begin(), alike.end(), [&](const Seen& other) {
    return (own.is_summary || other.is_summary) && (own.rank == other.rank || !own.rank || !other.rank);
  });
  if (repeats) {
    warn_once("Some inputs hold the same process, as a trace or as a summary. It counts once.");
  } else {
    alike.push_back(own);
  }
  return !repeats;
}

void MergeCheck::warn_once(const std::string& text) {
  const Notice notice{NoticeKind::kNotUsed, text};
  if (std::count(notices_.begin(), notices_.end(), notice) == 0) notices_.push_back(notice);
}

}  // namespace hotwarp::pipeline
