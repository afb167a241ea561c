// Sorts any number of byte strings in bounded memory, with a nameless file under TMPDIR.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace tupletrail {

// Every method throws std::runtime_error, as when the disk is full.
class Sorter {
 public:
  Sorter();

  void add(std::string_view bytes);
  // The next in the order of memcmp, which lasts until the next call. Add nothing after the first.
  std::optional<std::string_view> next();

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  Statement prepare(const char* sql);
  void require(bool succeeded) const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
  Statement insert_;
  Statement select_;
};

}  // namespace tupletrail
