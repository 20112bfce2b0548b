#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "import/pytorch/json_stream.hpp"
#include "model/basics.hpp"

namespace hotwarp::import {

// One entry of a trace's "traceEvents". Its views last as long as the fields it was made from.
struct TraceEvent {
  enum class Kind : std::uint8_t {
    kOther,
    kKernel,
    kTransfer,
    kCall,
    kSync,
    kAnnotation,
    kOperator,
    kFunction,
    kMemory,
    kOverhead,
    kName
  };

  explicit TraceEvent(const std::vector<JsonStream::Field>& fields);

  // Whether its row is a thread's. Overheads have a row of their own, as devices do.
  bool is_on_host() const {
    return kind == Kind::kCall || kind == Kind::kAnnotation || kind == Kind::kOperator || kind == Kind::kFunction ||
           kind == Kind::kMemory;
  }

  Kind kind = Kind::kOther;
  bool only_names_code = false;  // An operator, a Python function or an allocation: no time or count rests on it.
  std::string_view name;
  std::optional<Nanos> start, duration;
  std::string_view pid;  // Tools that merge traces write a label here: "[TP01] 4045".
  std::optional<std::int64_t> tid;

  // From "args".
  std::string_view label;
  std::optional<std::int64_t> rank, device, stream, correlation, bytes, registers, shared_bytes;
  std::optional<std::int64_t> awaited_stream, awaited_record;
  std::optional<LaunchShape> shape;
  std::optional<std::int64_t> node_number;  // Of the autograd node that an operator made, or is.
  // Their sizes, types, values and strides: ";4,8,;8,2,|float;float;|;;|;8,1,;2,1,"
  std::string operands;
  std::int64_t address = 0, allocated_bytes = 0, bytes_in_use = 0, allocating_device = 0;
};

std::optional<Nanos> from_microseconds(std::string_view text);

// The whole part of a number that is not negative, also in hexadecimal or at the end of a text like "stream 7".
std::optional<std::int64_t> trace_integer(std::string_view text);

}  // namespace hotwarp::import
