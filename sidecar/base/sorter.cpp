#include "base/sorter.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

#include <stdexcept>

namespace tupletrail {

Sorter::Sorter()
    : database_(nullptr, sqlite3_close),
      insert_(nullptr, sqlite3_finalize),
      select_(nullptr, sqlite3_finalize) {
  sqlite3* opened = nullptr;
  const int status =
      sqlite3_open_v2("", &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  database_.reset(opened);
  require(status == SQLITE_OK &&
          sqlite3_exec(opened,
                       "PRAGMA page_size = 32768; PRAGMA journal_mode = OFF; "
                       "PRAGMA cache_size = -8192; CREATE TABLE items (bytes); BEGIN",
                       nullptr, nullptr, nullptr) == SQLITE_OK);
  insert_ = prepare("INSERT INTO items VALUES (?)");
  select_ = prepare("SELECT bytes FROM items ORDER BY bytes");
}

void Sorter::add(std::string_view bytes) {
  sqlite3_bind_blob64(insert_.get(), 1, bytes.data(), bytes.size(), SQLITE_STATIC);
  require(sqlite3_step(insert_.get()) == SQLITE_DONE);
  sqlite3_reset(insert_.get());
}

std::optional<std::string_view> Sorter::next() {
  const int status = sqlite3_step(select_.get());
  require(status == SQLITE_ROW || status == SQLITE_DONE);
  if (status == SQLITE_DONE) {
    return std::nullopt;
  }
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(select_.get(), 0));
  return std::string_view(bytes, sqlite3_column_bytes(select_.get(), 0));
}

Sorter::Statement Sorter::prepare(const char* sql) {
  sqlite3_stmt* prepared = nullptr;
  require(sqlite3_prepare_v2(database_.get(), sql, -1, &prepared, nullptr) == SQLITE_OK);
  return {prepared, sqlite3_finalize};
}

void Sorter::require(bool succeeded) const {
  if (!succeeded) {
    throw std::runtime_error(fmt::format("cannot sort in a temporary file under TMPDIR: {}",
                                         sqlite3_errmsg(database_.get())));
  }
}

}  // namespace tupletrail
