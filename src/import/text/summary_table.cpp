#include "base/pattern.hpp"
#include "base/text.hpp"
#include "import/text/parsing/words.hpp"
#include "import/text/stats_row.hpp"
#include "import/text/stats_tables.hpp"
#include "import/transfer_name.hpp"

namespace hotwarp::import {
namespace {

enum class Subject : std::uint8_t { kKernel, kTransfer, kCall, kRange, kKernelInRange, kFaults, kOther };

bool names_cuda_call(std::string_view name) {
  static const Pattern kCall(R"(^(__)?cu(da)?[A-Z]\w*$)");
  return kCall.found_in(name);
}

// One row for each kernel, kind of copy, API function or range.
class SummaryTable : public TableReader {
 public:
  SummaryTable(const TableLayout& header, TableTitle title, Paste& paste)
      : TableReader(header), title_(std::move(title)), paste_(paste) {
    if (is_nvprof_ || layout_.find({"totalbytes"})) units_.kilo = 1024;
    if (contains(title_.text, "bytes")) units_.unlabelled_bytes = 1;
  }

  bool has_its_columns() const { return name_ && count_ && (total_ || size_ || layout_.find({"kavg"})); }

  Fit take(std::string_view line) override {
    Cells cells = layout_.split(without_type(line), name_);
    if (is_nvprof_ && take_units_row(cells, units_)) return Fit::kRow;
    const bool is_overfull = cells.size() > layout_.columns().size();
    StatsRow row(std::move(cells), units_, paste_.numbers());
    const std::string_view name = row.text(name_);
    if (is_overfull || name.empty() || !starts_with_digit(row.text(count_))) return row.misfit();

    const std::optional<double> share = row.real(share_), bytes = row.bytes(size_);
    const std::optional<Tally> time = read_tally(row);
    const Subject subject = subject_of(row);
    // A name that starts like a number is the end of one, where spaces both group digits and part the columns.
    const bool has_shifted = starts_with_digit(name) && subject != Subject::kRange && !layout_.is_delimited();
    if (!time || !row.is_sound() || has_shifted) return row.misfit();
    if (subject == Subject::kOther) return Fit::kRow;

    constexpr double kMostTotalNs = 1e18, kMostCount = 1e15;  // So that no later sum overflows.
    if ((sum_ns_ += static_cast<double>(time->total_ns)) > kMostTotalNs) return Fit::kDamaged;
    if (static_cast<double>(time->count) > kMostCount) return Fit::kDamaged;
    if (totals_ == nullptr) {
      totals_ = &paste_.add_table(table_kind(subject), is_nvprof_ ? kNvprofText : kNsysStats, title_.continues);
      first_name_ = name;
      // Some versions round a share down to a whole percent.
      if (share && !is_nvprof_) least_whole_ns_ = static_cast<double>(time->total_ns) * 100 / (*share + 1);
    }
    if (share) share_sum_ += *share;
    totals_->note_row(name, static_cast<std::int64_t>(time->count), time->total_ns, bytes.value_or(0));
    add(subject, row, *time, bytes);
    return Fit::kRow;
  }

  void finish() override {
    constexpr double kRounding = 0.97;  // The rounded shares of a whole table may add up to a little under 100%.
    constexpr std::size_t kLongestName = 40;
    if (totals_ == nullptr || sum_ns_ >= kRounding * least_whole_ns_ || share_sum_ >= kRounding * 100) return;
    totals_->caveat = {NoticeKind::kMissingData,
                       strf("Rows are missing from the table that starts with {}, so totals cover only {} of its time.",
                            elide(first_name_, kLongestName), format_percent(share_sum_))};
  }

 private:
  std::string_view without_type(std::string_view line) {
    static const Pattern kType(R"(^\s*(GPU activities|API calls|Range|Open(?:ACC|MP) \(\w+\)):)");
    const auto type = is_nvprof_ && !layout_.is_delimited() ? kType.search(line) : std::nullopt;
    if (!type) return line;
    type_ = (*type)[1];
    return line.substr((*type)[0].size());
  }

  std::optional<Tally> read_tally(StatsRow& row) const {
    const auto count = row.count(count_);
    if (!count || *count == 0) return std::nullopt;
    if (!total_ && size_) {
      row.bytes(average_);
      return row.text(size_).empty() ? std::nullopt : std::optional(Tally{*count});
    }
    const auto average = row.average_ns(average_), median = row.average_ns(median_);
    auto total = row.time(total_);
    if (!total_ && average) total = to_nanos(*average * static_cast<double>(*count));
    if (!total) return subject_of(row) == Subject::kOther ? std::optional(Tally{*count}) : std::nullopt;
    return Tally{*count, *total, row.time(min_), median ? std::optional(to_nanos(*median)) : std::nullopt,
                 row.time(max_)};
  }

  Subject subject_of(const StatsRow& row) const {
    const std::string_view name = row.text(name_), type = category_ ? row.text(category_) : type_;
    if (layout_.find({"totalsize"})) {
      if (contains(name, "fault groups")) return Subject::kFaults;
      return contains(name, " To ") || contains(name, "Transfers from") ? Subject::kTransfer : Subject::kOther;
    }
    if (layout_.find({"nvtxrange"})) return Subject::kKernelInRange;
    if (type == "Range" || name_ == layout_.find({"range"})) return Subject::kRange;
    if (title_.is_under_range || type.starts_with("Open")) return Subject::kOther;
    if (names_transfer(name)) return Subject::kTransfer;
    if (type == "API calls" || type == "CUDA_API") return Subject::kCall;
    if (type == "GPU activities" || type == "CUDA_KERNEL") return Subject::kKernel;
    if (!type.empty() || size_) return Subject::kOther;
    if (is_nvprof_) return names_cuda_call(name) ? Subject::kCall : Subject::kKernel;
    // The operating system's calls have the same columns as CUDA's.
    if (layout_.find({"numcalls", "calls"})) {
      return totals_ != nullptr || names_cuda_call(name) ? Subject::kCall : Subject::kOther;
    }
    return layout_.find({"instances", "kavg"}) && !layout_.find({"source"}) ? Subject::kKernel : Subject::kOther;
  }

  TableKind table_kind(Subject subject) const {
    if (is_nvprof_) return TableKind::kNvprof;
    if (category_) {
      const bool is_gpu_only = subject != Subject::kCall && !contains(title_.text, "api");
      return is_gpu_only ? TableKind::kGpuWork : TableKind::kApiAndGpuWork;
    }
    if (subject == Subject::kCall) return TableKind::kApiCalls;
    if (subject == Subject::kTransfer) return total_ ? TableKind::kTransferTimes : TableKind::kTransferSizes;
    if (subject == Subject::kKernelInRange) return TableKind::kKernelsByRange;
    if (subject == Subject::kKernel)
      return !total_ ? TableKind::kLaunches : grid_ ? TableKind::kKernelsByShape : TableKind::kKernels;
    if (layout_.find({"totalprojtime"})) return TableKind::kProjectedRanges;
    if (layout_.find({"style"})) return TableKind::kRanges;
    return contains(title_.text, "start") || contains(title_.text, "nvtxse") ? TableKind::kStartEndRanges
                                                                             : TableKind::kPushPopRanges;
  }

  void add(Subject subject, const StatsRow& row, const Tally& time, std::optional<double> bytes) {
    const std::string_view name = row.text(name_);
    if (subject == Subject::kKernel) {
      KernelLaunch kernel{std::string(name)};
      const auto grid = parse_dim3(row.text(grid_)), block = parse_dim3(row.text(layout_.find({"blockxyz"})));
      if (grid && block) kernel.shape = {*grid, *block};
      totals_->add_kernel_row(kernel, time);
    } else if (subject == Subject::kTransfer) {
      totals_->add_transfer(transfer_kind(names_transfer(name) ? name : "unified " + std::string(name)), time, bytes);
    } else if (subject == Subject::kCall) {
      totals_->add_call(name, time);
    } else if (subject == Subject::kRange) {
      totals_->add_stage(range_name(name), time);
    } else if (subject == Subject::kFaults) {
      totals_->add_page_faults(time.count, 0);
    } else if (const std::string_view range = row.text(layout_.find({"nvtxrange"})); !range.empty()) {
      totals_->add_stage(range_name(range), {}, time.total_ns);
    }
  }

  const TableTitle title_;
  Paste& paste_;
  // "Time" is the total beside a column of shares, and in nsys's GUI it is the share itself.
  const ColumnIndex share_ = layout_.find({"time%", "time"});
  const ColumnIndex total_ =
      layout_.find({"totaltime", "totalrangetime", layout_.find({"time%"}) ? "time" : "totaltime"});
  const bool is_nvprof_ = layout_.find({"totalsize"}) || (total_ && layout_.columns()[*total_].key == "time" &&
                                                          layout_.columns()[*total_].unit.empty());
  const ColumnIndex name_ = layout_.find({"name", "operation", "range", "kernelname"});
  const ColumnIndex count_ =
      layout_.find({"instances", "numcalls", "calls", "count", "operations", "rangeinstances", "kerninst"});
  const ColumnIndex size_ = layout_.find({"total", "totalsize", "totalbytes"});
  const ColumnIndex average_ = layout_.find({"avg", "average", "kavg"}),
                    median_ = layout_.find({"med", "median", "kmed"});
  const ColumnIndex min_ = layout_.find({"min", "minimum", "kmin"}), max_ = layout_.find({"max", "maximum", "kmax"});
  const ColumnIndex category_ = layout_.find({"category", "type"}), grid_ = layout_.find({"gridxyz"});
  StatsUnits units_ = units_of(layout_);
  std::string first_name_;
  std::string type_;  // The latest that nvprof's text gave.
  Totals* totals_ = nullptr;
  double sum_ns_ = 0, share_sum_ = 0, least_whole_ns_ = 0;
};

// um_sum and um_total_sum.
class FaultTable : public TableReader {
 public:
  FaultTable(const TableLayout& header, Paste& paste) : TableReader(header), paste_(paste) {}

  bool has_its_columns() const { return cpu_ && gpu_; }

  Fit take(std::string_view line) override {
    StatsRow row(layout_.split(line), units_, paste_.numbers());
    const auto cpu = row.count(cpu_), gpu = row.count(gpu_);
    if (!row.is_sound() || (!cpu && !gpu)) return Fit::kForeign;
    const TableKind kind = layout_.find({"virtualaddress"}) ? TableKind::kFaultsByAddress : TableKind::kFaultTotals;
    if (totals_ == nullptr) totals_ = &paste_.add_table(kind, kNsysStats);
    totals_->add_page_faults(gpu.value_or(0), cpu.value_or(0));
    totals_->note_row(row.text(0), static_cast<std::int64_t>(gpu.value_or(0)), 0, static_cast<double>(cpu.value_or(0)));
    return Fit::kRow;
  }

 private:
  Paste& paste_;
  const ColumnIndex cpu_ = layout_.find({"totalcpupagefaults", "cpupagefaults"});
  const ColumnIndex gpu_ = layout_.find({"totalgpupagefaults", "gpupagefaults"});
  const StatsUnits units_ = units_of(layout_);
  Totals* totals_ = nullptr;
};

}  // namespace

std::unique_ptr<TableReader> open_summary_table(const TableLayout& header, const TableTitle& title, Paste& paste) {
  if (auto table = std::make_unique<SummaryTable>(header, title, paste); table->has_its_columns()) return table;
  if (auto table = std::make_unique<FaultTable>(header, paste); table->has_its_columns()) return table;
  return nullptr;
}

}  // namespace hotwarp::import
