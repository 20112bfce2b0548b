#include "experiment/player/arguments.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "base/format.hpp"
#include "base/json_tree.hpp"
#include "base/pattern.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "model/frame_names.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::experiment {
namespace {

using compare::Buffer;

std::vector<std::string> parameter_names(std::string_view source, const std::string& symbol, std::size_t count) {
  static const Pattern kComments(R"((?s)//[^\n]*|/\*.*?\*/)"), kName(R"((\w+)\s*(?:\[[^\]]*\]\s*)*(?:=.*)?$)");
  const std::string code = kComments.replace_all(source, " ");
  const Pattern definition(strf(R"(__global__[^;{{}}]*?\b{}\s*(\([^;{{}}]*\))\s*\{{)",
                                Pattern::escape(base_name(kernel_name({symbol, symbol})))));
  std::vector<std::string> names;
  const auto found = definition.search(code);
  for (const std::string& parameter : found ? parameters_of((*found)[1]) : std::vector<std::string>()) {
    const auto name = kName.search(parameter);
    names.push_back(name ? strf("`{}`", (*name)[1]) : strf("argument {}", names.size() + 1));
  }
  if (names.size() != count) names.clear();
  while (names.size() < count) names.push_back(strf("argument {}", names.size() + 1));
  return names;
}

// Of what a parameter such as "float2 const*" points to.
void read_type(const std::string& parameter, Buffer& buffer) {
  static const Pattern kPointer(
      R"(^(?:(?:thrust::|cuda::|std::|__\w+::)*complex<)?([\w: ]+?)[1-4]?>?( const)?(?: volatile)?\*( ?(?:__)?restrict\w*)?$)");
  using enum Buffer::Type;
  static const std::map<std::string_view, std::pair<Buffer::Type, std::uint32_t>> kTypes{
      {"float", {kFloat, 4}},          {"double", {kDouble, 8}},         {"__half", {kHalf, 2}},
      {"__nv_bfloat16", {kBfloat, 2}}, {"int", {kInteger, 4}},           {"uint", {kInteger, 4}},
      {"long", {kInteger, 8}},         {"long long", {kInteger, 8}},     {"short", {kInteger, 2}},
      {"bool", {kInteger, 1}},         {"unsigned char", {kInteger, 1}}, {"signed char", {kInteger, 1}},
      {"uchar", {kInteger, 1}},        {"ushort", {kInteger, 2}},        {"ulong", {kInteger, 8}},
      {"longlong", {kInteger, 8}},     {"ulonglong", {kInteger, 8}},     {"c10::Half", {kHalf, 2}},
      {"c10::BFloat16", {kBfloat, 2}}, {"cutlass::half_t", {kHalf, 2}},  {"cutlass::bfloat16_t", {kBfloat, 2}}};
  const auto parts = kPointer.search(parameter);
  if (!parts) return;
  buffer.is_read_only |= !(*parts)[2].empty();
  // A plain char is left out, since it may stand for anything.
  const std::string_view name = (*parts)[1];
  const auto type = kTypes.contains(name) ? kTypes.find(name) : kTypes.find(replace_all(name, "unsigned ", ""));
  if (type != kTypes.end()) std::tie(buffer.type, buffer.integer_bytes) = type->second;
}

// A constant is no parameter of the code, and a tuple or a descriptor is several.
void read_triton_parameters(const JsonTree& note, KernelSource& source) {
  using enum Buffer::Type;
  static const std::map<std::string, std::pair<Buffer::Type, std::uint32_t>> kTypes{
      {"*fp32", {kFloat, 4}},  {"*fp64", {kDouble, 8}}, {"*fp16", {kHalf, 2}},   {"*bf16", {kBfloat, 2}},
      {"*i16", {kInteger, 2}}, {"*i32", {kInteger, 4}}, {"*i64", {kInteger, 8}}, {"*u16", {kInteger, 2}},
      {"*u32", {kInteger, 4}}, {"*u64", {kInteger, 8}}, {"*i8", {kInteger, 1}},  {"*u8", {kInteger, 1}},
      {"*i1", {kInteger, 1}},  {"*u1", {kInteger, 1}}};
  for (const auto& [name, parameter] : note["parameters"].members()) {
    const std::string type = parameter["type"].text().value_or("<");
    if (contains(type, "<")) return;
    if (const auto known = kTypes.find(type); known != kTypes.end())
      source.pointers.push_back(
          {source.names.size(), 0, {.type = known->second.first, .integer_bytes = known->second.second}});
    if (type != "constexpr") source.names.push_back(strf("`{}`", name));
  }
}

void take_type(const Buffer& described, const std::string& parameter, Buffer& buffer) {
  if (described.type != Buffer::Type::kUnknown)
    buffer.type = described.type, buffer.integer_bytes = described.integer_bytes;
  buffer.is_read_only = described.is_read_only;
  if (described.name.empty()) return;
  buffer.name = parameter.ends_with('`') ? strf("{}{}`", parameter.substr(0, parameter.size() - 1), described.name)
                                         : strf("`{}` of {}", described.name.substr(1), parameter);
}

}  // namespace

KernelSource source_of(const store::Recording& recording, const store::RecordedKernel& kernel) {
  KernelSource source{"", read_typed_pointers(recording.program, kernel.unit, kernel.symbol)};
  for (const std::string& path : kernel.sources) source.text += recording::MappedFile(recording.copy_of(path)).bytes();
  if (!kernel.triton_note.empty())
    read_triton_parameters(JsonTree(read_file(recording.folder() + "/" + kernel.triton_note)), source);
  return source;
}

std::vector<Buffer> find_buffers(const recording::Launch& launch, const KernelSource& source) {
  const std::size_t count = launch.parameters.size();
  std::vector<std::string> names = parameter_names(source.text, launch.symbol, count);
  std::copy_n(source.names.begin(), std::min(source.names.size(), count), names.begin());
  const std::vector<std::string> types = parameters_of(demangle(launch.symbol));
  std::map<std::uint64_t, Buffer> by_offset;
  for (std::size_t i = 0; i < count; ++i) {
    const auto [start, bytes] = launch.parameters[i];
    for (std::uint64_t at = (start + 7) / 8 * 8, word = 0; at + sizeof word <= start + bytes; at += sizeof word) {
      std::memcpy(&word, &launch.arguments[at], sizeof word);
      for (const recording::Region& region : launch.regions) {
        if (!region.variable.empty() || word - region.address >= region.bytes) continue;
        Buffer buffer{bytes == sizeof word ? names[i] : strf("the array at byte {} of {}", at - start, names[i]),
                      region.offset + (word - region.address)};
        if (types.size() == count) read_type(types[i], buffer);
        for (const TypedPointer& one : source.pointers) {
          if (one.parameter == i && one.offset == at - start) take_type(one.buffer, names[i], buffer);
        }
        // Two arguments may be one array, which is then written if either may be.
        const auto [entry, is_new] = by_offset.emplace(buffer.offset, buffer);
        if (entry->second.is_read_only && !buffer.is_read_only) entry->second = buffer;
      }
    }
  }
  std::vector<Buffer> buffers;
  for (const recording::Region& region : launch.regions) {
    const std::string name =
        region.variable.empty() ? strf("the memory at {:#x}", region.address) : strf("`{}`", demangle(region.variable));
    const std::uint64_t end = region.offset + region.bytes;
    for (auto one = by_offset.emplace(region.offset, Buffer{name, region.offset}).first;
         one != by_offset.end() && one->first < end;) {
      Buffer& buffer = buffers.emplace_back(one->second);
      buffer.bytes = (++one != by_offset.end() ? std::min(one->first, end) : end) - buffer.offset;
      buffer.is_read_only |= std::bit_cast<std::uint8_t>(region.holds_pointers) != 0;  // A file may hold any byte.
    }
  }
  return buffers;
}

std::string place_of_stray(std::uint64_t address, const recording::Launch& launch, const std::vector<Buffer>& buffers) {
  std::pair<std::uint64_t, std::string> nearest{UINT64_MAX, "outside its arrays"};
  for (const recording::Region& region : launch.regions) {
    if (!region.variable.empty()) continue;
    const bool is_past = address >= region.address;
    const std::uint64_t gap = is_past ? address - region.address - region.bytes : region.address - address;
    const auto next =
        std::ranges::upper_bound(buffers, region.offset + (is_past ? region.bytes - 1 : 0), {}, &Buffer::offset);
    if (gap < nearest.first)
      nearest = {gap, strf("{} of {}", is_past ? "past the end" : "before the start", next[-1].name)};
  }
  return nearest.second;
}

}  // namespace hotwarp::experiment
