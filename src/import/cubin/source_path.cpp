#include "import/cubin/source_path.hpp"

#include <filesystem>

#include "base/text.hpp"

namespace hotwarp::import::cubin {

namespace {

bool has_drive(std::string_view path) { return path.size() > 2 && path.substr(1, 2) == ":/"; }

bool ends_in_relative(std::string_view path, std::string_view tail) {
  if (tail.starts_with('/') || has_drive(tail)) return false;
  while (tail.starts_with("../")) tail.remove_prefix(3);
  return path.ends_with(tail) && (path.size() == tail.size() || path[path.size() - tail.size() - 1] == '/');
}

bool may_be_same_file(std::string a, std::string b) {
  if (has_drive(a) || has_drive(b)) {  // Windows ignores case, and its tools do not keep it.
    a = to_lower(a);
    b = to_lower(b);
  }
  return a == b || ends_in_relative(a, b) || ends_in_relative(b, a);
}

}  // namespace

std::string normal_path(std::string_view path) {
  return std::filesystem::path(replace_all(path, "\\", "/")).lexically_normal();
}

std::optional<std::uint32_t> find_same_file(const StringPool& paths, std::string_view path) {
  const std::string normal = normal_path(path);
  std::optional<std::uint32_t> same = paths.find(normal);
  if (same) return same;
  for (std::uint32_t id = 0; id < paths.size(); ++id) {
    if (!may_be_same_file(paths[id], normal)) continue;
    if (same) return std::nullopt;
    same = id;
  }
  return same;
}

}  // namespace hotwarp::import::cubin
