#include "capture/timeline/pass.hpp"

#include <filesystem>

#include "base/format.hpp"
#include "base/system/console.hpp"
#include "base/text.hpp"
#include "experiment/player/player.hpp"
#include "inject/replay/protocol.hpp"

namespace hotwarp::capture {

Pass::Pass(Session& session, std::string title, Allowance allowance, const ProcessResult& first_run)
    : session_(session),
      title_(std::move(title)),
      budget_s_(session.options().pass_budget_s.value_or(
          allowance.base_s + allowance.slowdown * 1e-9 * static_cast<double>(first_run.wall_ns))),
      folder_(session.path(".")) {}

std::string Pass::tool_path(std::string_view name) const {
  return replace_all(strf("{}/{}", folder(), name), "%", "%%");
}

bool Pass::keep(const std::string& name) const {
  std::error_code absent;
  std::filesystem::rename(strf("{}/{}", folder(), name), session_.path(name), absent);
  return !absent;
}

void Pass::drop(const std::string& why) {
  is_dropped_ = true;
  session_.warn(NoticeKind::kMissingData, strf("hotwarp dropped {}, which {}", title_, why));
}

ProcessResult Pass::run(const std::string& name, const std::string& doing, const ProcessSpec& spec) {
  return within_budget(name, doing, spec,
                       [&](const ProcessSpec& timed) { return session_.run(name, timed, {folder()}); });
}

ProcessResult Pass::replay(const std::string& name, const std::string& doing, const ProcessSpec& spec) {
  return within_budget(name, doing, spec, [&](const ProcessSpec& timed) {
    for (int starts = 1;; ++starts) {
      ProcessResult result = session_.run_tool(name, timed);
      if (starts == experiment::kMostPlayerStarts || !contains(result.output, recording::kAddressesTaken))
        return result;
    }
  });
}

ProcessResult Pass::within_budget(const std::string& name, const std::string& doing, ProcessSpec spec,
                                  const std::function<ProcessResult(const ProcessSpec&)>& start) {
  const double left_s = budget_s_ - spent_s();
  const bool is_budget_nearer = left_s < spec.timeout_s.value_or(left_s + 1);
  if (is_budget_nearer) spec.timeout_s = left_s;
  spec.ends_all_it_started = true;
  const std::string budget = format_duration(1e9 * budget_s_);
  print_message(strf("{}, in at most {}", doing, budget));
  spec.is_enough = [&, shown_s = 0, is_enough = spec.is_enough]() mutable {
    if (const auto seconds = static_cast<int>(spent_s()); std::exchange(shown_s, seconds) != seconds)
      show_wait(strf("{}: {} s of at most {}", doing, seconds, budget), seconds);
    return is_enough && is_enough();
  };
  try {
    ProcessResult result = start(spec);
    if (result.ending == ProcessResult::Ending::kTimedOut && is_budget_nearer) {
      drop(strf("had not finished within its budget of {}. Give it longer with --pass-budget SECONDS.", budget));
    } else {
      session_.note_ending(name, result);
    }
    return result;
  } catch (const Error& error) {
    drop(strf("could not be set up: {}. {}", error.what(), error.remedy()));
    return {ProcessResult::Ending::kNotStarted};
  }
}

bool may_repeat(Session& session, NoticeKind kind, std::string_view missing) {
  if (!session.options().job.empty())
    return session.warn(kind, strf("A job is never run again, so {}.", missing)), false;
  if (session.options().in_place || session.isolation() != experiment::Isolation::kNone) return true;
  session.warn(kind, strf("The program ran only once, so {}. A second run could not be kept from your files: {}. If "
                          "the program is safe to repeat, add --in-place.",
                          missing, experiment::offered_isolation().obstacle));
  return false;
}

}  // namespace hotwarp::capture
