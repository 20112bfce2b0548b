// accesses.json, which store/access_file.hpp describes.
#include <algorithm>
#include <bit>
#include <charconv>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/json_tree.hpp"
#include "base/pattern.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "import/limits.hpp"
#include "import/readers.hpp"
#include "import/utf8_stream.hpp"

namespace hotwarp::import {
namespace {

[[noreturn]] void refuse_access_field(std::string_view name) {
  throw Error(strf("this memory access file has no valid `{}`", name), "Copy it again, or profile the program again.");
}

// Low enough that adding a few numbers, or multiplying one by a warp's lanes, cannot overflow.
constexpr std::int64_t kLargestAccessNumber = std::int64_t{1} << 57U;

std::int64_t access_number(const JsonTree& parent, const char* name, std::int64_t most = kLargestAccessNumber) {
  const double value = parent[name].number().value_or(-1);
  if (value < 0 || value > static_cast<double>(most)) refuse_access_field(name);
  return parent[name].integer().value_or(static_cast<std::int64_t>(value));
}

// A text of numbers between spaces, in which "-" stands for an absent one.
std::vector<std::optional<std::uint64_t>> number_list(const JsonTree& parent, const char* name, int base) {
  std::vector<std::optional<std::uint64_t>> numbers;
  const std::string words = parent[name].text().value_or("");
  for (const std::string_view word : words.empty() ? std::vector<std::string_view>() : split(words, ' ')) {
    std::uint64_t number = 0;
    const bool is_number = std::from_chars(word.begin(), word.end(), number, base).ec == std::errc();
    if (!is_number && word != "-") refuse_access_field(name);
    numbers.push_back(is_number ? std::optional(number) : std::nullopt);
  }
  return numbers;
}

std::vector<WarpRequest> read_warp_requests(const JsonTree& list) {
  std::vector<WarpRequest> requests;
  for (const JsonTree& item : list.items()) {
    const auto lanes = number_list(item, "lanes", 10);
    if (lanes.size() != kWarpLanes || !std::ranges::max(lanes) ||
        std::ranges::max(lanes) > std::uint64_t{kLargestAccessNumber})
      refuse_access_field("lanes");
    WarpRequest& request = requests.emplace_back();
    request.count = access_number(item, "count", UINT16_MAX);
    const std::int64_t start = access_number(item, "address");
    for (std::size_t lane = 0; lane < kWarpLanes; ++lane) {
      if (lanes[lane]) request.addresses[lane] = start + static_cast<std::int64_t>(*lanes[lane]);
    }
  }
  return requests;
}

Space space_named(std::string_view name) {
  if (name == "global") return Space::kGlobal;
  if (name == "shared") return Space::kShared;
  return name == "local" ? Space::kLocal : Space::kNone;
}

AccessSite read_access_site(const JsonTree& item) {
  // For a vector access, the Sanitizer API counts only the bytes that are used, so the size is rounded up.
  const MemoryAccess memory{space_named(item["space"].text().value_or("")), item["reads"].boolean() == true,
                            item["writes"].boolean() == true,
                            std::bit_ceil(static_cast<std::uint8_t>(access_number(item, "bytes", kSectorBytes)))};
  return {static_cast<std::uint32_t>(access_number(item, "offset", UINT32_MAX)), memory,
          static_cast<double>(access_number(item, "requests")), read_warp_requests(item["samples"]),
          read_warp_requests(item["first"])};
}

KernelCode read_accessed_code(const JsonTree& item) {
  KernelCode code{static_cast<int>(access_number(item, "architecture", UINT16_MAX)), item["is_debug_build"].boolean()};
  for (const JsonTree& line : item["lines"].items()) {
    const auto number = static_cast<std::uint32_t>(access_number(line, "line", UINT32_MAX));
    code.lines.push_back(
        {line["file"].text().value_or(""), number, source_without_secrets(line["text"].text().value_or(""))});
  }
  const auto words = number_list(item, "sass", 16), lines = number_list(item, "line_of_each", 10);
  if (words.size() != 2 * lines.size()) refuse_access_field("sass");
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (lines[i] >= code.lines.size()) refuse_access_field("line_of_each");
    code.instructions.push_back({{words[2 * i].value_or(0), words[2 * i + 1].value_or(0)},
                                 static_cast<std::uint32_t>(i * Sass::kBytes),
                                 lines[i] ? static_cast<std::int32_t>(*lines[i]) : -1});
  }
  return code;
}

Dim3 read_launch_sizes(const JsonTree& item, const char* name) {
  std::vector<std::uint32_t> sizes;
  for (const JsonTree& size : item[name].items()) {
    if (size.integer() > 0 && size.integer() <= INT32_MAX) sizes.push_back(*size.integer());
  }
  if (sizes.size() != 3) refuse_access_field(name);
  return {sizes[0], sizes[1], sizes[2]};
}

AccessedLaunch read_accessed_launch(const JsonTree& item) {
  // Field by field: GCC 12 destroys a nested member twice if a later initialiser throws.
  AccessedLaunch launch;
  const LaunchShape shape{read_launch_sizes(item, "grid"), read_launch_sizes(item, "block")};
  launch.kernel = {item["name"].text().value_or(""), item["mangled_name"].text().value_or(""), shape,
                   item["registers"].integer(), item["shared_bytes"].integer()};
  launch.duration_ns = access_number(item, "duration_ns");
  launch.process = access_number(item, "process");
  launch.code = read_accessed_code(item);
  launch.has_all_sectors = item["has_all_sectors"].boolean() == true;
  launch.has_all_requests = item["has_all_requests"].boolean() == true;
  for (const JsonTree& site : item["sites"].items()) launch.sites.push_back(read_access_site(site));
  std::ranges::stable_sort(launch.sites, {}, &AccessSite::offset);
  for (const JsonTree& array : item["arrays"].items()) {
    const auto bytes = [&](const char* name) { return static_cast<double>(access_number(array, name)); };
    launch.arrays.push_back({access_number(array, "address"), access_number(array, "bytes"), bytes("read_bytes"),
                             bytes("written_bytes"), bytes("touched_bytes"), access_number(array, "first"),
                             access_number(array, "end")});
  }
  return launch;
}

}  // namespace

// It has two fields, and either may come first.
bool is_access_file(std::string_view head) {
  static const Pattern kStart(R"(^\s*\{\s*("schema"\s*:\s*"hotwarp\.accesses/|"launches"\s*:\s*\[))");
  return kStart.found_in(ascii_only(head));
}

Profile read_access_file(ByteSource& source) {
  const std::optional<std::string> bytes = source.take_rest(kLargestAccessFileBytes);
  if (!bytes)
    throw Error("this memory access file is larger than 256 MiB", "Profile fewer kernels, with --kernel or --count.");
  const JsonTree file(*bytes);
  const std::string schema = file["schema"].text().value_or("");
  if (!schema.starts_with("hotwarp.accesses/")) refuse_access_field("schema");
  if (schema != "hotwarp.accesses/1") throw Error("this memory access file is from a newer hotwarp", "Update hotwarp.");
  Profile profile;
  for (const JsonTree& item : file["launches"].items()) profile.accesses.push_back(read_accessed_launch(item));
  profile.inputs.push_back({.formats = {{"hotwarp-accesses"}}});
  return profile;
}

}  // namespace hotwarp::import
