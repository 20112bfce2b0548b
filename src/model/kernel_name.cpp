#include "model/kernel_name.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "model/frame_names.hpp"

namespace hotwarp::inline model {
namespace {

constexpr std::string_view kUnnamed = "<unnamed>";

int nesting_change(char letter) {
  if (letter == '<' || letter == '(' || letter == '[' || letter == '{') return 1;
  return letter == '>' || letter == ')' || letter == ']' || letter == '}' ? -1 : 0;
}

// The last place outside all brackets where `mark` starts.
std::size_t find_last_outside(std::string_view text, std::string_view mark) {
  std::size_t found = std::string_view::npos;
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (depth == 0 && text.substr(at).starts_with(mark)) found = at;
    depth = std::max(0, depth + nesting_change(text[at]));
  }
  return found;
}

std::string_view without_parameters(std::string_view text) {
  const std::size_t open = find_last_outside(text, "(");
  const bool is_scope =
      open != std::string_view::npos && find_last_outside(text.substr(open), "::") != std::string_view::npos;
  return open == 0 || is_scope ? text : trim(text.substr(0, open));
}

// A kernel returns void, though templates may spell that as an enable_if.
std::string_view without_return_type(std::string_view text) {
  if (text.starts_with("void ")) return text.substr(5);
  const std::size_t space = find_last_outside(text, " ");
  const bool has_type = space != std::string_view::npos && contains(text.substr(0, space), "enable_if");
  return has_type ? text.substr(space + 1) : text;
}

std::string_view unqualified(std::string_view name) {
  const std::size_t scope = find_last_outside(name, "::");
  return scope == std::string_view::npos ? name : name.substr(scope + 2);
}

// The identifier in a list of template arguments that best says what the instance does.
std::string_view telling_argument(std::string_view arguments) {
  static const Pattern kIdentifier(R"(\b([A-Za-z_]\w{2,})(::)?)");
  static const Pattern kPlumbing(
      R"(^(gpu_kernel|TensorIterator|TensorListMetadata|OffsetCalculator|TrivialOffset|(Load|Store)With|ReduceOp$|)"
      R"(func_wrapper|[AB]?(Unary|Binary)Functor$|\w+(List|Scalar|ScalarList)Functor$|Parallel(For|Reduce|Scan)$|)"
      R"((operator|lambda|instance|unnamed|unsigned|const|array|Array|tuple|true|false|bool|char|short|int|long|float|)"
      R"(double|void)$))");
  std::string_view best;
  for (auto found = kIdentifier.search(arguments); found; found = kIdentifier.search(arguments)) {
    const std::string_view word = (*found)[1];
    const bool is_scope = !(*found)[2].empty();
    if (!is_scope && !kPlumbing.found_in(word)) {
      const bool names_a_type = contains_any(to_lower(word), {"half", "float"}) && !contains(word, "_kernel");
      if (!names_a_type) return word;
      if (best.empty()) best = word;
    }
    arguments.remove_prefix(static_cast<std::size_t>(word.data() - arguments.data()) + word.size());
  }
  return best;
}

}  // namespace

std::string kernel_name(const KernelLaunch& launch) {
  std::string text = demangle(launch.symbol());
  if (text == launch.mangled_name && !launch.full_name.empty()) text = launch.full_name;
  static const Pattern kAnonymous(R"(\(anonymous namespace\)|<?unnamed>)");
  text = kAnonymous.replace_all(text, kUnnamed);
  std::string_view name = without_return_type(without_parameters(trim(text)));
  while (name.starts_with("<unnamed>::")) name.remove_prefix(kUnnamed.size() + 2);
  return name.empty() ? "(unnamed)" : std::string(name);
}

std::vector<std::string> parameters_of(std::string_view signature) {
  const std::size_t open = find_last_outside(signature, "(");
  std::vector<std::string> parameters;
  if (open == std::string_view::npos || !signature.ends_with(')')) return parameters;
  for (std::string_view rest = signature.substr(open + 1, signature.size() - open - 2); !trim(rest).empty();) {
    const std::size_t comma = find_last_outside(rest, ",");
    parameters.emplace(parameters.begin(), trim(rest.substr(comma + 1)));
    rest = rest.substr(0, comma == std::string_view::npos ? 0 : comma);
  }
  return parameters;
}

std::string base_name(std::string_view name) {
  const std::string_view own = unqualified(name);
  return std::string(own.substr(0, own.find_first_of("<[", 1)));
}

std::string short_name(std::string_view name) {
  constexpr std::size_t kFits = 48;
  static const Pattern kAbiTag(R"(\[abi:[^\]]*\])");
  if (kAbiTag.found_in(name)) return short_name(kAbiTag.replace_all(name, ""));
  if (name.size() <= kFits) return std::string(name);
  const std::string_view own = unqualified(name);
  if (own.size() <= kFits) return std::string(own);
  const std::string base = base_name(name);
  if (base.size() == own.size()) return elide(base, 2 * kFits);
  const std::string_view argument = telling_argument(own.substr(base.size()));
  return elide(argument.empty() ? base + "<…>" : strf("{}<{}…>", base, argument), 2 * kFits);
}

std::string match_key(std::string_view name) {
  static const Pattern kLambda(R"(\{lambda\([^{}]*\)#(\d+)\}|\[lambda\([^\[\]]*\) \(instance (\d+)\)\])");
  static const Pattern kScope(R"((\w+|<unnamed>)::)");
  static const Pattern kCastOrSuffix(R"(\([\w ]+\)(-?\d)|(\d)[ul]+\b)");
  static const Pattern kNoise(R"(\bconst\b| )");
  static const Pattern kTrue(R"(\btrue\b)"), kFalse(R"(\bfalse\b)");
  std::string key = kScope.replace_all(kLambda.replace_all(name, R"(#\1\2)"), "");
  key = kFalse.replace_all(kTrue.replace_all(kCastOrSuffix.replace_all(key, R"(\1\2)"), "1"), "0");
  return kNoise.replace_all(key, "");
}

}  // namespace hotwarp::inline model
