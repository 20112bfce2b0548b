// What `profile` and `attach` have in common: from a capture to a result folder and its report.
#pragma once

#include <functional>

#include "capture/timeline/session.hpp"
#include "cli/analysis_options.hpp"

namespace hotwarp::cli {

struct CaptureArguments {
  capture::CaptureOptions capture;
  ReportOptions report;
  std::string output;
  bool overwrite = false;
};

// --output, --overwrite, --steps, --delay, --duration, and those of the analysis and the report.
void add_capture_options(Command& command, CaptureArguments& arguments);

// Returns a failure that still leaves a report worth reading.
using Capture = std::function<std::optional<Error>(capture::Session&)>;

// Gives the answer, in place of printing the analysis.
using Answer = std::function<void(capture::Session&, const Analysis&)>;

// `name` is for the result folder, unless the user chose one.
ExitStatus capture_into_folder(const CaptureArguments& arguments, const std::string& name, const Capture& capture,
                               Answer answer = {});

}  // namespace hotwarp::cli
