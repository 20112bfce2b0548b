#include "capture/access_pass.hpp"

#include <algorithm>
#include <filesystem>

#include "base/format.hpp"
#include "base/system/console.hpp"
#include "base/text.hpp"
#include "capture/probe_recording.hpp"
#include "capture/probe_sources.hpp"
#include "capture/timeline/pass.hpp"
#include "inject/accesses/recording.hpp"
#include "model/kernels/kernel_name.hpp"
#include "nvidia/nvidia_tools.hpp"
#include "store/access_file.hpp"

namespace hotwarp::capture {
namespace {

// Only nvcc can make a patch, and NVIDIA's library takes one from its own toolkit. Throws Error with the reason.
void build_probe(const std::string& folder, const std::vector<Device>& devices) {
  if (devices.empty()) throw Error("the trace names no GPU", "");
  const std::optional<nvidia::PatchingKit> kit = nvidia::find_patching_kit();
  if (!kit) throw Error("it needs nvcc and the Compute Sanitizer API", kPatchingRemedy);
  write_probe_sources(folder);
  const std::vector<std::vector<std::string>> commands{
      {kit->nvcc, "-std=c++17", "--cubin", "--compile-as-tools-patch",
       "-arch=sm_" + replace_all(devices.front().compute_capability, ".", ""), "patch.cu", "-o", probe::kPatchFile},
      {kit->nvcc, "-std=c++17", "-O1", "-shared", "-cudart", "none", "-Xcompiler", "-fPIC", "-Iinclude", "probe.cpp",
       "-Llib", "-lsanitizer-public", "-Xlinker", "@linking", "-o", "probe.so"}};
  // nvcc passes its arguments through a shell, so paths go by links and a file.
  write_file_atomically(folder + "/linking", "-rpath=$ORIGIN/lib\n");
  std::filesystem::create_directory_symlink(kit->headers, folder + "/include");
  std::filesystem::create_directory_symlink(kit->libraries, folder + "/lib");
  for (const std::vector<std::string>& command : commands) {
    const ProcessResult result = run_process({.command = command, .working_folder = folder, .timeout_s = 120});
    if (!result.succeeded())
      throw Error(strf("{} {} while compiling the instrumentation{}", kit->nvcc, result.describe(), last_words(result)),
                  "");
  }
}

std::string wanted_line(const KernelLaunch& kernel, std::uint64_t number) {
  const auto [grid, block] = kernel.shape.value_or(LaunchShape());
  return strf("{} {} {} {} {} {} {} {}", number, grid.x, grid.y, grid.z, block.x, block.y, block.z,
              kernel.mangled_name);
}

std::string probe_file(const Pass& pass, std::size_t index) { return strf("{}/launch-{}", pass.folder(), index); }

// Each launch takes at most four seconds, and the Sanitizer API slows a program on the way there.
constexpr Allowance kAccessAllowance{40, 10};

}  // namespace

AccessPass::AccessPass(Session& session, const TracedRun& first_run)
    : session_(session),
      first_run_(first_run),
      build_(session.path(".")),
      is_built_(std::async(std::launch::async, build_probe, build_.path(), first_run.profile.environment.devices)) {}

void AccessPass::inject(const Pass& pass, const std::string& wanted, ProcessSpec& spec) const {
  write_file_atomically(strf("{}/{}", pass.folder(), probe::kWantedFile), wanted);
  write_file_atomically(strf("{}/{}", pass.folder(), probe::kPatchFile),
                        read_file(strf("{}/{}", build_.path(), probe::kPatchFile)));
  spec.environment[probe::kFolderVariable] = pass.folder();
  spec.environment["CUDA_INJECTION64_PATH"] = build_.path() + "/probe.so";
}

AccessedLaunch* AccessPass::read(const Pass& pass, std::size_t index, const ChosenLaunch& chosen) {
  const std::string path = probe_file(pass, index), name = short_name(kernel_name(chosen.kernel));
  if (!std::filesystem::exists(path)) {
    if (chosen.is_follower || pass.is_over()) return nullptr;
    const std::string reason =
        std::filesystem::exists(path + ".failed")
            ? read_file(path + ".failed")
            : "it did not see that launch, which happens inside a CUDA graph, after it had to stop an earlier kernel, "
              "or if the program failed (see accesses.log)";
    missed_[reason].push_back(name);
    return nullptr;
  }
  AccessedLaunch& launch = found_.emplace_back(AccessedLaunch{chosen.kernel, chosen.duration_ns});
  read_recording(read_file(path), launch);
  if (!launch.has_all_sectors && !chosen.is_follower) partly_seen_.push_back(name);
  return &launch;
}

// One notice for each reason, since many would push the findings off the screen.
void AccessPass::warn_of_gaps() {
  for (const auto& [reason, names] : missed_) {
    session_.warn(NoticeKind::kMissingData,
                  strf("The access pass recorded nothing for {}: {}.", join(names, ", "), reason));
  }
  if (partly_seen_.empty()) return;
  session_.warn(NoticeKind::kMissingData,
                strf("The access pass saw only part of {} within its limits of 2 s and 8 GB, so the memory footprint "
                     "is unknown.",
                     join(partly_seen_, ", ")));
}

// The probe ends the player with a kernel that it had to stop, so another takes up the rest.
void AccessPass::replay(const std::vector<PlayedLaunch>& launches) {
  Pass pass(session_, "the access pass", kAccessAllowance, first_run_.result);
  std::string wanted;
  for (const PlayedLaunch& one : launches) {
    wanted += wanted_line(one.kernel, 1);
    for (const recording::Region& region : one.launch.regions)
      wanted += region.variable.empty() ? strf(" {}:{}", region.address, region.bytes) : "";
    wanted += '\n';
  }
  const auto is_done = [&](std::size_t at) {
    return std::filesystem::exists(probe_file(pass, at)) || std::filesystem::exists(probe_file(pass, at) + ".failed");
  };
  for (std::size_t next = 0; next < launches.size() && !pass.is_over();) {
    ProcessSpec spec = player_under({}, std::span(launches).subspan(next), pass.folder());
    inject(pass, wanted, spec);
    pass.replay("accesses",
                strf("Recording the memory accesses of {}", format_plural(launches.size() - next, "recorded launch")),
                spec);
    if (!is_done(next))
      write_file_atomically(probe_file(pass, next) + ".failed", "its replay failed (see accesses.log)");
    while (next < launches.size() && is_done(next)) ++next;
  }
  std::set<std::string> seen;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    const PlayedLaunch& one = launches[i];
    AccessedLaunch* launch = read(pass, i, {one.kernel, 1, 0, one.duration_ns, !seen.insert(one.launch.symbol).second});
    if (launch != nullptr) launch->process = static_cast<std::int64_t>(one.launch.process);
  }
}

void AccessPass::run_program(const std::vector<ChosenLaunch>& launches) {
  Pass pass(session_, "the access pass", kAccessAllowance, first_run_.result);
  std::string wanted;
  for (const ChosenLaunch& one : launches) wanted += wanted_line(one.kernel, one.number) + '\n';
  ProcessSpec spec = session_.program_under({});
  inject(pass, wanted, spec);
  if (must_finish(session_, first_run_)) spec.environment[probe::kToEndVariable] = "1";
  pass.run("accesses", strf("Recording the memory accesses of {}", format_plural(launches.size(), "launch")), spec);
  for (std::size_t i = 0; i < launches.size(); ++i) read(pass, i, launches[i]);
}

void AccessPass::collect(const std::vector<PlayedLaunch>& replayed, const std::vector<ChosenLaunch>& others) try {
  show_progress("Compiling the instrumentation for the access pass");
  is_built_.get();
  if (!replayed.empty()) replay(replayed);
  if (!others.empty() && !session_.was_cut_short()) run_program(others);
  warn_of_gaps();
  if (found_.empty()) return;
  // Process ids become numbers from 0, in the order in which they are met.
  std::map<std::int64_t, std::int64_t> numbers;
  for (AccessedLaunch& launch : found_)
    launch.process = numbers.try_emplace(launch.process, numbers.size()).first->second;
  write_file_atomically(session_.path("accesses.json"), store::to_access_file(found_));
  session_.add_file("accesses.json", store::ManifestFile::Role::kAccesses);
} catch (const Error& error) {
  show_progress("");
  session_.warn(NoticeKind::kMissingData,
                std::string(trim(strf("The access pass was skipped: {}. {}", error.what(), error.remedy()))));
}

}  // namespace hotwarp::capture
