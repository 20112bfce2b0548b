// Nsight Systems' SQLite exports. Random bytes mostly test SQLite, so most mutations change a cell or the schema.
#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <random>

#include "base/format.hpp"
#include "base/system/files.hpp"
#include "fuzz/harness.hpp"

namespace {

using namespace hotwarp;

std::vector<std::string> first_column(sqlite3* database, const std::string& query) {
  std::vector<std::string> cells;
  const auto keep = [](void* list, int /*columns*/, char** row, char** /*names*/) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(row[0] != nullptr ? row[0] : "");
    return 0;
  };
  sqlite3_exec(database, query.c_str(), keep, &cells, nullptr);
  return cells;
}

void edit(sqlite3* database, std::minstd_rand& random) {
  const auto any = [&](const auto& list) { return list.empty() ? "" : std::string(list[random() % list.size()]); };
  const std::string table = any(first_column(database, "SELECT name FROM sqlite_master WHERE type = 'table'"));
  const std::string column = any(first_column(database, strf("SELECT name FROM pragma_table_info('{}')", table)));
  const std::string value = any(std::array<std::string, 12>{
      "0", "-1", "9223372036854775807", "-9223372036854775807", "4294967296", "1e300", "''", "'text'", "x'ff00'",
      column + " + 1", strf("{} * {}", column, random() % 1000), strf("{} - {}", column, random())});
  const std::string rows = strf("rowid % {} = {}", 1 + random() % 40, random() % 2);
  const std::array changes{strf("UPDATE {} SET {} = {} WHERE {}", table, column, value, rows),
                           strf("UPDATE {} SET {} = {}", table, column, value),
                           strf("UPDATE {} SET {} = NULL WHERE {}", table, column, rows),
                           strf("DELETE FROM {} WHERE {}", table, rows),
                           strf("INSERT INTO {0} SELECT * FROM {0} WHERE {1}", table, rows),
                           strf("ALTER TABLE {} DROP COLUMN {}", table, column),
                           strf("DROP TABLE {}", table)};
  first_column(database, any(changes));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  sqlite3* database = nullptr;
  sqlite3_open(":memory:", &database);
  const auto bytes = static_cast<sqlite3_int64>(size);
  sqlite3_deserialize(database, "main", data, bytes, static_cast<sqlite3_int64>(most), 0);  // Edits in place.
  edit(database, random);
  sqlite3_int64 edited = bytes;
  sqlite3_serialize(database, "main", &edited, SQLITE_SERIALIZE_NOCOPY);
  sqlite3_close(database);
  return edited > 0 ? std::min(static_cast<std::size_t>(edited), most) : size;
}
// NOLINTEND(readability-identifier-naming)

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const TemporaryFolder kFolder;
  const std::string path = kFolder.path() + "/export.sqlite";
  std::ofstream(path, std::ios::binary) << fuzz_input(data, size);
  return fuzz_reader(fuzz_input(data, size), import::is_sqlite,
                     [&](import::ByteSource& /*source*/) { return import::read_nsys_export(path, {}); });
}
