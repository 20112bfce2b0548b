// Holds the values at one place of a kind of line against the baseline's.
#pragma once

#include "compare/results/lines.hpp"
#include "compare/results/texts.hpp"

namespace hotwarp::compare {

constexpr const char* kIgnoreIt = "If that is no result, leave its line or file out with --ignore REGEX.";

struct ColumnPair {
  std::string name;
  std::vector<const Column*> before = {};  // In each run of the baseline.
  const Column& after;
  bool by_last = false;
  std::size_t early = 0;  // Its first values, which came before any kernel.
  bool excuses_early = false;
};

struct ColumnContext {
  const Words& words;
  const Leeway& leeway;
  Ledger& ledger;
  std::set<std::string> known = {};  // Values that the program had before it computed anything.
};

void judge_column(const ColumnPair& pair, const ColumnContext& context);

// A person would hardly have chosen it: a hash, or a number of three digits or more that is not round.
bool looks_computed(const Value& value);

}  // namespace hotwarp::compare
