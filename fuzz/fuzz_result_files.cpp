// A result folder's manifest and accesses, systems.json and the summaries of `hotwarp reduce`.
#include <fstream>

#include "base/error.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "fuzz/harness.hpp"
#include "import/formats.hpp"
#include "import/systems_file.hpp"
#include "pipeline/analyze.hpp"
#include "report/analysis/analysis_json.hpp"
#include "report/analysis/analysis_report.hpp"
#include "store/manifest.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hotwarp;
  static const TemporaryFolder kFolder;
  const std::string path = kFolder.path() + "/" + std::string(store::kManifestName), bytes = fuzz_input(data, size);
  std::ofstream(path, std::ios::binary) << bytes;
  try {
    const import::Reader* reader = import::find_reader(bytes);
    if (reader != nullptr && (reader->kind == import::FileKind::kSummary || contains(bytes, "hotwarp.accesses"))) {
      const Analysis analysis = pipeline::analyze({path}, {}, {});
      report::analysis_json(analysis);
      report::render_text(report::analysis_document(analysis, report::Detail::kFull), {});
    } else if (contains(bytes, "hotwarp.result")) {
      store::read_manifest(kFolder.path());
    } else {
      import::read_systems(path);
    }
  } catch (const Error&) {
    return 0;  // A refusal is a right answer.
  }
  return 0;
}
