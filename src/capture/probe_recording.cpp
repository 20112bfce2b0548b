#include "capture/probe_recording.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <map>
#include <numeric>

#include "base/error.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "import/cubin/code.hpp"
#include "import/cubin/line_table.hpp"
#include "inject/accesses/recording.hpp"

namespace hotwarp::capture {
namespace {

template <class Record>
Record take_record(std::string_view& bytes) {
  if (bytes.size() < sizeof(Record)) throw Error("its recording is cut short", "Check that the disk is not full.");
  Record record;
  std::memcpy(&record, bytes.data(), sizeof record);
  bytes.remove_prefix(sizeof record);
  return record;
}

// Shared and local addresses are offsets, and may come with the bits of their window.
WarpRequest to_request(const probe::Request& recorded, Space space) {
  const std::uint64_t mask = (std::uint64_t{1} << (space == Space::kGlobal ? 57U : 24U)) - 1;
  WarpRequest request;
  for (unsigned lane = 0; lane < kWarpLanes; ++lane) {
    if ((recorded.lanes >> lane & 1U) != 0) request.addresses[lane] = recorded.addresses[lane] & mask;
  }
  return request;
}

// Requests that differ only by whole cache lines cost the same, so one stands for them.
std::vector<WarpRequest> distinct_samples(const probe::Site& site, Space space) {
  constexpr std::size_t kMostKept = 16;
  std::vector<WarpRequest> samples;
  std::map<decltype(WarpRequest::addresses), std::size_t> places;
  for (const probe::Request& recorded : site.samples) {
    if (recorded.lanes == 0) continue;
    const WarpRequest request = to_request(recorded, space);
    const std::int64_t line = request.lowest() / kCacheLineBytes * kCacheLineBytes;
    auto pattern = request.addresses;
    for (auto& address : pattern) address = address ? std::optional(*address - line) : std::nullopt;
    const auto [place, is_new] = places.try_emplace(pattern, samples.size());
    if (is_new && samples.size() == kMostKept) break;  // Those before it are a fair sample too.
    if (is_new) {
      samples.push_back(request);
    } else {
      ++samples[place->second].count;
    }
  }
  std::ranges::stable_sort(samples, std::greater(), &WarpRequest::count);
  return samples;
}

AccessSite to_site(const probe::Site& recorded, const probe::FileHead& head, double blocks) {
  const auto& counted = head.header.was_counted;
  // As in place_among_counted of inject/accesses/patch.cu.
  const double stride = static_cast<double>(static_cast<std::uint64_t>(std::ceil(blocks / probe::kCountedBlocks)) | 1U);
  // A block that touches nothing is never seen, but is a fair part of the sample unless the launch was ended early.
  const double sampled = head.header.was_ended != 0 ? std::reduce(std::begin(counted), std::end(counted))
                                                    : std::ceil((blocks - std::floor(stride / 2)) / stride);
  const auto space = static_cast<Space>(recorded.space);
  AccessSite site{.offset = static_cast<std::uint32_t>(recorded.pc - head.kernel_pc),
                  .memory = {space, (recorded.flags & probe::kReads) != 0, (recorded.flags & probe::kWrites) != 0,
                             static_cast<std::uint8_t>(recorded.bytes)},
                  .requests = std::round(static_cast<double>(recorded.requests) * blocks / std::max(sampled, 1.0)),
                  .samples = distinct_samples(recorded, space)};
  for (const probe::Request& request : recorded.first) {
    if (request.lanes != 0 && space != Space::kNone) site.first.push_back(to_request(request, space));
  }
  return site;
}

void add_source_text(std::vector<SourceLocation>& lines) {
  std::map<std::string, std::string> files;
  for (SourceLocation& line : lines) {
    const auto [file, is_new] = files.try_emplace(line.file);
    std::error_code ignored;
    if (is_new && std::filesystem::is_regular_file(line.file, ignored) && access(line.file.c_str(), R_OK) == 0)
      file->second = read_file(line.file);
    line.text = trimmed_line(file->second, line.line);
  }
}

KernelCode read_kernel_code(std::string_view cubin, const std::string& symbol) {
  namespace cubins = import::cubin;
  cubins::MachineCode machine = cubins::read_machine_code(cubin);
  if (!machine.functions.contains(symbol)) return {};
  cubins::LineTable table = cubins::read_line_table(cubin);
  KernelCode code{machine.architecture, machine.is_debug_build};
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::int32_t> numbers;
  for (const Sass& sass : machine.functions[symbol]) {
    Instruction instruction{sass, static_cast<std::uint32_t>(code.instructions.size() * Sass::kBytes)};
    if (const auto* row = cubins::LineTable::row_at(table.functions[symbol], instruction.offset)) {
      const auto [number, is_new] = numbers.try_emplace({row->file, row->line}, code.lines.size());
      if (is_new) code.lines.push_back({std::string(table.files[row->file]), row->line});
      instruction.line = number->second;
    }
    code.instructions.push_back(instruction);
  }
  add_source_text(code.lines);
  return code;
}

}  // namespace

void read_recording(std::string_view bytes, AccessedLaunch& launch) {
  const auto head = take_record<probe::FileHead>(bytes);
  launch.process = static_cast<std::int64_t>(head.pid);
  launch.has_all_requests = head.header.was_ended == 0 && head.header.lost_sites == 0;
  launch.has_all_sectors = head.header.was_ended == 0 && head.header.lost_footprint == 0;
  for (std::uint64_t i = 0; i < head.sites; ++i)
    launch.sites.push_back(to_site(take_record<probe::Site>(bytes), head, launch.kernel.shape->grid.volume()));
  std::ranges::sort(launch.sites, {}, [](const AccessSite& site) { return std::pair(site.offset, site.memory.space); });
  for (std::uint64_t i = 0; i < head.footprints; ++i) {
    const auto one = take_record<probe::Footprint>(bytes);
    const auto in_bytes = [](std::uint64_t sectors) { return static_cast<double>(sectors) * kSectorBytes; };
    const auto address = [](std::uint64_t value) { return static_cast<std::int64_t>(value); };
    launch.arrays.push_back({address(one.address), address(one.bytes), in_bytes(one.read), in_bytes(one.written),
                             in_bytes(one.touched), address(one.first), address(one.end)});
  }
  std::ranges::sort(launch.arrays, {}, &ArrayUse::address);
  launch.code = read_kernel_code(bytes, launch.kernel.mangled_name);
}

}  // namespace hotwarp::capture
