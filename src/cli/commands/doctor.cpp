#include <memory>

#include "base/format.hpp"
#include "base/json_writer.hpp"
#include "base/system/console.hpp"
#include "capture/checkup.hpp"
#include "cli/analysis_options.hpp"
#include "cli/commands.hpp"

namespace hotwarp::cli {
namespace {

report::Paragraph verdict(const capture::Checkup& checkup) {
  if (checkup.can_trace && checkup.can_collect_counters)
    return {"This machine can trace timelines and collect counters.", report::Tone::kGood};
  if (checkup.can_trace) return {"This machine can trace timelines, but not collect counters.", report::Tone::kWarning};
  return {"This machine cannot profile a program. It can still analyse and compare captures.", report::Tone::kBad};
}

report::Document to_document(const capture::Checkup& checkup) {
  report::Facts found, remedies{"To fix"};
  for (const capture::Check& check : checkup.checks) {
    found.facts.push_back({check.name, strf("{}: {}", to_string(check.status), check.detail)});
    if (!check.remedy.empty()) remedies.facts.push_back({check.name, check.remedy});
  }
  report::Document document(verdict(checkup));
  document.add(found);
  if (!remedies.facts.empty()) document.add(remedies);
  return document;
}

}  // namespace

void add_doctor_command(Command& root) {
  const auto format = std::make_shared<std::string>("text");
  Command command = root.add_command("doctor", "Say what this machine can capture, and how to fix what it cannot",
                                     "hotwarp doctor\nhotwarp doctor --format json");
  command.option("--format", "FORMAT", *format, "How to print the checks").one_of({"text", "md", "json"});
  command.on_run([format] {
    const capture::Checkup checkup = capture::check_machine();
    print_result(*format == "json" ? to_json(checkup) : render_document(to_document(checkup), *format));
    return ExitStatus::kDone;
  });
}

}  // namespace hotwarp::cli
