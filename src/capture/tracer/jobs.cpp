#include "capture/tracer/jobs.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/system/console.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "capture/tracer/window.hpp"

namespace hotwarp::capture {
namespace {

constexpr const char* kCommandFile = "command";

std::string jobs_folder() {
  const std::string chosen = environment_variable("HOTWARP_JOBS").value_or("");
  const std::string home = environment_variable("HOME").value_or("");
  if (chosen.empty() && home.empty()) throw Error("HOME is not set", "Set HOTWARP_JOBS to a folder of your own.");
  return std::filesystem::absolute(chosen.empty() ? home + "/.cache/hotwarp/jobs" : chosen);
}

// The jobs whose tracers last touched their `alive` file between `least` and `most` ago.
std::vector<std::string> jobs_silent_for(std::chrono::seconds least, std::chrono::seconds most) {
  std::vector<std::string> names;
  std::error_code failure;
  for (const auto& entry : std::filesystem::directory_iterator(jobs_folder(), failure)) {
    const auto heard = std::filesystem::last_write_time(entry.path() / trace::kAliveFile, failure);
    if (failure || !std::filesystem::exists(entry.path() / kCommandFile, failure)) continue;
    const auto silence = std::chrono::duration_cast<std::chrono::seconds>(std::chrono::file_clock::now() - heard);
    if (silence >= least && silence <= most) names.push_back(entry.path().filename());
  }
  std::sort(names.begin(), names.end());
  return names;
}

// After the script, if an interpreter or a launcher runs one. All tasks of a Slurm job get the same name.
std::string default_job_name(const std::vector<std::string>& command) {
  const auto script = std::find_if(command.begin(), command.end(), [](auto& word) { return word.ends_with(".py"); });
  const std::string stem = std::filesystem::path(script != command.end() ? *script : command.front()).stem();
  return strf("{}-{}", Pattern(R"(^\W|[^\w.-])").replace_all(stem, "_"),
              environment_variable("SLURM_JOB_ID").value_or(std::to_string(getpid())));
}

std::string folder_of_job(const std::string& name) {
  if (!Pattern(R"(^\w[\w.-]*$)").found_in(name))
    throw Error(strf("'{}' is not a valid job name", name), "Use letters, digits, dots, dashes and underscores.");
  return strf("{}/{}", jobs_folder(), name);
}

void check_private(const std::string& folder) {
  struct stat facts = {};
  if (stat(folder.c_str(), &facts) == 0 && facts.st_uid == geteuid() && (facts.st_mode & (S_IWGRP | S_IWOTH)) == 0)
    return;
  throw Error(strf("{} belongs to another user or is writable by others, and only a job's owner may trace it", folder),
              "Run this as the owner, or set HOTWARP_JOBS to a folder of your own on a disk that keeps permissions.");
}

}  // namespace

void launch_job(const std::vector<std::string>& command, std::string name) {
  constexpr std::chrono::hours kLongGone{7 * 24};
  if (name.empty()) name = default_job_name(command);
  const std::string folder = folder_of_job(name);
  make_folder(jobs_folder());
  std::error_code ignored;
  for (const std::string& gone : jobs_silent_for(kLongGone, std::chrono::seconds::max()))
    std::filesystem::remove_all(strf("{}/{}", jobs_folder(), gone), ignored);
  if (std::filesystem::exists(folder, ignored)) check_private(folder);
  set_up_tracer(folder);
  check_private(folder);
  write_file_atomically(strf("{}/{}", folder, kCommandFile), join(command, {"\0", 1}));
  ProcessSpec spec{command, {{trace::kDormantVariable, "1"}}};
  inject(folder, spec);
  print_message(strf("To trace this job, run in another terminal: hotwarp attach {}", name));
  throw Error(strf("{} could not be started ({})", shell_word(command.front()), std::strerror(become(spec))),
              "Check its path and that it is executable.", ExitStatus::kChildFailed);
}

Job find_job(const std::string& name) {
  constexpr std::chrono::seconds kAFewBeats{3 * trace::kAlivePeriodS};
  const std::vector<std::string> running = jobs_silent_for(std::chrono::seconds::min(), kAFewBeats);
  const std::string remedy = running.empty()
                                 ? "Start the program with `hotwarp launch -- PROGRAM`, and wait until it uses the GPU."
                                 : strf("Name one of these: {}.", join(running, ", "));
  if (name.empty() && running.size() != 1)
    throw Error(running.empty() ? strf("no job in {} is running", jobs_folder()) : "several jobs are running", remedy);
  Job job{name.empty() ? running.front() : name};
  job.folder = folder_of_job(job.name);
  if (std::error_code ignored; !std::filesystem::exists(job.folder, ignored))
    throw Error(strf("{} has no job named '{}'", jobs_folder(), name), remedy);
  check_private(job.folder);
  const std::string words = read_file(strf("{}/{}", job.folder, kCommandFile));
  for (const std::string_view word : split(words, '\0')) job.command.emplace_back(word);
  return job;
}

}  // namespace hotwarp::capture
