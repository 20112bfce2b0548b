#include "import/formats.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "import/readers.hpp"
#include "import/utf8_stream.hpp"

namespace hotwarp::import {

namespace {

using File = Reader::File;

// SQLite and nsys need a real file, which a pipe or a compressed file is not.
Profile read_as_file(const File& file, std::string_view name,
                     Profile (*read)(const std::string&, const ImportOptions&)) {
  if (file.source.is_plain_file()) return read(file.path, file.options);
  const TemporaryFolder folder;
  const std::string path = strf("{}/{}", folder.path(), name);
  std::ofstream copy(path, std::ios::binary);
  for (auto bytes = file.source.take(kHeadBytes); !bytes.empty(); bytes = file.source.take(kHeadBytes)) copy << bytes;
  copy.close();
  if (!copy)
    throw Error(strf("cannot write a temporary copy of it to {}", path),
                "Set TMPDIR to a folder with enough free space.");
  return read(path, file.options);
}

// With its keys sorted, the schema comes last, and the choices first.
bool is_summary(std::string_view head) {
  static const Pattern kSummary(R"((?s)^\s*\{.*("schema"\s*:\s*"hotwarp\.summary/|"had_counters"\s*:))");
  return kSummary.found_in(ascii_only(head));
}

Profile refuse_summary(const File& /*file*/) {
  throw Error("this is a summary from `hotwarp reduce`, which holds no events or counters",
              "Pass its path to `hotwarp analyze` or `hotwarp compare`, or use the trace that it was made from.");
}

bool is_nsys_stream(std::string_view head) { return contains(head.substr(0, 64), "Nsight Systems Stream"); }

Profile refuse_nsys_stream(const File& /*file*/) {
  throw Error(
      "this is a raw .qdstrm stream that nsys has not converted to a report",
      "Run `QdstrmImporter -i FILE.qdstrm`, from the host folder of the same Nsight Systems, and pass the .nsys-rep.");
}

bool is_proton_profile(std::string_view head) {
  static const Pattern kTree(R"((?s)^\s*\[\s*\{\s*"children".*"frame"\s*:\s*\{[^{}]*\},\s*"metrics"\s*:\s*\{)");
  return kTree.found_in(ascii_only(head));
}

Profile refuse_proton_profile(const File& /*file*/) {
  throw Error("this is a profile from Triton's Proton, which holds a tree of totals and no timeline",
              "Read it with `proton-viewer`, or run the program under `hotwarp profile`.");
}

// The first that claims a file reads it.
constexpr auto kReaders = std::to_array<Reader>({
    {is_summary, refuse_summary, FileKind::kSummary},
    {is_ncu_report, [](const File& file) { return read_ncu_report(file.source); }, FileKind::kOther},
    {is_sqlite, [](const File& file) { return read_as_file(file, "export.sqlite", read_nsys_export); },
     FileKind::kTimeline},
    {is_nsys_stream, refuse_nsys_stream, FileKind::kUnusable},
    {is_nsys_report, [](const File& file) { return read_as_file(file, "report.nsys-rep", read_nsys_report); },
     FileKind::kTimeline, ".sqlite"},
    {is_hotwarp_trace, [](const File& file) { return read_hotwarp_trace(file.source, file.options); },
     FileKind::kTimeline},
    {is_access_file, [](const File& file) { return read_access_file(file.source); }, FileKind::kOther},
    {is_proton_profile, refuse_proton_profile, FileKind::kUnusable},
    {is_benchmark_file, [](const File& file) { return read_benchmark_file(file.source); }, FileKind::kOther},
    {is_xla_trace, [](const File& file) { return read_xla_trace(file.source, file.options); }, FileKind::kTimeline},
    {is_pytorch_trace, [](const File& file) { return read_pytorch_trace(file.source, file.options); },
     FileKind::kTimeline},
});

}  // namespace

const Reader* find_reader(std::string_view head) {
  const auto* found =
      std::find_if(kReaders.begin(), kReaders.end(), [&](const Reader& one) { return one.claims(head); });
  return found == kReaders.end() ? nullptr : found;
}

}  // namespace hotwarp::import
