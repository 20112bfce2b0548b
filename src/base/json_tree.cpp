#include "base/json_tree.hpp"

#include <rapidjson/document.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>

#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/json_allocator.hpp"

namespace hotwarp::inline base {
namespace {

using JsonDocument =
    rapidjson::GenericDocument<rapidjson::UTF8<>, rapidjson::MemoryPoolAllocator<JsonAllocator>, JsonAllocator>;
using JsonValue = JsonDocument::ValueType;

// RapidJSON's own exact conversion reads outside its tables on a number that underflows.
struct Document : JsonDocument {
  bool RawNumber(const char* text, rapidjson::SizeType size, bool) {  // NOLINT(readability-identifier-naming)
    std::int64_t whole = 0;
    const auto [end, error] = std::from_chars(text, text + size, whole);
    if (error == std::errc() && end == text + size) return Int64(whole);
    double number = NAN;
    std::from_chars(text, text + size, number);
    return Double(number);
  }
};

const JsonValue& view(const void* value) {
  static const JsonValue kAbsent;
  return value != nullptr ? *static_cast<const JsonValue*>(value) : kAbsent;
}

std::string string_of(const JsonValue& value) { return {value.GetString(), value.GetStringLength()}; }

}  // namespace

JsonTree::JsonTree(std::string_view bytes) {
  using namespace rapidjson;
  constexpr unsigned kFlags = kParseIterativeFlag | kParseNanAndInfFlag | kParseNumbersAsStringsFlag;
  MemoryStream memory(bytes.data(), bytes.size());
  AutoUTFInputStream<unsigned, MemoryStream> stream(memory);
  auto document = std::make_shared<Document>();
  GenericReader<AutoUTF<unsigned>, UTF8<>, JsonAllocator> reader;
  const auto parse = [&](JsonDocument&) { return !reader.Parse<kFlags>(stream, *document).IsError(); };
  document->Populate(parse);
  if (reader.HasParseError()) {
    throw Error(
        strf("the JSON breaks at byte {}: {}", reader.GetErrorOffset(), GetParseError_En(reader.GetParseErrorCode())),
        "Check that the file is complete, or fix the JSON at that position.");
  }
  value_ = static_cast<const JsonValue*>(document.get());
  document_ = std::move(document);
}

JsonTree JsonTree::operator[](const char* key) const {
  if (!is_object()) return {*this, nullptr};
  const auto member = view(value_).FindMember(key);
  return {*this, member != view(value_).MemberEnd() ? &member->value : nullptr};
}

std::vector<JsonTree> JsonTree::items() const {
  std::vector<JsonTree> items;
  if (!is_list()) return items;
  for (const auto& item : view(value_).GetArray()) items.push_back({*this, &item});
  return items;
}

std::vector<std::pair<std::string, JsonTree>> JsonTree::members() const {
  std::vector<std::pair<std::string, JsonTree>> members;
  if (!is_object()) return members;
  for (const auto& member : view(value_).GetObject()) {
    members.emplace_back(string_of(member.name), JsonTree(*this, &member.value));
  }
  return members;
}

bool JsonTree::is_null() const { return view(value_).IsNull(); }
bool JsonTree::is_list() const { return view(value_).IsArray(); }
bool JsonTree::is_object() const { return view(value_).IsObject(); }

std::optional<double> JsonTree::number() const {
  const auto& value = view(value_);
  return value.IsNumber() && std::isfinite(value.GetDouble()) ? std::optional(value.GetDouble()) : std::nullopt;
}

std::optional<std::int64_t> JsonTree::integer() const {
  return view(value_).IsInt64() ? std::optional(view(value_).GetInt64()) : std::nullopt;
}

std::optional<bool> JsonTree::boolean() const {
  return view(value_).IsBool() ? std::optional(view(value_).GetBool()) : std::nullopt;
}

std::optional<std::string> JsonTree::text() const {
  return view(value_).IsString() ? std::optional(string_of(view(value_))) : std::nullopt;
}

}  // namespace hotwarp::inline base
