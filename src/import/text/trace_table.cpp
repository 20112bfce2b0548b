#include <cmath>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "import/text/parsing/words.hpp"
#include "import/text/stats_row.hpp"
#include "import/text/stats_tables.hpp"
#include "import/transfer_name.hpp"

namespace hotwarp::import {
namespace {

// One row for each event.
class TraceTable : public TableReader {
 public:
  TraceTable(const TableLayout& header, TableKind table_kind, Paste& paste)
      : TableReader(header), table_kind_(table_kind), paste_(paste) {
    if (is_nvprof_) units_.kilo = 1024;
  }

  Fit take(std::string_view line) override {
    Cells cells = layout_.split(line, name_);
    if (is_nvprof_ && take_units_row(cells, units_)) return Fit::kRow;
    if (table_kind_ == TableKind::kGpuTrace && !is_nvprof_ && !layout_.is_delimited() && !contains(trim(line), "  ")) {
      cells = spread_out(line);
    }
    const bool is_overfull = cells.size() > layout_.columns().size();
    StatsRow row(std::move(cells), units_, paste_.numbers());
    if (is_overfull || row.text(name_).empty() || !starts_with_digit(row.text(start_))) return row.misfit();
    if (row.text(name_).starts_with("[Unified Memory") && !names_transfer(row.text(name_))) return Fit::kRow;

    const auto start = row.time(start_), duration = row.time(duration_);
    constexpr Nanos kMostTotalNs = 1'000'000'000'000'000'000;  // So that no later sum overflows.
    if (!start || !duration || *duration > kMostTotalNs - sum_ns_) return row.misfit();
    const Event event{{*start, *start + *duration}, static_cast<std::uint32_t>(row.count(correlation_).value_or(0))};
    const bool is_gpu_work = table_kind_ == TableKind::kGpuTrace || table_kind_ == TableKind::kLaunchTrace;
    if (!(is_gpu_work ? add_gpu_work(row, event) : add_host_event(row, event))) return row.misfit();
    totals_->note_row(row.text(name_), *start, *duration);
    sum_ns_ += *duration;
    return Fit::kRow;
  }

 private:
  struct SizeColumns {
    ColumnIndex whole, x, y, z;
  };

  struct Event {
    Interval when;
    std::uint32_t correlation;

    Tally tally() const { return {1, when.duration(), when.duration(), when.duration(), when.duration()}; }
  };

  // With single spaces the empty cells are gone, but a kernel's row and a copy's each fill their own columns.
  Cells spread_out(std::string_view line) const {
    static const Pattern kRow(R"(^\s*((?:[\d.,']+ )+)((?:(?:Pageable|Pinned|Device|Array|Managed|Unknown) ){0,2}))"
                              R"((.*? \(\d+\)) (?:[\d ]*?(\d+) )?(\D.*)$)");
    const auto parts = kRow.search(line);
    if (!parts) return layout_.split(line, name_);
    Cells cells(layout_.columns().size());
    const auto put = [&](ColumnIndex column, std::string_view text) {
      if (column && *column < cells.size()) cells[*column] = text;
    };
    const std::vector<std::string_view> numbers = split_at_gaps((*parts)[1]);
    const bool is_transfer = names_transfer((*parts)[5]);
    constexpr std::size_t kSharedColumns = 3;
    for (std::size_t at = 0; at < numbers.size(); ++at) {
      put(is_transfer && bytes_ && at >= kSharedColumns ? *bytes_ + at - kSharedColumns : at, numbers[at]);
    }
    put(source_, trim((*parts)[2]));
    put(device_, (*parts)[3]);
    put(stream_, (*parts)[4]);
    put(name_, (*parts)[5]);
    return cells;
  }

  // nvprof prints too few digits of a start for a timeline.
  TimelineBuilder* begin_event() {
    constexpr std::size_t kEventBytes = 64;
    paste_.memory().spend(kEventBytes);
    if (totals_ == nullptr) {
      totals_ = &paste_.add_table(table_kind_, is_nvprof_ ? kNvprofText : kNsysStats);
      tables_ = &paste_.tables();
    }
    if (is_nvprof_ || table_kind_ == TableKind::kLaunchTrace) return nullptr;
    return tables_->events ? &*tables_->events : &tables_->events.emplace(ProcessId{});
  }

  static std::optional<Dim3> read_size(StatsRow& row, const SizeColumns& columns) {
    if (columns.whole) return parse_dim3(row.text(columns.whole));
    const auto axis = [&](ColumnIndex column) { return row.count(column).value_or(0); };
    return parse_dim3(strf("{} {} {}", axis(columns.x), axis(columns.y), axis(columns.z)));
  }

  // "NVIDIA H200 (0)"
  std::uint32_t note_device(std::string_view text) {
    static const Pattern kDevice(R"(^(.*) \((\d{1,2})\)$)");
    if (text == device_text_) return device_id_;
    device_text_ = text;
    const auto found = kDevice.search(text);
    device_id_ = found ? parse_id((*found)[2]).value_or(0) : 0;
    if (found) paste_.add_device({device_id_, std::string((*found)[1])});
    return device_id_;
  }

  bool add_gpu_work(StatsRow& row, const Event& event) {
    static const Pattern kCorrelation(R"( \[\d+\]$)");
    const std::string_view name = row.text(name_);
    KernelLaunch kernel{is_nvprof_ ? kCorrelation.replace_all(name, "") : std::string(name)};
    const auto grid = read_size(row, grid_), block = read_size(row, block_);
    if (grid && block) kernel.shape = {*grid, *block};
    if (const auto registers = row.count(registers_)) kernel.registers_per_thread = *registers;
    const std::optional<double> bytes = row.bytes(bytes_);
    const std::uint64_t stream_id = row.count(stream_).value_or(0);
    // With single spaces, a launch that never queued has its later cells shifted.
    const bool has_shifted =
        table_kind_ == TableKind::kLaunchTrace && !row.text(layout_.find({"apifunction"})).starts_with("cu");
    if (!row.is_sound() || has_shifted) return false;

    TimelineBuilder* events = begin_event();
    const std::uint32_t device = note_device(row.text(device_));
    const Index stream = events != nullptr ? events->stream(device, stream_id) : 0;
    if (names_transfer(name)) {
      const TransferKind kind = transfer_kind(strf("{} {} {}", name, row.text(source_), row.text(target_)));
      totals_->add_transfer(kind, event.tally(), bytes);
      const Transfer transfer{static_cast<std::uint64_t>(std::llround(bytes.value_or(0))), kind};
      if (events != nullptr) events->add_transfer(event.when, transfer, stream, event.correlation);
    } else {
      totals_->add_kernel(kernel, event.tally());
      if (events != nullptr) events->add_kernel(event.when, events->kernel(kernel), stream, event.correlation);
    }
    return true;
  }

  bool add_host_event(StatsRow& row, const Event& event) {
    const auto pid = row.count(pid_), tid = row.count(tid_);
    if (!row.is_sound()) return false;
    TimelineBuilder* events = begin_event();
    tables_->traces_several_processes |= tables_->traced_pid && tables_->traced_pid != pid;
    tables_->traced_pid = pid;
    const std::string_view name = table_kind_ == TableKind::kApiTrace ? row.text(name_) : range_name(row.text(name_));
    const std::uint16_t thread = events->thread(static_cast<std::int64_t>(tid.value_or(0)));
    if (table_kind_ == TableKind::kApiTrace) {
      totals_->add_call(name, event.tally());
      events->add_call(event.when, events->function(name), thread, event.correlation);
    } else {
      totals_->add_stage(name, event.tally());
      events->add_range(event.when.start, event.when.end, events->range_name(name), thread);
    }
    return true;
  }

  const TableKind table_kind_;
  Paste& paste_;
  const bool is_nvprof_ = table_kind_ == TableKind::kGpuTrace && layout_.find({"gridsize", "gridx"});
  const ColumnIndex name_ = layout_.find({"name", "kernelname"}), correlation_ = layout_.find({"corrid"});
  const ColumnIndex start_ = layout_.find({"start", "kernelstart"}),
                    duration_ = layout_.find({"duration", "kerneldur"});
  const SizeColumns grid_{layout_.find({"gridsize", "gridxyz"}), layout_.find({"grdx", "gridx"}),
                          layout_.find({"grdy", "gridy"}), layout_.find({"grdz", "gridz"})};
  const SizeColumns block_{layout_.find({"blocksize", "blockxyz"}), layout_.find({"blkx", "blockx"}),
                           layout_.find({"blky", "blocky"}), layout_.find({"blkz", "blockz"})};
  const ColumnIndex registers_ = layout_.find({"regtrd", "regs", "registersperthread"});
  const ColumnIndex bytes_ = layout_.find({"bytes", "size"}), device_ = layout_.find({"device"});
  const ColumnIndex source_ = layout_.find({"srcmemkd", "srcmemtype"}),
                    target_ = layout_.find({"dstmemkd", "dstmemtype"});
  const ColumnIndex stream_ = layout_.find({"strm", "stream"}), pid_ = layout_.find({"pid"}),
                    tid_ = layout_.find({"tid"});
  StatsUnits units_ = [&] {
    StatsUnits units = units_of(layout_);
    units.unlabelled_bytes = 1;
    return units;
  }();
  Totals* totals_ = nullptr;
  RunTables* tables_ = nullptr;
  Nanos sum_ns_ = 0;
  std::string device_text_;
  std::uint32_t device_id_ = 0;
};

std::optional<TableKind> kind_of_table(const TableLayout& header) {
  if (header.find({"kernelstart"}) && header.find({"kerneldur"}) && header.find({"kernelname"}))
    return TableKind::kLaunchTrace;
  if (!header.find({"start"}) || !header.find({"duration"}) || !header.find({"name"})) return std::nullopt;
  if (header.find({"grdx", "gridsize", "gridx"})) return TableKind::kGpuTrace;
  if (header.find({"corrid"}) && header.find({"tid"})) return TableKind::kApiTrace;
  return header.find({"rangestack"}) ? std::optional(TableKind::kRangeTrace) : std::nullopt;
}

}  // namespace

std::unique_ptr<TableReader> open_trace_table(const TableLayout& header, Paste& paste) {
  const std::optional<TableKind> table_kind = kind_of_table(header);
  return table_kind ? std::make_unique<TraceTable>(header, *table_kind, paste) : nullptr;
}

}  // namespace hotwarp::import
