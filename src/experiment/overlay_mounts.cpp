#include "experiment/overlay_mounts.hpp"

#include <fcntl.h>
#include <mntent.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <tuple>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/system/files.hpp"
#include "experiment/file_changes.hpp"

namespace hotwarp::experiment {
namespace {

namespace fs = std::filesystem;

void check_mounted(int status, const std::string& path) {
  if (status != 0) throw Error(strf("mounting {} failed: {}", path, std::strerror(errno)), "");
}

// A user namespace may not drop the flags that a mount came with.
int make_read_only(const std::string& target) {
  struct statvfs disk = {};
  statvfs(target.c_str(), &disk);
  const unsigned long kept = disk.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);  // They have the values of MS_*.
  return mount(nullptr, target.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, nullptr);
}

class ViewBuilder {
 public:
  ViewBuilder(const std::string& scratch, const ViewPlaces& places, bool is_in_user_namespace)
      : scratch_(scratch), places_(places), is_in_user_namespace_(is_in_user_namespace) {
    FILE* table = setmntent("/proc/self/mounts", "r");
    if (table == nullptr) throw Error("/proc/self/mounts cannot be read", "");
    while (const mntent* entry = getmntent(table))
      (std::strcmp(entry->mnt_type, "autofs") == 0 ? automounts_ : mounts_).insert(entry->mnt_dir);
    endmntent(table);
    for (const std::string& path : {places.working_folder, environment_variable("HOME").value_or("/"),
                                    fs::path(scratch).parent_path().string(), std::string("/tmp")}) {
      if (std::error_code absent; fs::exists(path, absent)) homes_.insert(fs::canonical(path));
    }
  }

  void build() {
    prepare_layers();
    place("/");
    for (const std::string& folder : foreign_parents_of_homes()) {
      if (!placed_.contains(folder)) place(folder);
    }
    if (places_.working_folder.starts_with("/dev/shm/")) place_folder(places_.working_folder);
    for (const std::string& path : places_.shared) bind(path, path);
  }

 private:
  std::string inside(const std::string& path) const { return scratch_ + "/root" + path; }
  std::string new_layer() {
    std::string layer = strf("{}/layers/{}", scratch_, layers_++);
    for (const char* part : {"/upper", "/work", "/lower"}) make_folder(layer + part);
    return layer;
  }

  // The layers go on the disk. Where that cannot hold them, as a container's own overlay cannot, they go in memory.
  void prepare_layers() {
    make_folder(inside(""));
    const auto works = [&] {
      const std::string layer = new_layer();
      const bool is_mounted = overlay(layer + "/lower", layer, "");
      const bool is_writable = is_mounted && access(inside("").c_str(), W_OK) == 0;
      if (is_mounted) umount(inside("").c_str());
      return is_writable;
    };
    if (works()) return;
    check_mounted(mount("tmpfs", (scratch_ + "/layers").c_str(), "tmpfs", 0, "size=25%"), "a tmpfs");
    check_mounted(works() ? 0 : -1, "an overlay");
  }

  // Folders are named by descriptors, since the options give meanings to commas and colons. `volatile` spares a sync of
  // the whole disk at the end, and `redirect_dir` lets folders be renamed; not every kernel allows them.
  bool overlay(const std::string& lower, const std::string& layer, const std::string& path) const {
    const int below = open(lower.c_str(), O_PATH), above = open(layer.c_str(), O_PATH);
    const std::string options =
        strf("lowerdir=/proc/self/fd/{0},upperdir=/proc/self/fd/{1}/upper,workdir=/proc/self/fd/{1}/work{2}", below,
             above, is_in_user_namespace_ ? ",userxattr" : "");
    const bool is_mounted = std::ranges::any_of(
        std::initializer_list<const char*>{",volatile,metacopy=off,index=off,redirect_dir=on", ",volatile", ""},
        [&](const char* more) {
          return mount("overlay", inside(path).c_str(), "overlay", 0, (options + more).c_str()) == 0;
        });
    close(below), close(above);
    return is_mounted;
  }

  bool lay_over(const std::string& path, const std::string& lower, const std::string& layer) const {
    struct stat facts = {};
    stat(path.c_str(), &facts);
    std::ignore = chown((layer + "/upper").c_str(), facts.st_uid, facts.st_gid);
    chmod((layer + "/upper").c_str(), facts.st_mode | S_IRWXU);
    return overlay(lower, layer, path) && (std::ofstream(layer + "/place") << path);
  }

  void bind(const std::string& from, const std::string& path) const {
    check_mounted(mount(from.c_str(), inside(path).c_str(), nullptr, MS_BIND | MS_REC, nullptr), path);
  }
  void bind_read_only(const std::string& path) const {
    bind(path, path);
    check_mounted(make_read_only(inside(path)), path);
  }

  // The mounts under `path` that lie under no other.
  std::vector<std::string> mounts_under(const std::string& path) const {
    std::vector<std::string> found;
    for (const std::string& one : mounts_) {
      const auto holds_it = [&](const std::string& outer) { return is_within(one, outer); };
      if (one != path && is_within(one, path) && std::ranges::none_of(found, holds_it)) found.push_back(one);
    }
    return found;
  }

  // What we cannot reach, the program cannot either.
  void place(const std::string& path) {
    std::error_code unreachable;
    const fs::file_status status = fs::symlink_status(path, unreachable);
    if (!fs::exists(status) || fs::is_symlink(status) || path == scratch_) return;
    placed_.insert(path);
    if (!fs::is_directory(status)) return place_file(path);
    fs::create_directories(inside(path), unreachable);
    if (path == "/dev" || path == "/proc" || path == "/sys") return bind(path, path);
    if (!is_within(path, "/dev")) place_folder(path);
  }

  // An overlay hides sockets, and those of the driver's daemons are in /run.
  void place_folder(const std::string& path) {
    const std::vector<std::string> inner = mounts_under(path);
    struct statvfs disk = {};
    if (automounts_.contains(path) && !mounts_.contains(path)) {
      // Looking into it would mount it.
    } else if (path == "/run" || (statvfs(path.c_str(), &disk) == 0 && (disk.f_flag & ST_RDONLY) != 0)) {
      bind_read_only(path);
    } else if (!lay_over(path, path, new_layer())) {
      if (!inner.empty() || homes_.contains(path)) return place_entries(path, inner);
      bind_read_only(path);
    }
    for (const std::string& one : inner) place(one);
  }

  // A user namespace may not lay an overlay over a folder that holds a mount, so each entry is placed on its own. The
  // folder itself is read-only, unless it is one that programs write to.
  void place_entries(const std::string& path, const std::vector<std::string>& inner) {
    std::set<fs::path> entries;
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(path, ignored)) entries.insert(entry);
    for (const std::string& one : inner) entries.insert(path / *fs::path(one).lexically_relative(path).begin());
    if (homes_.contains(path) && access(path.c_str(), W_OK) == 0) {
      const std::string layer = new_layer();
      std::erase_if(entries,
                    [&](const fs::path& one) { return copy_or_mark(one, (layer + "/lower") / one.filename()); });
      check_mounted(lay_over(path, layer + "/lower", layer) ? 0 : -1, path);
    } else {
      bind_read_only(path);
      std::erase_if(entries,
                    [&](const fs::path& one) { return !mounts_.contains(one) && !is_directory(one, ignored); });
    }
    for (const fs::path& entry : entries) place(entry);
  }

  bool may_copy(const std::string& path) {
    std::error_code failure;
    const std::uintmax_t bytes = fs::file_size(path, failure);
    if (failure || bytes > room_for_copies_ || access(path.c_str(), R_OK | W_OK) != 0) return false;
    return room_for_copies_ -= bytes, true;
  }

  // Returns true for a copy, and false for something empty to mount the entry on.
  bool copy_or_mark(const fs::path& entry, const fs::path& to) {
    std::error_code ignored;
    if ((is_symlink(entry, ignored) || may_copy(entry)) && try_to_copy(entry, to)) return true;
    if (is_fifo(entry, ignored)) return mkfifo(to.c_str(), 0600), true;
    return is_directory(entry, ignored) ? void(fs::create_directory(to)) : void(std::ofstream(to)), false;
  }

  // A file that is a mount of its own, as containers have them.
  void place_file(const std::string& path) {
    const std::string copy = may_copy(path) ? new_layer() + "/copy" : "";
    !copy.empty() && try_to_copy(path, copy) ? bind(copy, path) : bind_read_only(path);
  }

  // Without privileges, an overlay cannot write below a folder of another user or group. So one begins at the last such
  // folder on the way to each home.
  std::set<std::string> foreign_parents_of_homes() const {
    std::set<std::string> found;
    if (!is_in_user_namespace_) return found;
    for (fs::path path : homes_) {
      struct stat facts = {};
      while (path.has_relative_path() && stat(path.c_str(), &facts) == 0 && facts.st_uid == geteuid() &&
             facts.st_gid == getegid())
        path = path.parent_path();
      found.insert(path);
    }
    return found;
  }

  const std::string& scratch_;
  const ViewPlaces& places_;
  bool is_in_user_namespace_;
  std::set<std::string> mounts_, automounts_, homes_, placed_;
  int layers_ = 0;
  std::uintmax_t room_for_copies_ = 256U << 20U;  // They are made for every run, in well under a second.
};

}  // namespace

bool is_within(const std::string& path, const std::string& folder) {
  return folder == "/" || path == folder || path.starts_with(folder + "/");
}

void mount_view(const std::string& scratch, const ViewPlaces& places, bool is_in_user_namespace) {
  check_mounted(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "/");  // Or our mounts would spread.
  ViewBuilder(scratch, places, is_in_user_namespace).build();
}

}  // namespace hotwarp::experiment
