#include "experiment/replay/variants.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/parallel.hpp"
#include "base/pattern.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "experiment/replay/counterpart.hpp"
#include "inject/replay/image.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::experiment {
namespace {

using Macros = std::map<std::string, std::string>;

Dim3 read_size(const std::string& text, const Macros& macros) {
  static const Pattern kSize(R"(^(\w+?)(?:x(\w+?))?(?:x(\w+?))?$)"), kNumber(R"(^[1-9]\d{0,8}$)");
  const auto parts = kSize.search(text);
  const auto size = [&](std::size_t at) -> std::uint32_t {
    const std::string word(parts ? (*parts)[at] : "?"), value = macros.contains(word) ? macros.at(word) : word;
    if (word.empty() || kNumber.found_in(value)) return word.empty() ? 1 : std::stoul(value);
    throw Error(strf("{} is not the size of a grid or a block", shell_word(text)),
                "Write it as 256 or 16x16. The name of a macro of --set may stand for a number.");
  };
  return {size(1), size(2), size(3)};
}

// Every combination of the macros, blocks and grids. Without any, one point that changes nothing.
std::vector<KernelVariant> sweep_points(const ReplayOptions& options) {
  constexpr std::size_t kMostPoints = 64;
  std::vector<KernelVariant> points(1);
  const auto widen = [&](const std::string& label, const std::vector<std::string>& values, auto set) {
    if (values.empty()) return;
    if (points.size() * values.size() > kMostPoints)
      throw Error(strf("the sweep has over {} points", kMostPoints), "Give fewer values.");
    for (const KernelVariant& point : std::exchange(points, {})) {
      for (const std::string& value : values) {
        KernelVariant& wider = points.emplace_back(point);
        set(wider, value);
        wider.name += strf("{}{}{}", point.name.empty() ? "" : ", ", label, value);
      }
    }
  };
  for (const Knob& macro : options.macros)
    widen(macro.name + "=", macro.values, [&](KernelVariant& one, auto& value) { one.macros[macro.name] = value; });
  widen("block ", options.blocks, [](KernelVariant& one, auto& value) { one.block = read_size(value, one.macros); });
  widen("grid ", options.grids, [](KernelVariant& one, auto& value) { one.grid = read_size(value, one.macros); });
  return points;
}

Flags with(Flags flags, const Flags& more) { return flags.insert(flags.end(), more.begin(), more.end()), flags; }

bool is_python(std::string_view file) { return file.ends_with(".py"); }

bool has_changed(const std::string& path, const store::Recording& recording) {
  return recording::MappedFile(path).bytes() != recording::MappedFile(recording.copy_of(path)).bytes();
}

// It is one of several units, and whatever was edited is another of them.
bool is_untouched_unit(const std::string& file, const store::RecordedKernel& kernel,
                       const store::Recording& recording) {
  const auto is_unit = [&](auto& path) {
    return path == kernel.unit || std::ranges::count(kernel.linked_units, path) > 0;
  };
  return !kernel.linked_units.empty() && is_unit(file) && std::ranges::none_of(kernel.sources, [&](auto& path) {
    return (path == file || !is_unit(path)) && has_changed(path, recording);
  });
}

}  // namespace

void check_sweep(const ReplayOptions& options) { sweep_points(options); }

bool is_edited(const store::RecordedKernel& kernel, const store::Recording& recording) {
  return std::ranges::any_of(kernel.sources, [&](auto& path) { return has_changed(path, recording); });
}

// File by file. PTX takes only the architecture, which is the first flag, and Triton takes its note.
std::vector<VariantMaker::Job> VariantMaker::jobs_of(const std::vector<std::string>& files,
                                                     const std::vector<KernelVariant>& points, const Flags& flags,
                                                     const store::RecordedKernel& kernel) const {
  std::vector<Job> jobs;
  for (const std::string& file : files) {
    if (is_python(file) && kernel.triton_note.empty()) continue;
    for (const KernelVariant& point : points) {
      Flags own = is_python(file)          ? Flags{strf("{}/{}", recording_.folder(), kernel.triton_note)}
                  : file.ends_with(".ptx") ? Flags{flags.front()}
                                           : flags;
      for (const auto& [name, value] : point.macros)
        own.push_back(strf("{}{}={}", is_python(file) ? "" : "-D", name, value));
      jobs.emplace_back(std::filesystem::absolute(file), own);
    }
  }
  return jobs;
}

bool VariantMaker::is_launcher(const std::string& file) const {
  return std::ranges::any_of(options_.files, [&](auto& one) { return std::filesystem::absolute(one) == file; }) &&
         holds_launcher(file);
}

Compiled VariantMaker::compile_one(const Job& job, const store::RecordedKernel& kernel) const {
  const auto& [file, flags] = job;
  if (file.ends_with(".cubin")) return {read_file(file)};
  if (is_python(file)) return compile_triton(file, flags.front(), {flags.begin() + 1, flags.end()}, place_);
  if (is_launcher(file)) return compile_launcher(file, flags, place_);
  if (!is_untouched_unit(file, kernel, recording_)) return compile(file, flags, place_);
  // It is kept for the next replay, unless it was saved again meanwhile.
  const std::string kept =
      strf("{}/objects/{:x}", recording_.folder(), std::hash<std::string>()(file + join(flags, "\n")));
  if (std::filesystem::exists(kept)) return {read_file(kept)};
  Compiled compiled = compile(file, flags, place_);
  if (!compiled.code.empty() && is_untouched_unit(file, kernel, recording_)) write_file_atomically(kept, compiled.code);
  return compiled;
}

// What is linked for the job, if anything: its own file first. The copy of a unit goes with the copies of the others.
std::vector<VariantMaker::Job> VariantMaker::parts_of(const Job& job, const store::RecordedKernel& kernel) const {
  if (std::ranges::count(job.second, kRelocatable) == 0 || job.first.ends_with(".cubin") || is_launcher(job.first))
    return {};
  std::vector<Job> parts{job};
  for (const std::string& unit : kernel.linked_units)
    parts.emplace_back(job.first == recording_.copy_of(kernel.unit) ? recording_.copy_of(unit) : unit, job.second);
  return parts;
}

Compiled VariantMaker::link_one(const Job& job, const Original& original) const {
  std::vector<Compiled> objects;
  for (const Job& part : parts_of(job, original.kernel)) objects.push_back(compiled_.at(part));
  const std::string symbol = objects.empty() ? "" : find_counterpart(objects.front().code, original.kernel, true);
  return symbol.empty() ? compiled_.at(job) : link(objects, symbol, original.cubin, place_);
}

void VariantMaker::compile_all(const std::vector<Job>& jobs, Original& original) {
  const auto make_missing = [](const std::vector<Job>& all, std::map<Job, Compiled>& made, auto make) {
    std::set<Job> wanted(all.begin(), all.end());
    std::erase_if(wanted, [&](const Job& job) { return made.contains(job); });
    const std::vector<Job> left(wanted.begin(), wanted.end());
    for_each_in_order(left.size(),
                      [&](std::size_t i) -> InOrder { return [&, i, done = make(left[i])] { made[left[i]] = done; }; });
  };
  std::vector<Job> parts = jobs;
  for (const Job& job : jobs) std::ranges::copy(parts_of(job, original.kernel), std::back_inserter(parts));
  make_missing(parts, compiled_, [&](const Job& job) { return compile_one(job, original.kernel); });
  make_missing(jobs, original.rebuilt, [&](const Job& job) { return link_one(job, original); });
}

Flags VariantMaker::usual_flags(const store::RecordedKernel& kernel, std::string_view recorded) const {
  Flags flags = flags_in_cubin(recorded);
  const auto built =
      options_.flags || kernel.unit.empty() ? options_.flags : flags_of_build(kernel.unit, recording_.program);
  if (built)
    flags.erase(std::remove_if(flags.begin() + 2, flags.end(), [](auto& one) { return one != kRelocatable; }),
                flags.end());
  flags = with(flags, built.value_or(Flags{"-O3", "--extended-lambda", "--expt-relaxed-constexpr"}));
  std::set<std::string> folders;
  for (const std::filesystem::path path : kernel.sources) folders.insert(path.parent_path());
  for (const std::string& folder : kernel.include_folders) flags.insert(flags.end(), {"-I", folder});
  // For a file from elsewhere. They come last, or a project's own "time.h" would hide the system's. nvcc hands the
  // value to a shell, in parts if it holds a comma.
  for (const std::string& folder : folders) {
    if (!contains_any(folder, {"\"", "\\", ","}))
      flags.insert(flags.end(), {"-Xcompiler", strf("-idirafter,\"{}\"", folder)});
  }
  return flags;
}

// The copies of the sources hide the files that they were taken from.
VariantMaker::Job VariantMaker::as_it_was(const store::RecordedKernel& kernel, const Flags& flags) const {
  if (is_python(kernel.unit)) return jobs_of({recording_.copy_of(kernel.unit)}, {{}}, {}, kernel).front();
  Flags copies, own = flags;
  for (std::size_t i = 0; i + 1 < flags.size(); ++i) {
    const std::string copy = recording_.copy_of(flags[i + 1]);
    if (flags[i] == "-I" || flags[i] == "--include-path") copies.insert(copies.end(), {"-I", copy});
    if ((flags[i] == "-include" || flags[i] == "--pre-include") && std::ranges::count(kernel.sources, flags[i + 1]) > 0)
      own[i + 1] = copy;
  }
  return {recording_.copy_of(kernel.unit), with(copies, own)};
}

// Flags are known to be the build's if the unedited source then gives the recorded instructions. The one common flag
// that a cubin does not name is tried too.
std::optional<Flags> VariantMaker::find_exact_flags(Original& original, const Flags& usual) {
  for (const Flags& flags : {usual, with(usual, {"--use_fast_math"})}) {
    const Job job = as_it_was(original.kernel, flags);
    compile_all({job}, original);
    if (is_rebuilt(original.rebuilt.at(job).code, original.cubin, original.kernel)) return flags;
    if (original.rebuilt.at(job).code.empty()) break;
  }
  return std::nullopt;
}

// With no symbol if the file lacks the kernel. `takes_any` is as for find_counterpart.
KernelVariant VariantMaker::built(KernelVariant point, const Job& job, const Original& original, bool takes_any) const {
  const Compiled& compiled = original.rebuilt.at(job);
  const std::string& cubin = point.code = compiled.code;
  point.error = compiled.error, point.is_launcher = compiled.is_launcher;
  point.threads = compiled.threads, point.shared_bytes = compiled.shared_bytes;
  point.renamed_variables =
      renamed_variables(point.is_launcher ? compiled.launchers_cubin : cubin,
                        point.is_launcher ? kLauncherUnit : job.first, original.cubin, original.kernel.unit);
  if (point.is_launcher) return point.symbol = original.kernel.symbol, point;
  point.symbol = compiled.symbol.empty() ? find_counterpart(cubin, original.kernel, takes_any) : compiled.symbol;
  point.is_as_recorded = is_as_recorded(cubin, original.cubin, original.kernel);
  point.has_other_data = has_other_data(cubin, original.cubin);
  return point;
}

std::vector<KernelVariant> VariantMaker::build(const std::vector<std::string>& files, Original& original,
                                               Notices& notices) {
  store::RecordedKernel& kernel = original.kernel;
  const std::vector<KernelVariant> points = sweep_points(options_);
  const bool is_unit = options_.files.empty(), is_known = kernel.exact_flags && !options_.flags;
  const bool needs_flags =
      std::ranges::any_of(files, [](auto& file) { return !file.ends_with(".cubin") && !file.ends_with(".ptx"); });
  Flags flags = is_known ? *kernel.exact_flags : usual_flags(kernel, original.cubin);
  // The flags are mostly right, so the variants are compiled while that is being proved.
  const bool proves = needs_flags && !is_known && !kernel.unit.empty();
  if (proves) {
    std::vector<Job> jobs = jobs_of(files, points, flags, kernel);
    jobs.push_back(as_it_was(kernel, flags));
    compile_all(jobs, original);
    kernel.exact_flags = find_exact_flags(original, flags);
    flags = kernel.exact_flags.value_or(flags);
  }
  const std::vector<Job> jobs = jobs_of(files, points, flags, kernel);
  compile_all(jobs, original);
  std::vector<KernelVariant> variants;
  const bool takes_any = !is_unit && (recording_.kernels.size() == 1 || !options_.kernel.empty());
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    KernelVariant one = built(points[i % points.size()], jobs[i], original, takes_any);
    const std::string name = !is_unit                        ? std::filesystem::path(jobs[i].first).filename().string()
                             : is_edited(kernel, recording_) ? "edited"
                                                             : "";
    one.name = strf("{}{}{}", name, name.empty() || one.name.empty() ? "" : ", ", one.name);
    if (is_unit && one.symbol.empty() && one.error.empty())
      one.error = "its file no longer has exactly one kernel of that name";
    const bool is_untouched = one.name == "edited" && one.is_as_recorded && !one.has_other_data;
    if (!is_untouched && (!one.symbol.empty() || !one.error.empty())) variants.push_back(std::move(one));
  }
  if (variants.empty() || !needs_flags || kernel.exact_flags || (!proves && options_.flags)) return variants;
  const char* remedy = is_python(kernel.unit)
                           ? "It may use a value that the program computes."
                           : "Give --nvcc-flags, or build with -lineinfo and export a compile_commands.json.";
  bool shows_unedited = proves;
  if (proves) {
    const KernelVariant unedited = built({"unedited"}, as_it_was(kernel, flags), original, false);
    // Several files may include a template, and the one that was guessed may make another instance of it.
    shows_unedited = !unedited.error.empty() || is_python(kernel.unit) ||
                     match_key(kernel_name({unedited.symbol, unedited.symbol})) == match_key(kernel.name);
    if (is_unit && !shows_unedited)
      return {{.name = "edited",
               .error = strf("{} did not make this kernel before the edit either. Give --with the file that "
                             "instantiates it, or --nvcc-flags if a macro chooses it",
                             kernel.unit)}};
    if (shows_unedited) variants.insert(variants.begin(), unedited);
  }
  notices.push_back(
      {NoticeKind::kUnlikeWork,
       strf("hotwarp cannot rebuild `{}` as your build did, so its flags may be behind a change{}. {}",
            short_name(kernel.name), shows_unedited ? "; the variant `unedited` shows how far" : "", remedy)});
  return variants;
}

VariantMaker::Original VariantMaker::as_recorded(store::RecordedKernel& kernel) const {
  return {kernel, read_file(strf("{}/{}", recording_.folder_of(kernel.launches.front()), recording::kCodeFile))};
}

std::optional<KernelVariant> VariantMaker::with_flag(store::RecordedKernel& kernel, const std::string& added,
                                                     const std::string& removed) {
  if (kernel.unit.empty() || is_python(kernel.unit)) return std::nullopt;
  Original original = as_recorded(kernel);
  const auto changed = [&](Flags flags) {
    std::erase_if(flags, [&](const std::string& one) { return !removed.empty() && one.starts_with(removed); });
    return as_it_was(kernel, std::ranges::count(flags, added) > 0 ? flags : with(flags, {added}));
  };
  if (const Flags usual = usual_flags(kernel, original.cubin); !kernel.exact_flags) {
    compile_all({as_it_was(kernel, usual), changed(usual)}, original);
    kernel.exact_flags = find_exact_flags(original, usual);
  }
  if (!kernel.exact_flags) return std::nullopt;
  compile_all({changed(*kernel.exact_flags)}, original);
  return built({}, changed(*kernel.exact_flags), original, false);
}

std::vector<KernelVariant> VariantMaker::make(store::RecordedKernel& kernel, Notices& notices) {
  Original original = as_recorded(kernel);
  if (!options_.files.empty()) return build(options_.files, original, notices);
  if (!kernel.unit.empty() && (is_edited(kernel, recording_) || !options_.macros.empty()))
    return build({kernel.unit}, original, notices);
  std::vector<KernelVariant> points = sweep_points(options_);
  std::erase_if(points, [](const KernelVariant& one) { return one.name.empty() || !one.macros.empty(); });
  for (KernelVariant& point : points)
    point.code = original.cubin, point.symbol = kernel.symbol, point.is_as_recorded = true;
  return points;
}

}  // namespace hotwarp::experiment
