#include "model/kernels/kernel_name.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "model/frame_names.hpp"
#include "model/kernels/kernel_class.hpp"

namespace hotwarp::inline model {
namespace {

constexpr std::string_view kUnnamed = "<unnamed>";
constexpr std::size_t kFits = 48;  // In a column of a table.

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

std::vector<std::string_view> split_outside(std::string_view text, std::string_view mark) {
  std::vector<std::string_view> parts;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (depth == 0 && at >= start && text.substr(at).starts_with(mark)) {
      parts.push_back(trim(text.substr(start, at - start)));
      start = at + mark.size();
    }
    depth = std::max(0, depth + nesting_change(text[at]));
  }
  parts.push_back(trim(text.substr(start)));
  return parts;
}

// Of one part of a qualified name, such as "f<int, 4>(float*) const".
std::vector<std::string_view> template_arguments(std::string_view part) {
  part = without_parameters(part);
  const std::size_t open = part.find('<');
  if (open == 0 || open == std::string_view::npos || !part.ends_with('>')) return {};
  return split_outside(part.substr(open + 1, part.size() - open - 2), ",");
}

bool is_frameworks_type(std::string_view type) {
  static const Pattern kScope(R"(^(Kokkos\w*|RAJA|camp|thrust|cub|cuda|std|__gnu_cxx)::)");
  return kScope.found_in(type);
}

// Reads the template arguments of a kernel. Each search recurses once for each level of brackets.
constexpr int kDeepestType = 16;

// The innermost, since a wrapper's lambda takes the user's as an argument.
std::optional<Callable> lambda_in(std::string_view type, int depth = 0) {
  // As the demangler spells one, and as NVIDIA's tools do.
  static const Pattern kLambda(R"(^[{\[]lambda\((.*)\)(?:#| \(instance )(\d+))"), kConst(R"(\bconst\b| )");
  if (depth == kDeepestType || !contains(type, "lambda(")) return std::nullopt;
  const std::vector<std::string_view> parts = split_outside(type, "::");
  for (const std::string_view part : parts) {
    for (const std::string_view argument : template_arguments(part)) {
      if (auto inner = lambda_in(argument, depth + 1)) return inner;
    }
  }
  if (!kLambda.found_in(parts.back()) || is_frameworks_type(type)) return std::nullopt;
  std::vector<std::string> names;
  for (const std::string_view part : parts) {
    // nvcc numbers the lambdas of each signature apart. Unlike parentheses, these brackets can be given to --kernel.
    if (const auto lambda = kLambda.search(part)) {
      std::vector<std::string> types;
      for (const std::string_view one : split_outside((*lambda)[1], ","))
        types.push_back(kConst.replace_all(base_name(one), ""));
      names.push_back(strf("lambda<{}>#{}", join(types, ","), (*lambda)[2]));
    } else if (part != kUnnamed && !part.starts_with("operator()")) {
      const std::string_view own = without_parameters(without_return_type(part));
      names.push_back(own.size() <= kFits / 2 ? std::string(own) : base_name(own));
    }
  }
  const std::string_view home = type.substr(0, find_last_outside(type, "::"));
  return Callable{join(names, "::"), function_name(replace_all(home, "<unnamed>::", "")), true};
}

// The user's classes, apart from those that are only the data.
void add_functors(std::string_view type, std::vector<std::string>& found, int depth = 0) {
  static const Pattern kNoFunctor(
      R"([*&]$|^[^A-Za-z_<]|^((un)?signed|void|bool|true|false|dim3|__half2?|__nv_\w+|__int128|decltype|)"
      R"(u?(char|short|int|long|longlong|float|double)\d?)\b)");
  static const Pattern kHoldsData(
      R"(^(View\w*|policy_hub|\w+_ptr|\w*(pointer|reference|traits?)|normal_iterator|constant_iterator|tuple|pair|)"
      R"(execute_\w+|plus|minus|multiplies|negate|identity|fill_functor)$)");
  if (depth == kDeepestType || type.empty() || kNoFunctor.found_in(type)) return;
  if (depth > 0 && !is_frameworks_type(type)) {
    const std::string name(unqualified(type));
    if (std::ranges::count(found, name) == 0) found.push_back(name);
    return;
  }
  if (type.starts_with("thrust::") && contains_any(type.substr(0, type.find('<')), {"_fill::", "_copy::"})) return;
  for (const std::string_view part : split_outside(type, "::")) {
    if (kHoldsData.found_in(base_name(part))) continue;
    for (const std::string_view argument : template_arguments(part)) add_functors(argument, found, depth + 1);
  }
}

}  // namespace

std::string signature_of(const KernelLaunch& launch) {
  static const Pattern kAnonymous(R"(\(anonymous namespace\)|<?unnamed>)");
  const std::string text = demangle(launch.symbol());
  return kAnonymous.replace_all(text == launch.mangled_name && !launch.full_name.empty() ? launch.full_name : text,
                                kUnnamed);
}

std::string kernel_name(const KernelLaunch& launch) {
  const std::string text = signature_of(launch);
  std::string_view name = without_return_type(without_parameters(trim(text)));
  while (name.starts_with("<unnamed>::")) name.remove_prefix(kUnnamed.size() + 2);
  return name.empty() ? "(unnamed)" : std::string(name);
}

std::vector<std::string> parameters_of(std::string_view signature) {
  const std::size_t open = find_last_outside(signature, "(");
  if (open == std::string_view::npos || !signature.ends_with(')')) return {};
  const std::string_view list = trim(signature.substr(open + 1, signature.size() - open - 2));
  if (list.empty()) return {};
  const std::vector<std::string_view> parameters = split_outside(list, ",");
  return {parameters.begin(), parameters.end()};
}

std::string base_name(std::string_view name) {
  const std::string_view own = unqualified(name);
  return std::string(own.substr(0, own.find_first_of("<[", 1)));
}

bool is_frameworks_loop(std::string_view name) {
  static const Pattern kLoop(
      R"(^(Kokkos::[\w:]*_parallel_launch|RAJA::|cub::(\w+::)*(static|dynamic|transform)_kernel<|)"
      R"(thrust::[\w:]*_kernel_agent<[\w:]*ParallelForAgent<))");
  return kLoop.found_in(name);
}

std::optional<Callable> callable_of(std::string_view name, const std::vector<std::string>& parameters) {
  const bool is_loop = is_frameworks_loop(name);
  if (!name.ends_with('>') || (!is_loop && has_library_name(name))) return std::nullopt;
  if (auto lambda = lambda_in(name)) return lambda;
  std::vector<std::string> functors;
  if (is_loop) add_functors(name, functors);
  for (const std::string_view argument : template_arguments(unqualified(name))) {
    if (!is_loop && std::ranges::count(parameters, argument) > 0) add_functors(argument, functors, 1);
  }
  if (functors.empty()) return std::nullopt;
  const std::string scope = base_name(functors.front());
  functors.resize(std::min<std::size_t>(functors.size(), 2));  // The second is a tag that picks one of its operators.
  for (std::string& one : functors) one = one.size() <= kFits ? one : base_name(one) + "<…>";
  return Callable{join(functors, ":"), scope};
}

std::optional<Callable> callable_of(const KernelLaunch& launch) {
  return callable_of(kernel_name(launch), parameters_of(signature_of(launch)));
}

std::string short_name(std::string_view name) {
  static const Pattern kAbiTag(R"(\[abi:[^\]]*\])");
  if (kAbiTag.found_in(name)) return short_name(kAbiTag.replace_all(name, ""));
  if (name.size() <= kFits) return std::string(name);
  if (const auto callable = callable_of(name))
    return elide(is_frameworks_loop(name) ? callable->name : strf("{} in {}", callable->name, base_name(name)),
                 2 * kFits);
  const std::string_view own = unqualified(name);
  if (own.size() <= kFits) return std::string(own);
  const std::string base = base_name(name);
  if (base.size() == own.size()) return elide(base, 2 * kFits);
  const std::string_view argument = telling_argument(own.substr(base.size()));
  return elide(argument.empty() ? base + "<…>" : strf("{}<{}…>", base, argument), 2 * kFits);
}

bool is_meant_by(const Pattern& pattern, std::string_view name) {
  return pattern.found_in(name) || (callable_of(name) && pattern.found_in(short_name(name)));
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
