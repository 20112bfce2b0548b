// What the commands that read and analyse profiles have in common.
#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"
#include "import/options.hpp"
#include "pipeline/options.hpp"
#include "report/document/document.hpp"
#include "result/analysis.hpp"

namespace hotwarp::cli {

struct InputOptions {
  std::optional<std::string> decimal;
  std::optional<std::size_t> run;
  std::optional<std::size_t> jobs;

  import::ImportOptions for_range(const std::string& range) const;  // Also puts --jobs into effect.
};

struct ReportOptions {
  std::string format = "text";
  bool detail = false;
};

void add_input_options(Command& command, InputOptions& options);  // --decimal, --run, --jobs
void add_step_option(Command& command, std::string& step_at);
void add_scope_options(Command& command, pipeline::AnalyzeOptions& options);    // --range, --min-share
void add_analyze_options(Command& command, pipeline::AnalyzeOptions& options);  // Those, --kernel and --source
// --format, --detail
void add_report_options(Command& command, ReportOptions& options, const std::vector<std::string>& more_formats = {});

// As Markdown for the format "md", and else as text.
std::string render_document(const report::Document& document, const std::string& format);

void print_notes(const Notices& notices);

// HTML, here and in a folder, draws the timeline only if AnalyzeOptions::keep_view was set.
void print_analysis(const Analysis& analysis, const ReportOptions& options);

}  // namespace hotwarp::cli
