#include "import/text/sanitizer.hpp"

#include <algorithm>
#include <utility>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "import/text/parsing/words.hpp"

namespace hotwarp::import {
namespace {

constexpr std::string_view kMargin = "========= ";

// The run went wrong, though the sanitizer counts no error for it.
bool is_failed_run(std::string_view text) {
  return starts_with_any(
      text, {"Target application returned an error", "Error: process didn't", "Error: Target app",
             "Error: No attachable", "Error: couldn't", "Internal Sanitizer Error", "Internal Memcheck Error",
             "Warning: Race", "WARNING: Race", "WARN: ", "Warning: Pot", "Warning: (Warp"});
}

bool is_error(std::string_view text) {
  static const Pattern kHeadline(
      "^(Invalid (__|global|shared|local|managed|PC|atomic|address|access)|Program hit |Race reported|Barrier error|"
      "Uninitialized (__|access)|Leaked \\d|Misaligned |Out-of-range |Illegal Inst|Potential |Malloc/Free |"
      "Hardware exc|Host API (memory access error|uninit)|Unused memory in|Stack overflow|Use-(after|before)|Fatal UVM|"
      "(Error|ERROR): (Race|Potential|\\(Warp))");
  return kHeadline.found_in(text);
}

}  // namespace

void SanitizerReader::fail(std::string_view message) {
  constexpr std::size_t kMostMessages = 8, kLongestMessage = 300;
  if (!log_) log_.emplace();
  log_->clean = false;
  wants_place_ = log_->messages.size() < kMostMessages;
  if (wants_place_) log_->messages.push_back(elide(message, kLongestMessage));
}

void SanitizerReader::take_summary(std::string_view text) {
  static const Pattern kErrors(R"((\d{1,15}) errors?\b)");
  static const Pattern kNothingFound(R"(SUMMARY: 0 )");
  if (!log_) log_.emplace();
  if (!kNothingFound.found_in(text) && log_->clean) fail(text);
  const auto errors = kErrors.search(text);
  if (!errors || contains(text, "not printed")) return;
  log_->errors += parse_id((*errors)[1]).value_or(0);
  unsummed_errors_ = 0;
  open_logs_ -= std::min<std::uint64_t>(open_logs_, 1);
}

bool SanitizerReader::take(std::string_view line) {
  const std::size_t margin = line.find(kMargin);
  if (margin == std::string_view::npos) return false;
  const std::string_view text = trim(line.substr(margin + kMargin.size()));
  const bool wanted_place = std::exchange(wants_place_, false);
  if (starts_with_any(text, {"COMPUTE-SANITIZER", "CUDA-MEMCHECK"})) {
    if (!log_) log_.emplace();
    ++open_logs_;
  } else if (starts_with_any(text, {"ERROR SUMMARY:", "RACECHECK SUMMARY:", "LEAK SUMMARY:"})) {
    take_summary(text);
  } else if (is_error(text)) {
    fail(text);
    ++unsummed_errors_;
  } else if (is_failed_run(text) || (open_logs_ > 0 && starts_with_any(text, {"Error", "ERROR", "Fatal"}))) {
    fail(text);
  } else if (log_ && wanted_place && text.starts_with("at ")) {
    constexpr std::size_t kLongestPlace = 300;
    log_->messages.back() += " " + elide(text, kLongestPlace);
  }
  return log_.has_value();
}

std::optional<SanitizerLog> SanitizerReader::finish() && {
  if (open_logs_ > 0) fail("The log ends before its summary, so the check may not have finished.");
  if (log_) log_->errors += unsummed_errors_;
  return std::move(log_);
}

}  // namespace hotwarp::import
