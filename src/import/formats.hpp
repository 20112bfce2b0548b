// The table of formats. A new one is a reader and a row in formats.cpp.
#pragma once

#include <string>
#include <string_view>

#include "import/byte_source.hpp"
#include "import/options.hpp"
#include "model/runs/profile.hpp"

namespace hotwarp::import {

enum class FileKind {
  kTimeline,
  kSummary,   // What `hotwarp reduce` writes: a result, which no reader turns back into a profile.
  kOther,     // Counters, tables and timers.
  kUnusable,  // Known only so that it can be refused by name.
};

struct Reader {
  struct File {
    ByteSource& source;
    const std::string& path;
    const ImportOptions& options;
  };

  bool (*claims)(std::string_view head);
  Profile (*read)(const File& file);
  FileKind kind;
  std::string_view export_extension = {};  // Of a file with the same content that is quicker to read.
};

// The reader of a file that starts so. Null for notebooks and for text, which takes whatever no other claims.
const Reader* find_reader(std::string_view head);

}  // namespace hotwarp::import
