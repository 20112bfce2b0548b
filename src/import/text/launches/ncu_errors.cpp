#include "import/text/launches/ncu_errors.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"

namespace hotwarp::import {

void NcuErrors::add(const std::string& said) {
  if (complaint_.empty() || contains(said, "ERR_NVGPUCTRPERM")) complaint_ = said;
  if (program_failure_.empty() && contains_any(said, {"application returned an error", "LaunchFailed"})) {
    program_failure_ = said;
  }
  // ncu stops the program at a launch that it cannot profile. A program's own exit code may mean anything.
  const bool is_loss = contains_any(said, {"LaunchFailed", "Failed to profile", "Failed to prepare kernel",
                                           "Profiling failed", "error occurred while trying to profile"});
  if (is_loss && loss_.empty()) loss_ = said;
  failed_launches_ += said.starts_with("Failed to profile") ? 1 : 0;
}

void NcuErrors::report(bool has_results, Profile& profile) const {
  if (complaint_.empty()) return;
  if (std::string& failure = profile.environment.provenance.program_failure; failure.empty())
    failure = program_failure_;
  const Notice notice =
      has_results && !loss_.empty()
          ? Notice{NoticeKind::kDroppedRecords,
                   strf("ncu gave up on at least {} (\"{}\"), and later launches are missing. Check the program with "
                        "compute-sanitizer, or profile it with `--replay-mode application`.",
                        format_plural(std::max<std::uint64_t>(failed_launches_, 1), "launch"), loss_)}
          : Notice{NoticeKind::kProfilerProblem,
                   strf("ncu reported a problem, so its results may be incomplete: {}", complaint_)};
  Notices& notices = profile.notices;
  const auto alike = [&](const Notice& other) { return other.kind == notice.kind; };
  if (std::none_of(notices.begin(), notices.end(), alike)) notices.push_back(notice);
}

}  // namespace hotwarp::import
