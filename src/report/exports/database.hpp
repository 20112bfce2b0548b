// An analysis and its events as an SQLite file. Each column's description stands beside it in the file's own schema.
#pragma once

#include <memory>
#include <string>

#include "result/analysis.hpp"
#include "result/event.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace hotwarp::report {

// Each function throws Error if the file cannot be written.
class Database {
 public:
  explicit Database(const std::string& path);

  void add(const Event& event);
  // A table for each list of the JSON, with the same names. Then the file is complete.
  void finish(const Analysis& analysis) &&;

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  Statement prepare(const std::string& sql) const;
  void run(const Statement& statement) const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  Statement add_event_;
};

}  // namespace hotwarp::report
