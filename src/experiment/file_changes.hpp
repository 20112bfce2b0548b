// What a build wrote in its private view, kept so that other views can begin with it.
#pragma once

#include <map>
#include <string>

#include "base/system/files.hpp"

namespace hotwarp::experiment {

class FileChanges {
 public:
  // `upper` is an overlay's layer of changes to the folder `place`.
  void add_layer(const std::string& upper, const std::string& place);
  // Makes the same changes. Only for a process that is inside a view.
  void apply() const;

  // The kept copies, each under its whole path.
  const std::string& folder() const { return copies_.path(); }
  // The copy if there is one, and else the path itself.
  std::string locate(const std::string& path) const;

 private:
  enum class Change { kRemoved, kFile, kFolder, kNewFolder };

  TemporaryFolder copies_;
  std::map<std::string, Change> changes_;  // A folder comes before what it holds.
};

// A file or a link, with its permissions and its time, which `make` and Python's caches go by.
void copy_as_it_is(const std::string& from, const std::string& to);
// The same for one of the user's, which may be gone or unreadable by now. Returns whether it is copied.
bool try_to_copy(const std::string& from, const std::string& to);

}  // namespace hotwarp::experiment
