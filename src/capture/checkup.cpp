#include "capture/checkup.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "base/format.hpp"
#include "base/text.hpp"
#include "capture/access_pass.hpp"
#include "capture/counter_pass.hpp"
#include "capture/tracer/embedded_tracer.hpp"
#include "experiment/private_view.hpp"
#include "inject/tracer/cupti/cupti_choice.hpp"
#include "inject/tracer/orders.hpp"
#include "nvidia/gpu_access.hpp"
#include "nvidia/nvidia_tools.hpp"

namespace hotwarp::capture {
namespace {

using Status = Check::Status;

Check check_gpu(const nvidia::MachineStatus& machine) {
  if (const auto obstacle = nvidia::find_gpu_obstacle(machine))
    return {"gpu", Status::kMissing, obstacle->cause, obstacle->remedy};
  if (machine.gpus.empty())
    return {"gpu", Status::kOk, "its device nodes exist, but nvidia-smi is not available to name it"};
  std::vector<std::string> names;
  names.reserve(machine.gpus.size());
  for (const nvidia::GpuStatus& gpu : machine.gpus) names.push_back(gpu.name);
  return {
      "gpu", Status::kOk,
      strf("{}; driver {}{}", join(names, ", "), machine.driver, machine.cuda.empty() ? "" : ", CUDA " + machine.cuda)};
}

Check check_gpu_state(const nvidia::MachineStatus& machine) {
  if (machine.gpus.empty()) return {"gpu_state", Status::kUnknown, "nvidia-smi shows no GPU"};
  const Notices notices = nvidia::timing_notices(machine);
  if (notices.empty()) return {"gpu_state", Status::kOk, "not throttled, and no other process is on it"};
  return {"gpu_state", Status::kWarning, join(texts_of(notices), " "),
          "Measure on a GPU that is cool and otherwise idle."};
}

// The major version of CUDA that the driver is for, or 0. An older nvidia-smi tells only the driver's own number.
int driver_cuda(const nvidia::MachineStatus& machine) {
  if (!machine.cuda.empty()) return std::atoi(machine.cuda.c_str());
  const int driver = std::atoi(machine.driver.c_str());
  return driver >= 580 ? 13 : driver >= 525 ? 12 : driver > 0 ? 11 : 0;
}

Check check_tracer(const nvidia::MachineStatus& machine) {
  if (embedded_tracer().empty()) {
    return {"tracer", Status::kMissing, "this hotwarp was built without it",
            "Build hotwarp again with CUDA_HOME set to a CUDA toolkit, or use Nsight Systems."};
  }
  // In the order in which the tracer tries them.
  std::vector<std::string> libraries = nvidia::find_cupti_libraries();
  const std::string chosen = environment_variable(trace::kChosenCuptiVariable).value_or("");
  if (!chosen.empty()) libraries.insert(libraries.begin(), chosen);
  const int cuda = driver_cuda(machine);
  const auto fault = [&](const std::string& library) -> std::string {
    std::error_code ignored;
    if (contains(library, "/") && !std::filesystem::is_regular_file(library, ignored))
      return library + " is not a file";
    return trace::cupti_suits(library, cuda) ? "" : strf("{} is too new for this CUDA {} driver", library, cuda);
  };
  const auto usable = std::find_if(libraries.begin(), libraries.end(), [&](auto& one) { return fault(one).empty(); });
  if (usable == libraries.end()) {
    return {"tracer", Status::kMissing,
            strf("built in, but {}; PyTorch programs bring their own CUPTI",
                 libraries.empty() ? "no CUPTI library was found" : fault(libraries.front())),
            trace::cupti_remedy(cuda)};
  }
  if (chosen.empty() || *usable == chosen) return {"tracer", Status::kOk, "built in, with " + *usable};
  return {"tracer", Status::kWarning, strf("built in, with {}, since {}", *usable, fault(chosen)),
          "Unset HOTWARP_CUPTI."};
}

Check check_tool(const std::string& name, std::optional<std::string> (*find)(), const std::string& remedy) {
  try {
    const auto path = find();
    if (!path) return {name, Status::kMissing, "not found", remedy};
    const std::string version = nvidia::tool_version(*path);
    if (version.empty()) return {name, Status::kMissing, strf("{} does not report its version", *path), remedy};
    return {name, Status::kOk, strf("{} at {}", version, *path)};
  } catch (const Error& error) {
    return {name, Status::kMissing, error.what(), error.remedy()};
  }
}

Check check_probe() {
  if (const std::optional<nvidia::PatchingKit> kit = nvidia::find_patching_kit())
    return {"access_pass", Status::kOk, strf("{}, with the Sanitizer API in {}", kit->nvcc, kit->libraries)};
  return {"access_pass", Status::kMissing, "nvcc with the Compute Sanitizer API was not found", kPatchingRemedy};
}

Check check_private_view() {
  const auto& [best, obstacle] = experiment::offered_isolation();
  if (best == experiment::Isolation::kOverlay)
    return {"private_view", Status::kOk, "further runs and trial builds write to an overlay, which is thrown away"};
  const std::string remedy =
      "Allow user namespaces, in Docker with --security-opt seccomp=unconfined --security-opt apparmor=unconfined. Or "
      "add --in-place for a program that is safe to repeat.";
  if (best == experiment::Isolation::kCopy) {
    return {"private_view", Status::kWarning,
            strf("further runs work in a copy of their folder, and `try --build` needs --in-place, since {}", obstacle),
            remedy};
  }
  return {"private_view", Status::kMissing,
          strf("without --in-place, `profile` runs a program only once and `try` refuses, since {}", obstacle), remedy};
}

Check check_permission() {
  const std::string name = "counter_permission";
  const std::optional<bool> allowed = nvidia::may_read_counters();
  if (!allowed) return {name, Status::kUnknown, "no driver was found that reports who may read counters"};
  if (*allowed) return {name, Status::kOk, "this user may read counters"};
  return {name, Status::kMissing, "only administrators may read counters (ERR_NVGPUCTRPERM)", kPermissionRemedy};
}

}  // namespace

Checkup check_machine() {
  const nvidia::MachineStatus machine = nvidia::query_machine();
  const Check gpu = check_gpu(machine), tracer = check_tracer(machine), permission = check_permission();
  const Check ncu = check_tool("ncu", nvidia::find_ncu, "Install Nsight Compute, or point NCU_PATH at its ncu.");
  const Check nsys =
      check_tool("nsys", nvidia::find_nsys,
                 "Only for --tracer nsys and .nsys-rep files: install Nsight Systems, or set NSYS_PATH.");
  const Check sanitizer = check_tool("sanitizer", nvidia::find_sanitizer,
                                     "Only for --sanitize: install the CUDA toolkit, or set CUDA_HOME.");
  const auto has = [](const Check& check) { return check.status != Status::kMissing; };
  return {
      {gpu, check_gpu_state(machine), tracer, ncu, permission, nsys, sanitizer, check_probe(), check_private_view()},
      has(gpu) && (has(tracer) || has(nsys)),
      has(gpu) && has(ncu) && has(permission)};
}

std::string_view to_string(Check::Status status) {
  constexpr std::array<std::string_view, 4> kNames{"ok", "warning", "missing", "unknown"};
  return kNames.at(static_cast<std::size_t>(status));
}

static void write_fields(JsonWriter& json, const Check& check) {
  json.field("name", check.name).field("status", to_string(check.status)).field("detail", check.detail);
  json.text_or_null("remedy", check.remedy);
}

void write_fields(JsonWriter& json, const Checkup& checkup) {
  json.field("schema", "hotwarp.doctor/1").field("can_trace", checkup.can_trace);
  json.field("can_collect_counters", checkup.can_collect_counters).field("checks", checkup.checks);
}

}  // namespace hotwarp::capture
