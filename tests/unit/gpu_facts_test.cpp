#include "model/kernels/gpu_facts.hpp"

#include <gtest/gtest.h>

#include <set>

#include "base/system/files.hpp"
#include "base/text.hpp"
#include "diagnose/kernel/study/study.hpp"

namespace hotwarp {
namespace {

std::set<std::string> counters_of(std::string_view chip) {
  const std::string table = read_file(TEST_DATA "/chip_metrics.tsv");
  for (const std::string_view line : split(table, '\n')) {
    if (const auto cells = split(line, '\t'); cells.front() == chip) return {cells.begin() + 1, cells.end()};
  }
  return {};
}

TEST(GpuFacts, NameEveryCounterAsEachChipDoes) {
  for (const char* capability : {"7.5", "8.0", "8.6", "8.7", "8.9", "9.0", "10.0", "10.3", "11.0", "12.0", "12.1"}) {
    const GpuFacts gpu = gpu_facts(Device{.compute_capability = capability});
    const std::set<std::string> there = counters_of(gpu.chip);
    EXPECT_EQ(gpu.link.has_value(), there.contains("gpu__dram_throughput")) << capability;
    for (const Counter& counter : diagnose::counters_to_collect()) {
      const auto name = counter.section == Counter::kByName ? gpu.own_name(counter) : std::nullopt;
      EXPECT_TRUE(!name || there.contains(name->substr(0, name->find('.')))) << counter.name << " on " << gpu.chip;
    }
  }
}

TEST(GpuFacts, TellCardsOfOneCapabilityApart) {
  const auto facts = [](const char* name, const char* capability) { return gpu_facts(Device{0, name, capability}); };
  for (const char* name : {"NVIDIA GeForce GTX 1650 SUPER", "GeForce_GTX_1660_Ti", "Quadro T2000", "NVIDIA T600"})
    EXPECT_EQ(facts(name, "7.5").has_tensor_cores, false) << name;
  for (const char* name : {"Tesla T4", "NVIDIA GeForce RTX 2060"}) EXPECT_EQ(facts(name, "7.5").has_tensor_cores, true);
  EXPECT_TRUE(facts("NVIDIA B300 SXM6 AC", "10.3").is_data_centre);
  EXPECT_FALSE(facts("NVIDIA GeForce RTX 5090", "12.0").is_data_centre);
  EXPECT_GT(facts("NVIDIA GH200 480GB", "9.0").link->least_bytes_per_ns,
            facts("NVIDIA H200", "9.0").link->bytes_per_ns);
  EXPECT_FALSE(facts("AMD Instinct MI300X", "9.4").has_tf32.has_value());
}

TEST(GpuFacts, KnowHowManyBlocksAnSmHolds) {
  for (const auto& [capability, blocks] : {std::pair("7.5", 16), {"8.0", 32}, {"8.6", 16}, {"8.9", 24}, {"12.0", 24}}) {
    const GpuFacts gpu = gpu_facts(Device{.compute_capability = capability});
    EXPECT_EQ(gpu.blocks_per_sm, blocks) << capability;
    EXPECT_EQ(gpu.reserved_shared_bytes > 0, capability[0] != '7') << capability;
  }
}

TEST(GpuFacts, TakeTheLinkFromTheMachineOrElseAllowForANarrowSlot) {
  constexpr double kRtx4060TiBytesPerNs = 13;  // It has eight lanes.
  const Link guessed = *gpu_facts(Device{.compute_capability = "8.9"}).link;
  EXPECT_FALSE(guessed.is_known);
  EXPECT_LT(guessed.least_bytes_per_ns, kRtx4060TiBytesPerNs);
  const Link known = *gpu_facts(Device{.compute_capability = "8.9", .pcie_generation = 4, .pcie_lanes = 8}).link;
  EXPECT_NEAR(known.bytes_per_ns, kRtx4060TiBytesPerNs, 1);
}

TEST(GpuFacts, GiveTheDataSheetsPeaksFromANameAndTheSms) {
  struct Sheet {
    const char *name, *capability;
    std::int64_t sms;
    double fp64_pipe, fp32, half;  // TFLOP/s
  };
  for (const Sheet& sheet : {Sheet{"Tesla T4", "7.5", 40, 0.254, 8.1, 65},
                             {"NVIDIA A100-PCIE-40GB", "8.0", 108, 9.7, 19.5, 312},
                             {"NVIDIA A10", "8.6", 72, 0.488, 31.2, 125},
                             {"NVIDIA L4", "8.9", 58, 0.473, 30.3, 121},
                             {"NVIDIA L20", "8.9", 92, 0.93, 59.8, 119.5},
                             {"NVIDIA L40", "8.9", 142, 1.41, 90.5, 181},
                             {"NVIDIA L40S", "8.9", 142, 1.43, 91.6, 362},
                             {"NVIDIA GeForce RTX 4090", "8.9", 128, 1.29, 82.6, 165},
                             {"NVIDIA H100 80GB HBM3", "9.0", 132, 34, 67, 989},
                             {"NVIDIA H100 NVL", "9.0", 132, 30, 60, 835}}) {
    const GpuFacts gpu = gpu_facts(Device{0, sheet.name, sheet.capability, sheet.sms});
    EXPECT_NEAR(gpu.pipe_flop_per_s.at(MathType::kFp64) / 1e12 / sheet.fp64_pipe, 1, 0.02) << sheet.name;
    EXPECT_NEAR(gpu.peak_flop_per_s.at(MathType::kFp32) / 1e12 / sheet.fp32, 1, 0.02) << sheet.name;
    EXPECT_NEAR(gpu.peak_flop_per_s.at(MathType::kHalf) / 1e12 / sheet.half, 1, 0.02) << sheet.name;
  }
}

TEST(GpuFacts, DeriveThePeaksOfAnyCardFromItsClock) {
  Device card{0, "NVIDIA GeForce GTX 1660", "7.5", 22};
  EXPECT_TRUE(gpu_facts(card).peak_flop_per_s.empty());
  card.clock_hz = 1.785e9;
  EXPECT_NEAR(gpu_facts(card).peak_flop_per_s.at(MathType::kHalf), 10.05e12, 1e10);  // It has no tensor cores.
}

TEST(GpuFacts, DoNotTakeAP1000ForAP100) {
  EXPECT_EQ(gpu_facts(Device{0, "Tesla P100-PCIE-16GB", "6.0", 56}).dram_bytes_per_s, 732e9);
  EXPECT_FALSE(gpu_facts(Device{0, "Quadro P1000", "6.1", 5}).dram_bytes_per_s);
}

TEST(GpuFacts, AllowTheRegistersThatPtxasDoes) {
  EXPECT_EQ(registers_allowed(64, 9, 65536), 96);
  EXPECT_EQ(registers_allowed(96, 3, 65536), 168);
  EXPECT_EQ(registers_allowed(192, 3, 65536), 96);
  EXPECT_EQ(registers_allowed(256, 4, 65536), 64);
  EXPECT_EQ(registers_allowed(32, 1, 65536), 255);
}

TEST(GpuFacts, KnowEveryTensorOpcode) {
  for (const char* opcode : {"HMMA.16816.F32", "IMMA", "QMMA", "DMMA.884", "HGMMA", "QGMMA", "IGMMA", "UTCHMMA"})
    EXPECT_TRUE(is_tensor_opcode(opcode)) << opcode;
  EXPECT_FALSE(is_tensor_opcode("HFMA2.MMA"));
}

}  // namespace
}  // namespace hotwarp
