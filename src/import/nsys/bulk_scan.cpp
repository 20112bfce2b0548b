#include "import/nsys/bulk_scan.hpp"

#include <sqlite3.h>

#include <algorithm>
#include <new>
#include <stdexcept>

#include "base/format.hpp"
#include "base/parallel.hpp"
#include "base/system/progress.hpp"

namespace hotwarp::import::nsys {
namespace {

// Enough to outweigh preparing a query, and few enough to be in the cache still when they are visited.
constexpr std::size_t kCellsPerBatch = std::size_t{1} << 16U;

struct Collector {
  Batch& batch;
  int text_column;

  void add(sqlite3_value** values) const {
    std::uint32_t nulls = 0;
    for (int i = 0; i < static_cast<int>(batch.columns); ++i) {
      const std::int64_t cell = i == text_column ? add_text(values[i]) : sqlite3_value_int64(values[i]);
      if (cell == 0 && sqlite3_value_type(values[i]) == SQLITE_NULL) nulls |= 1U << i;
      batch.cells.push_back(cell);
    }
    batch.nulls.push_back(nulls);
  }

  std::int64_t add_text(sqlite3_value* value) const {
    const auto* text = reinterpret_cast<const char*>(sqlite3_value_text(value));
    if (text == nullptr) return 0;
    const auto offset = static_cast<std::int64_t>(batch.texts.size());
    batch.texts.append(text).push_back('\0');
    return offset;
  }
};

// Having SQLite pass each row to an aggregate function is faster than stepping to it and fetching each column.
void collect(const Database& database, const std::string& rows, const Collector& collector) {
  const auto add_row = [](sqlite3_context* context, int /*count*/, sqlite3_value** values) {
    try {
      static_cast<const Collector*>(sqlite3_user_data(context))->add(values);
    } catch (const std::bad_alloc&) {
      sqlite3_result_error_nomem(context);
    }
  };
  const int status =
      sqlite3_create_function(database.connection(), "collect", -1, SQLITE_UTF8, const_cast<Collector*>(&collector),
                              nullptr, add_row, [](sqlite3_context* /*context*/) {});
  if (status != SQLITE_OK) throw std::runtime_error(sqlite3_errstr(status));
  database.query("SELECT collect" + rows).next();
}

}  // namespace

void BulkScanner::scan_batches(std::string_view table, Columns columns,
                               const std::function<void(const Batch&)>& visit) {
  const auto ids = database_.row_ids(table);
  if (!ids) return;
  const std::string rows = strf("({}) FROM {}", database_.selection(table, columns), table);
  const auto text_column = static_cast<int>(std::find(columns.begin(), columns.end(), "text") - columns.begin());
  const std::size_t rows_per_batch = kCellsPerBatch / columns.size();
  const std::size_t batches = ids->rows_at_most / rows_per_batch + 1;
  const std::uint64_t ids_per_batch = ids->extent / batches + 1;

  for_each_in_order(batches, [&](std::size_t index) -> InOrder {
    if (index * ids_per_batch > ids->extent) return {};
    const auto id_at = [&](std::uint64_t offset) { return static_cast<std::int64_t>(ids->first + offset); };
    const std::uint64_t from = index * ids_per_batch, to = from + std::min(ids_per_batch - 1, ids->extent - from);
    const auto batch = std::make_shared<Batch>(Batch{columns.size()});
    batch->cells.reserve(std::min<std::size_t>(ids->rows_at_most, rows_per_batch) * columns.size());
    const std::string some_rows = strf("{} WHERE rowid BETWEEN {} AND {}", rows, id_at(from), id_at(to));
    std::unique_ptr<Database> own = batches > 1 ? borrow_connection() : nullptr;
    collect(own ? *own : database_, some_rows, {*batch, text_column});
    if (own) return_connection(std::move(own));
    return [&, batch, index] {
      constexpr std::size_t kBatchesPerUpdate = 64;
      visit(*batch);
      if ((index + 1) % kBatchesPerUpdate == 0) show_activity(strf("Reading {}: {}%", table, 100 * index / batches));
    };
  });
}

std::unique_ptr<Database> BulkScanner::borrow_connection() {
  std::unique_lock lock(mutex_);
  if (spare_connections_.empty()) {
    lock.unlock();
    return std::make_unique<Database>(database_.path());
  }
  std::unique_ptr<Database> connection = std::move(spare_connections_.back());
  spare_connections_.pop_back();
  return connection;
}

void BulkScanner::return_connection(std::unique_ptr<Database> connection) {
  const std::lock_guard lock(mutex_);
  spare_connections_.push_back(std::move(connection));
}

}  // namespace hotwarp::import::nsys
