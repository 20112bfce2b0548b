// What the judge's sources of evidence have found, and the outcome that follows.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "base/pattern.hpp"
#include "result/results.hpp"

namespace hotwarp::compare {

class Ledger {
 public:
  // `share` is how far it moved. Only a value that the computation made is evidence that the results agree.
  void compared(const std::string& what, double share, bool is_computed);
  void ignored(const std::string& what, std::string_view why);
  void doubt(const std::string& text, std::string remedy);
  void differs(const std::string& text, std::string remedy = {});

  bool has_difference() const { return difference_.has_value(); }
  bool has_evidence() const { return farthest_.has_value(); }
  Results results(std::string_view if_equal = "unchanged") &&;

 private:
  struct Remark {
    std::string text, remedy;
  };

  std::vector<std::string> computed_, plain_, ignored_;
  std::optional<std::pair<double, std::string>> farthest_;  // Of the computed values.
  std::optional<Remark> difference_, doubt_;
};

// How strictly printed and written values are held.
struct Leeway {
  static constexpr double kOtherOrder = 1e-4;  // A sum in FP32 moves by up to this when its order changes.
  // Losses stay this near in half precision, and on average this near with other dropout masks too.
  static constexpr double kOfHalfPrecision = 0.02, kOfDrift = 0.1;

  double share = kOtherOrder;
  // The first steps agree, though not bit for bit. Training and sampling then drift apart, so later values are held
  // only on average, and generated text not at all.
  bool drifts = false;
  std::vector<Pattern> ignored = {};
  bool has_data = false;        // The first steps agree, so what PyTorch warns of is no result.
  bool doubts_numbers = false;  // One run cannot show whether a number that moved does so by itself.
  // For values that drift. It is the narrower one if no rehearsal has shown how far rounding moves the first steps.
  double on_average = kOfDrift;

  bool gives_up_precision() const { return drifts || share > kOtherOrder; }
  bool ignores(std::string_view text) const;
};

// A wrong result could hide in a wider allowance.
constexpr double kWidestTelling = 0.05;

// A huge number that is the same on both sides marks something, as FLT_MAX does an unreached node. It says nothing of
// how far rounding moves the others.
inline bool is_mark(double before, double after) { return before == after && std::abs(before) >= 1e20; }

// How far a value may move, as a multiple of the largest of this many gaps between runs of the baseline.
double spread_factor(std::size_t gaps);

}  // namespace hotwarp::compare
