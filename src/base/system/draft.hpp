#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/system/janitor.hpp"

namespace hotwarp::inline base {

// A file that is being written. It takes its place whole, on `commit`, or leaves no trace. A link is followed and
// kept. A device, a pipe or /dev/stdout is written to directly. Failures throw Error, naming the path.
class Draft {
 public:
  explicit Draft(std::string path);  // Makes the parent folders.
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  int descriptor() const { return descriptor_; }
  void write(std::string_view bytes) const;
  // Some file systems tell only now that the disk is full. Close all drafts of a set before committing any.
  void close();
  void commit();

  [[noreturn]] void fail() const;  // With errno as the reason.

 private:
  void open_beside_target();

  std::string path_, target_, draft_;  // There is no draft of a stream.
  std::optional<Leftover> leftover_;
  int descriptor_ = -1;
};

// Whether writing to `path` would replace content, which is not so for a stream, an empty file or none.
bool holds_content(const std::string& path);

}  // namespace hotwarp::inline base
