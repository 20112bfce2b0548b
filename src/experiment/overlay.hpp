// A private view of every file, in a mount namespace. A small process holds it, so it ends with us however we end.
#pragma once

#include <sys/types.h>

#include "experiment/file_changes.hpp"
#include "experiment/overlay_mounts.hpp"

namespace hotwarp::experiment {

class Overlay {
 public:
  // It begins with `changes`, if there are any. Throws Error with the reason if this machine allows no such view.
  Overlay(const std::string& scratch, const ViewPlaces& places, const FileChanges* changes);
  Overlay(const Overlay&) = delete;
  Overlay& operator=(const Overlay&) = delete;
  ~Overlay() { end_holder(); }

  // For a child that is about to start its program. Returns errno.
  int enter() const;
  std::vector<ViewFolder> layers() const;

 private:
  std::string hear() const;
  void end_holder();

  pid_t holder_ = -1;
  int socket_ = -1, user_namespace_ = -1, mount_namespace_ = -1, root_ = -1;
};

}  // namespace hotwarp::experiment
