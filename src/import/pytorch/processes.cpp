#include "import/pytorch/processes.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace hotwarp::import {

void PytorchProcesses::add_name(const TraceEvent& event) {
  Names& names = names_[std::string(event.pid)];
  if (names.process.empty() && event.name == "process_name") names.process = event.label;
  if (RankTag tag = rank_tag(event.label); !tag.empty()) {
    names.has_several_tags |= !names.tag.empty() && names.tag != tag;
    names.tag = std::move(tag);
  }
}

Index PytorchProcesses::host(std::string_view pid) {
  constexpr std::size_t kMostProcesses = 10'000;
  const Index index = host_pids_.intern(pid);
  if (index == kMostProcesses) {
    throw Error(strf("it has more than {} processes", format_count(kMostProcesses)), "Pass each rank's own trace.");
  }
  if (index == hosts_.size()) hosts_.push_back({{{{}, std::string(pid)}, {}}, PytorchTimeline(verbatim_range_)});
  return index;
}

void PytorchProcesses::add_to_host(const TraceEvent& event) {
  if (latest_host_ == kNoIndex || hosts_[latest_host_].facts.pid != event.pid) {
    const std::size_t known = hosts_.size();
    latest_host_ = host(event.pid);
    hosts_[latest_host_].has_resumed = latest_host_ < known;
  }
  Host& own = hosts_[latest_host_];
  own.timeline.add(event);
  if (event.kind != TraceEvent::Kind::kCall) return;
  own.has_calls = has_cuda_events_ = true;
  calls_hip_ |= event.name.starts_with("hip");
  if (event.rank && own.facts.tag.empty()) own.facts.tag = {*event.rank};
  if (event.correlation > 0 && contains_any(event.name, {"Launch", "Memcpy", "Memset", "Synchronize", "Wait"})) {
    own.facts.launches.push_back(static_cast<std::uint32_t>(event.correlation.value_or(0)));
  }
}

void PytorchProcesses::add_to_device(const TraceEvent& event) {
  const bool is_work = event.kind == TraceEvent::Kind::kKernel || event.kind == TraceEvent::Kind::kTransfer;
  has_cuda_events_ |= is_work;
  const auto [row, is_new_row] = rows_.try_emplace({texts_.intern(event.pid), event.rank}, rows_.size());
  if (is_new_row) evidence_.rows.push_back({event.rank ? RankTag{*event.rank} : RankTag(), std::string(event.pid)});
  const std::uint32_t name = texts_.intern(event.name);
  const auto [form, is_new] =
      form_ids_.try_emplace({row->second, event.kind, name, event.shape, event.registers, event.shared_bytes,
                             event.device, event.stream, event.tid, event.awaited_stream},
                            forms_.size());
  if (is_new) {
    TraceEvent& kept = forms_.emplace_back(event);
    kept.name = texts_[name];
    kept.pid = kept.label = {};
    if (!kept.device) kept.device = number_beside_tag(event.pid);  // On a device's rows, the process is the device.
  }
  const Nanos start = event.start.value_or(0);
  waiting_.push_back({{start, start + event.duration.value_or(0)},
                      event.kind == TraceEvent::Kind::kSync ? event.awaited_record : event.bytes,
                      form->second});
  evidence_.events.push_back(
      {row->second, latest_host_, static_cast<std::uint32_t>(event.correlation.value_or(0)), is_work});
}

bool PytorchProcesses::add(const TraceEvent& event) {
  if (event.kind == TraceEvent::Kind::kName) add_name(event);
  if (event.kind == TraceEvent::Kind::kOther || event.kind == TraceEvent::Kind::kName) return true;
  if (!event.start || !event.duration) return false;
  event.is_on_host() ? add_to_host(event) : add_to_device(event);
  return true;
}

// Every rank names all the machine's devices, so the names of a row that ranks share say nothing.
void PytorchProcesses::complete_tag(Evidence::Row& row) {
  if (row.tag.empty()) row.tag = rank_tag(row.pid);
  if (const Names& names = names_[row.pid]; row.tag.empty() && !names.has_several_tags) row.tag = names.tag;
}

// The hosts that get a timeline: those that called CUDA. A merge may also have kept nothing but the devices' rows.
std::vector<Index> PytorchProcesses::choose_processes() {
  for (Host& one : hosts_) complete_tag(one.facts);
  for (Evidence::Row& row : evidence_.rows) complete_tag(row);
  const bool has_calls = std::any_of(hosts_.begin(), hosts_.end(), [](const Host& one) { return one.has_calls; });
  if (hosts_.empty()) {
    std::set<RankTag> tags;
    for (const Evidence::Row& row : evidence_.rows) tags.insert(row.tag);
    if (tags.size() > 1) tags.erase(RankTag());
    for (const RankTag& tag : tags) hosts_[host(strf("rank {}", hosts_.size()))].facts.tag = tag;
  }
  std::vector<Index> chosen, process_of_host(hosts_.size(), kNoIndex);
  for (Index at = 0; at < hosts_.size(); ++at) {
    if (has_calls && !hosts_[at].has_calls) continue;
    process_of_host[at] = static_cast<Index>(chosen.size());
    chosen.push_back(at);
    evidence_.processes.push_back(std::move(hosts_[at].facts));
    evidence_.is_interleaved |= hosts_[at].has_resumed;
  }
  for (EventPlace& event : evidence_.events) {
    if (event.follows != kNoIndex) event.follows = process_of_host[event.follows];
  }
  return chosen;
}

void PytorchProcesses::hand_over(const Owners& owners, const std::vector<Index>& hosts) {
  for (std::size_t at = 0; !waiting_.empty(); ++at, waiting_.pop_front()) {
    const auto& [when, amount, form] = waiting_.front();
    TraceEvent& event = forms_[form];
    event.start = when.start;
    event.duration = when.duration();
    event.correlation = evidence_.events[at].correlation;
    event.bytes = event.awaited_record = amount;
    if (const Index owner = owners.of_events[at]; owner != kNoIndex) hosts_[hosts[owner]].timeline.add(event);
  }
}

// One for each process, or none.
std::vector<std::int64_t> PytorchProcesses::ranks() const {
  std::vector<RankTag> tags, ids;
  for (const Evidence::Process& process : evidence_.processes) {
    tags.push_back(process.tag);
    ids.push_back({trace_integer(process.pid).value_or(-1)});
  }
  // No process has the id 0, so ids that include it are ranks.
  const bool ids_are_ranks = evidence_.has_one_pid_a_rank() && *std::min_element(ids.begin(), ids.end()) == RankTag{0};
  return ranks_of(ids_are_ranks && tags.front().empty() ? ids : tags);
}

std::vector<Timeline> PytorchProcesses::finish(Notices& notices) && {
  const std::vector<Index> hosts = choose_processes();
  const Owners owners = find_owners(evidence_);
  hand_over(owners, hosts);
  if (owners.guessed > 0) {
    notices.push_back(
        {NoticeKind::kMixedRuns,
         strf("It merges {} processes, and does not say which process ran {}. GPUs and processes were paired in "
              "the order of their ids. Pass each rank's own trace.",
              hosts.size(), format_plural(owners.guessed, "GPU event"))});
  }
  const std::vector<std::int64_t> numbers = hosts.size() > 1 ? ranks() : std::vector<std::int64_t>();
  std::vector<Timeline> timelines;
  timelines.reserve(hosts.size());
  for (std::size_t at = 0; at < hosts.size(); ++at) {
    const std::string& pid = evidence_.processes[at].pid;
    Timeline& timeline = timelines.emplace_back(std::move(hosts_[hosts[at]].timeline).finish(notices));
    timeline.process = {.pid = number_beside_tag(pid).value_or(0), .name = names_[pid].process};
    if (!numbers.empty()) timeline.process.rank = numbers[at];
  }
  return timelines;
}

}  // namespace hotwarp::import
