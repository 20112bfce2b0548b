// The limits on tables and logs. Each is far above any real file.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.hpp"
#include "base/format.hpp"

namespace hotwarp::import {

struct TextLimit {
  std::uint64_t most;
  std::string_view what;

  void check(std::uint64_t count) const {
    if (count <= most) return;
    throw Error(strf("it has more than {} {}", format_count(most), what),
                "Check that this is a profile. If it is, pass the profiler's own report instead of its text.");
  }
};

constexpr TextLimit kTextBytes{8'000'000'000, "bytes of text"};
constexpr TextLimit kLines{50'000'000, "lines"};
constexpr TextLimit kLineBytes{16'000'000, "bytes in one line"};  // A raw page's header has about 200,000.
constexpr TextLimit kColumns{100'000, "columns in one table"};
constexpr TextLimit kMetricNames{20'000, "different metrics"};  // A full set has about 2,500.
constexpr TextLimit kRuns{10'000, "runs"};

// Text is read as a stream, so only what is kept of it takes memory. This counts that.
class MemoryBudget {
 public:
  void spend(std::size_t bytes) { kKeptBytes.check(spent_ += bytes); }

 private:
  static constexpr TextLimit kKeptBytes{2'000'000'000, "bytes of results to hold in memory"};
  std::uint64_t spent_ = 0;
};

}  // namespace hotwarp::import
