#include "report/exports/perfetto.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/format.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::report {
namespace {

using Write = std::function<void(std::string_view)>;

std::string json_text(std::string_view text) { return std::string(trim(to_json(text))); }

// Written out digit by digit, since a double would lose the nanoseconds of a long trace.
std::string microseconds(Nanos ns) { return strf("{}.{:03}", ns / 1000, ns % 1000); }

// A thread's calls or ranges, or a stream. Perfetto drops an event that overlaps another without lying inside it, so
// such an event moves to a further row.
struct Track {
  struct Row {
    std::size_t id;
    std::vector<Nanos> open_ends = {};
  };

  std::size_t process;
  std::string name;
  bool nests = false;
  std::vector<Row> rows = {};
};

class EventWriter {
 public:
  explicit EventWriter(const Write& write) : write_(write) {}

  std::size_t add_process(const std::string& name) {
    add(strf(R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})", ++last_id_, json_text(name)));
    return last_id_;
  }

  // `fields` are JSON, the name among them. A track's events must come in order.
  void add_event(Track& track, Interval when, std::string_view fields) {
    const std::size_t row = find_row(track, when);
    add(strf(R"({{"ph":"X","pid":{},"tid":{},"ts":{},"dur":{},{}}})", track.process, row, microseconds(when.start),
             microseconds(when.duration()), fields));
  }

  void finish() { write_(buffer_ + "\n]}\n"); }

 private:
  std::size_t find_row(Track& track, Interval when) {
    constexpr std::size_t kMostRows = 256;  // Twice the kernels that a GPU can run at once.
    for (auto& [id, open_ends] : track.rows) {
      while (!open_ends.empty() && open_ends.back() <= when.start) open_ends.pop_back();
      if (!open_ends.empty() && !(track.nests && when.end <= open_ends.back())) continue;
      open_ends.push_back(when.end);
      return id;
    }
    if (track.rows.size() == kMostRows) return track.rows.back().id;
    track.rows.push_back({++last_id_, {when.end}});
    const std::string name = track.rows.size() == 1 ? track.name : strf("{} ({})", track.name, track.rows.size());
    add(strf(R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":{}}}}})", track.process, last_id_,
             json_text(name)));
    return last_id_;
  }

  void add(std::string_view event) {
    constexpr std::size_t kPieceBytes = 1 << 16;
    buffer_.append(std::exchange(separator_, ",\n")).append(event);
    if (buffer_.size() < kPieceBytes) return;
    write_(buffer_);
    buffer_.clear();
  }

  const Write& write_;
  std::string buffer_ = R"({"displayTimeUnit":"ns","traceEvents":[)";
  std::string_view separator_ = "\n";
  std::size_t last_id_ = 0;  // Processes and rows are numbered alike, since the real ids repeat across hosts.
};

std::string title_of(const ProcessId& process) {
  return (process.name.empty() ? "process" : process.name) + (process.rank ? strf(", rank {}", *process.rank) : "") +
         strf(", pid {}", process.pid) + (process.host.empty() ? "" : " on " + process.host);
}

std::string kernel_fields(const KernelLaunch& launch) {
  std::vector<std::string> facts{strf(R"("full_name":{})", json_text(launch.full_name))};
  if (launch.shape) facts.push_back(strf(R"("shape":"{}")", to_string(*launch.shape)));
  if (launch.registers_per_thread) facts.push_back(strf(R"("registers":{})", *launch.registers_per_thread));
  if (launch.shared_bytes_per_block) facts.push_back(strf(R"("shared_bytes":{})", *launch.shared_bytes_per_block));
  if (!launch.launched_by.empty()) facts.push_back(strf(R"("launched_by":{})", json_text(launch.launched_by)));
  return strf(R"("cat":"kernel","name":{},"args":{{{}}})", json_text(short_name(kernel_name(launch))),
              join(facts, ","));
}

// One process. An arrow leads from a call to the work it launched; its id is the call's index plus `first_arrow`.
struct ProcessWriter {
  const View& timeline;
  Nanos origin;
  std::size_t first_arrow;
  EventWriter& out;

  void add(Track& track, Interval when, std::string_view fields) {
    out.add_event(track, {when.start - origin, when.end - origin}, fields);
  }

  std::vector<Track> thread_tracks(std::size_t process, const char* content) const {
    std::vector<Track> tracks;
    tracks.reserve(timeline.threads.size());
    for (const std::int64_t thread : timeline.threads)
      tracks.push_back({process, strf("Thread {}: {}", thread, content), true});
    return tracks;
  }

  void write_ranges(std::size_t process) {
    std::vector<Track> tracks = thread_tracks(process, "stages");
    std::vector<std::string> fields(timeline.range_names.size());
    for (Index i = 0; i < fields.size(); ++i)
      fields[i] = R"("cat":"stage","name":)" + json_text(timeline.range_names[i]);
    for (const Range& range : timeline.ranges) add(tracks[range.thread], range, fields[range.name]);
  }

  void write_calls(std::size_t process) {
    std::vector<Track> tracks = thread_tracks(process, "CUDA calls");
    std::vector<std::string> fields;
    fields.reserve(timeline.functions.size());
    for (const ApiFunction& function : timeline.functions)
      fields.push_back(R"("cat":"call","name":)" + json_text(function.name));
    std::vector<bool> launches(timeline.calls.size());
    for (const GpuOp& op : timeline.ops) {
      if (op.call != kNoIndex) launches[op.call] = true;
    }
    for (Index i = 0; i < timeline.calls.size(); ++i) {
      const ApiCall& call = timeline.calls[i];
      add(tracks[call.thread], call, fields[call.function] + (launches[i] ? arrow(i, "flow_out") : ""));
    }
  }

  void write_overheads(std::size_t process) {
    std::vector<Track> tracks = thread_tracks(process, "overhead");
    for (const Overhead& overhead : timeline.overheads) {
      const char* name = std::array{"profiler", "start-up", "not traced"}.at(static_cast<std::size_t>(overhead.kind));
      add(tracks[overhead.thread], overhead, strf(R"("cat":"overhead","name":"{}")", name));
    }
  }

  void write_gpu_work() {
    std::map<std::uint32_t, std::size_t> devices;
    std::vector<Track> tracks;
    for (const Stream& stream : timeline.streams) {
      std::size_t& process = devices[stream.device];
      if (process == 0)
        process = out.add_process(strf("GPU {} of {}", stream.device, title_of(timeline.whole.process)));
      tracks.push_back({process, strf("Stream {}", stream.id)});
    }
    std::vector<std::string> kernels(timeline.kernels.size());
    std::transform(timeline.kernels.begin(), timeline.kernels.end(), kernels.begin(), kernel_fields);
    for (const GpuOp& op : timeline.ops) {
      const std::string fields = op.kind == GpuOp::Kind::kKernel ? kernels[op.what] : other_fields(op);
      add(tracks[op.stream], op, op.call == kNoIndex ? fields : fields + arrow(op.call, "flow_in"));
    }
  }

  std::string other_fields(const GpuOp& op) const {
    const Transfer* transfer = timeline.transfer(op);
    if (transfer == nullptr) return strf(R"("cat":"graph","name":"graph {}")", op.what);
    return strf(R"("cat":"transfer","name":"{}","args":{{"bytes":{}}})", describe(transfer->kind), transfer->bytes);
  }

  std::string arrow(Index call, const char* end) const {
    return strf(R"(,"bind_id":"{:#x}","{}":true)", first_arrow + call, end);
  }
};

// Two hosts' clocks have nothing in common.
std::map<std::string, Nanos> origins_by_host(const std::vector<View>& timelines) {
  std::map<std::string, Nanos> origins;
  for (const View& timeline : timelines) {
    Nanos& origin = origins.try_emplace(timeline.whole.process.host, kLatestTime).first->second;
    const auto include = [&](const auto& events) {
      origin = events.empty() ? origin : std::min(origin, events.front().start);
    };
    include(timeline.calls);
    include(timeline.ops);
    include(timeline.ranges);
    include(timeline.overheads);
  }
  return origins;
}

}  // namespace

void write_perfetto_trace(const std::vector<View>& timelines, const Write& write) {
  const std::map<std::string, Nanos> origins = origins_by_host(timelines);
  EventWriter out(write);
  std::size_t first_arrow = 1;
  for (const View& timeline : timelines) {
    ProcessWriter writer{timeline, origins.at(timeline.whole.process.host), first_arrow, out};
    const std::size_t host = out.add_process(title_of(timeline.whole.process));
    writer.write_ranges(host);
    writer.write_calls(host);
    writer.write_overheads(host);
    writer.write_gpu_work();
    first_arrow += timeline.calls.size();
  }
  out.finish();
}

}  // namespace hotwarp::report
