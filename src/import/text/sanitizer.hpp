#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/runs/profile.hpp"

namespace hotwarp::import {

// Picks the lines of compute-sanitizer and cuda-memcheck out of a text. Several logs get one verdict, the worst.
class SanitizerReader {
 public:
  // Returns whether the line was the sanitizer's.
  bool take(std::string_view line);
  // Nothing if there was no log. Only a log that reaches its summary with nothing to report is clean.
  std::optional<SanitizerLog> finish() &&;

 private:
  void take_summary(std::string_view text);
  void fail(std::string_view message);

  std::optional<SanitizerLog> log_;
  std::uint64_t open_logs_ = 0;
  std::uint64_t unsummed_errors_ = 0;  // Those printed since the last summary.
  bool wants_place_ = false;           // The latest message does not yet say where its error happened.
};

}  // namespace hotwarp::import
