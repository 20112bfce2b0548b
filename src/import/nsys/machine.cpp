#include "import/nsys/machine.hpp"

#include <cstdlib>
#include <map>
#include <set>

#include "base/format.hpp"
#include "base/text.hpp"
#include "import/cuda_version.hpp"

namespace hotwarp::import::nsys {
namespace {

using Facts = std::map<std::string, std::string>;

Facts read_facts(const Database& database, std::initializer_list<std::string_view> tables) {
  Facts facts;
  for (const std::string_view table : tables) {
    for (Rows rows = database.scan(table, {"name", "value"}); rows.next();) facts.emplace(rows.text(0), rows.text(1));
  }
  return facts;
}

std::optional<std::int64_t> positive(const Rows& rows, int column) {
  return rows.integer(column) > 0 ? rows.optional(column) : std::nullopt;
}

// A row's `id` counts every adapter of the machine, display-only ones too; events use CUDA's own numbers.
std::map<std::uint32_t, Device> read_devices(const Database& database) {
  std::map<std::int64_t, std::int64_t> cuda_numbers;
  for (Rows rows = database.scan("TARGET_INFO_CUDA_DEVICE", {"gpuId", "cudaId"}); rows.next();) {
    if (rows.optional(0)) cuda_numbers.emplace(rows.integer(0), rows.integer(1));
  }
  std::map<std::uint32_t, Device> devices;
  for (const char* table : {"TARGET_INFO_GPU", "TARGET_INFO_CUDA_GPU"}) {
    enum { kId, kNumber, kName, kSms, kWarps, kMemory, kL2, kBandwidth, kClock, kMajor, kMinor };
    Rows rows = database.scan(table, {"id", "cuDevice|cudaId|id", "name", "smCount|numMultiprocessors",
                                      "maxWarpsPerSm|maxWarpsPerMultiprocessor", "totalMemory|globalMemorySize",
                                      "l2CacheSize", "memoryBandwidth|globalMemoryBandwidth", "clockRate|coreClockRate",
                                      "computeMajor|computeCapabilityMajor", "computeMinor|computeCapabilityMinor"});
    while (rows.next()) {
      const auto mapped = cuda_numbers.find(rows.integer(kId));
      const bool is_mapped = mapped != cuda_numbers.end();
      Device device{.id = static_cast<std::uint32_t>(is_mapped ? mapped->second : rows.integer(kNumber)),
                    .name = std::string(rows.text(kName)),
                    .sm_count = positive(rows, kSms),
                    .memory_bytes = positive(rows, kMemory),
                    .l2_bytes = positive(rows, kL2),
                    .dram_bytes_per_s = positive(rows, kBandwidth),
                    .clock_hz = positive(rows, kClock)};
      if (positive(rows, kMajor)) device.compute_capability = strf("{}.{}", rows.integer(kMajor), rows.integer(kMinor));
      if (positive(rows, kWarps)) device.max_threads_per_sm = 32 * (rows.integer(kWarps) & kIdMask);
      const auto known = devices.find(device.id);
      if (known == devices.end() || is_mapped || (!known->second.sm_count && device.sm_count))
        devices[device.id] = device;
    }
  }
  return devices;
}

std::vector<std::string> read_program(const Facts& capture) {
  std::vector<std::string> words;
  for (auto word = capture.find("PROCESS_0:COMMAND"); word != capture.end();) {
    words.push_back(word->second);
    word = capture.find(strf("PROCESS_0:ARGUMENT_{}", words.size() - 1));
  }
  return words;
}

}  // namespace

Environment read_environment(const Database& database, const std::vector<Timeline>& timelines) {
  Facts facts =
      read_facts(database, {"TARGET_INFO_SYSTEM_ENV", "META_DATA_CAPTURE", "META_DATA_EXPORT", "EXPORT_META_DATA"});
  Environment environment{
      .driver = facts["NvDriverVersion"], .cpu = facts["CpuDescription"], .program = read_program(facts)};
  const std::string& cuda = facts["CudaDriverVersion"];
  const long number = std::strtol(cuda.c_str(), nullptr, 10);
  environment.cuda = number >= 1000 ? cuda_version_text(number) : cuda;
  if (const std::string& version = facts["EXPORT_PRODUCT_VERSION"]; !version.empty())
    environment.tools["nsys"] = version;
  if (const std::string& mode = facts["PROCESS_0:CUDA_GRAPH_TRACE_OPTIONS:MODE"]; !mode.empty()) {
    environment.provenance.graph_trace = to_lower(mode);
  }

  std::set<std::uint32_t> used;
  for (const Timeline& timeline : timelines) {
    for (const Stream& stream : timeline.streams) used.insert(stream.device);
  }
  const std::map<std::uint32_t, Device> devices = read_devices(database);
  for (const auto& [id, device] : devices) {
    if (used.empty() || used.contains(id)) environment.devices.push_back(device);
  }
  return environment;
}

ProcessId read_process(const Database& database, std::int64_t key) {
  ProcessId process{.host = read_facts(database, {"TARGET_INFO_SYSTEM_ENV"})["Hostname"], .pid = key & kIdMask};
  for (Rows rows = database.scan("PROCESSES", {"globalPid", "name"}); rows.next();) {
    if (rows.integer(0) >> kIdBits == key) process.name = rows.text(1);
  }
  for (Rows rows = database.scan("MPI_RANKS", {"globalTid", "rank"}); rows.next();) {
    if (rows.integer(0) >> kIdBits == key) process.rank = rows.optional(1);
  }
  return process;
}

}  // namespace hotwarp::import::nsys
