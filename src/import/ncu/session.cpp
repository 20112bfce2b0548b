#include "import/ncu/session.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"

namespace hotwarp::import::ncu {
namespace {

enum SessionField { kTarget = 4, kVersions = 8, kExecutable = 9, kSettings = 10, kCommandLine = 11 };
enum SettingsField { kClockControl = 8, kReplayMode = 11 };

std::vector<std::string> read_program(Message executable) {
  if (executable.text(1).empty()) return {};
  std::vector<std::string> words{std::string(executable.text(1))};
  for (const std::string_view word : split(executable.text(3), ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

void read_settings(Message settings, std::string_view command_line, Environment& environment) {
  const auto note = [&](std::string Provenance::*fact, std::string_view value) {
    if ((environment.provenance.*fact).empty()) environment.provenance.*fact = to_lower(value);
  };
  const auto flag = [&](std::string_view name) {
    const auto found = Pattern(strf(R"( --{}[ =](\S+))", name)).search(command_line);
    return found ? (*found)[1] : std::string_view();
  };
  note(&Provenance::clock_control, settings.text(kClockControl));
  note(&Provenance::replay_mode, settings.text(kReplayMode));
  if (command_line.empty()) return;
  note(&Provenance::clock_control, flag("clock-control"));
  note(&Provenance::cache_control, flag("cache-control").empty() ? "all" : flag("cache-control"));
  note(&Provenance::metric_set, flag("set"));
}

// Generations count from 0 in these attributes, and rates are in MT/s.
void read_pcie_link(const Metrics& metrics, Device& device) {
  constexpr std::array kRates{2500.0, 5000.0, 8000.0, 16000.0, 32000.0, 64000.0};
  constexpr double kFewestLanes = 4, kMostLanes = 32;
  const auto link = [&](const char* key) {
    return metrics.get(strf("device__attribute_gpu_pci_ext_{}", key)).value_or(0);
  };
  const auto generation = [&](double rate) {
    return std::find(kRates.begin(), kRates.end(), rate) - kRates.begin() + 1;
  };
  const double card_rate = link("gpu_link_rate"), slot_rate = link("downstream_link_rate");
  const double card_lanes = link("gpu_link_width"), slot_lanes = link("downstream_link_width");
  // A virtual machine hides the slot, and a Grace module's one lane is not what carries its data.
  if (slot_rate <= 0 || slot_lanes < 1 || card_lanes < kFewestLanes || card_lanes > kMostLanes) return;
  device.pcie_lanes = std::llround(std::min(card_lanes, slot_lanes));
  // A card that reports less than its own generation may have slowed the link to save power.
  const auto slower = generation(std::min(card_rate, slot_rate));
  if (static_cast<double>(generation(card_rate)) == link("gpu_gen") + 1 && slower <= std::ssize(kRates)) {
    device.pcie_generation = slower;
  }
}

}  // namespace

void read_session(Message session, Environment& environment) {
  Environment fragment{.cpu = std::string(trim(session.child(kTarget).text(3))),
                       .program = read_program(session.child(kExecutable))};
  for (const Message version : session.children(kVersions)) {
    const std::string_view provider = version.text(1), number = version.text(2);
    if (contains(provider, "Driver")) {
      fragment.driver = number;
    } else if (contains(provider, "CUDA")) {
      fragment.cuda = number;
    } else if (contains(provider, "Nsight Compute")) {
      fragment.tools["ncu"] = number.substr(0, number.find(' '));
    }
  }
  const std::string_view command_line = trim(session.text(kCommandLine));
  if (!command_line.empty()) fragment.capture_commands.emplace_back(command_line);
  read_settings(session.child(kSettings), command_line, fragment);
  environment.absorb(fragment);
}

void read_device(const ProfiledLaunch& launch, Environment& environment) {
  const auto name = launch.text_metrics.find("device__attribute_display_name");
  if (name == launch.text_metrics.end()) return;
  const auto attribute = [&](std::string_view key) -> std::optional<std::int64_t> {
    const auto value = launch.metrics.get(strf("device__attribute_{}", key));
    return value ? std::optional<std::int64_t>(std::llround(*value)) : std::nullopt;
  };
  Device device{.id = static_cast<std::uint32_t>(attribute("device_index").value_or(0)),
                .name = name->second,
                .sm_count = attribute("multiprocessor_count"),
                .max_threads_per_sm = attribute("max_threads_per_multiprocessor"),
                .memory_bytes = attribute("total_memory"),
                .l2_bytes = attribute("l2_cache_size")};
  if (const auto major = attribute("compute_capability_major")) {
    device.compute_capability = strf("{}.{}", *major, attribute("compute_capability_minor").value_or(0));
  }
  if (const auto khz = attribute("clock_rate")) device.clock_hz = 1e3 * static_cast<double>(*khz);
  const auto memory_khz = attribute("memory_clock_rate"), bus_bits = attribute("global_memory_bus_width");
  if (memory_khz && bus_bits) {  // Data moves on both edges of the clock.
    device.dram_bytes_per_s = 2e3 * static_cast<double>(*memory_khz) * static_cast<double>(*bus_bits) / 8;
  }
  read_pcie_link(launch.metrics, device);
  environment.absorb({.devices = {device}});
}

}  // namespace hotwarp::import::ncu
