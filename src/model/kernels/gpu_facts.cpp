#include "model/kernels/gpu_facts.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace hotwarp::inline model {

namespace {

enum class Market { kDataCentre, kGraphics, kIntegrated };

struct Family {
  std::string_view capability, chip;
  Market market;
  int pcie_generation;
  double dram_gb_per_s = 0;  // Of integrated chips, whose own attributes do not give it.
};

// tests/data/chip_metrics.tsv has what each chip's counters are called.
constexpr auto kFamilies = std::to_array<Family>({
    {"6.0", "", Market::kDataCentre, 3},
    {"6.2", "", Market::kIntegrated, 0, 60},
    {"7.0", "", Market::kDataCentre, 3},
    {"7.2", "", Market::kIntegrated, 0, 137},
    {"7.5", "tu104", Market::kGraphics, 3},
    {"8.0", "ga100", Market::kDataCentre, 4},
    {"8.6", "ga102", Market::kGraphics, 4},
    {"8.7", "ga10b", Market::kIntegrated, 0, 205},
    {"8.9", "ad102", Market::kGraphics, 4},
    {"9.0", "gh100", Market::kDataCentre, 5},
    {"10.0", "gb100", Market::kDataCentre, 5},
    {"10.1", "gb10b", Market::kIntegrated, 0, 273},  // Thor, before CUDA 13 renumbered it.
    {"10.3", "gb110", Market::kDataCentre, 5},
    {"11.0", "gb10b", Market::kIntegrated, 0, 273},
    {"12.0", "gb202", Market::kGraphics, 5},
    {"12.1", "gb20b", Market::kIntegrated, 0, 273},
});

constexpr Family kUnknownFamily{"", "", Market::kGraphics, 4};

// One that the table lacks is older than Volta, or newer than the table.
Family family_of(const std::string& capability, double generation) {
  const auto* found = std::ranges::find(kFamilies, capability, &Family::capability);
  if (found != kFamilies.end()) return *found;
  return generation == 0 ? kUnknownFamily : Family{"", "", Market::kGraphics, generation < 7 ? 3 : 5};
}

// From the CUDA Programming Guide's table of compute capabilities.
double shared_kib_per_sm(double generation) {
  if (generation >= 9 && generation < 12) return 228;
  if (generation == 8 || generation == 8.7) return 164;
  if (generation == 7.5) return 64;
  return generation > 8 ? 100 : 96;
}

// Sixteen lanes of PCIe 3, 4 and 5 carry 12, 25 and 53 bytes a nanosecond, and each generation about doubles that.
double pcie_bytes_per_ns(std::int64_t generation, std::int64_t lanes) {
  constexpr std::array kSixteenLanes{3.0, 6.0, 12.0, 25.0, 53.0, 106.0};
  return kSixteenLanes.at(std::clamp<std::int64_t>(generation, 1, kSixteenLanes.size()) - 1) *
         static_cast<double>(lanes) / 16;
}

Link link_of(const Device& device, const Family& family) {
  static const Pattern kBesideGrace(R"(\bG[HB]\d00\b)");  // NVLink-C2C, where copies reach 300 to 400 GB/s.
  if (kBesideGrace.found_in(device.name)) return {350, 150};
  if (device.pcie_generation > 0 && device.pcie_lanes > 0) {
    // A switch on the way, or the other socket's memory, can halve it.
    const double rate = pcie_bytes_per_ns(*device.pcie_generation, *device.pcie_lanes);
    return {rate, rate / 2, true};
  }
  // The slot may be a generation behind the GPU, and have half the lanes.
  return {pcie_bytes_per_ns(family.pcie_generation, 16), pcie_bytes_per_ns(family.pcie_generation - 1, 8)};
}

// Dense FLOPs of one SM in a cycle, from the CUDA Programming Guide and the data sheets.
struct Arithmetic {
  std::string_view capability;
  double fp64, fp32, half;                  // Of the ordinary pipes.
  double tensor_half = 0, tensor_fp64 = 0;  // Of the tensor cores.
  double tensor_clock = 1;                  // The share of the top clock at which the data sheets rate those.
};

constexpr auto kArithmetic = std::to_array<Arithmetic>({
    {"6.0", 64, 128, 256},
    {"6.1", 8, 256, 4},
    {"6.2", 8, 256, 512},
    {"7.0", 64, 128, 256, 1024},
    {"7.2", 4, 128, 256, 1024},
    {"7.5", 4, 128, 256, 1024},
    {"8.0", 64, 128, 512, 2048, 128},
    {"8.6", 4, 256, 256, 1024},
    {"8.7", 4, 256, 512, 2048},
    {"8.9", 4, 256, 256, 1024},
    {"9.0", 128, 256, 512, 4096, 256, 0.924},
    {"10.0", 128, 256, 256, 8192, 0, 0.945},
    {"10.1", 4, 256, 256, 8192},
    {"10.3", 4, 256, 256, 8192, 0, 0.945},
    {"11.0", 4, 256, 256, 8192},
    {"12.0", 4, 256, 256, 1024},
    {"12.1", 4, 256, 256, 1024},
});

// What a card's attributes do not show, and for PyTorch's traces, which lack them, its clock and its memory's speed.
struct Card {
  double ghz = 0, dram_gb_per_s = 0;
  double tensor_share = 1;  // Of its family's rate.
  bool lacks_fp64 = false;  // It has a token pipe, as graphics cards do.
};

// The first that fits is taken. GeForce cards, and some others, sum in FP32 at half the rate.
Card card_named(const std::string& name) {
  static const std::vector<std::pair<Pattern, Card>> kCards{
      {Pattern(R"(P100\b)"), {1.48, 732}},
      {Pattern("V100"), {1.53, 900}},
      {Pattern(R"(\bT4\b)"), {1.59, 320}},
      {Pattern(R"(\b(GTX 16\d0|MX[45]50|T[4-6]\d0|T1[02]00|T2000)\b)"), {0, 0, 0}},
      {Pattern("A[18]00.*40GB"), {1.41, 1555}},
      {Pattern(R"(\bA[18]00\b)"), {1.41, 2000}},
      {Pattern(R"(\bA30\b)"), {1.44, 933}},
      {Pattern(R"(\bA10G\b)"), {1.71, 600, 0.5}},
      {Pattern(R"(\bA10\b)"), {1.695, 600}},
      {Pattern(R"(\bA40\b)"), {1.74, 696}},
      {Pattern("RTX A6000"), {1.8, 768}},
      {Pattern(R"(\bL4\b)"), {2.04, 300}},
      {Pattern(R"(\bL40S\b)"), {2.52, 864}},
      {Pattern(R"(\bL[24]0\b)"), {2.5, 864, 0.5}},
      {Pattern("RTX 6000 Ada"), {2.505, 960}},
      {Pattern(R"(\bH20\b)"), {1.98, 4000, 0.25, true}},
      {Pattern("H100 PCIe"), {1.755, 2000}},
      {Pattern("H100 NVL"), {1.785, 3900, 0.937}},
      {Pattern("H200 NVL"), {1.785, 4800, 0.937}},
      {Pattern(R"(\bH800\b)"), {1.98, 3350, 1, true}},
      {Pattern("H100.*HBM3"), {1.98, 3350}},
      {Pattern(R"(\bH200)"), {1.98, 4800}},
      {Pattern(R"(\bG?H[12]00)"), {1.98}},
      {Pattern("B200"), {1.965, 8000}},
      {Pattern("RTX 3090$"), {1.695, 936, 0.5}},
      {Pattern("RTX 4090$"), {2.52, 1008, 0.5}},
      {Pattern("RTX 5090$"), {2.41, 1792, 0.5}},
      {Pattern("GeForce"), {0, 0, 0.5}}};
  Card card = first_match(kCards, replace_all(name, "_", " "), {});
  if (contains(name, "MIG")) card.dram_gb_per_s = 0;  // A slice has only its part.
  return card;
}

void add_peaks(const Device& device, const Card& card, double generation, GpuFacts& facts) {
  using enum MathType;
  const auto* rates = std::ranges::find(kArithmetic, device.compute_capability, &Arithmetic::capability);
  const double cycles = static_cast<double>(device.sm_count.value_or(0)) * device.clock_hz.value_or(1e9 * card.ghz);
  if (rates == kArithmetic.end() || cycles <= 0) return;
  facts.pipe_flop_per_s = {{kFp64, cycles * (card.lacks_fp64 ? 4 : rates->fp64)},
                           {kFp32, cycles * rates->fp32},
                           {kHalf, cycles * rates->half}};
  auto& peaks = facts.peak_flop_per_s = facts.pipe_flop_per_s;
  const double half = cycles * rates->tensor_half * rates->tensor_clock * card.tensor_share;
  if (half > 0) peaks[kHalf] = half;
  if (rates->tensor_fp64 > 0 && !card.lacks_fp64) peaks[kFp64] = cycles * rates->tensor_fp64;
  if (generation >= 8) peaks[kTf32] = half / 2;
  if (generation > 8.8) peaks[kFp8] = 2 * half;
  if (generation == 10) peaks[kFp4] = 4 * half;  // Its ratio differs among the other Blackwells.
}

}  // namespace

std::string_view to_string(MathType type) {
  return std::array{"fp64", "fp32", "tf32", "half", "fp8", "fp4", "unknown"}.at(static_cast<std::size_t>(type));
}

GpuFacts gpu_facts(const Device& device) {
  static const Pattern kAmd(R"(\b(AMD|Radeon|Instinct|MI\d{2,3}[AX]?|gfx\d+\w?)\b)");
  // Its "compute capability" is of another scale.
  if (kAmd.found_in(device.name)) return {.is_nvidia = false, .link = link_of(device, kUnknownFamily)};

  const double generation = std::strtod(device.compute_capability.c_str(), nullptr);
  const Family family = family_of(device.compute_capability, generation);
  const Card card = card_named(device.name);
  GpuFacts facts{.chip = family.chip,
                 .is_data_centre = family.market == Market::kDataCentre,
                 .dram_bytes_per_s = device.dram_bytes_per_s};
  if (!facts.dram_bytes_per_s && card.dram_gb_per_s > 0) facts.dram_bytes_per_s = 1e9 * card.dram_gb_per_s;
  add_peaks(device, card, generation, facts);
  if (generation > 0) {
    facts.has_tensor_cores = generation >= 7 && card.tensor_share > 0;
    facts.has_tf32 = generation >= 8;
    // Hopper's and Blackwell's full rate takes instructions of their own.
    facts.warp_mma_share = generation == 9 ? 0.62 : generation >= 10 && generation < 12 ? 0.27 : 1;
    facts.shared_bytes_per_sm = 1024 * shared_kib_per_sm(generation);
    facts.reserved_shared_bytes = generation >= 8 ? 1024 : 0;
    if (generation == 7.5 || generation == 8.6 || generation == 8.7) facts.blocks_per_sm = 16;
    if (generation == 8.9 || generation >= 11) facts.blocks_per_sm = 24;
  }

  if (family.market != Market::kIntegrated) {
    facts.link = link_of(device, family);
  } else {
    constexpr std::int64_t kMostSmsOfSmallModules = 8;  // Such as Orin NX and Nano, whose bus is half as wide.
    const bool is_small = device.sm_count && *device.sm_count <= kMostSmsOfSmallModules && family.chip == "ga10b";
    facts.dram_bytes_per_s = 1e9 * family.dram_gb_per_s / (is_small ? 2 : 1);
  }
  return facts;
}

GpuFacts gpu_facts(const Environment& environment) {
  return gpu_facts(environment.devices.empty() ? Device() : environment.devices.front());
}

std::optional<std::string> GpuFacts::own_name(std::string_view metric) const {
  if (!link && starts_with_any(metric, {"dram__", "gpu__dram_"})) return std::nullopt;
  if (chip != "gb202") return std::string(metric);
  return replace_all(replace_all(metric, "dram__bytes_read", "dram__bytes_op_read"), "dram__bytes_write",
                     "dram__bytes_op_write");
}

bool is_tensor_opcode(std::string_view opcode) {
  return opcode.starts_with("UTC") || opcode.substr(0, opcode.find('.')).ends_with("MMA");
}

// Registers are in four partitions, each with whole warps, and a thread gets them in eights.
double registers_allowed(double threads_per_block, double blocks, double registers_per_sm) {
  constexpr double kPartitions = 4, kMostRegisters = 255;
  const double warps_in_partition = std::ceil(blocks * std::ceil(threads_per_block / 32) / kPartitions);
  return std::min(kMostRegisters, 8 * std::floor(registers_per_sm / kPartitions / (32 * warps_in_partition) / 8));
}

}  // namespace hotwarp::inline model
