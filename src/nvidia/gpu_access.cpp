#include "nvidia/gpu_access.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/format.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"

namespace hotwarp::nvidia {
namespace {

namespace fs = std::filesystem;

bool is_there(const fs::path& path) { return access(path.c_str(), F_OK) == 0; }

// The rest of the first line that begins with `label`.
std::optional<std::string> value_in(const fs::path& path, std::string_view label) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(label)) return std::string(trim(line.substr(label.size())));
  }
  return std::nullopt;
}

bool has_nvidia_card(const fs::path& root) {
  std::error_code ignored;
  for (const auto& device : fs::directory_iterator(root / "sys/bus/pci/devices", ignored)) {
    const bool is_display_class = value_in(device.path() / "class", "0x03").has_value();
    if (is_display_class && value_in(device.path() / "vendor", "0x10de")) return true;
  }
  return false;
}

// The obstacle when nvidia-smi gives no answer.
std::optional<GpuObstacle> examine_system(const MachineStatus& status, const fs::path& root) {
  const std::string sandbox =
      "A sandbox or container is probably hiding it: run the command outside, or start the container with --gpus all.";
  const bool has_driver = is_there(root / "proc/driver/nvidia/version") || is_there(root / "sys/module/nvidia");
  const fs::path node = root / (is_there(root / "dev/dxg") ? "dev/dxg" : "dev/nvidiactl");  // WSL has the former.
  if (is_there(node)) {
    if (access(node.c_str(), R_OK | W_OK) != 0) {
      return GpuObstacle{strf("this user has no permission to open {}", node.string()),
                         "Join the group that owns it, or if this is a sandbox, run the command outside."};
    }
    if (!status.has_nvidia_smi) return std::nullopt;
    return GpuObstacle{strf("the NVIDIA driver does not respond: {}", status.problem),
                       "After a driver update, reboot. In a sandbox that blocks the device, run the command outside."};
  }
  if (has_driver) return GpuObstacle{"the NVIDIA driver is loaded, but /dev/nvidiactl is missing", sandbox};
  if (has_nvidia_card(root)) {
    return GpuObstacle{"this machine has an NVIDIA GPU, but no NVIDIA driver is loaded",
                       "Install the driver, or load it with `sudo modprobe nvidia`."};
  }
  return GpuObstacle{
      "no NVIDIA GPU was found on this machine's PCI bus, and no NVIDIA driver is loaded",
      "Capture on a machine with a GPU; `hotwarp analyze` reads the result anywhere. If this machine has one, "
      "a sandbox or virtual machine is hiding it: run the command outside."};
}

}  // namespace

std::optional<GpuObstacle> find_gpu_obstacle(const MachineStatus& status, const std::string& root) {
  const auto visible = environment_variable("CUDA_VISIBLE_DEVICES");
  const bool is_listed = status.problem.empty();
  if (visible && (trim(*visible).empty() || (is_listed && status.gpus.empty()))) {
    return GpuObstacle{
        strf("CUDA_VISIBLE_DEVICES is {}, which hides every GPU", visible->empty() ? "empty" : shell_word(*visible)),
        "Unset it, or set it to a GPU's number. If a sandbox or a scheduler set it, request a GPU there."};
  }
  return is_listed ? std::nullopt : examine_system(status, root);
}

std::optional<bool> may_read_counters(const std::string& root) {
  const auto admin_only = value_in(fs::path(root) / "proc/driver/nvidia/params", "RmProfilingAdminOnly:");
  if (!admin_only) return std::nullopt;
  constexpr std::uint64_t kSysAdmin = std::uint64_t{1} << 21U, kPerfmon = std::uint64_t{1} << 38U;
  const std::string capabilities = value_in(fs::path(root) / "proc/self/status", "CapEff:").value_or("0");
  return admin_only == "0" || (std::strtoull(capabilities.c_str(), nullptr, 16) & (kSysAdmin | kPerfmon)) != 0;
}

}  // namespace hotwarp::nvidia
