#include "experiment/replay/variants.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/format.hpp"
#include "base/parallel.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "import/cubin/code.hpp"
#include "import/cubin/elf.hpp"
#include "inject/replay/image.hpp"
#include "model/kernel_name.hpp"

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

// An edit may change the types of its parameters or its template's arguments, and moving a file renames what is
// private to it. A file with one kernel that is given for one kernel needs no name.
std::string find_counterpart(const import::cubin::MachineCode& code, const store::RecordedKernel& kernel,
                             bool takes_any) {
  if (code.functions.contains(kernel.symbol)) return kernel.symbol;
  for (const auto& spelling : std::initializer_list<std::string (*)(std::string_view)>{match_key, base_name}) {
    std::vector<std::string> alike;
    for (const auto& [symbol, instructions] : code.functions) {
      if (spelling(kernel_name({symbol, symbol})) == spelling(kernel.name)) alike.push_back(symbol);
    }
    if (alike.size() == 1) return alike.front();
  }
  return takes_any && code.functions.size() == 1 ? code.functions.begin()->first : "";
}

bool is_same_code(std::string_view cubin, std::string_view recorded, const store::RecordedKernel& kernel) {
  auto now = import::cubin::read_machine_code(cubin), then = import::cubin::read_machine_code(recorded);
  const std::string symbol = find_counterpart(now, kernel, false);
  return !symbol.empty() && std::ranges::equal(now.functions[symbol], then.functions[kernel.symbol],
                                               [](Sass a, Sass b) { return a.low == b.low && a.high == b.high; });
}

std::string initial_values(std::string_view cubin) {
  const import::cubin::ElfFile elf = import::cubin::open_elf(cubin);
  std::string values;
  for (const char* name : {".nv.constant3", ".nv.global.init"}) {
    const Elf_Data* data = elf_rawdata(import::cubin::find_section(elf.get(), name), nullptr);
    if (data != nullptr && data->d_buf != nullptr) values.append(static_cast<const char*>(data->d_buf), data->d_size);
  }
  return values;
}

Flags with(Flags flags, const Flags& more) { return flags.insert(flags.end(), more.begin(), more.end()), flags; }

}  // namespace

void check_sweep(const ReplayOptions& options) { sweep_points(options); }

bool is_edited(const store::RecordedKernel& kernel, const store::Recording& recording) {
  return std::ranges::any_of(kernel.sources, [&](const std::string& path) {
    return recording::MappedFile(path).bytes() != recording::MappedFile(recording.copy_of(path)).bytes();
  });
}

void VariantMaker::compile_all(const std::vector<Job>& jobs) {
  std::set<Job> wanted(jobs.begin(), jobs.end());
  std::erase_if(wanted, [&](const Job& job) { return compiled_.contains(job); });
  const std::vector<Job> left(wanted.begin(), wanted.end());
  for_each_in_order(left.size(), [&](std::size_t i) -> InOrder {
    const auto& [file, flags] = left[i];
    return [&, i, done = file.ends_with(".cubin") ? Compiled{read_file(file)} : compile(file, flags, work_)] {
      compiled_[left[i]] = done;
    };
  });
}

Flags VariantMaker::usual_flags(const store::RecordedKernel& kernel, std::string_view recorded) const {
  Flags flags = flags_in_cubin(recorded);
  const auto built =
      options_.flags || kernel.unit.empty() ? options_.flags : flags_of_build(kernel.unit, recording_.program);
  if (built) flags.resize(2);
  flags = with(flags, built.value_or(Flags{"-O3", "--extended-lambda", "--expt-relaxed-constexpr"}));
  std::set<std::string> folders;
  for (const std::filesystem::path path : kernel.sources) folders.insert(path.parent_path());
  for (const std::string& folder : folders) flags.insert(flags.end(), {"-I", folder});
  return flags;
}

// The copies of the sources hide the files that they were taken from.
VariantMaker::Job VariantMaker::as_it_was(const store::RecordedKernel& kernel, const Flags& flags) const {
  Flags copies;
  for (std::size_t i = 0; i + 1 < flags.size(); ++i) {
    if (flags[i] == "-I") copies.insert(copies.end(), {"-I", recording_.copy_of(flags[i + 1])});
  }
  return {recording_.copy_of(kernel.unit), with(copies, flags)};
}

// Flags are known to be the build's if the unedited source then gives the recorded instructions. The one common flag
// that a cubin does not name is tried too.
std::optional<Flags> VariantMaker::find_exact_flags(const store::RecordedKernel& kernel, std::string_view recorded,
                                                    const Flags& usual) {
  for (const Flags& flags : {usual, with(usual, {"--use_fast_math"})}) {
    compile_all({as_it_was(kernel, flags)});
    if (is_same_code(compiled_.at(as_it_was(kernel, flags)).cubin, recorded, kernel)) return flags;
  }
  return std::nullopt;
}

std::vector<KernelVariant> VariantMaker::make(store::RecordedKernel& kernel, Notices& notices) {
  const std::string recorded =
      read_file(strf("{}/{}/{}", recording_.folder(), kernel.launches.front().folder, recording::kCodeFile));
  const bool builds_unit =
      options_.files.empty() && !kernel.unit.empty() && (is_edited(kernel, recording_) || !options_.macros.empty());
  std::vector<KernelVariant> variants, points = sweep_points(options_);
  const std::vector<std::string> files = builds_unit ? std::vector{kernel.unit} : options_.files;
  if (files.empty()) {
    std::erase_if(points, [](const KernelVariant& one) { return one.name.empty() || !one.macros.empty(); });
    for (KernelVariant& point : points)
      point.code = recorded, point.symbol = kernel.symbol, point.is_as_recorded = true;
    return points;
  }
  const bool is_known = kernel.exact_flags && !options_.flags;
  Flags flags = is_known ? *kernel.exact_flags : usual_flags(kernel, recorded);
  const auto job_of = [&](const std::string& file, const KernelVariant& point) {
    Job job{std::filesystem::absolute(file), file.ends_with(".ptx") ? Flags{flags.front()} : flags};
    for (const auto& [name, value] : point.macros)
      job.second.insert(job.second.end(), {"-D", strf("{}={}", name, value)});
    return job;
  };
  const auto compile_points = [&](std::vector<Job> jobs) {
    for (const std::string& file : files) {
      for (const KernelVariant& point : points) jobs.push_back(job_of(file, point));
    }
    compile_all(jobs);
  };
  const auto needs_flags = [](const std::string& file) { return !file.ends_with(".cubin") && !file.ends_with(".ptx"); };
  if (!is_known && !kernel.unit.empty() && std::ranges::any_of(files, needs_flags)) {
    compile_points({as_it_was(kernel, flags)});
    kernel.exact_flags = find_exact_flags(kernel, recorded, flags);
    flags = kernel.exact_flags.value_or(flags);
    if (!kernel.exact_flags && builds_unit) {
      const Compiled& rebuilt = compiled_.at(as_it_was(kernel, flags));
      variants.push_back({"unedited",
                          rebuilt.cubin,
                          find_counterpart(import::cubin::read_machine_code(rebuilt.cubin), kernel, false),
                          {},
                          {},
                          {},
                          rebuilt.error});
      notices.push_back(
          {NoticeKind::kUnlikeWork,
           strf("hotwarp cannot rebuild `{}` as your build did, so its flags may be behind a change; the variant "
                "`unedited` shows how far. Give --nvcc-flags, or export a compile_commands.json.",
                short_name(kernel.name))});
    }
  }
  compile_points({});
  const bool is_alone = !builds_unit && (recording_.kernels.size() == 1 || !options_.kernel.empty());
  for (const std::string& file : files) {
    for (KernelVariant point : points) {
      const Compiled& built = compiled_.at(job_of(file, point));
      const std::string name = !builds_unit                    ? std::filesystem::path(file).filename().string()
                               : is_edited(kernel, recording_) ? "edited"
                                                               : "";
      point.name = strf("{}{}{}", name, name.empty() || point.name.empty() ? "" : ", ", point.name);
      point.code = built.cubin, point.error = built.error;
      point.symbol = find_counterpart(import::cubin::read_machine_code(built.cubin), kernel, is_alone);
      point.is_as_recorded = is_same_code(built.cubin, recorded, kernel);
      point.has_other_data = initial_values(built.cubin) != initial_values(recorded);
      if (point.name == "edited" && point.is_as_recorded && !point.has_other_data) continue;
      if (!point.symbol.empty() || !point.error.empty() || builds_unit) variants.push_back(std::move(point));
    }
  }
  for (KernelVariant& one : variants) {
    if (one.symbol.empty() && one.error.empty()) one.error = "its file no longer has exactly one kernel of that name";
  }
  return variants;
}

}  // namespace hotwarp::experiment
