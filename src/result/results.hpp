// Whether a change left the program's results as they were. docs/guide-ci.md says how that is judged.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hotwarp::inline result {

struct Results {
  enum class Outcome { kAgree, kDiffer, kUnchecked };

  Outcome outcome = Outcome::kUnchecked;
  std::string summary = {};  // "`loss` within 0.2%", the first difference, or what is lacking.
  std::string remedy = {};   // What would settle it.
  std::vector<std::string> compared = {}, ignored = {};
};

std::string_view to_string(Results::Outcome outcome);

}  // namespace hotwarp::inline result
