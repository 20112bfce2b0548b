#include "model/frame_names.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace hotwarp::inline model {

std::string demangle(const std::string& symbol) {
  // What is private to a file is marked with a hash of its path: with a prefix under -rdc, and with a namespace.
  static const Pattern kPrefix(R"(^__nv_static_(\d{1,4})_(\w+)$)"), kNamespace(R"(\b_INTERNAL_\w+::)");
  if (const auto found = symbol.starts_with("__nv_") ? kPrefix.search(symbol) : std::nullopt) {
    const std::size_t length = std::stoul(std::string((*found)[1])) + 1;
    if (length < (*found)[2].size()) return demangle(std::string((*found)[2].substr(length)));
  }
  if (!symbol.starts_with("_Z")) return symbol;  // A C name such as "f" would be read as a type.
  // The demangler's time can explode on crafted input; past this length libiberty declines too.
  constexpr std::size_t kLongestSymbol = 1024;
  if (symbol.size() > kLongestSymbol) return symbol;
  const std::unique_ptr<char, void (*)(void*)> plain(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                     free);
  if (!plain) return symbol;
  return contains(symbol, "_INTERNAL_") ? kNamespace.replace_all(plain.get(), "") : plain.get();
}

std::string function_name(const std::string& symbol) {
  static const Pattern kFortran(R"(^__(\w+)_MOD_)"), kClone(R"(\.(cold|isra|part|constprop|lto_priv|_omp_fn)[\w.]*$)");
  const std::string whole = replace_all(demangle(kClone.replace_all(symbol, "")), "(anonymous namespace)::", "");
  std::string name;
  int depth = 0;
  for (const char letter : whole) {
    depth += letter == '<' || letter == '(' || letter == '{' ? 1 : 0;
    if (depth == 0) name += letter;
    depth -= depth > 0 && (letter == '>' || letter == ')' || letter == '}') ? 1 : 0;
  }
  name = replace_all(name, " const", "");
  return kFortran.replace_all(replace_all(name.substr(name.rfind(' ') + 1), "::::", "::"), R"(\1::)");
}

std::string backward_node_name(const std::string& type) {
  const std::string name = function_name("_ZTS" + type);
  const std::string_view last = split(name, ':').back();
  return last == "PyNode" ? "custom backward" : std::string(last);
}

std::optional<Frame> as_operator(const Frame& native) {
  static const Pattern kOperator(R"(^at::_ops::(\w+)::(call|redispatch)$)");
  // The name of an overload follows that of the operator.
  static const Pattern kOverload(
      R"(_([A-Z]\w*|dtype(_layout)?|device|other|self|out|int|dim(_\w+)?|tensor\w*|start(_step|_out)?|correction|)"
      R"(memory_format|low(_\w+)?|generator(_\w+)?|float|from|stable|values(_stable)?|vec|names|grad_input)$)");
  const auto found = kOperator.search(native.function);
  if (!found) return std::nullopt;
  return Frame{Frame::Kind::kOperator, "aten::" + kOverload.replace_all((*found)[1], "")};
}

Index add_frame(CallSites& sites, Index caller, Index frame) {
  const Frame& inner = sites.frames()[frame];
  if (caller != kNoIndex && inner.kind == Frame::Kind::kOperator && sites.frame_number(caller) == frame) return caller;
  // nvcc gives each kernel a function of its name on the host, which only calls this.
  if (caller != kNoIndex && starts_with_any(inner.function, {"__device_stub", "__wrapper__device_stub"})) {
    // The whole name must match, since `update` often launches `update_kernel`.
    static const Pattern kPrefix("^__(wrapper__)?device_stub_");
    const std::string kernel = function_name(kPrefix.replace_all(inner.function, ""));
    const Frame& outer = sites.frame_of(caller);
    const bool is_kernel_stub =
        !outer.function.empty() && !kernel.empty() && split(kernel, ':').back() == split(outer.function, ':').back();
    return is_kernel_stub ? sites.caller_of(caller) : caller;
  }
  return sites.site(caller, frame);
}

}  // namespace hotwarp::inline model
