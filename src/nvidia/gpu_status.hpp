// The state of the machine, with nvidia-smi as the source for its GPUs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/environment.hpp"
#include "model/notice.hpp"

namespace hotwarp::nvidia {

struct GpuStatus {
  std::string index, uuid, name, compute_capability;
  std::optional<double> sm_clock_mhz, max_sm_clock_mhz, memory_clock_mhz, temperature_c;
  std::vector<std::string> throttling;  // "power cap", "thermal slowdown", ...
  std::size_t processes = 0;            // Those that hold a compute context on it.
  std::optional<std::int64_t> pcie_generation = {}, pcie_lanes = {};
};

struct MachineStatus {
  std::string driver, cuda, cpu;
  std::vector<GpuStatus> gpus;  // Those that CUDA_VISIBLE_DEVICES leaves, in its order.
  std::string problem;          // Why nvidia-smi gave no answer, if it did not.
  bool has_nvidia_smi = false;
};

// Never throws. `own_processes` of those on each GPU are ours, and are not counted.
MachineStatus query_machine(std::size_t own_processes = 0);

// Its provenance has the first GPU's clocks, temperature, throttling and other processes.
Environment to_environment(const MachineStatus& status);

// What would spoil a timing: throttling, and other processes on a GPU.
Notices timing_notices(const MachineStatus& status);

}  // namespace hotwarp::nvidia
