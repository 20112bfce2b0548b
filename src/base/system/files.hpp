// Files and folders. Paths are plain strings, which keeps <filesystem> out of every header.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/system/janitor.hpp"

namespace hotwarp::inline base {

// These throw Error, naming the path.
std::string read_file(const std::string& path);
void read_in_pieces(const std::string& path, const std::function<void(std::string_view)>& take);
// For a file that lists or describes, and so is never large. One past the limit is refused as soon as that shows.
std::string read_small_file(const std::string& path);
// For a path that the user did not name: a pipe or a device there could block us for ever. An absent one passes.
void check_is_no_stream(const std::string& path);
void make_folder(const std::string& path);
// Through a Draft. It replaces whatever is there, so a path that the user chose is checked first: store/own_files.hpp.
void write_file_atomically(const std::string& path, std::string_view content);

std::optional<std::string> environment_variable(const char* name);

// A private folder, removed with all it holds, even if we are killed.
class TemporaryFolder {
 public:
  TemporaryFolder();                                    // Under TMPDIR.
  explicit TemporaryFolder(const std::string& parent);  // Hidden.
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

 private:
  void create_in(const std::string& parent, const char* pattern, const char* remedy);

  std::string path_;
  std::optional<Leftover> leftover_;
};

}  // namespace hotwarp::inline base
