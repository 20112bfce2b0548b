// Whether two programs printed the same results, apart from their timings.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "result/trials.hpp"

namespace hotwarp::compare {

struct PrintedResults {
  struct Number {
    double value = 0;
    double last_digit = 0;  // What it is worth; nothing for a whole number.
  };
  struct Series {
    std::string label;
    std::vector<Number> numbers = {};
  };

  // `has_ended` is false for a program that was stopped. Numbers that are written as in `settings` are left out.
  PrintedResults(std::string_view output, bool has_ended, const std::set<std::string>& settings = {});

  // By the line with its numbers taken out, and the place in it.
  std::map<std::pair<std::string, std::size_t>, Series> series;
  std::set<std::string> passes, failures;  // Lines that say so.
  bool is_whole;
};

struct Agreement {
  Trial::Results results;
  std::string text;
};

// Runs of one index had the same seed. `baseline` may have more. A number may move by the tolerance, by its last digit,
// or by as much as the baseline's runs explain.
Agreement compare_results(const std::vector<PrintedResults>& baseline, const std::vector<PrintedResults>& trial,
                          double tolerance_pct);

}  // namespace hotwarp::compare
