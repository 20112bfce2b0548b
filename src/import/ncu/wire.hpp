// The protocol-buffer wire format, as Nsight Compute's reports use it. Malformed bytes throw protozero::exception.
#pragma once

#include <protozero/pbf_reader.hpp>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace hotwarp::import::ncu {

// A view of one message. A field that is absent, or of another wire type than expected, reads as empty.
class Message {
 public:
  explicit Message(std::string_view bytes = {}) : bytes_(bytes) {}

  std::string_view bytes() const { return bytes_; }
  protozero::pbf_reader reader() const { return {bytes_.data(), bytes_.size()}; }

  static Message next_message(protozero::pbf_reader& reader) {
    const protozero::data_view view = reader.get_view();
    return Message({view.data(), view.size()});
  }

  Message child(std::uint32_t field) const {
    protozero::pbf_reader fields = reader();
    return fields.next(field, protozero::pbf_wire_type::length_delimited) ? next_message(fields) : Message();
  }

  std::vector<Message> children(std::uint32_t field) const {
    std::vector<Message> all;
    for (auto fields = reader(); fields.next(field, protozero::pbf_wire_type::length_delimited);) {
      all.push_back(next_message(fields));
    }
    return all;
  }

  std::string_view text(std::uint32_t field) const { return child(field).bytes(); }

  std::optional<std::uint64_t> integer(std::uint32_t field) const {
    protozero::pbf_reader fields = reader();
    return fields.next(field, protozero::pbf_wire_type::varint) ? std::optional(fields.get_uint64()) : std::nullopt;
  }

 private:
  std::string_view bytes_;
};

enum MetricField { kNameId = 1, kTotal = 2, kInstance = 3 };
enum InstanceField { kKey = 1, kValue = 2 };

// A metric's value is one of a string (field 1), a float (2), a double (3) or an integer (4, 5).
inline std::optional<double> number_in(Message value) {
  for (auto fields = value.reader(); fields.next(); fields.skip()) {
    if (fields.wire_type() == protozero::pbf_wire_type::varint) return static_cast<double>(fields.get_uint64());
    if (fields.wire_type() == protozero::pbf_wire_type::fixed64) return fields.get_double();
    if (fields.wire_type() == protozero::pbf_wire_type::fixed32) return fields.get_float();
  }
  return std::nullopt;
}

inline std::string_view text_in(Message value) { return value.text(1); }

}  // namespace hotwarp::import::ncu
