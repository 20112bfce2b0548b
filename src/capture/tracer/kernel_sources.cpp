#include "capture/tracer/kernel_sources.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/json_tree.hpp"
#include "base/pattern.hpp"
#include "base/system/files.hpp"
#include "import/cubin/code.hpp"
#include "import/cubin/line_table.hpp"

namespace hotwarp::capture {
namespace {

using Paths = std::set<std::filesystem::path>;

bool is_readable_source(const std::filesystem::path& path) {
  constexpr std::uintmax_t kLargestBytes = 4U << 20U;  // Anything larger is generated data.
  std::error_code failure;
  return path.is_absolute() && std::filesystem::file_size(path, failure) <= kLargestBytes &&
         access(path.c_str(), R_OK) == 0;
}

// A header of macros or types leaves no lines in the code, and an edit of it matters as much.
void add_with_includes(const std::filesystem::path& file, const Paths& folders, Paths& found) {
  constexpr std::size_t kMostFiles = 300;
  static const Pattern kInclude(R"re((?m)^\s*#\s*include\s*"([^"\n]+)")re");
  if (found.size() >= kMostFiles || !is_readable_source(file) || !found.insert(file).second) return;
  const std::string text = read_file(file);
  std::string_view rest = text;
  for (auto one = kInclude.search(rest); one; one = kInclude.search(rest)) {
    const std::string_view name = (*one)[1];
    rest.remove_prefix(name.data() - rest.data());
    const std::filesystem::path beside = (file.parent_path() / name).lexically_normal();
    for (const auto& folder : is_readable_source(beside) ? Paths{file.parent_path()} : folders)
      add_with_includes((folder / name).lexically_normal(), folders, found);
  }
}

// One that has lines in the code, or else one beside the kernel's header, or a folder up, that includes it.
std::filesystem::path find_unit(const std::filesystem::path& home, const Paths& files, const Paths& folders) {
  if (home.extension() == ".cu" && std::ranges::count(files, ".cu", &std::filesystem::path::extension) == 1)
    return home;
  Paths near;
  std::error_code ignored;
  for (const auto& folder : {home.parent_path(), home.parent_path().parent_path()})
    near.insert(std::filesystem::directory_iterator(folder, ignored), {});
  for (const Paths& candidates : {files, near}) {
    for (const std::filesystem::path& file : candidates) {
      Paths included;
      if (file.extension() == ".cu" && file != home) add_with_includes(file, folders, included);
      if (included.contains(home)) return file;
    }
  }
  return home;
}

void keep_copies(const Paths& sources, const store::Recording& recording, store::RecordedKernel& kernel) {
  for (const std::filesystem::path& file : sources)
    write_file_atomically(recording.copy_of(kernel.sources.emplace_back(file)), read_file(file));
}

// One name stands for all versions of a kernel, so it goes by the code. inject/switches/hotwarp_triton.py writes them.
void keep_triton_note(std::string_view cubin, const std::string& notes, const store::Recording& recording,
                      store::RecordedKernel& kernel) {
  const auto code_in = [&](std::string_view bytes) {
    return import::cubin::read_machine_code(bytes).functions[kernel.symbol];
  };
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(notes, absent)) {
    const std::filesystem::path& path = entry.path();
    if (path.extension() != ".json") continue;
    const std::string text = read_file(path);
    const JsonTree note(text);
    if (note["symbol"].text() != kernel.symbol ||
        code_in(read_file(std::filesystem::path(path).replace_extension(".cubin"))) != code_in(cubin))
      continue;
    Paths sources;
    for (const auto& [name, module] : note["modules"].members()) sources.insert(module["file"].text().value_or(""));
    std::erase_if(sources, std::not_fn(is_readable_source));
    if (!sources.contains(note["file"].text().value_or(""))) return;
    kernel.unit = note["file"].text().value_or("");
    kernel.triton_note = path.filename();
    write_file_atomically(recording.folder() + "/" + kernel.triton_note, text);
    return keep_copies(sources, recording, kernel);
  }
}

}  // namespace

void keep_sources(std::string_view cubin, const std::string& triton_notes, const store::Recording& recording,
                  store::RecordedKernel& kernel) {
  keep_triton_note(cubin, triton_notes, recording, kernel);
  if (!kernel.triton_note.empty()) return;
  const import::cubin::LineTable table = import::cubin::read_line_table(cubin);
  const auto rows = table.functions.find(kernel.symbol);
  if (rows == table.functions.end() || rows->second.empty()) return;
  Paths files, folders, sources;
  for (const auto& [symbol, lines] : table.functions) {
    for (const auto& row : lines) files.emplace(table.files[row.file]);
  }
  for (const std::filesystem::path& file : files) folders.insert(file.parent_path());
  const std::filesystem::path home = table.files[rows->second.front().file];
  if (!is_readable_source(home) || home.extension() == ".py") return;
  kernel.unit = find_unit(home, files, folders);
  add_with_includes(kernel.unit, folders, sources);
  for (const auto& row : rows->second) add_with_includes(table.files[row.file], folders, sources);
  keep_copies(sources, recording, kernel);
}

}  // namespace hotwarp::capture
