#include "import/ncu/result.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "import/ncu/instructions.hpp"
#include "model/call_sites.hpp"
#include "model/kernels/metric_catalog.hpp"

namespace hotwarp::import::ncu {
namespace {

enum KernelField { kThread = 1, kMangled = 5, kFunction = 6, kDemangled = 7, kGrid = 10, kBlock = 11, kSource = 15 };

std::uint32_t metrics_field(ResultKind kind) { return kind == ResultKind::kKernel ? 13 : 4; }
std::uint32_t nvtx_field(ResultKind kind) { return kind == ResultKind::kKernel ? 21 : 10; }

std::optional<std::uint64_t> module_reference(ResultKind kind, Message result) {
  return kind == ResultKind::kKernel ? result.child(kSource).integer(1) : std::nullopt;
}

Dim3 read_extent(Message size) {
  const auto along = [&](std::uint32_t axis) { return static_cast<std::uint32_t>(size.integer(axis).value_or(1)); };
  return {along(1), along(2), along(3)};
}

// A range is named directly, in its attributes, or by a string that was registered with its domain.
std::string range_name(std::string_view name, Message attributes, Message nvtx) {
  const Message message = attributes.child(5);
  if (!name.empty() || !message.text(2).empty()) return std::string(name.empty() ? message.text(2) : name);
  for (const Message domain : nvtx.children(1)) {
    for (const Message registered : domain.children(3)) {
      if (registered.integer(1) == message.integer(3)) return std::string(registered.text(2));
    }
  }
  return {};
}

std::vector<std::string> read_nvtx_stack(Message nvtx, std::optional<std::uint64_t> launching_thread) {
  std::vector<std::string> stack;
  for (const Message domain : nvtx.children(3)) {
    for (const Message range : domain.children(3)) stack.push_back(range_name(range.text(2), range.child(3), nvtx));
  }
  const std::vector<Message> threads = nvtx.children(2);
  for (const Message thread : threads) {
    if (threads.size() > 1 && thread.integer(1) != launching_thread) continue;
    for (const Message domain : thread.children(2)) {
      for (const Message range : domain.children(3)) stack.push_back(range_name(range.text(1), range.child(2), nvtx));
    }
  }
  return stack;
}

KernelLaunch read_kernel(Message result, const Metrics& metrics) {
  KernelLaunch kernel{std::string(result.text(result.text(kDemangled).empty() ? kFunction : kDemangled)),
                      std::string(result.text(kMangled))};
  if (!result.text(kGrid).empty()) kernel.shape = {read_extent(result.child(kGrid)), read_extent(result.child(kBlock))};
  if (const auto registers = metrics.get("launch__registers_per_thread"))
    kernel.registers_per_thread = std::llround(*registers);
  if (const auto shared = metrics.get("launch__shared_mem_per_block_static")) {
    kernel.shared_bytes_per_block =
        std::llround(*shared + metrics.get("launch__shared_mem_per_block_dynamic").value_or(0));
  }
  return kernel;
}

void name_whole_workload(ResultKind kind, ProfiledLaunch& launch) {
  launch.kind = kind == ResultKind::kGraph ? ProfiledLaunch::Kind::kGraph : ProfiledLaunch::Kind::kRange;
  launch.kernel.full_name = kind == ResultKind::kGraph ? "graph" : "range";
  if (!launch.nvtx_stack.empty()) launch.kernel.full_name += ":" + launch.nvtx_stack.back();
}

std::map<std::string, double> read_opcodes(Message metric) {
  std::map<std::string, double> opcodes;
  for (const Message instance : metric.children(kInstance)) {
    const double count = number_in(instance.child(kValue)).value_or(0);
    if (std::isfinite(count)) opcodes[std::string(text_in(instance.child(kKey)))] += count;
  }
  return opcodes;
}

}  // namespace

void ResultDecoder::add_metric_name(std::string_view name) {
  const bool is_by_opcode =
      name == "sass__inst_executed_per_opcode" || name == "sass__inst_executed_per_opcode_with_modifier_all";
  names_.push_back({pool_->intern(name), is_read_by_address(name) ? Instances::kByAddress
                                         : is_by_opcode           ? Instances::kByOpcode
                                                                  : Instances::kIgnored});
  if (const auto current = current_metric_name(name); current != name)
    renames_[names_.back().id] = pool_->intern(current);
}

void ResultDecoder::add_module(Message source) { modules_.try_emplace(source.integer(1).value_or(0), source); }

bool ResultDecoder::knows_all_of(ResultKind kind, Message result) const {
  const auto reference = module_reference(kind, result);
  if (reference && !modules_.contains(*reference)) return false;
  const std::vector<Message> metrics = result.children(metrics_field(kind));
  return std::all_of(metrics.begin(), metrics.end(), [&](Message one) { return one.integer(kNameId) < names_.size(); });
}

ProfiledLaunch ResultDecoder::decode(ResultKind kind, Message result) {
  ProfiledLaunch launch{.metrics = Metrics(pool_)};
  std::vector<AddressedMetric> by_address;
  for (const Message metric : result.children(metrics_field(kind))) {
    const std::uint64_t id = metric.integer(kNameId).value_or(0);
    if (id >= names_.size()) continue;
    const Name name = names_[id];
    const Message total = metric.child(kTotal);
    if (const auto number = number_in(total)) {
      launch.metrics.set(name.id, *number);
    } else if (!text_in(total).empty() && !starts_with_any((*pool_)[name.id], {"group:", "breakdown:"})) {
      launch.text_metrics.emplace((*pool_)[name.id], text_in(total));
    }
    if (name.instances == Instances::kByAddress) by_address.push_back({name.id, metric});
    if (name.instances == Instances::kByOpcode) {
      auto opcodes = read_opcodes(metric);
      if (opcodes.size() >= launch.opcodes.size()) launch.opcodes = std::move(opcodes);  // The finer of the two lists.
    }
  }
  add_current_names(launch.metrics);

  launch.nvtx_stack = read_nvtx_stack(result.child(nvtx_field(kind)), result.integer(kThread));
  if (kind != ResultKind::kKernel) {
    name_whole_workload(kind, launch);
    return launch;
  }
  launch.kernel = read_kernel(result, launch.metrics);
  const auto module = modules_.find(module_reference(kind, result).value_or(0));
  read_instructions(by_address, pool_, module == modules_.end() ? nullptr : &module->second, launch);
  const auto is_users = [](const SourceLocation& line) { return !is_library_source(line.file); };
  if (std::ranges::any_of(launch.code.lines, is_users)) launch.kernel.owner = "";
  return launch;
}

void ResultDecoder::add_current_names(Metrics& metrics) const {
  for (const auto& [old_id, current_id] : renames_) {
    const auto value = metrics.get((*pool_)[old_id]);
    if (value && !metrics.get((*pool_)[current_id])) metrics.set(current_id, *value);
  }
}

}  // namespace hotwarp::import::ncu
