#include "model/runs/profile.hpp"

#include <algorithm>
#include <iterator>

#include "base/format.hpp"

namespace hotwarp::inline model {
namespace {

template <class Item>
void append(std::vector<Item>& to, std::vector<Item>& from) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

template <class Value>
void fill(Value& known, const Value& offered) {
  if (known == Value{}) known = offered;
}

void absorb_device(Device& known, const Device& offered) {
  fill(known.name, offered.name);
  if (!offered.name.empty() && known.name != offered.name) return;
  fill(known.compute_capability, offered.compute_capability);
  fill(known.sm_count, offered.sm_count);
  fill(known.max_threads_per_sm, offered.max_threads_per_sm);
  fill(known.memory_bytes, offered.memory_bytes);
  fill(known.l2_bytes, offered.l2_bytes);
  fill(known.dram_bytes_per_s, offered.dram_bytes_per_s);
  fill(known.clock_hz, offered.clock_hz);
  fill(known.pcie_generation, offered.pcie_generation);
  fill(known.pcie_lanes, offered.pcie_lanes);
}

// nsys writes each table to a file of its own. Returns whether every table found a free place.
bool absorb_summary(Summary& known, Summary& offered) {
  bool all_taken = true;
  const auto take = [&](auto& to, auto& from) {
    all_taken &= to.empty() || from.empty();
    if (to.empty()) to = std::move(from);
  };
  take(known.kernels, offered.kernels);
  take(known.api_calls, offered.api_calls);
  take(known.stages, offered.stages);
  for (const TransferTotal& row : offered.transfers) {  // Times and sizes come in separate tables.
    const auto same = std::ranges::find(known.transfers.begin(), known.transfers.end(), row.kind, &TransferTotal::kind);
    if (same == known.transfers.end()) {
      known.transfers.push_back(row);
      continue;
    }
    fill(same->bytes, row.bytes);
    all_taken &= same->time.total_ns == 0 || row.time.total_ns == 0;
    if (same->time.total_ns == 0) same->time = row.time;
  }
  fill(known.gpu_page_faults, offered.gpu_page_faults);
  fill(known.cpu_page_faults, offered.cpu_page_faults);
  return all_taken;
}

}  // namespace

std::string Input::format_name() const {
  std::string name;
  for (const Format& format : formats) name.append(name.empty() ? "" : "+").append(format.name);
  return name;
}

bool Input::is_from(Tool tool) const {
  return std::any_of(formats.begin(), formats.end(), [&](const Format& format) { return format.tool == tool; });
}

void Environment::absorb(const Environment& other) {
  for (const Device& device : other.devices) {
    const auto same = std::ranges::find(devices.begin(), devices.end(), device.id, &Device::id);
    if (same == devices.end()) {
      devices.push_back(device);
    } else {
      absorb_device(*same, device);
    }
  }
  fill(driver, other.driver);
  fill(cuda, other.cuda);
  fill(cpu, other.cpu);
  fill(program, other.program);
  for (const std::string& command : other.capture_commands) {
    if (std::count(capture_commands.begin(), capture_commands.end(), command) == 0) capture_commands.push_back(command);
  }
  tools.insert(other.tools.begin(), other.tools.end());
  provenance.absorb(other.provenance);
}

void Profile::absorb(Profile other) {
  const std::string source = other.inputs.empty() ? "an input" : other.inputs.front().path;
  append(inputs, other.inputs);
  environment.absorb(other.environment);
  append(notices, other.notices);
  append(timelines, other.timelines);
  append(launches, other.launches);
  append(accesses, other.accesses);
  append(wall.plain_ns, other.wall.plain_ns);
  printed.merge(other.printed);
  fill(wall.traced_ns, other.wall.traced_ns);
  fill(wall.tracing_ns_per_call, other.wall.tracing_ns_per_call);

  bool repeats = other.timers && timers;
  if (!timers) timers = std::move(other.timers);
  if (other.summary) repeats |= !absorb_summary(summary ? *summary : summary.emplace(), *other.summary);
  if (repeats) {
    notices.push_back(
        {NoticeKind::kNotUsed, strf("{} repeats a table of an earlier input, and only the earlier one is used. "
                                    "To compare two runs, use `hotwarp compare`.",
                                    source)});
  }
  if (other.sanitizer) {
    SanitizerLog& log = sanitizer ? *sanitizer : sanitizer.emplace();
    log.clean &= other.sanitizer->clean;
    log.errors += other.sanitizer->errors;
    append(log.messages, other.sanitizer->messages);
  }
}

}  // namespace hotwarp::inline model
