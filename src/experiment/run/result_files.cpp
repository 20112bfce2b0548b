#include "experiment/run/result_files.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/json_writer.hpp"
#include "base/secrets.hpp"
#include "base/system/console.hpp"
#include "base/system/files.hpp"
#include "compare/statistics.hpp"
#include "store/outputs_file.hpp"
#include "store/own_files.hpp"

namespace hotwarp::experiment {

static void write_fields(JsonWriter& json, const FileHash& file) {
  json.field("path", file.path).text_or_null("sha256", file.sha256);
}

static void write_fields(JsonWriter& json, const FileSnapshot& snapshot) {
  json.field("runtime", snapshot.runtime).field("inputs", snapshot.inputs);
}

namespace {

// The frames that the timers counted are surer than the number that was asked for. Without either, a run is one frame.
std::size_t frame_count(const Measurement& measurement) {
  const std::optional<import::TimerRecording>& timers = measurement.timers;
  if (timers && timers->warm_up_frames && !timers->frames.empty()) return timers->frames.size();
  return measurement.benchmark.frames.value_or(1);
}

void write_environment(JsonWriter& json, const Measurement& measurement) {
  const Environment& environment = measurement.environment;
  const auto gpu = [&] {
    json.field("name", environment.gpu()).field("driver_version", environment.driver);
    json.field("compute_capability", environment.devices.front().compute_capability);
  };
  json.field("nvidia_gpus", std::vector(environment.devices.empty() ? 0 : 1, gpu));
  json.text_or_null("cuda", environment.cuda).text_or_null("cpu", environment.cpu);
  for (const auto& [name, value] : environment.provenance.settings()) json.field(name, value);
  if (!measurement.timers) return;
  json.field("timer_sync", "on");
  if (measurement.timers->warm_up_frames) json.field("warmup_frames", measurement.timers->warm_up_frames);
}

std::vector<double> in_seconds(std::vector<double> times_ns) {
  for (double& time : times_ns) time /= 1e9;
  return times_ns;
}

}  // namespace

std::string benchmark_json(const Measurement& measurement) {
  const Benchmark& benchmark = measurement.benchmark;
  const double wall_ns = compare::typical_value(measurement.wall_ns);
  const auto bounds = compare::typical_interval(measurement.wall_ns);
  JsonWriter json;
  json.value([&] {
    json.field("schema", "hotwarp.benchmark/1").field("schema_version", 1).field("name", benchmark.name);
    json.field("num_frames", frame_count(measurement)).field("wall_time", wall_ns / 1e9);
    json.field("wall_time_interval", bounds ? std::optional(in_seconds({bounds->low, bounds->high})) : std::nullopt);
    json.field("summary", strf("{}: {} a process, over {}", benchmark.name, format_duration(wall_ns),
                               format_plural(measurement.wall_ns.size(), "run")));
    json.field("workspace", benchmark.process.working_folder);
    json.field("command", command_without_secrets(benchmark.process.command));
    json.text_or_null("comparability", benchmark.comparability);
    json.field("environment", [&] { write_environment(json, measurement); });
    json.field("process_wall_times", in_seconds(measurement.wall_ns));
    json.field("metrics", [&] {
      for (const auto& entry : measurement.printed) {
        json.field(entry.first, [&] { json.field("unit", entry.second.unit).field("values", entry.second.values); });
      }
    });
    json.field("provenance", [&] {
      json.field("before", measurement.before).field("after", measurement.after);
      json.field("changed", changed_files(measurement.before, measurement.after));
    });
    json.field("warnings", texts_of(measurement.notices));
  });
  return json.finish();
}

store::Manifest write_measurement(const std::string& folder, const Measurement& measurement) {
  using Role = store::ManifestFile::Role;
  store::Manifest manifest{.command = "run",
                           .files = {{"benchmark.json", Role::kBenchmark},
                                     {"timer_frames.json", Role::kTimers},
                                     {store::kOutputsName, Role::kOutputs}},
                           .environment = {.program = measurement.environment.program},
                           .notices = measurement.notices};
  const import::TimerRecording timers = measurement.timers.value_or(import::TimerRecording{});
  manifest.notices.insert(manifest.notices.end(), timers.notices.begin(), timers.notices.end());

  write_file_atomically(folder + "/benchmark.json", benchmark_json(measurement));
  write_file_atomically(folder + "/timer_frames.json", import::timer_frames_json(timers.frames));
  write_file_atomically(folder + "/" + store::kOutputsName, store::to_outputs_file(measurement.outputs));
  store::write_manifest(folder, manifest);
  return manifest;
}

void check_metadata_output(const Benchmark& benchmark) {
  if (benchmark.metadata_output.empty()) return;
  try {
    store::check_replaceable(benchmark.metadata_output, store::OwnFile::kBenchmark, benchmark.inputs);
  } catch (const Error& error) {
    throw Error(error.what(), strf("Move it, or change the metadataOutput of '{}'.", benchmark.name));
  }
}

void write_metadata(const Measurement& measurement) {
  if (measurement.benchmark.metadata_output.empty()) return;
  try {
    check_metadata_output(measurement.benchmark);
    write_file_atomically(measurement.benchmark.metadata_output, benchmark_json(measurement));
  } catch (const Error& error) {
    print_message(strf("Note: the metadataOutput is not written: {}", error.what()));
  }
}

}  // namespace hotwarp::experiment
