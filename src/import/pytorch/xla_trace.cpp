// The JSON that jax.profiler writes, as TensorFlow's profiler does. Its events have no category: a row of a GPU's
// stream holds work, and a host's event with a correlation id is the call that launched some.
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "import/pytorch/event.hpp"
#include "import/readers.hpp"
#include "import/transfer_name.hpp"
#include "import/utf8_stream.hpp"
#include "model/runs/timeline_builder.hpp"

namespace hotwarp::import {
namespace {

struct XlaEvent {
  explicit XlaEvent(const std::vector<JsonStream::Field>& fields) {
    for (const auto& [key, value, depth] : fields) {
      if (depth == 1) {
        if (key == "ph") phase = value;
        if (key == "name") name = value;
        if (key == "pid") pid = trace_integer(value).value_or(0);
        if (key == "tid") tid = trace_integer(value).value_or(0);
        if (key == "ts") start = from_microseconds(value);
        if (key == "dur") duration = from_microseconds(value);
      } else if (key == "name") {
        label = value;
      } else if (key == "correlation_id") {
        correlation = static_cast<std::uint32_t>(trace_integer(value).value_or(0));
      } else if (key == "kernel_details" || key == "memcpy_details" || key == "memset_details") {
        details = value;
      } else if (key == "step_num") {
        is_step = true;
      }
    }
  }

  // From "regs:32 static_shared:0 grid:8,1,1".
  std::optional<std::int64_t> detail(std::string_view key, std::size_t place = 0) const {
    for (const std::string_view word : split(details, ' ')) {
      if (!word.starts_with(key) || word.substr(key.size(), 1) != ":") continue;
      const std::vector<std::string_view> numbers = split(word.substr(key.size() + 1), ',');
      return place < numbers.size() ? trace_integer(numbers[place]) : std::nullopt;
    }
    return std::nullopt;
  }

  Dim3 extent(std::string_view key) const {
    const auto size = [&](std::size_t axis) { return static_cast<std::uint32_t>(detail(key, axis).value_or(1)); };
    return {size(0), size(1), size(2)};
  }

  std::string_view phase, name, label, details;
  std::int64_t pid = 0, tid = 0;
  std::optional<Nanos> start, duration;
  std::uint32_t correlation = 0;
  bool is_step = false;
};

class XlaReader {
 public:
  explicit XlaReader(const ImportOptions& options) : builder_({}, options.range) {}

  Profile read(JsonStream& json) && {
    constexpr std::uint64_t kMostExported = 1'000'000;  // XLA drops the later ones.
    Profile profile{.inputs = {{.formats = {{"jax-trace", Tool::kXla}}}}};
    std::uint64_t spans = 0;
    bool is_whole = json.seek_object_with(R"("ph")");
    while (is_whole && !json.accept(']')) {
      if (json.accept(',') || !(is_whole = json.read_value() == JsonStream::Outcome::kWhole)) continue;
      const XlaEvent event(json.fields());
      if (event.phase == "M") add_name(event);
      if (event.phase == "X" && event.start && event.duration)
        add(event, {*event.start, *event.start + *event.duration});
      spans += event.phase == "X" ? 1 : 0;
    }
    if (!builder_.has_cuda_events()) {
      throw Error(
          "this trace from jax.profiler holds no work on a GPU",
          "Check that `jax.devices()` lists one and that CUPTI is installed, or run it under `hotwarp profile`.");
    }
    if (!is_whole || spans >= kMostExported) {
      profile.notices.push_back(
          {NoticeKind::kCutShort,
           strf("The trace {} after {}, so totals may be too low. {}",
                is_whole ? "was cut off by its profiler" : "is cut short or damaged", format_plural(spans, "event"),
                is_whole ? "Trace fewer steps." : "Copy it again.")});
    }
    profile.timelines.push_back(std::move(builder_).finish(profile.notices));
    return profile;
  }

 private:
  void add_name(const XlaEvent& event) {
    static const Pattern kGpu(R"(/device:GPU:(\d{1,4}))");
    if (const auto found = event.name == "process_name" ? kGpu.search(event.label) : std::nullopt)
      gpus_[event.pid] = static_cast<std::uint32_t>(trace_integer((*found)[1]).value_or(0));
    // A GPU's other rows repeat its work by module, operation and step.
    if (event.name == "thread_name" && event.label.starts_with("Stream")) streams_.emplace(event.pid, event.tid);
  }

  void add(const XlaEvent& event, Interval when) {
    if (const auto gpu = gpus_.find(event.pid); gpu != gpus_.end()) {
      if (streams_.contains({event.pid, event.tid})) add_work(event, when, builder_.stream(gpu->second, event.tid));
    } else if (event.correlation != 0) {
      builder_.add_call(when, builder_.function(function_of(event)), builder_.thread(event.tid), event.correlation);
    } else if (event.is_step) {
      builder_.add_range(when.start, when.end, builder_.range_name(event.name), builder_.thread(event.tid));
    } else if (event.name.starts_with("PjitFunction(") &&
               when.start >= function_ends_[event.tid]) {  // Each comes twice.
      function_ends_[event.tid] = when.end;
      const std::string_view name = event.name.substr(event.name.find('(') + 1);
      builder_.add_range(when.start, when.end, builder_.range_name(name.substr(0, name.rfind(')'))),
                         builder_.thread(event.tid));
    }
  }

  // A launch bears its kernel's name, and a copy its direction.
  static std::string_view function_of(const XlaEvent& event) {
    static const Pattern kCall(R"(^cu(da)?(Graph|Stream|Ctx|Event|Mem|Launch)[A-Za-z]*(_v\d)?( |$))");
    if (event.name.starts_with("Memcpy")) return event.detail("async") == 0 ? "cuMemcpy" : "cuMemcpyAsync";
    if (event.name.starts_with("Memset")) return "cuMemsetAsync";
    if (event.name.starts_with("Memory")) return event.name == "MemoryFree" ? "cuMemFree" : "cuMemAlloc";
    return kCall.found_in(event.name) ? event.name.substr(0, event.name.find(' ')) : "cuLaunchKernel";
  }

  void add_work(const XlaEvent& event, Interval when, Index stream) {
    if (starts_with_any(event.name, {"Memcpy", "Memset"})) {
      const TransferKind kind = transfer_kind(strf("{} {}", replace_all(event.name, "2", "to"), event.details));
      const std::int64_t bytes = event.detail(kind.direction == Direction::kFill ? "num_bytes" : "size").value_or(0);
      return builder_.add_transfer(when, {static_cast<std::uint64_t>(bytes), kind}, stream, event.correlation);
    }
    if (event.name.starts_with("Memory")) return;  // An allocation's lifetime.
    const auto [entry, is_new] = kernels_.try_emplace({std::string(event.name), std::string(event.details)});
    if (is_new) {
      KernelLaunch launch{.full_name = std::string(event.name), .registers_per_thread = event.detail("regs")};
      if (event.detail("grid") && event.detail("block")) launch.shape = {event.extent("grid"), event.extent("block")};
      if (const auto bytes = event.detail("static_shared"))
        launch.shared_bytes_per_block =
            static_cast<std::uint32_t>(*bytes) + static_cast<std::uint32_t>(event.detail("dynamic_shared").value_or(0));
      entry->second = builder_.kernel(launch);
    }
    builder_.add_kernel(when, entry->second, stream, event.correlation);
  }

  TimelineBuilder builder_;
  std::map<std::int64_t, std::uint32_t> gpus_;               // By pid.
  std::set<std::pair<std::int64_t, std::int64_t>> streams_;  // Their pids and tids.
  std::map<std::int64_t, Nanos> function_ends_;              // By tid.
  std::map<std::pair<std::string, std::string>, Index> kernels_;
};

}  // namespace

bool is_xla_trace(std::string_view head) {
  static const Pattern kPlane(R"re((?s)"traceEvents".*"name"\s*:\s*"[^"]*/(host:CPU|device:GPU:\d))re");
  return kPlane.found_in(ascii_only(head));
}

Profile read_xla_trace(ByteSource& source, const ImportOptions& options) {
  JsonStream json(source);
  return XlaReader(options).read(json);
}

}  // namespace hotwarp::import
