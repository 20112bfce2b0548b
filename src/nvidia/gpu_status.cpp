#include "nvidia/gpu_status.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/system/files.hpp"
#include "base/system/process.hpp"
#include "base/text.hpp"

namespace hotwarp::nvidia {
namespace {

ProcessResult ask_nvidia_smi(const std::string& question) {
  ProcessSpec spec{.command = {"nvidia-smi", question}, .environment = {{"LC_ALL", "C"}}, .timeout_s = 20};
  if (question.starts_with("--query")) spec.command.emplace_back("--format=csv,noheader,nounits");
  return run_process(spec);
}

// Nothing for "[N/A]" and the like.
std::optional<double> to_number(const std::string& cell) {
  char* end = nullptr;
  const double value = std::strtod(cell.c_str(), &end);
  return end == cell.c_str() ? std::nullopt : std::optional(value);
}

// NVML's reasons, less those that only say the GPU is idle or has its clocks set.
std::vector<std::string> throttle_reasons(const std::string& mask) {
  constexpr std::array<std::pair<unsigned, const char*>, 4> kReasons{
      {{0x4, "power cap"}, {0x8, "hardware slowdown"}, {0x60, "thermal slowdown"}, {0x80, "power brake"}}};
  std::vector<std::string> reasons;
  for (const auto& [bits, reason] : kReasons) {
    if ((std::strtoull(mask.c_str(), nullptr, 16) & bits) != 0) reasons.emplace_back(reason);
  }
  return reasons;
}

std::vector<GpuStatus> keep_visible(std::vector<GpuStatus> gpus) {
  const auto visible = environment_variable("CUDA_VISIBLE_DEVICES");
  if (!visible || visible->starts_with("MIG-")) return gpus;
  std::vector<GpuStatus> kept;
  for (const std::string_view entry : split(*visible, ',')) {
    const auto found = std::find_if(gpus.begin(), gpus.end(), [name = trim(entry)](const GpuStatus& gpu) {
      return gpu.index == name || (name.starts_with("GPU-") && gpu.uuid.starts_with(name));
    });
    if (found == gpus.end()) break;  // CUDA stops at the first entry that names no device.
    kept.push_back(*found);
  }
  return kept;
}

// Asked apart, since some virtual GPUs fail the whole query over it. An idle link drops its speed but keeps its lanes.
void add_links(std::vector<GpuStatus>& gpus) {
  const std::string answer = ask_nvidia_smi("--query-gpu=uuid,pcie.link.gen.max,pcie.link.width.current").output;
  for (GpuStatus& gpu : gpus) {
    const auto found = Pattern(Pattern::escape(gpu.uuid) + R"(, (\d), (\d\d?)\b)").search(answer);
    if (!found) continue;
    gpu.pcie_generation = std::stoi(std::string((*found)[1]));
    gpu.pcie_lanes = std::stoi(std::string((*found)[2]));
  }
}

std::string cpu_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return {};
}

}  // namespace

MachineStatus query_machine(std::size_t own_processes) {
  MachineStatus status{.cpu = cpu_name()};
  const ProcessResult answer = ask_nvidia_smi(
      "--query-gpu=index,uuid,name,compute_cap,memory.total,clocks.sm,clocks.max.sm,clocks.mem,temperature.gpu,"
      "clocks_throttle_reasons.active,driver_version");
  status.has_nvidia_smi = answer.ending != ProcessResult::Ending::kNotStarted;
  if (!answer.succeeded()) {
    const std::string_view said = trim(answer.output);
    status.problem = said.empty() ? "nvidia-smi " + answer.describe() : std::string(said.substr(0, said.find('\n')));
    return status;
  }
  const std::string users = ask_nvidia_smi("--query-compute-apps=gpu_uuid").output;
  for (const std::string_view line : split(answer.output, '\n')) {
    std::vector<std::string> cells;
    for (const std::string_view cell : split(line, ',')) cells.emplace_back(trim(cell));
    if (cells.size() != 11) continue;
    GpuStatus gpu{.index = cells[0],
                  .uuid = cells[1],
                  .name = cells[2],
                  .compute_capability = cells[3],
                  .sm_clock_mhz = to_number(cells[5]),
                  .max_sm_clock_mhz = to_number(cells[6]),
                  .memory_clock_mhz = to_number(cells[7]),
                  .temperature_c = to_number(cells[8]),
                  .throttling = throttle_reasons(cells[9])};
    for (const std::string_view user : split(users, '\n')) gpu.processes += trim(user) == gpu.uuid ? 1 : 0;
    gpu.processes -= std::min(gpu.processes, own_processes);
    status.gpus.push_back(std::move(gpu));
    status.driver = cells[10];
  }
  status.gpus = keep_visible(std::move(status.gpus));
  add_links(status.gpus);
  const std::string versions = ask_nvidia_smi("--version").output;
  if (const auto match = Pattern(R"(CUDA Version\s*: (\d+\.\d+))").search(versions)) status.cuda = (*match)[1];
  return status;
}

Environment to_environment(const MachineStatus& status) {
  Environment environment{.driver = status.driver, .cuda = status.cuda, .cpu = status.cpu};
  if (status.gpus.empty()) return environment;
  const GpuStatus& gpu = status.gpus.front();
  environment.devices.push_back({.name = gpu.name,
                                 .compute_capability = gpu.compute_capability,
                                 .pcie_generation = gpu.pcie_generation,
                                 .pcie_lanes = gpu.pcie_lanes});
  const auto record = [&](const char* name, std::optional<double> value) {
    if (value) environment.provenance.others[name] = strf("{}", *value);
  };
  record("sm_clock_mhz", gpu.sm_clock_mhz);
  record("max_sm_clock_mhz", gpu.max_sm_clock_mhz);
  record("memory_clock_mhz", gpu.memory_clock_mhz);
  record("temperature_c", gpu.temperature_c);
  environment.provenance.throttling = gpu.throttling.empty() ? "none" : join(gpu.throttling, ", ");
  environment.provenance.other_gpu_processes = gpu.processes;
  return environment;
}

Notices timing_notices(const MachineStatus& status) {
  Notices notices;
  for (const GpuStatus& gpu : status.gpus) {
    if (!gpu.throttling.empty()) {
      notices.push_back({NoticeKind::kDisturbed, strf("GPU {} was throttled ({}), which slows kernels.", gpu.index,
                                                      join(gpu.throttling, ", "))});
    }
    if (gpu.processes > 0) {
      notices.push_back({NoticeKind::kDisturbed, strf("GPU {} was shared with {}, which disturbs timings taken on it.",
                                                      gpu.index, format_plural(gpu.processes, "other process"))});
    }
  }
  return notices;
}

}  // namespace hotwarp::nvidia
