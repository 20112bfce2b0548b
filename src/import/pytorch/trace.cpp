// The JSON that torch.profiler writes.
#include <algorithm>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "import/cuda_version.hpp"
#include "import/pytorch/processes.hpp"
#include "import/readers.hpp"

namespace hotwarp::import {
namespace {

using Outcome = JsonStream::Outcome;

constexpr std::size_t kMostDevices = 256;

class TraceReader {
 public:
  TraceReader(ByteSource& source, const ImportOptions& options) : json_(source), events_(options.range) {}

  Profile read() && {
    const bool is_whole = json_.peek() == '[' ? read_events() : read_document();
    if (!events_.has_cuda_events()) {
      throw Error(is_whole ? "this trace holds no CUDA calls or kernels"
                           : "this trace is damaged or cut short before its first CUDA event",
                  "Record it with torch.profiler.profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]), "
                  "and let export_chrome_trace finish.");
    }
    note_losses(is_whole);
    const bool calls_hip = events_.calls_hip();
    profile_.timelines = std::move(events_).finish(profile_.notices);
    if (profile_.timelines.size() == 1) {  // A merged trace has the facts of one of its parts.
      profile_.timelines.front().process.rank = rank_;
      profile_.timelines.front().process.host = host_;
    }
    keep_used_devices(calls_hip);
    return std::move(profile_);
  }

 private:
  void note_losses(bool is_whole) {
    Notices& notices = profile_.notices;
    if (!is_whole) {
      notices.push_back({NoticeKind::kCutShort,
                         strf("The trace is cut short after {}, so totals may be too low. Copy it again, or let "
                              "export_chrome_trace finish.",
                              format_plural(whole_, "event"))});
    }
    if (damaged_ > 0) {
      notices.push_back({NoticeKind::kUnreadable,
                         strf("Skipped {} that could not be read, so totals may be too low. Copy or record the trace "
                              "again, with no quotes or backslashes in the names of annotations.",
                              format_plural(damaged_, "event"))});
    }
    if (damaged_names_ > 0) {
      notices.push_back(
          {NoticeKind::kMissingData,
           strf("Skipped {} of operators or Python functions that could not be read. Totals are not affected.",
                format_plural(damaged_names_, "event"))});
    }
  }

  // ROCm numbers devices after the machine's CPUs, and a merged trace lists those of one rank. So a device that is not
  // listed is taken to be like the others, if they are all alike.
  void keep_used_devices(bool calls_hip) {
    const std::vector<Device> listed = std::exchange(profile_.environment.devices, {});
    const bool are_alike = !listed.empty() && std::all_of(listed.begin(), listed.end(), [&](const Device& device) {
      return device.name == listed.front().name;
    });
    std::set<std::uint32_t> used;
    for (const Timeline& timeline : profile_.timelines) {
      for (const Stream& stream : timeline.streams) used.insert(stream.device);
    }
    for (const std::uint32_t id : used) {
      const auto found = std::ranges::find(listed.begin(), listed.end(), id, &Device::id);
      if ((found == listed.end() && !are_alike) || profile_.environment.devices.size() == kMostDevices) continue;
      Device& device = profile_.environment.devices.emplace_back(found == listed.end() ? listed.front() : *found);
      device.id = id;
      if (calls_hip) device.compute_capability.clear();  // On AMD, 9.0 means gfx90a and not Hopper.
    }
  }

  // These return whether they reached their closing bracket.
  bool read_document() {
    json_.accept('{');
    while (!json_.accept('}')) {
      if (json_.peek() != '"' || json_.read_value() != Outcome::kWhole) return false;
      const std::string key(json_.fields().front().value);
      if (!json_.accept(':')) return false;
      if (key == "traceEvents") {
        if (!read_events()) return false;
        has_events_ = true;
      } else if (json_.read_value() == Outcome::kWhole) {
        read_fact(key);
      } else {
        return has_events_ || (json_.seek_object_with(R"("ph")") && read_events());
      }
      json_.accept(',');
    }
    return true;
  }

  bool read_events() {
    json_.accept('[');
    while (!json_.accept(']')) {
      if (json_.accept(',')) continue;
      const Outcome outcome = json_.read_value();
      if (outcome == Outcome::kCutShort) return false;
      // The profiler does not escape every name, and writes `inf` for the bandwidth of an instant copy. An event still
      // counts if the damage came after its times.
      const TraceEvent event(json_.fields());
      const bool is_used = events_.add(event);
      const bool is_lost = outcome == Outcome::kDamaged && event.kind == TraceEvent::Kind::kOther;
      if (is_used && !is_lost) {
        ++whole_;
      } else {
        ++(event.only_names_code ? damaged_names_ : damaged_);
      }
      if (outcome == Outcome::kDamaged && !json_.seek_object_with(R"("ph")")) return false;
    }
    return true;
  }

  void read_fact(std::string_view key) {
    for (const JsonStream::Field& field : json_.fields()) {
      const std::optional<std::int64_t> number = trace_integer(field.value);
      if (key == "deviceProperties" || key == "computeProperties") read_device_property(field.key, field.value);
      if (key == "distributedInfo" && field.depth == 1 && field.key == "rank") rank_ = number;
      if (key == "host_name") host_ = field.value;
      if (key == "cupti_version") profile_.environment.tools["cupti"] = field.value;
      if (key == "cuda_driver_version" && number) profile_.environment.cuda = cuda_version_text(*number);
    }
  }

  void read_device_property(std::string_view key, std::string_view value) {
    std::vector<Device>& devices = profile_.environment.devices;
    const std::optional<std::int64_t> number = trace_integer(value);
    if (devices.size() > kMostDevices) return;
    // Each device has one of each key, in any order, so a repeated key starts the next.
    if (devices.empty() || key == first_device_key_) devices.emplace_back();
    if (first_device_key_.empty()) first_device_key_ = key;
    Device& device = devices.back();
    if (key == "id") device.id = static_cast<std::uint32_t>(number.value_or(0));
    if (key == "name") device.name = value;
    if (key == "computeMajor" || key == "major") device.compute_capability.insert(0, value);
    if (key == "computeMinor" || key == "minor") device.compute_capability.append(".").append(value);
    if (key == "numSms" || key == "multiProcessorCount") device.sm_count = number;
    if (to_lower(key) == "maxthreadspermultiprocessor") device.max_threads_per_sm = number;
    if (key == "totalGlobalMem") device.memory_bytes = number;
  }

  JsonStream json_;
  PytorchProcesses events_;
  Profile profile_{.inputs = {{.formats = {{"pytorch-trace", Tool::kPyTorch}}}}};
  std::optional<std::int64_t> rank_;
  std::string host_, first_device_key_;
  std::uint64_t whole_ = 0, damaged_ = 0, damaged_names_ = 0;
  bool has_events_ = false;
};

}  // namespace

bool is_pytorch_trace(std::string_view head) {
  ByteSource source = ByteSource::from_memory(std::string(head));
  Utf8Stream stream(source);
  std::string start(stream.next());
  start.append(stream.next());
  const std::string_view text = trim(start);
  if (text.starts_with('[')) return trim(text.substr(1)).starts_with('{') && contains(text, R"("ph")");
  return text.starts_with('{') && contains_any(text, {R"("traceEvents")", R"("deviceProperties")",
                                                      R"("computeProperties")", R"("distributedInfo")"});
}

Profile read_pytorch_trace(ByteSource& source, const ImportOptions& options) {
  return TraceReader(source, options).read();
}

}  // namespace hotwarp::import
