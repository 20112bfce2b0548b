#include "report/exports/database.hpp"

#include <sqlite3.h>

#include "base/embedded_file.hpp"
#include "base/error.hpp"
#include "base/format.hpp"
#include "base/json_tree.hpp"
#include "base/text.hpp"
#include "report/analysis/analysis_json.hpp"
#include "store/own_files.hpp"

HOTWARP_EMBED_TEXT(hotwarp_analysis_schema, "schemas/analysis-1.schema.json");

namespace hotwarp::report {
namespace {

constexpr int kDatabaseVersion = 1;

struct SqlColumn {
  std::string name, type, description, json_path = {};
};

std::string create_table(std::string_view name, const std::vector<SqlColumn>& columns) {
  std::string sql = strf("CREATE TABLE \"{}\" (\n", name);
  for (const SqlColumn& one : columns)
    sql += strf("  \"{}\" {}{} -- {}\n", one.name, one.type, &one == &columns.back() ? "" : ",", one.description);
  return sql + ")";
}

// The JSON's schema says which columns there are, so they do not depend on the input.
class Schema {
 public:
  // Without its reference, and without the choice of null.
  JsonTree resolved(const JsonTree& part) const {
    if (const std::vector<JsonTree> choices = part["anyOf"].items(); !choices.empty()) return resolved(choices.front());
    const std::optional<std::string> reference = part["$ref"].text();
    return reference ? resolved(root["$defs"][reference->substr(reference->rfind('/') + 1).c_str()]) : part;
  }

  // An object's fields become columns such as "source_line". A list or a map stays JSON.
  void add_columns(const JsonTree& object, const std::string& prefix, std::vector<SqlColumn>& columns) const {
    for (const JsonTree& base : object["allOf"].items()) add_columns(resolved(base), prefix, columns);
    for (const auto& [name, field] : object["properties"].members()) {
      const JsonTree own = resolved(field);
      if (own["properties"].is_object()) {
        add_columns(own, prefix + name + ".", columns);
        continue;
      }
      const std::vector<JsonTree> types = own["type"].items();
      const std::string type = (types.empty() ? own["type"] : types.front()).text().value_or("");
      columns.push_back(
          {replace_all(prefix + name, ".", "_"),
           type == "integer" || type == "boolean" ? "INTEGER"
           : type == "number"                     ? "REAL"
                                                  : "TEXT",
           field["description"].text().value_or("") + (type == "array" || type == "object" ? " As JSON." : ""),
           strf("$.{}{}", prefix, name)});
    }
  }

  JsonTree root{hotwarp_analysis_schema};
};

}  // namespace

Database::Database(const std::string& path)
    : connection_(nullptr, sqlite3_close), add_event_(nullptr, sqlite3_finalize) {
  sqlite3* connection = nullptr;
  sqlite3_open(path.c_str(), &connection);
  connection_.reset(connection);
  std::vector<SqlColumn> columns;
  columns.reserve(kEventColumns.size());
  for (const auto& [name, member, description] : kEventColumns)
    columns.push_back({std::string(name), member.index() == 0 ? "INTEGER" : "TEXT", std::string(description)});
  for (const std::string& sql :
       {strf("PRAGMA application_id = {}", store::kDatabaseId), strf("PRAGMA user_version = {}", kDatabaseVersion),
        std::string("PRAGMA journal_mode = OFF"), std::string("BEGIN"), create_table("events", columns)})
    run(prepare(sql));
  add_event_ =
      prepare(strf("INSERT INTO events VALUES ({})", join(std::vector<std::string>(columns.size(), "?"), ",")));
}

void Database::add(const Event& event) {
  sqlite3_clear_bindings(add_event_.get());
  int place = 0;
  for (const EventColumn& column : kEventColumns) {
    ++place;
    if (const auto* number = std::get_if<0>(&column.member)) {
      if (const auto& value = event.**number) sqlite3_bind_int64(add_event_.get(), place, *value);
    } else if (const std::string text = valid_utf8(event.*std::get<1>(column.member)); !text.empty()) {
      sqlite3_bind_text64(add_event_.get(), place, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
    }
  }
  run(add_event_);
}

void Database::finish(const Analysis& analysis) && {
  const Schema schema;
  const std::string json = analysis_json(analysis);
  const auto add_table = [&](const std::string& name, const JsonTree& row, const std::string& rows) {
    std::vector<SqlColumn> columns;
    schema.add_columns(row, "", columns);
    if (columns.empty()) return;
    std::vector<std::string> values;
    values.reserve(columns.size());
    for (const SqlColumn& one : columns) values.push_back(strf("json_extract(value, '{}')", one.json_path));
    run(prepare(create_table(name, columns)));
    const Statement insert =
        prepare(strf("INSERT INTO \"{}\" SELECT {} FROM {} WHERE type = 'object'", name, join(values, ", "), rows));
    sqlite3_bind_text64(insert.get(), 1, json.data(), json.size(), SQLITE_STATIC, SQLITE_UTF8);
    run(insert);
  };
  for (const auto& [name, field] : schema.root["properties"].members()) {
    const JsonTree own = schema.resolved(field);
    if (own["items"].is_object()) {
      add_table(name, schema.resolved(own["items"]), strf("json_each(?1, '$.{}')", name));
    } else {  // Such as the time, in a table of one row.
      add_table(name, own, strf("json_each(json_array(json_extract(?1, '$.{}')))", name));
    }
  }
  add_table("memory_lines", schema.root["$defs"]["holder"], "json_each(?1, '$.memory.lines')");
  run(prepare("COMMIT"));
}

Database::Statement Database::prepare(const std::string& sql) const {
  sqlite3_stmt* statement = nullptr;
  sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr);
  return {statement, sqlite3_finalize};
}

void Database::run(const Statement& statement) const {
  const int status = statement ? sqlite3_step(statement.get()) : SQLITE_ERROR;
  if (status != SQLITE_DONE && status != SQLITE_ROW) {
    throw Error(strf("cannot write the database: {}", sqlite3_errmsg(connection_.get())),
                "Set TMPDIR to a folder with enough free space.");
  }
  sqlite3_reset(statement.get());
}

}  // namespace hotwarp::report
