// Programs that run with a dormant tracer. Each has a folder in the user's home, which a cluster's nodes share.
#pragma once

#include <string>
#include <vector>

namespace hotwarp::capture {

// Becomes the program, or throws Error. Processes that are launched under one name are one job.
[[noreturn]] void launch_job(const std::vector<std::string>& command, std::string name);

struct Job {
  std::string name, folder;
  std::vector<std::string> command;
};

// With no name, the one that is running. Throws Error, which lists those there are.
Job find_job(const std::string& name);

}  // namespace hotwarp::capture
