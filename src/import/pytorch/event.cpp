#include "import/pytorch/event.hpp"

#include <array>
#include <charconv>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace hotwarp::import {
namespace {

using Kind = TraceEvent::Kind;

// The capitalised categories are those of traces from 2021.
Kind kind_of(std::string_view category, std::string_view name) {
  if (category == "cpu_op" || category == "Operator") {
    const bool is_annotation = starts_with_any(name, {"ProfilerStep#", "Optimizer.", "enumerate(DataLoader)"});
    return is_annotation ? Kind::kAnnotation : Kind::kOperator;
  }
  if (category == "cuda_runtime" || category == "cuda_driver" || category == "Runtime") return Kind::kCall;
  if (category == "kernel" || category == "Kernel") return Kind::kKernel;
  if (category == "gpu_memcpy" || category == "gpu_memset" || category == "Memcpy" || category == "Memset") {
    return Kind::kTransfer;
  }
  if (category == "user_annotation") return Kind::kAnnotation;
  if (category == "python_function") return Kind::kFunction;
  if (category == "cuda_sync") return Kind::kSync;
  return category == "overhead" ? Kind::kOverhead : Kind::kOther;
}

// Older traces from ROCm file all of a device's commands as kernels.
Kind kind_of_rocm_work(std::string_view name) {
  static const Pattern kTransfer("^(Copy(Host|Device|Image|Buffer)To(Host|Device|Image|Buffer)(2D)?|FillBuffer)$");
  if (name == "Marker" || name == "InternalMarker") return Kind::kOther;
  return starts_with_any(name, {"Copy", "Fill"}) && kTransfer.found_in(name) ? Kind::kTransfer : Kind::kKernel;
}

void read_arguments(const std::vector<JsonStream::Field>& fields, TraceEvent& event) {
  std::array<std::uint32_t, 3> grid{}, block{};
  std::size_t grid_axes = 0, block_axes = 0;
  for (const auto& [key, value, depth] : fields) {
    if (depth == 2) {
      if (key == "correlation") event.correlation = trace_integer(value);
      if (key == "device") event.device = trace_integer(value);
      if (key == "stream") event.stream = trace_integer(value);
      if (key == "rank") event.rank = trace_integer(value);
      if (key == "bytes" || key == "size") event.bytes = trace_integer(value);
      if (key == "registers per thread") event.registers = trace_integer(value);
      if (key == "shared memory") event.shared_bytes = trace_integer(value);
      if (key == "wait_on_stream") event.awaited_stream = trace_integer(value);
      if (key == "wait_on_cuda_event_record_corr_id") event.awaited_record = trace_integer(value);
      if (key == "name" || key == "labels") event.label = value;
    } else if (depth == 3) {
      const auto size = static_cast<std::uint32_t>(trace_integer(value).value_or(0));
      if (key == "grid" && grid_axes < grid.size() && size > 0) grid.at(grid_axes++) = size;
      if (key == "block" && block_axes < block.size() && size > 0) block.at(block_axes++) = size;
    }
  }
  if (grid_axes == grid.size() && block_axes == block.size()) {
    event.shape = {{grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]}};
  }
}

// Other operators' values, such as a learning rate or a slice's ends, would make each call a frame of its own.
void read_operator(const std::vector<JsonStream::Field>& fields, TraceEvent& event) {
  const bool has_work = contains_any(event.name, {"mm", "conv", "attention"});
  std::string types, values, strides;
  const auto add_size = [](std::string_view value, int depth, std::string& lists) {
    if (depth > 3) lists.append(value);
    lists.push_back(depth == 3 ? ';' : ',');
  };
  for (const auto& [key, value, depth] : fields) {
    if (depth == 2 && key == "Sequence number") event.node_number = trace_integer(value);
    if (depth < 3) continue;
    if (key == "Input Dims" || key == "Input dims") add_size(value, depth, event.operands);
    if (depth == 3 && key == "Input type") types.append(value).push_back(';');
    if (has_work && depth == 3 && key == "Concrete Inputs") values.append(value).push_back(';');
    if (has_work && key == "Input Strides") add_size(value, depth, strides);
  }
  if (event.operands.empty()) return;
  event.operands.append("|").append(types).append("|").append(values).append("|").append(strides);
}

// Returns whether the allocation is in a GPU's memory.
bool read_allocation(const std::vector<JsonStream::Field>& fields, TraceEvent& event) {
  constexpr std::string_view kCuda = "1";
  bool is_on_gpu = false;
  for (const auto& [key, value, depth] : fields) {
    std::int64_t* number = key == "Addr"              ? &event.address
                           : key == "Bytes"           ? &event.allocated_bytes
                           : key == "Total Allocated" ? &event.bytes_in_use
                           : key == "Device Id"       ? &event.allocating_device
                                                      : nullptr;
    if (number != nullptr) std::from_chars(value.begin(), value.end(), *number);
    is_on_gpu |= key == "Device Type" && value == kCuda;
  }
  return is_on_gpu;
}

}  // namespace

// Exactly, since a double cannot hold the nanoseconds of a time since 1970.
std::optional<Nanos> from_microseconds(std::string_view text) {
  constexpr Nanos kNanosPerMicro = 1000, kMostMicros = kLatestTime / kNanosPerMicro / 2;
  Nanos micros = 0;
  auto [at, error] = std::from_chars(text.begin(), text.end(), micros);
  if (error != std::errc() || micros >= kMostMicros || micros <= -kMostMicros) return std::nullopt;
  Nanos ns = micros * kNanosPerMicro;
  if (at != text.end() && *at == '.' && !text.starts_with('-')) {
    for (Nanos place = kNanosPerMicro / 10; ++at != text.end() && *at >= '0' && *at <= '9' && place > 0; place /= 10) {
      ns += (*at - '0') * place;
    }
  }
  if (at == text.end()) return ns;
  double real = 0;  // An exponent, or more decimals than nanoseconds have.
  return std::from_chars(text.begin(), text.end(), real).ec == std::errc()
             ? std::optional(to_nanos(real * kNanosPerMicro))
             : std::nullopt;
}

std::optional<std::int64_t> trace_integer(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789";
  const bool is_hexadecimal = text.starts_with("0x");
  const bool has_label = !text.empty() && text.front() > '9';
  text.remove_prefix(is_hexadecimal ? 2 : has_label ? text.find_last_not_of(kDigits) + 1 : 0);
  std::int64_t value = 0;
  const bool is_number = std::from_chars(text.begin(), text.end(), value, is_hexadecimal ? 16 : 10).ec == std::errc();
  return is_number && value >= 0 ? std::optional(value) : std::nullopt;
}

TraceEvent::TraceEvent(const std::vector<JsonStream::Field>& fields) {
  std::string_view phase, category, start_text, duration_text, tid_text;
  for (const auto& [key, value, depth] : fields) {
    if (depth != 1) continue;
    if (key == "ph") phase = value;
    if (key == "cat") category = value;
    if (key == "name") name = value;
    if (key == "ts") start_text = value;
    if (key == "dur") duration_text = value;
    if (key == "pid") pid = value;
    if (key == "tid") tid_text = value;
  }
  if (phase == "M" && (name == "process_name" || name == "process_labels")) kind = Kind::kName;
  if (phase == "X") kind = kind_of(category, name);
  if (phase == "i" && name == "[memory]" && read_allocation(fields, *this)) {
    kind = Kind::kMemory;
    duration_text = "0";
  }
  only_names_code = kind == Kind::kOperator || kind == Kind::kFunction || kind == Kind::kMemory;
  if (kind == Kind::kOther) return;
  start = from_microseconds(start_text);
  duration = from_microseconds(duration_text);

  tid = trace_integer(tid_text.substr(tid_text.starts_with('-') ? 1 : 0));  // Some versions overflow into the sign.
  if (kind == Kind::kOperator) read_operator(fields, *this);
  if (!only_names_code && kind != Kind::kAnnotation) read_arguments(fields, *this);
  if (kind == Kind::kKernel && !registers) kind = kind_of_rocm_work(name);
}

}  // namespace hotwarp::import
