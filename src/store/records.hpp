// Structs as stored JSON. A record lists its fields once, in a `visit_fields`, for reading and for writing.
// A field may be added freely: readers skip those they do not know. Any other change needs a new version.
#pragma once

#include <concepts>
#include <utility>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/json_tree.hpp"
#include "base/json_writer.hpp"
#include "base/secrets.hpp"
#include "base/system/files.hpp"
#include "model/basics.hpp"
#include "model/environment.hpp"
#include "model/notice.hpp"

namespace hotwarp::store {

// A `Type`, const or not.
template <class Value, class Type>
concept Is = std::same_as<std::remove_const_t<Value>, Type>;

template <class Value>
concept Map = requires {
  typename Value::mapped_type;
};
template <class Value>
concept List = requires(Value list) {
  list.emplace_back();
};
template <class Value>
concept Optional = requires(Value value) {
  value.has_value();
};
template <class Value>
concept Record =
    std::is_class_v<Value> && !std::is_same_v<Value, std::string> && !Map<Value> && !List<Value> && !Optional<Value>;

// Specialise this for a type that is stored as another: `to` gives that, and `from` takes it back.
template <class Value>
struct Stored;

template <class Value>
concept Converted = requires {
  sizeof(Stored<Value>);
};

// An enum is stored by name. A name that a later version adds reads as the last value.
template <auto Last>
struct StoredEnum {
  using Enum = decltype(Last);
  static std::string to(Enum value) { return std::string(to_string(value)); }
  static Enum from(const std::string& name) {
    int value = 0;
    while (value < static_cast<int>(Last) && to_string(static_cast<Enum>(value)) != name) ++value;
    return static_cast<Enum>(value);
  }
};

template <>
struct Stored<NoticeKind> : StoredEnum<NoticeKind::kOther> {};

template <>
struct Stored<Provenance> {
  static Settings to(const Provenance& provenance) { return provenance.settings(); }
  static Provenance from(const Settings& settings);
};

// Forms for text that may hold a secret. It is hidden on reading too, since the file may be an earlier release's.
template <std::string (*Hide)(std::string_view)>
struct Hiding {
  static std::string to(const std::string& text) { return Hide(text); }
  static std::vector<std::string> to(std::vector<std::string> texts) {
    for (std::string& text : texts) text = Hide(text);
    return texts;
  }
  static auto from(const auto& stored) { return to(stored); }
};
using PublicText = Hiding<without_secrets>;
using PublicSource = Hiding<source_without_secrets>;

struct PublicCommand {
  static std::vector<std::string> to(const std::vector<std::string>& words) { return command_without_secrets(words); }
  static std::vector<std::string> from(const std::vector<std::string>& words) { return to(words); }
};

// JSON holds only UTF-8, so a command with other bytes is stored a second time, in hexadecimal. Otherwise it is empty.
struct CommandBytes {
  static std::vector<std::string> to(const std::vector<std::string>& words);
  static std::vector<std::string> from(const std::vector<std::string>& stored);
};

// The first release stored only the texts of notices, so each gets the kind that it was then taken for.
Notices notices_from_texts(const std::vector<std::string>& texts);

struct FieldWriter {
  JsonWriter& json;
  bool writes_nulls = false;  // Otherwise what is unknown is left out.

  template <class Value>
  const FieldWriter& operator()(const char* name, const Value& value) const {
    if constexpr (Converted<Value>) {
      (*this)(name, Stored<Value>::to(value));
    } else if constexpr (Optional<Value>) {
      if (value) return (*this)(name, *value);
      if (writes_nulls) json.field(name, std::optional<bool>());
    } else if constexpr (Record<Value>) {
      json.field(name, [&] { visit_fields(value, *this); });
    } else if constexpr (requires { requires List<Value> && Record<typename Value::value_type>; }) {
      json.objects(name, value, [&](const auto& item) { visit_fields(item, *this); });
    } else {
      json.field(name, value);
    }
    return *this;
  }

  // For a field that is stored in another form than its type is elsewhere.
  template <class Form>
  const FieldWriter& as(const char* name, const auto& value, Form /*form*/) const {
    return (*this)(name, Form::to(value));
  }

  const FieldWriter& notices(const Notices& value) const {
    return as("warnings", texts_of(value), PublicText())("notices", value);
  }

  const FieldWriter& program(const std::vector<std::string>& words) const {
    const std::vector<std::string> bytes = CommandBytes::to(words);
    as("program", words, PublicCommand());
    return bytes.empty() ? *this : (*this)("program_hex", bytes);
  }
};

// Throws Error, naming the field.
void require(bool is_sound, std::string_view field);

struct FieldReader {
  const JsonTree& object;

  template <class Value>
  const FieldReader& operator()(const char* name, Value& value) const {
    if (const JsonTree json = object[name]; !json.is_null()) read(json, name, value);
    return *this;
  }

  template <class Form>
  const FieldReader& as(const char* name, auto& value, Form /*form*/) const {
    decltype(Form::to(value)) stored{};
    (*this)(name, stored);
    value = Form::from(stored);
    return *this;
  }

  const FieldReader& notices(Notices& value) const {
    std::vector<std::string> texts;
    as("warnings", texts, PublicText())("notices", value);
    if (value.empty()) value = notices_from_texts(texts);
    return *this;
  }

  const FieldReader& program(std::vector<std::string>& words) const {
    as("program_hex", words, CommandBytes());
    return words.empty() ? as("program", words, PublicCommand()) : *this;
  }

  template <class Value>
  static void read(const JsonTree& json, const char* name, Value& value) {
    const auto take = [&](auto found) {
      require(found.has_value(), name);
      return *std::move(found);
    };
    if constexpr (Converted<Value>) {
      decltype(Stored<Value>::to(value)) stored{};
      read(json, name, stored);
      value = Stored<Value>::from(stored);
    } else if constexpr (Optional<Value>) {
      read(json, name, value.emplace(typename Value::value_type()));
    } else if constexpr (Record<Value>) {
      require(json.is_object(), name);
      visit_fields(value, FieldReader{json});
    } else if constexpr (Map<Value>) {
      require(json.is_object(), name);
      for (const auto& [key, item] : json.members()) read(item, name, value[key]);
    } else if constexpr (List<Value>) {
      require(json.is_list(), name);
      // Two bytes of JSON can stand for a whole record, so the limit on a file's size does not bound its memory.
      constexpr std::size_t kLargestListBytes = std::size_t{256} << 20U;
      const std::vector<JsonTree> items = json.items();
      require(items.size() <= kLargestListBytes / sizeof(typename Value::value_type), name);
      for (const JsonTree& item : items) read(item, name, value.emplace_back());
    } else if constexpr (std::is_same_v<Value, bool>) {
      value = take(json.boolean());
    } else if constexpr (std::is_integral_v<Value>) {
      const std::int64_t number = take(json.integer());
      require(std::in_range<Value>(number) && number > -kLatestTime && number < kLatestTime, name);
      value = static_cast<Value>(number);
    } else if constexpr (std::is_floating_point_v<Value>) {
      value = take(json.number());
    } else {
      value = take(json.text());
    }
  }
};

// A file that is one record. `schema` ends in its version, and `noun` says what it is. Throws Error with `remedy`.
template <class Value>
Value read_versioned(const std::string& path, std::string_view schema, const char* noun, const char* remedy) {
  check_is_no_stream(path);
  const std::string text = read_small_file(path);
  std::string found;
  Value value;
  try {
    const JsonTree json(text);
    FieldReader::read(json["schema"], "schema", found);
    if (found == schema) FieldReader::read(json, "content", value);
  } catch (const Error& error) {
    throw Error(strf("{} is damaged: {}", path, error.what()), remedy);
  }
  if (!found.starts_with(schema.substr(0, schema.find('/') + 1))) throw Error(strf("{} is not {}", path, noun), remedy);
  if (found != schema)
    throw Error(strf("{} is {}, and this version reads {}", path, found, schema), "Use a newer hotwarp.");
  return value;
}

// The records that more than one kind of file holds.

void visit_fields(Is<Dim3> auto& it, auto field) { field("x", it.x)("y", it.y)("z", it.z); }

void visit_fields(Is<LaunchShape> auto& it, auto field) { field("grid", it.grid)("block", it.block); }

void visit_fields(Is<Device> auto& it, auto field) {
  field("id", it.id)("name", it.name)("compute_capability", it.compute_capability)("sm_count", it.sm_count);
  field("max_threads_per_sm", it.max_threads_per_sm)("memory_bytes", it.memory_bytes)("l2_bytes", it.l2_bytes);
  field("dram_bytes_per_s", it.dram_bytes_per_s)("clock_hz", it.clock_hz);
  field("pcie_generation", it.pcie_generation)("pcie_lanes", it.pcie_lanes);
}

void visit_fields(Is<Environment> auto& it, auto field) {
  field("devices", it.devices)("driver", it.driver)("cuda", it.cuda)("cpu", it.cpu).program(it.program);
  field.as("capture_commands", it.capture_commands, PublicText())("tools", it.tools)("settings", it.provenance);
}

void visit_fields(Is<Notice> auto& it, auto field) {
  field("kind", it.kind)("file", it.file).as("text", it.text, PublicText());
}

}  // namespace hotwarp::store
