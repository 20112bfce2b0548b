#include "cli/outcome.hpp"

#include <cstdlib>
#include <optional>

#include "base/format.hpp"
#include "base/json_writer.hpp"
#include "base/secrets.hpp"
#include "base/system/console.hpp"
#include "base/system/files.hpp"
#include "store/own_files.hpp"

namespace hotwarp::cli {

namespace {

constexpr const char* kOutcomeVariable = "HOTWARP_OUTCOME_FILE";

struct OutcomeFile {
  std::string path, markdown;
};

OutcomeFile& outcome_file() {
  static OutcomeFile file;
  return file;
}

std::string message_of(const Error& failure) {
  std::string message = failure.what();
  if (!failure.remedy().empty()) message += "\n" + failure.remedy();
  if (!failure.command().empty()) message += "\nThe command to run:\n  " + failure.command();
  return without_control_codes(message);
}

void write_outcome(ExitStatus status, const Error* failure) {
  if (outcome_file().path.empty()) return;
  JsonWriter json;
  const auto write_failure = [&] {
    json.field("cause", failure->what()).text_or_null("remedy", failure->remedy());
    json.text_or_null("command", failure->command()).field("message", message_of(*failure));
  };
  json.value([&] {
    json.field("schema", "hotwarp.outcome/1").field("status", static_cast<int>(status));
    json.field("failure", failure != nullptr ? std::optional(write_failure) : std::nullopt);
    json.text_or_null("markdown", outcome_file().markdown);
  });
  try {
    store::check_replaceable(outcome_file().path, store::OwnFile::kOutcome);
    write_file_atomically(outcome_file().path, json.finish());
  } catch (const Error& error) {  // The command's own status and message matter more.
    print_message(strf("Note: {} is ignored: {}", kOutcomeVariable, error.what()));
  }
}

}  // namespace

void claim_outcome_file() {
  outcome_file().path = environment_variable(kOutcomeVariable).value_or("");
  unsetenv(kOutcomeVariable);
}

void add_markdown_to_outcome(const std::string& markdown) { outcome_file().markdown = markdown; }

ExitStatus end_with(ExitStatus status) {
  write_outcome(status, nullptr);
  return status;
}

ExitStatus end_with(const Error& error) {
  const Error failure(without_secrets(error.what()), without_secrets(error.remedy()), error.status(),
                      without_secrets(error.command()));
  write_outcome(failure.status(), &failure);
  print_message("hotwarp: " + message_of(failure));
  return failure.status();
}

}  // namespace hotwarp::cli
