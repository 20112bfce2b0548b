#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <utility>

#include "import/cubin/source_path.hpp"
#include "import/ncu/session.hpp"

namespace hotwarp {
namespace {

TEST(SourcePath, FindsAFileHoweverItIsSpelled) {
  StringPool stored;
  for (const char* path : {"/src/app/./k.cu", "/src/app/a/util.h", "/src/app/b/util.h", "c:\\Work\\K.cu", "gen/x.cu"}) {
    stored.intern(import::cubin::normal_path(path));
  }
  const auto find = [&](const char* path) { return import::cubin::find_same_file(stored, path); };
  for (const char* path : {"/src/app/k.cu", "/src//app/k.cu", "/src/app/build/../k.cu", "./app/k.cu", "../app/k.cu"}) {
    EXPECT_EQ(find(path), 0U) << path;
  }
  EXPECT_EQ(find("b/util.h"), 2U);
  EXPECT_EQ(find("C:\\work\\.\\sub/../k.cu"), 3U);
  EXPECT_EQ(find("/build/gen/x.cu"), 4U);
  for (const char* path : {"util.h", "/app/k.cu", "pp/k.cu", "/src/app/K.cu"}) EXPECT_FALSE(find(path)) << path;
}

using Link = std::pair<std::optional<std::int64_t>, std::optional<std::int64_t>>;

Link pcie_link(double card_generation, double card_rate, double card_lanes, double slot_rate, double slot_lanes) {
  ProfiledLaunch launch{.text_metrics = {{"device__attribute_display_name", "GPU"}}};
  const std::string prefix = "device__attribute_gpu_pci_ext_";
  launch.metrics.set(prefix + "gpu_gen", card_generation - 1);
  launch.metrics.set(prefix + "gpu_link_rate", card_rate);
  launch.metrics.set(prefix + "gpu_link_width", card_lanes);
  launch.metrics.set(prefix + "downstream_link_rate", slot_rate);
  launch.metrics.set(prefix + "downstream_link_width", slot_lanes);
  Environment environment;
  import::ncu::read_device(launch, environment);
  return {environment.devices.at(0).pcie_generation, environment.devices.at(0).pcie_lanes};
}

TEST(PcieLink, IsTheLesserOfCardAndSlot) {
  EXPECT_EQ(pcie_link(5, 32000, 16, 32000, 16), Link(5, 16));
  EXPECT_EQ(pcie_link(4, 16000, 8, 8000, 16), Link(3, 8));
  EXPECT_EQ(pcie_link(3, 8000, 16, 16000, 4), Link(3, 4));
}

TEST(PcieLink, StaysUnknownWhereTheAttributesMislead) {
  EXPECT_EQ(pcie_link(4, 16000, 16, 0, 0), Link());                     // A virtual machine.
  EXPECT_EQ(pcie_link(5, 32000, 1, 16000, 2), Link());                  // Grace Hopper.
  EXPECT_EQ(pcie_link(3, 5000, 16, 5000, 16), Link(std::nullopt, 16));  // A link that may be idling.
}

}  // namespace
}  // namespace hotwarp
