#include "experiment/private_view.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"

namespace hotwarp::experiment {
namespace {

namespace fs = std::filesystem;

// They have a daemon or another machine start the program, where no view of ours reaches.
constexpr std::array kRemoteLaunchers{"srun", "sbatch", "jsrun",  "aprun",  "qsub",    "bsub",    "flux",       "ssh",
                                      "rsh",  "pdsh",   "docker", "podman", "nerdctl", "kubectl", "systemd-run"};

std::string folder_in(const char* variable, const std::string& otherwise) {
  const std::string chosen = environment_variable(variable).value_or("");
  return chosen.empty() ? otherwise : chosen;
}

// Python takes the user's name from the same variables, and else from the list of users.
std::string inductor_cache() {
  const std::string name = folder_in("LOGNAME", folder_in("USER", ""));
  return folder_in("TORCHINDUCTOR_CACHE_DIR",
                   strf("{}/torchinductor_{}", folder_in("TMPDIR", "/tmp"),
                        name.empty() ? std::string(trim(run_process({{"id", "-un"}}).output)) : name));
}

// Without them, each run would compile again. A variable may name a folder that holds more than a cache, so one counts
// only if it is named like a cache, and holds no working folder. MPS is reached through the sockets in its folder.
std::vector<std::string> compilers_caches(const std::string& working_folder) {
  static const std::string kInductor = inductor_cache();
  static const Pattern kCacheName("(?i)(cache|triton|inductor|kernels|mps)[^/]*$");
  const std::string home = folder_in("HOME", "/");
  std::vector<std::string> found;
  for (const std::string& folder :
       {kInductor, folder_in("TRITON_CACHE_DIR", folder_in("TRITON_HOME", home) + "/.triton/cache"),
        folder_in("CUDA_CACHE_PATH", home + "/.nv/ComputeCache"),
        folder_in("CUPY_CACHE_DIR", home + "/.cupy/kernel_cache"),
        folder_in("XDG_CACHE_HOME", home + "/.cache") + "/torch/kernels",
        folder_in("CUDA_MPS_PIPE_DIRECTORY", "/tmp/nvidia-mps")}) {
    std::error_code absent;
    const std::string path = fs::canonical(folder, absent);
    if (fs::is_directory(path, absent) && kCacheName.found_in(path) && !is_within(working_folder, path))
      found.push_back(path);
  }
  return found;
}

// What our own caller opened for the program, as with `3>log`, leads to real files.
std::vector<int> inherited_outputs() {
  std::vector<int> found = open_descriptors();
  std::erase_if(found, [](int one) {
    return one <= STDERR_FILENO || fcntl(one, F_GETFD) != 0 || (fcntl(one, F_GETFL) & O_ACCMODE) == O_RDONLY;
  });
  return found;
}

}  // namespace

const IsolationOffer& offered_isolation() {
  static const IsolationOffer kOffer = []() -> IsolationOffer {
    try {
      const PrivateView view(Isolation::kOverlay, "", {});
      return {Isolation::kOverlay};
    } catch (const Error& error) {
      if (has_landlock()) return {Isolation::kCopy, error.what()};
      return {Isolation::kNone, strf("{}, and Landlock is not available", error.what())};
    }
  }();
  return kOffer;
}

std::string in_place_hint(Isolation isolation) {
  if (isolation == Isolation::kNone) return "";
  return strf(" It ran {}. If that is the cause, and it may change your files, add --in-place.",
              isolation == Isolation::kCopy ? "in a copy of its folder, and could write nowhere else"
                                            : "in a private view of your files");
}

void make_inductor_cache() { mkdir(inductor_cache().c_str(), 0700); }

PrivateView::PrivateView(Isolation isolation, const std::string& working_folder, const std::vector<std::string>& shared,
                         const FileChanges* changes) try {
  if (isolation == Isolation::kNone) return;
  const std::string scratch = fs::canonical(scratch_.emplace().path());
  ViewPlaces places{fs::canonical(working_folder.empty() ? "." : working_folder)};
  places.shared = compilers_caches(places.working_folder);
  for (const std::string& folder : shared) places.shared.push_back(fs::canonical(folder));
  bar_remote_launchers();
  isolation == Isolation::kOverlay ? void(overlay_.emplace(scratch, places, changes))
                                   : void(copy_.emplace(scratch, places));
} catch (const fs::filesystem_error& error) {
  throw Error(error.what(), "Set TMPDIR to a folder with free space.");
}

void PrivateView::bar_remote_launchers() const {
  make_folder(scratch_->path() + "/bin");
  for (const std::string name : kRemoteLaunchers) {
    if (!find_on_path(name)) continue;
    const std::string stub = strf("{}/bin/{}", scratch_->path(), name);
    write_file_atomically(stub, strf("#!/bin/sh\necho 'hotwarp: error: {} would leave the private view of your files' "
                                     ">&2\nexit 126\n",
                                     name));
    chmod(stub.c_str(), 0700);
    if (access(stub.c_str(), X_OK) != 0) fs::remove(stub), fs::create_symlink("/bin/false", stub);  // A `noexec` disk.
  }
}

ProcessSpec PrivateView::enclose(ProcessSpec spec) const {
  if (!scratch_) return spec;
  const std::string stubs = fs::absolute(scratch_->path() + "/bin");
  std::optional<std::string>& path = spec.environment.try_emplace("PATH", environment_variable("PATH")).first->second;
  path = stubs + ":" + path.value_or("/usr/bin:/bin");
  for (std::string& word : spec.command) {
    const fs::path stub = stubs / fs::path(word).filename();
    const bool is_run = &word == spec.command.data() || (word.starts_with('/') && find_on_path(word));
    if (std::error_code ignored; is_run && fs::is_regular_file(stub, ignored)) word = stub;
  }
  spec.working_folder = fs::canonical(spec.working_folder.empty() ? "." : spec.working_folder);
  if (copy_) copy_->redirect(spec);
  spec.ends_all_it_started = true;  // A compiler's daemon would serve real builds from inside the view.
  spec.before_starting = [this, outputs = inherited_outputs()] {
    for (const int output : outputs) dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), output);
    return overlay_ ? overlay_->enter() : copy_->enter();
  };
  return spec;
}

std::string PrivateView::real_path(const std::string& path) const {
  return copy_ && path.starts_with(copy_->root()) ? path.substr(copy_->root().size()) : path;
}

std::unique_ptr<FileChanges> PrivateView::keep_changes() const {
  auto changes = std::make_unique<FileChanges>();
  for (const auto& [path, upper] : overlay_->layers()) changes->add_layer(upper, path);
  return changes;
}

std::vector<ViewFolder> PrivateView::written_folders(const std::string& working_folder) const {
  return overlay_ ? overlay_->layers()
                  : std::vector<ViewFolder>{{working_folder, (copy_ ? copy_->root() : "") + working_folder}};
}

}  // namespace hotwarp::experiment
