#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/provenance.hpp"

namespace hotwarp::inline model {

struct Device {
  std::uint32_t id = 0;  // CUDA's device number.
  std::string name = {};
  std::string compute_capability = {};  // "9.0"
  std::optional<std::int64_t> sm_count = {};
  std::optional<std::int64_t> max_threads_per_sm = {};
  std::optional<std::int64_t> memory_bytes = {};
  std::optional<std::int64_t> l2_bytes = {};
  std::optional<double> dram_bytes_per_s = {};
  std::optional<double> clock_hz = {};
  std::optional<std::int64_t> pcie_generation = {}, pcie_lanes = {};  // The best that both the card and its slot allow.
};

// Python packages whose version is kept among the tools, since another one may launch other kernels.
constexpr auto kFrameworks =
    std::to_array<std::string_view>({"torch", "triton", "jax", "jaxlib", "transformers", "diffusers", "lightning",
                                     "pytorch_lightning", "vllm", "sglang", "flash_attn", "cupy", "numba"});

// Where and how a capture was made, as far as its files tell. What they do not tell stays empty.
struct Environment {
  std::vector<Device> devices;  // Those that the program used.
  std::string driver;           // "580.65.06"
  std::string cuda;             // The CUDA version that the driver supports: "13.0"
  std::string cpu;
  std::vector<std::string> program;           // The profiled command, word by word.
  std::vector<std::string> capture_commands;  // As they would be typed.
  std::map<std::string, std::string> tools;   // Name to version.
  Provenance provenance;

  std::string gpu() const { return devices.empty() ? "" : devices.front().name; }

  // Fills in what is still unknown from another file of the same run.
  void absorb(const Environment& other);
};

}  // namespace hotwarp::inline model
