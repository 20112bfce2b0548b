// The runs of one program that fill one result folder.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/system/files.hpp"
#include "base/system/process.hpp"
#include "experiment/private_view.hpp"
#include "model/runs/outputs.hpp"
#include "model/runs/timeline.hpp"
#include "pipeline/options.hpp"
#include "result/analysis.hpp"
#include "store/manifest.hpp"

namespace hotwarp::capture {

// Which part of the run is traced.
struct Extent {
  double delay_s = 0;
  std::optional<std::size_t> steps;
  std::optional<double> duration_s;
  bool keep_running = false;
  double least_s = 0;  // Tracing goes on past `steps` until they have lasted this long.
  // When to detach afterwards and time some untraced steps, which takes 3 s.
  enum class Detaching { kAlways, kIfGpuIdles, kNever } detaching = Detaching::kAlways;

  bool ends_early() const { return steps || duration_s; }
  bool is_whole_run() const { return delay_s == 0 && !ends_early(); }
};

struct CaptureOptions {
  ProcessSpec program;  // Its time-out holds for each run.
  pipeline::AnalyzeOptions analysis;
  Extent extent;
  std::vector<std::string> shared_folders;  // Of our own or our tools', where every run's writes are real.
  std::string job;                          // The folder of a dormant job to trace, in place of running the program.
  std::string tracer;                       // "cupti" or "nsys"; if empty, the first of them that works.
  bool is_repeat = false;  // An earlier session ran the program and keeps its input. Its output is not shown.
  bool is_trial = false;   // Not even its first run is for real.
  bool in_place = false;   // The user lets every run write to their files.
  std::shared_ptr<const experiment::FileChanges> build;  // What each private view begins with.
  std::optional<double> pass_budget_s;
  bool timeline_only = false;
  bool without_shapes = false;
  bool without_accesses = false;
  bool without_results = false;
  bool without_recording = false;
  bool sanitize = false;
  bool force_counters = false;  // Even in a job of several ranks.

  std::string ncu_path;
  std::string like;                                      // An earlier result whose kernels and metrics are reused.
  std::string metric_set, clock_control, cache_control;  // If empty, that result's, else our default.
  std::size_t skip = 1;                                  // Launches of each kernel and shape that count as warm-up.
  std::size_t count = 16;                                // The most launches to profile.

  bool records() const { return !without_recording && !timeline_only && !is_trial && !is_repeat; }
};

class Session {
 public:
  // Writes the manifest at once, and again after each change, so that whatever was captured can be read.
  Session(CaptureOptions options, const std::string& folder);

  const CaptureOptions& options() const { return options_; }
  const std::string& folder() const { return folder_; }
  // Absolute, since the program may run in another folder.
  std::string path(std::string_view name) const;
  store::Manifest& manifest() { return manifest_; }

  // The program, after the words of the tool that runs it. Every run gets the same standard input.
  ProcessSpec program_under(std::vector<std::string> tool) const;
  // Records the command, and keeps the output as NAME.log. Only the first run is for real, and of a later one's writes
  // only those to `exchange` are. Throws Error if its view cannot be made.
  ProcessResult run(const std::string& name, const ProcessSpec& spec, const std::vector<std::string>& exchange);
  // The same for what never starts the program, and so needs no view.
  ProcessResult run_tool(const std::string& name, const ProcessSpec& spec);
  // That of runs that are not for real.
  experiment::Isolation isolation() const;
  // The files as the last run left them. They last until the next run.
  const experiment::PrivateView& last_view() const { return *view_; }
  // Where a file of the program is to be read, which is elsewhere if it was built in a view.
  std::string locate(const std::string& path) const { return options_.build ? options_.build->locate(path) : path; }
  void share(std::string folder) { options_.shared_folders.push_back(std::move(folder)); }
  void use_build(std::shared_ptr<const experiment::FileChanges> build) { options_.build = std::move(build); }

  void note_ending(const std::string& name, const ProcessResult& result);
  // Whether Ctrl-C or a time-out has ended a run. No other is started then.
  bool was_cut_short() const { return was_cut_short_; }

  void add_file(const std::string& name, store::ManifestFile::Role role, std::optional<std::int64_t> rank = {});
  // What its runs printed and wrote. Unless it is a repeat, that is stored as it comes.
  const Outputs& outputs() const { return outputs_; }
  void add_outputs(RunOutputs run, std::optional<FirstSteps> first_steps = {});
  void note_shapes(const std::vector<Timeline>& timelines);
  void warn(NoticeKind kind, std::string text);
  bool has_capture() const;  // Anything but logs.
  Analysis analyze() const;  // Of what has been captured so far.
  // Moves the result into the folder around its own, in place of the result there.
  void replace_result_in(const std::string& parent);
  void save() const { store::write_manifest(folder_, manifest_); }

 private:
  ProcessResult run_and_log(const std::string& name, const ProcessSpec& as_shown, const ProcessSpec& spec);
  void keep_standard_input();
  bool may_write(const std::string& name) const;  // Not over a file that the manifest does not list.
  void save_outputs();
  void keep_log(const std::string& name, std::string_view output);

  CaptureOptions options_;
  std::string folder_, absolute_folder_;
  store::Manifest manifest_{"profile"};
  Outputs outputs_;
  std::optional<TemporaryFolder> input_folder_;
  std::optional<experiment::PrivateView> view_;
  bool has_run_ = false, was_cut_short_ = false;
};

// The last few lines of what a child printed, indented.
std::string last_words(const ProcessResult& result);

}  // namespace hotwarp::capture
