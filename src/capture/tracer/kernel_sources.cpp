#include "capture/tracer/kernel_sources.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/json_tree.hpp"
#include "base/pattern.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "experiment/build_flags.hpp"
#include "import/cubin/code.hpp"
#include "import/cubin/line_table.hpp"
#include "import/cubin/symbols.hpp"
#include "model/call_sites.hpp"

namespace hotwarp::capture {
namespace {

using Paths = std::set<std::filesystem::path>;

bool is_readable_source(const std::filesystem::path& path) {
  constexpr std::uintmax_t kLargestBytes = 4U << 20U;  // Anything larger is generated data.
  std::error_code failure;
  return path.is_absolute() && std::filesystem::file_size(path, failure) <= kLargestBytes &&
         access(path.c_str(), R_OK) == 0;
}

constexpr std::size_t kMostSources = 300;

struct IncludeFolder {
  std::filesystem::path path;
  bool is_on_path = false;  // If not, it is only a guess, which must not hide a header of the system's.
};

using IncludeFolders = std::vector<IncludeFolder>;

struct Included {
  Paths files = {}, folders = {};  // The folders that gave any.
};

// A header of macros or types leaves no lines in the code, and an edit of it matters as much.
class IncludeReader {
 public:
  void add(const std::filesystem::path& file, const IncludeFolders& folders, Included& found) {
    if (found.files.size() >= kMostSources || !is_readable_source(file) || !found.files.insert(file).second) return;
    for (const auto& [is_quoted, name] : includes_of(file)) {
      if (const auto& beside = header_in(file.parent_path(), name); is_quoted && !beside.empty()) {
        add(beside, folders, found);
        continue;
      }
      for (const auto& [folder, is_on_path] : folders) {
        const std::filesystem::path& header = header_in(folder, name);
        if (header.empty() || !(is_quoted || is_on_path || contains(name, "/")) || is_library_source(header.string()))
          continue;
        found.folders.insert(folder);
        add(header, folders, found);
      }
    }
  }

 private:
  using Includes = std::vector<std::pair<bool, std::string>>;

  // Empty if it is not there.
  const std::filesystem::path& header_in(const std::filesystem::path& folder, const std::string& name) {
    const auto [entry, is_new] = headers_.try_emplace({folder.string(), name});
    if (!is_new) return entry->second;
    if (auto path = (folder / name).lexically_normal(); is_readable_source(path)) entry->second = std::move(path);
    return entry->second;
  }

  const Includes& includes_of(const std::filesystem::path& file) {
    static const Pattern kInclude(R"re((?m)^\s*#\s*include\s*(["<])([^">\n]+)[">])re");
    const auto [entry, is_new] = includes_.try_emplace(file);
    const std::string text = is_new ? read_file(file) : "";
    std::string_view rest = text;
    for (auto one = kInclude.search(rest); one; one = kInclude.search(rest)) {
      entry->second.emplace_back((*one)[1] == "\"", (*one)[2]);
      rest.remove_prefix((*one)[2].data() - rest.data());
    }
    return entry->second;
  }

  std::map<std::filesystem::path, Includes> includes_;
  std::map<std::pair<std::string, std::string>, std::filesystem::path> headers_;
};

// Its own folder, and the two above that.
std::vector<std::filesystem::path> folders_over(const std::filesystem::path& file) {
  const std::filesystem::path folder = file.parent_path();
  return {folder, folder.parent_path(), folder.parent_path().parent_path()};
}

// Where a build that is not described mostly looks.
void add_usual_folders(const std::filesystem::path& file, IncludeFolders& folders) {
  for (const std::filesystem::path& folder : folders_over(file))
    folders.insert(folders.end(), {{folder / "include", true}, {folder, folder.filename() == "include"}});
}

// One that has lines in the code, or else one near the kernel's header that includes it.
std::filesystem::path find_unit(const std::filesystem::path& home, const Paths& files, const IncludeFolders& known,
                                IncludeReader& reader) {
  if (home.extension() == ".cu" && std::ranges::count(files, ".cu", &std::filesystem::path::extension) == 1)
    return home;
  IncludeFolders wider = known;
  add_usual_folders(home, wider);
  Paths near, in_src;
  std::error_code ignored;
  for (const auto& folder : {home.parent_path(), home.parent_path().parent_path()})
    near.insert(std::filesystem::directory_iterator(folder, ignored), {});
  for (const std::filesystem::path& folder : folders_over(home))
    in_src.insert(std::filesystem::directory_iterator(folder / "src", ignored), {});
  for (const Paths& candidates : {files, near, in_src}) {
    for (const std::filesystem::path& file : candidates) {
      const auto reaches_home = [&](const IncludeFolders& folders) {
        Included included;
        reader.add(file, folders, included);
        return included.files.contains(home);
      };
      // With more folders, a large library may use up the search.
      if (file.extension() == ".cu" && file != home && (reaches_home(known) || reaches_home(wider))) return file;
    }
  }
  return home;
}

// A damaged description is for `replay` to report.
std::optional<experiment::Flags> described_flags(const std::string& unit, const std::string& program) try {
  return experiment::flags_of_build(unit, program);
} catch (const Error&) {
  return std::nullopt;
}

// Adds to the kernel's include folders. `known` are those of the files that have lines in the code.
Paths find_sources(const std::string& unit, const Paths& with_lines, const std::filesystem::path& home,
                   const IncludeFolders& known, const std::string& program, IncludeReader& reader,
                   store::RecordedKernel& kernel) {
  const std::optional<experiment::Flags> flags = described_flags(unit, program);
  IncludeFolders wanted, folders = known;
  std::vector<std::filesystem::path> tops{unit};
  if (!flags) add_usual_folders(unit, wanted), add_usual_folders(home, wanted);
  for (std::size_t i = 0; flags && i + 1 < flags->size(); ++i) {
    const std::string &flag = (*flags)[i], &value = (*flags)[i + 1];
    if (flag == "-I" || flag == "--include-path") wanted.push_back({value, true});
    if (flag == "-include" || flag == "--pre-include") tops.emplace_back(value);
  }
  const auto gather = [&] {
    Included found;
    for (const std::filesystem::path& file : tops) reader.add(file, folders, found);
    return found;
  };
  // The toolkit, or a library too large to copy, would take the room of the user's own files.
  for (const IncludeFolder& one : wanted) {
    if (is_readable_source(one.path / "cuda_runtime.h")) continue;
    folders.push_back(one);
    if (gather().files.size() >= kMostSources) folders.pop_back();
  }
  Included found = gather();
  for (const std::filesystem::path& file : with_lines) {
    if (!flags && !found.files.contains(file)) found.folders.insert(file.parent_path());
    reader.add(file, folders, found);
  }
  for (const IncludeFolder& one : folders) {
    if (found.folders.contains(one.path) && std::ranges::count(kernel.include_folders, one.path.string()) == 0)
      kernel.include_folders.push_back(one.path);
  }
  return found.files;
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
  Paths files, sources;
  for (const auto& [symbol, lines] : table.functions) {
    for (const auto& row : lines) files.emplace(table.files[row.file]);
  }
  IncludeFolders folders;
  for (const std::filesystem::path& file : files) {
    if (std::ranges::count(folders, file.parent_path(), &IncludeFolder::path) == 0)
      folders.push_back({file.parent_path()});
  }
  IncludeReader reader;
  const auto add_unit_of = [&](const std::string& function) -> std::string {
    const auto rows = table.functions.find(function);
    if (rows == table.functions.end() || rows->second.empty()) return "";
    const std::filesystem::path home = table.files[rows->second.front().file];
    if (!is_readable_source(home) || home.extension() == ".py" || sources.contains(home)) return "";
    if (function != kernel.symbol && is_library_source(home.string())) return "";
    Paths with_lines;
    for (const auto& row : rows->second) with_lines.emplace(table.files[row.file]);
    std::string unit = find_unit(home, files, folders, reader);
    if (sources.contains(unit)) return "";
    sources.merge(find_sources(unit, with_lines, home, folders, recording.program, reader, kernel));
    return unit;
  };
  kernel.unit = add_unit_of(kernel.symbol);
  if (kernel.unit.empty()) return;
  if (import::cubin::read_machine_code(cubin).is_linked()) {
    for (const std::string& function : import::cubin::functions_reached(cubin, kernel.symbol)) {
      if (std::string unit = add_unit_of(function); !unit.empty()) kernel.linked_units.push_back(std::move(unit));
    }
  }
  keep_copies(sources, recording, kernel);
}

}  // namespace hotwarp::capture
