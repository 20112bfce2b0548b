#include "compare/pairing/kernel_matching.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/pattern.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::compare {
namespace {

using Kernels = std::vector<const KernelStats*>;

// Inference weighs every pair, so it keeps to the kernels that take most time.
constexpr std::size_t kMostInferred = 200;

// Moves the kernels whose key occurs once on each side into `pairs`.
template <class Key>
void match_by(Key key, Kernels& baseline, Kernels& candidate, std::vector<KernelPair>& pairs) {
  std::map<std::string, std::pair<Kernels, Kernels>> groups;
  for (const KernelStats* kernel : baseline) groups[key(*kernel)].first.push_back(kernel);
  for (const KernelStats* kernel : candidate) groups[key(*kernel)].second.push_back(kernel);
  std::set<const KernelStats*> taken_before, taken_after;
  for (const auto& [name, group] : groups) {
    if (group.first.size() != 1 || group.second.size() != 1) continue;
    pairs.push_back({group.first.front(), group.second.front()});
    taken_before.insert(group.first.front());
    taken_after.insert(group.second.front());
  }
  std::erase_if(baseline, [&](const KernelStats* kernel) { return taken_before.contains(kernel); });
  std::erase_if(candidate, [&](const KernelStats* kernel) { return taken_after.contains(kernel); });
}

std::set<std::string> words_of(std::string_view name) {
  static const Pattern kHump(R"(([a-z])([A-Z]))"), kGap(R"([^a-z0-9]+)");
  const std::string spaced = kGap.replace_all(to_lower(kHump.replace_all(name, R"(\1 \2)")), " ");
  std::set<std::string> words;
  for (const std::string_view word : split(spaced, ' ')) {
    if (!word.empty() && word != "kernel") words.emplace(word);
  }
  return words;
}

double overlap(const std::set<std::string>& a, const std::set<std::string>& b) {
  const auto shared = std::count_if(a.begin(), a.end(), [&](const std::string& word) { return b.contains(word); });
  return ratio(2 * shared, a.size() + b.size());
}

std::string parameters_of(const KernelStats& kernel) {
  static const Pattern kParameters(R"([\w>](\([^()]+\))$)");
  const auto found = kernel.full_names.empty() ? std::nullopt : kParameters.search(kernel.full_names.front());
  return found ? match_key((*found)[1]) : "";
}

struct Traits {
  const KernelStats* kernel;
  std::string base, parameters;
  std::set<std::string> base_words, words;
  std::optional<LaunchShape> shape;
};

std::vector<Traits> traits_of(const Kernels& kernels) {
  std::vector<Traits> traits;
  for (std::size_t index = 0; index < std::min(kernels.size(), kMostInferred); ++index) {
    const KernelStats& kernel = *kernels[index];
    // Two lambdas are not one kernel because the same loop runs them.
    const std::optional<Callable> callable = callable_of(kernel.name);
    const std::string base = callable ? callable->scope : base_name(kernel.name);
    traits.push_back({&kernel, base, parameters_of(kernel), words_of(base), words_of(kernel.name),
                      kernel.shapes.empty() ? std::nullopt : kernel.shapes.front().launch.shape});
  }
  return traits;
}

struct Likeness {
  double score = 0;
  std::vector<std::string> evidence;
};

// A match needs one strong sign and one weak one, or three weak ones: any two often agree by chance.
constexpr double kWeak = 1, kStrong = 2, kEnough = 3;

Likeness likeness(const Traits& a, const Traits& b, bool only_ones_left, bool only_ones) {
  Likeness result;
  const auto note = [&](bool holds, double weight, const char* sign) {
    if (!holds) return;
    result.score += weight;
    result.evidence.emplace_back(sign);
  };
  const double similarity = overlap(a.words, b.words);
  // A library's template such as elementwise_kernel<Op> is another kernel with other arguments.
  const bool is_own = a.kernel->library.empty() && b.kernel->library.empty();
  note(a.base == b.base, is_own ? kEnough : kWeak, "the same function");
  note(a.base != b.base && overlap(a.base_words, b.base_words) >= 0.5, is_own ? kStrong : kWeak, "a similar name");
  note(only_ones, kEnough, "the only kernel on each side");
  note(only_ones_left && !only_ones, kStrong, "the only kernel unmatched on each side");
  note(is_own && !a.parameters.empty() && a.parameters == b.parameters, kWeak, "the same parameters");
  note(!a.kernel->stage.empty() && a.kernel->stage == b.kernel->stage, kWeak, "the same stage");
  note(a.kernel->launches == b.kernel->launches, kWeak, "as many launches");
  note(a.shape && a.shape == b.shape, kWeak, "the same launch shape");
  if (result.score >= kEnough) result.score += similarity / 2;  // Breaks ties.
  return result;
}

// Pairs the kernels that are each other's single best match.
void infer(Kernels& baseline, Kernels& candidate, std::vector<KernelPair>& pairs) {
  const bool only_ones_left = baseline.size() == 1 && candidate.size() == 1;
  const bool only_ones = only_ones_left && pairs.empty();
  const std::vector<Traits> before = traits_of(baseline), after = traits_of(candidate);
  std::vector<std::vector<Likeness>> table(before.size());
  for (std::size_t row = 0; row < before.size(); ++row) {
    for (const Traits& other : after) table[row].push_back(likeness(before[row], other, only_ones_left, only_ones));
  }
  for (std::size_t row = 0; row < before.size() && !after.empty(); ++row) {
    const auto best = std::max_element(table[row].begin(), table[row].end(),
                                       [](const Likeness& a, const Likeness& b) { return a.score < b.score; });
    const auto column = static_cast<std::size_t>(best - table[row].begin());
    const auto rivals = [&](const Likeness& other) { return other.score >= best->score; };
    if (best->score < kEnough || std::count_if(table[row].begin(), table[row].end(), rivals) > 1 ||
        std::count_if(table.begin(), table.end(), [&](const auto& cells) { return rivals(cells[column]); }) > 1) {
      continue;
    }
    pairs.push_back({before[row].kernel, after[column].kernel, join(best->evidence, ", ")});
    std::erase(baseline, before[row].kernel);
    std::erase(candidate, after[column].kernel);
  }
}

Kernels pointers_to(const std::vector<KernelStats>& kernels) {
  Kernels pointers;
  for (const KernelStats& kernel : kernels) pointers.push_back(&kernel);
  return pointers;
}

}  // namespace

std::vector<KernelPair> match_kernels(const std::vector<KernelStats>& baseline,
                                      const std::vector<KernelStats>& candidate) {
  Kernels before = pointers_to(baseline), after = pointers_to(candidate);
  std::vector<KernelPair> pairs;
  match_by([](const KernelStats& kernel) { return kernel.name; }, before, after, pairs);
  const std::size_t exact = pairs.size();
  match_by([](const KernelStats& kernel) { return match_key(kernel.name); }, before, after, pairs);
  for (std::size_t index = exact; index < pairs.size(); ++index) pairs[index].evidence = "another spelling of its name";
  infer(before, after, pairs);
  for (const KernelStats* kernel : before) pairs.push_back({kernel, nullptr});
  for (const KernelStats* kernel : after) pairs.push_back({nullptr, kernel});
  return pairs;
}

}  // namespace hotwarp::compare
