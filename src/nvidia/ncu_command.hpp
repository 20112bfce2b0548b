// The one builder of ncu commands: those that hotwarp runs, and those that it suggests.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/provenance.hpp"

namespace hotwarp::nvidia {

class NcuCommand {
 public:
  // An empty range is the whole run.
  NcuCommand(std::string ncu, std::string range, bool from_profiler_start);

  // Before 2024.4, a pushed range covers only its own thread, and so misses a backward pass. Such an ncu is not told
  // of the range, and numbers the launches of the whole run.
  bool numbers_within_range() const;

  std::vector<std::string> for_all_launches(const Provenance& how, const std::string& report) const;
  // Profiles each pair of these mangled kernels and launch numbers, at most `launches` in all, as `how` says. ncu
  // numbers a kernel's launches from 1, within the range if it can, and from cudaProfilerStart. It ends the program
  // after the last.
  std::vector<std::string> for_chosen_launches(const Provenance& how, const std::vector<std::string>& kernels,
                                               const std::set<std::uint64_t>& launch_numbers, std::size_t launches,
                                               const std::string& report, bool to_end) const;

 private:
  bool has_option(std::string_view option) const;

  std::string ncu_, range_;
  mutable std::optional<std::string> help_;
  bool from_profiler_start_;
};

// For the user to type before their program: all counters of one launch of each function, into counters.ncu-rep.
std::string suggested_ncu_command(const std::vector<std::string>& functions, std::uint64_t launch_number);

}  // namespace hotwarp::nvidia
