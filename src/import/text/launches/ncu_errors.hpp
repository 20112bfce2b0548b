#pragma once

#include <cstdint>
#include <string>

#include "model/runs/profile.hpp"

namespace hotwarp::import {

// The ==ERROR== lines of one run of ncu.
class NcuErrors {
 public:
  void add(const std::string& said);
  // Without results of their own, the errors are of an attempt that is not in `profile`, which has lost nothing.
  void report(bool has_results, Profile& profile) const;

 private:
  std::string complaint_, loss_, program_failure_;
  std::uint64_t failed_launches_ = 0;
};

}  // namespace hotwarp::import
