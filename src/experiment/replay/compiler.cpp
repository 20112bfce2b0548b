#include "experiment/replay/compiler.hpp"

#include <array>
#include <filesystem>
#include <set>

#include "base/embedded_file.hpp"
#include "base/error.hpp"
#include "base/format.hpp"
#include "base/json_tree.hpp"
#include "base/pattern.hpp"
#include "base/secrets.hpp"
#include "base/system/files.hpp"
#include "base/system/process.hpp"
#include "base/text.hpp"
#include "experiment/hook.hpp"
#include "import/cubin/code.hpp"
#include "import/cubin/symbols.hpp"
#include "nvidia/nvidia_tools.hpp"

HOTWARP_EMBED_TEXT(hotwarp_shim_text, "inject/replay/launcher_shim.cu");

namespace hotwarp::experiment {
namespace {

Compiled failure_of(const std::string& compiler, const ProcessResult& result) {
  const auto first = Pattern(R"((?im)^.*\b(error|fatal)\b.*$)").search(result.output);
  return {"", first ? elide(without_secrets(trim((*first)[0])), 300) : strf("{} {}", compiler, result.describe())};
}

Compiled run_nvcc(const Flags& kind, const Flags& flags, const std::string& file, const Workplace& place) {
  const std::optional<std::string> nvcc = nvidia::find_nvcc();
  if (!nvcc) throw Error("nvcc was not found", "Put it on PATH or set CUDA_HOME; or give --with a .cubin.");
  Flags words{*nvcc, "-w", "-o", "code"};
  for (const Flags& more : {kind, flags, {file}}) words.insert(words.end(), more.begin(), more.end());
  for (const std::string& word : words) {
    if (contains_any(word, {"$", "`"}) || (word.starts_with('/') && contains(word, "\"")))
      return {"", strf("nvcc would hand {} to a shell", shell_word(word))};
  }
  const ProcessResult result =
      run_process({.command = words, .working_folder = place.folder, .timeout_s = place.longest_s});
  return result.succeeded() ? Compiled{read_file(place.folder + "/code")} : failure_of("nvcc", result);
}

// A file that only defines variables leaves no lines in the code, so nothing tells which it was.
std::string ptx_of_missing_variables(const std::vector<Compiled>& objects, std::string_view recorded) {
  std::set<std::string> used, defined;
  for (const Compiled& object : objects) {
    for (const auto& one : import::cubin::read_variables(object.code))
      (one.is_defined ? defined : used).insert(one.symbol);
  }
  std::string ptx = ".version 6.0\n.target sm_70\n.address_size 64\n";
  for (const auto& one : import::cubin::read_variables(recorded)) {
    if (!one.is_defined || !used.contains(one.symbol) || defined.contains(one.symbol)) continue;
    std::vector<std::string> bytes;
    for (const unsigned char byte : one.initial_value) bytes.push_back(std::to_string(byte));
    ptx += strf(".visible .{} .align 16 .b8 {}[{}]{};\n", one.is_constant ? "const" : "global", one.symbol, one.bytes,
                bytes.empty() ? "" : strf(" = {{{}}}", join(bytes, ",")));
  }
  return ptx;
}

}  // namespace

Flags flags_in_cubin(std::string_view cubin) {
  static const Pattern kArchitecture(R"(-arch (sm_\w+))");
  static const std::array kOptions{Pattern(R"(-maxrregcount \d+)"), Pattern("-fmad false")};
  const import::cubin::MachineCode code = import::cubin::read_machine_code(cubin);
  const auto named = kArchitecture.search(code.options);
  Flags flags{named ? strf("-arch={}", (*named)[1]) : strf("-arch=sm_{}", code.architecture),
              code.is_debug_build ? "-G" : "-lineinfo"};
  for (const Pattern& pattern : kOptions) {
    if (const auto option = pattern.search(code.options)) flags.push_back(replace_all((*option)[0], " ", "="));
  }
  if (code.is_linked()) flags.emplace_back(kRelocatable);
  return flags;
}

bool holds_launcher(const std::string& file) {
  static const Pattern kDefinition(R"((?m)^[\w\s"]*\bvoid\s+hotwarp_launch\s*\()");
  return kDefinition.found_in(valid_utf8(read_file(file)));
}

Compiled compile(const std::string& file, const Flags& flags, const Workplace& place) {
  const TemporaryFolder folder(place.folder);
  return run_nvcc(file.ends_with(".ptx") ? Flags{"-cubin"} : Flags{"-cubin", "-x", "cu"}, flags, file,
                  {folder.path(), place.longest_s});
}

Compiled link(const std::vector<Compiled>& objects, const std::string& symbol, std::string_view recorded,
              const Workplace& place) {
  const TemporaryFolder folder(place.folder);
  const Workplace here{folder.path(), place.longest_s};
  Flags flags = flags_in_cubin(recorded);
  write_file_atomically(folder.path() + "/variables.ptx", ptx_of_missing_variables(objects, recorded));
  Compiled variables = compile(folder.path() + "/variables.ptx", {flags.front(), kRelocatable}, here);
  if (variables.code.empty()) return variables;
  write_file_atomically(folder.path() + "/variables.cubin", variables.code);
  flags.resize(2);
  for (const Compiled& object : objects) {
    if (object.code.empty()) return object;
    write_file_atomically(folder.path() + "/" + flags.emplace_back(strf("{}.cubin", flags.size())), object.code);
  }
  // The files' other kernels may call into files that are not here.
  return run_nvcc({"-dlink", "-cubin", "--cudadevrt=none", "-Xnvlink", "--kernels-used=" + symbol}, flags,
                  "variables.cubin", here);
}

// What it launches on the default stream must go to one that can be captured. Of the file's host code, only what the
// launcher calls is kept, since the rest may need the program's other files.
Compiled compile_launcher(const std::string& file, Flags flags, const Workplace& place) {
  std::erase(flags, kRelocatable);
  const TemporaryFolder folder(place.folder);
  write_file_atomically(folder.path() + "/" + kLauncherUnit, hotwarp_shim_text);
  write_file_atomically(folder.path() + "/exports", "{ global: hotwarp_shim_*; local: *; };");
  Compiled compiled = run_nvcc(
      {"-shared", "--keep", "--default-stream", "per-thread", "-Xcompiler", "-fPIC,-ffunction-sections,-fdata-sections",
       "-Xlinker", "--version-script=exports,--gc-sections,-zlazy", "-include", file},
      flags, kLauncherUnit, {folder.path(), place.longest_s});
  compiled.is_launcher = true;
  for (const std::filesystem::path& kept : std::filesystem::directory_iterator(folder.path())) {
    if (kept.extension() == ".cubin" && !contains(kept.filename().string(), "dlink"))
      compiled.launchers_cubin = read_file(kept);
  }
  return compiled;
}

Compiled compile_triton(const std::string& file, const std::string& note, const Flags& settings,
                        const Workplace& place) {
  static const Pattern kFacts(R"((?m)^hotwarp-triton: (\S+) (\d{1,9}) (\d{1,9})$)");
  const Hook hook(place.folder);
  const std::string python = JsonTree(read_file(note))["python"].text().value_or("python3"),
                    code = hook.folder() + "/code";
  Flags words{python, hook.triton_script(), note, file, code};
  words.insert(words.end(), settings.begin(), settings.end());
  const ProcessResult result = run_process({.command = words, .timeout_s = place.longest_s});
  const auto facts = kFacts.search(result.output);
  if (!result.succeeded() || !facts) return failure_of(python, result);
  return {read_file(code),
          "",
          false,
          std::string((*facts)[1]),
          std::stoul(std::string((*facts)[2])),
          std::stoul(std::string((*facts)[3]))};
}

}  // namespace hotwarp::experiment
