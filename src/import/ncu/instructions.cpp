#include "import/ncu/instructions.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "model/kernels/metric_names.hpp"

namespace hotwarp::import::ncu {
namespace {

constexpr std::string_view kLoadWaits = "smsp__pcsamp_warps_issue_stalled_long_scoreboard";
constexpr std::string_view kSpaceBits = "memory_type", kUseBits = "memory_access_type",
                           kSizeInBits = "memory_access_size_type";

// Only counts add up along a line; averages and flags do not.
bool is_count(std::string_view metric) {
  return starts_with_any(metric,
                         {"inst_executed", "thread_inst_executed", "memory_l2_theoretical", "memory_l1_wavefronts",
                          "memory_l1_tag_requests", "smsp__pcsamp_sample_count", "smsp__pcsamp_warps_issue_stalled"}) &&
         !metric.ends_with("_not_issued");
}

template <class Visit>
void for_each_address(Message metric, Visit visit) {
  constexpr std::uint32_t kAddress = 5;
  constexpr double kLargestCount = 1e30;  // Well within a float, which is how counts are kept.
  for (const Message instance : metric.children(kInstance)) {
    const double value = number_in(instance.child(kValue)).value_or(0);
    if (value > 0 && value < kLargestCount) visit(instance.child(kKey).integer(kAddress).value_or(0), value);
  }
}

float Instruction::*field_for(std::string_view name) {
  static const std::map<std::string_view, float Instruction::*> kFields{
      {metric::kExecutedByThreads, &Instruction::threads},
      {metric::kSectors, &Instruction::sectors},
      {metric::kIdealSectors, &Instruction::ideal_sectors},
      {"memory_l1_tag_requests_global", &Instruction::cache_lines},
      {metric::kWavefronts, &Instruction::wavefronts},
      {metric::kIdealWavefronts, &Instruction::ideal_wavefronts},
      {metric::kSamples, &Instruction::samples},
      {kLoadWaits, &Instruction::load_waits}};
  const auto found = kFields.find(name);
  return found == kFields.end() ? nullptr : found->second;
}

// ncu reports a 16-bit access as 8 bits. It marks a copy from global to shared memory with both spaces, and as both a
// load and a store; that counts as a global load.
void describe_memory(std::string_view name, double value, bool has_16_bit_accesses, MemoryAccess& memory) {
  const auto bits = static_cast<unsigned>(std::min(value, 256.0));
  constexpr unsigned kGlobal = 4, kLocal = 8, kShared = 16, kLoad = 2, kStore = 4, kAtomic = 8;
  if (name == kSizeInBits) memory.bytes = bits == 8 && has_16_bit_accesses ? 2 : bits / 8;
  if (name == kUseBits) {
    memory.reads = (bits & kLoad) != 0 || bits >= kAtomic;
    memory.writes = bits >= kStore && (bits & kLoad) == 0;
  }
  if (name != kSpaceBits) return;
  memory.space = (bits & kGlobal) != 0   ? Space::kGlobal
                 : (bits & kShared) != 0 ? Space::kShared
                 : (bits & kLocal) != 0  ? Space::kLocal
                                         : Space::kNone;
}

class InstructionReader {
 public:
  InstructionReader(const std::vector<AddressedMetric>& metrics, const std::shared_ptr<StringPool>& names,
                    ProfiledLaunch& launch)
      : metrics_(metrics), names_(names), launch_(launch), code_(launch.code) {}

  void read(Module* module) {
    std::map<std::uint64_t, double> listed = values_of(metric::kExecuted);
    if (listed.empty() && module != nullptr) listed = all_sampled_code(*module);
    list(listed);
    if (module != nullptr && !addresses_.empty()) add_code(*module);
    add_counters();
    if (!code_.lines.empty()) sum_by_line();
  }

 private:
  std::string_view name_of(const AddressedMetric& one) const { return (*names_)[one.name_id]; }

  // A function that the kernel calls may lie before it, and then wraps round to the end.
  std::uint32_t offset_of(std::uint64_t address) const { return static_cast<std::uint32_t>(address - entry_); }

  Instruction* at(std::uint64_t address) {
    const Instruction* found = code_.at(offset_of(address));
    return found == nullptr ? nullptr : &code_.instructions[found - code_.instructions.data()];
  }

  // By address. The kernel's own come first in the report.
  std::map<std::uint64_t, double> values_of(std::string_view name) {
    std::map<std::uint64_t, double> values;
    for (const AddressedMetric& one : metrics_) {
      if (name_of(one) != name) continue;
      for_each_address(one.metric, [&](std::uint64_t address, double value) {
        if (values.empty()) entry_ = address;
        values[address] = value;
      });
    }
    return values;
  }

  // Where nothing was counted: the whole kernel, and what was sampled of the functions that it calls.
  std::map<std::uint64_t, double> all_sampled_code(const Module& module) {
    std::map<std::uint64_t, double> listed = values_of(metric::kSamples);
    const auto entry = module.address_of(launch_.kernel.mangled_name);
    const auto function = module.code().functions.find(launch_.kernel.mangled_name);
    if (listed.empty() || !entry || function == module.code().functions.end()) return {};
    entry_ = *entry;
    for (std::size_t i = 0; i < function->second.size(); ++i) listed.try_emplace(entry_ + i * Sass::kBytes);
    for (auto& [address, count] : listed) count = 0;
    return listed;
  }

  void list(const std::map<std::uint64_t, double>& executed) {
    for (const auto& [address, count] : executed) addresses_.push_back(address);
    std::ranges::sort(addresses_, {}, [&](std::uint64_t address) { return offset_of(address); });
    code_.instructions.reserve(executed.size());
    for (const std::uint64_t address : addresses_)
      code_.instructions.push_back(
          {.offset = offset_of(address), .executed = static_cast<float>(executed.at(address))});
  }

  void add_code(Module& module) {
    module.assume_address(launch_.kernel.mangled_name, entry_);
    if (module.sass_at(entry_).low != 0) {
      code_.architecture = module.code().architecture;
      code_.is_debug_build = module.code().is_debug_build;
      code_.is_linked_without_lto = module.code().is_linked();
    }
    code_.sources = module.sources();
    std::map<Module::Line, std::int32_t> numbers;
    for (const std::uint64_t address : addresses_) {
      if (const auto line = module.line_at(address)) numbers.try_emplace(*line);
    }
    for (auto& [line, number] : numbers) {
      number = static_cast<std::int32_t>(code_.lines.size());
      code_.lines.push_back(module.locate(line));
    }
    for (std::size_t i = 0; i < addresses_.size(); ++i) {
      code_.instructions[i].sass = module.sass_at(addresses_[i]);
      if (const auto line = module.line_at(addresses_[i])) code_.instructions[i].line = numbers[*line];
    }
  }

  void add_counters() {
    const bool has_16_bit_accesses = std::ranges::any_of(launch_.opcodes, [](const auto& one) {
      return starts_with_any(one.first, {"LD", "ST"}) && contains_any(one.first, {".U16", ".S16"});
    });
    for (const AddressedMetric& one : metrics_) {
      const std::string_view name = name_of(one);
      const auto field = field_for(name);
      if (field == nullptr && is_count(name)) continue;
      for_each_address(one.metric, [&](std::uint64_t address, double value) {
        Instruction* instruction = at(address);
        if (instruction == nullptr) return;
        if (field == nullptr) return describe_memory(name, value, has_16_bit_accesses, instruction->memory);
        instruction->*field = static_cast<float>(value);
      });
    }
    // ncu gives no access type for a reduction, and no size for an access of one byte.
    for (Instruction& one : code_.instructions) {
      if (one.memory.space == Space::kNone) continue;
      if (!one.memory.reads && !one.memory.writes) one.memory.reads = one.memory.writes = true;
      one.memory.bytes = std::max<std::uint8_t>(one.memory.bytes, 1);
    }
  }

  void sum_by_line() {
    std::vector<std::map<std::uint32_t, double>> sums(code_.lines.size());
    for (const AddressedMetric& one : metrics_) {
      if (!is_count(name_of(one))) continue;
      for_each_address(one.metric, [&](std::uint64_t address, double count) {
        const Instruction* instruction = at(address);
        if (instruction != nullptr && instruction->line >= 0) sums[instruction->line][one.name_id] += count;
      });
    }
    const std::vector<Loop> loops = code_.loops();
    for (std::size_t i = 0; i < code_.instructions.size(); ++i) {
      const Instruction& waiting = code_.instructions[i];
      const auto load = waiting.load_waits > 0 && waiting.line >= 0 ? code_.awaited_load(i, loops) : std::nullopt;
      if (!load || code_.instructions[*load].line < 0) continue;
      for (const std::string_view name : {kLoadWaits, metric::kSamples.name}) {
        sums[waiting.line][names_->intern(name)] -= waiting.load_waits;
        sums[code_.instructions[*load].line][names_->intern(name)] += waiting.load_waits;
      }
    }
    for (std::size_t line = 0; line < sums.size(); ++line) {
      launch_.lines.push_back({code_.lines[line], Metrics(names_)});
      for (const auto& [name_id, count] : sums[line]) {
        if (count > 0) launch_.lines.back().metrics.set(name_id, count);
      }
    }
  }

  const std::vector<AddressedMetric>& metrics_;
  const std::shared_ptr<StringPool>& names_;
  ProfiledLaunch& launch_;
  KernelCode& code_;
  std::vector<std::uint64_t> addresses_;  // Of the instructions.
  std::uint64_t entry_ = 0;
};

}  // namespace

bool is_read_by_address(std::string_view metric) {
  return is_count(metric) || metric == kSpaceBits || metric == kUseBits || metric == kSizeInBits;
}

void read_instructions(const std::vector<AddressedMetric>& metrics, const std::shared_ptr<StringPool>& names,
                       Module* module, ProfiledLaunch& launch) {
  InstructionReader(metrics, names, launch).read(module);
}

}  // namespace hotwarp::import::ncu
