#include "base/system/files.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/system/draft.hpp"
#include "base/system/signals.hpp"

namespace hotwarp::inline base {

void read_in_pieces(const std::string& path, const std::function<void(std::string_view)>& take) {
  std::ifstream file(path, std::ios::binary);
  std::string piece(std::size_t{64} << 10U, '\0');
  while (file.read(piece.data(), static_cast<std::streamsize>(piece.size())).gcount() > 0) {
    take({piece.data(), static_cast<std::size_t>(file.gcount())});
  }
  if (!file.eof()) throw Error(strf("{}: {}", path, std::strerror(errno)), "Check the path and its permissions.");
}

std::string read_file(const std::string& path) {
  std::string content;
  read_in_pieces(path, [&](std::string_view piece) { content += piece; });
  return content;
}

std::string read_small_file(const std::string& path) {
  // Enough for the manifest of 100,000 ranks, or for 5,000 trials. JSON takes ten times its size in memory.
  constexpr std::size_t kMostMebibytes = 16;
  std::string content;
  read_in_pieces(path, [&](std::string_view piece) {
    if (content.append(piece).size() <= kMostMebibytes << 20U) return;
    throw Error(strf("{} is larger than {} MiB, the limit for a file of its kind", path, kMostMebibytes),
                "Check that it is the right file, and restore it if it is damaged.");
  });
  return content;
}

void check_is_no_stream(const std::string& path) {
  if (std::error_code absent; std::filesystem::is_other(path, absent))
    throw Error(strf("{} is a pipe, a socket or a device, and not a file", path), "Remove it, or restore the file.");
}

void make_folder(const std::string& path) {
  std::error_code failure;
  if (!path.empty()) std::filesystem::create_directories(path, failure);
  if (failure) {
    throw Error(strf("cannot make the folder {}: {}", path, failure.message()), "Choose a place you can write to.");
  }
}

void write_file_atomically(const std::string& path, std::string_view content) {
  Draft draft(path);
  draft.write(content);
  draft.commit();
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

TemporaryFolder::TemporaryFolder() {
  const std::string chosen = environment_variable("TMPDIR").value_or("");
  create_in(chosen.empty() ? "/tmp" : chosen, "hotwarp-XXXXXX", "Set TMPDIR to a folder you can write to.");
}

TemporaryFolder::TemporaryFolder(const std::string& parent) {
  make_folder(parent);
  create_in(parent, ".hotwarp-XXXXXX", "Choose a place you can write to.");
}

void TemporaryFolder::create_in(const std::string& parent, const char* pattern, const char* remedy) {
  const InterruptHold hold;
  path_ = strf("{}/{}", parent, pattern);
  if (mkdtemp(path_.data()) == nullptr) {
    throw Error(strf("cannot make a temporary folder in {}: {}", parent, std::strerror(errno)), remedy);
  }
  leftover_.emplace(path_);
}

TemporaryFolder::~TemporaryFolder() { remove_tree(path_); }

}  // namespace hotwarp::inline base
