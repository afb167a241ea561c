#include "store/writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "clients/postgres/transaction.hpp"
#include "store/copy_rows.hpp"
#include "store/dead_letters.hpp"

namespace tupletrail::store {
namespace {

constexpr std::size_t kBatchRows = 10'000;
constexpr std::size_t kEventBatchBytes = std::size_t{8} << 20;
constexpr int kMostAttempts = 5;

constexpr std::string_view kUniqueViolation = "23505";
constexpr std::string_view kNoPartition = "23514";
constexpr std::string_view kDeadlock = "40P01";

// The limits free the ids that a frozen instance was writing.
constexpr const char* kWriting = R"(;
    SET LOCAL statement_timeout = '2min';
    SET LOCAL idle_in_transaction_session_timeout = '20s';
    SELECT trail.begin_writing())";

constexpr const char* kCreateIncoming = R"(
    CREATE TEMPORARY TABLE IF NOT EXISTS incoming ON COMMIT DELETE ROWS AS
    SELECT {}, false AS is_untimed FROM trail.events WITH NO DATA;
    ALTER TABLE incoming ADD IF NOT EXISTS place bigserial)";

// A value that the server will never take, however often it is asked.
bool blames_data(const postgres::Error& error) {
  return error.sqlstate().starts_with("22") || error.sqlstate().starts_with("54") ||
         std::string_view(error.what()).starts_with("invalid memory alloc request size");
}

}  // namespace

Writer::Writer(postgres::Connection& connection, std::string span)
    : connection_(connection), span_(std::move(span)) {
  connection_.query(fmt::format(kCreateIncoming, kCopyColumns));
}

void Writer::add(const Record& event, const Place& place, bool orphaned) {
  const std::size_t begin = data_.size();
  append_copy_row(data_, event, place, orphaned);
  const bool is_untimed = !event::spells_time(event.id, event.at);
  rows_.push_back({begin, data_.size(), event.json.size(), is_untimed, place});
  days_.insert(std::chrono::floor<std::chrono::days>(event.at));
  expects_repeats_ = expects_repeats_ || is_untimed;
}

std::optional<std::string> Writer::add(std::string_view json, const Place& place, bool orphaned) {
  try {
    const Record record = parser_.parse(json, current_time());
    if (record.kind != Record::Kind::kEvent) {
      return "it is a part or a refill record, not a whole event";
    }
    add(record, place, orphaned);
    return std::nullopt;
  } catch (const InvalidRecord& error) {
    return error.what();
  }
}

bool Writer::full() const {
  return rows_.size() >= kBatchRows || data_.size() >= kEventBatchBytes;
}

Written Writer::write_batch(bool restoring) {
  Written written;
  if (rows_.empty()) {
    return written;
  }
  expects_repeats_ = expects_repeats_ || restoring;
  write_or_refuse(rows_, restoring, written);
  expects_repeats_ = written.repeats > 0;
  rows_.clear();
  days_.clear();
  data_.clear();
  if (data_.capacity() > 4 * kEventBatchBytes) {
    data_.shrink_to_fit();
  }
  return written;
}

// Retention may drop a partition at any time, so none is remembered.
void Writer::ensure_partitions() {
  std::string days;
  for (const std::chrono::sys_days day : days_) {
    days.append(days.empty() ? "" : ",").append(time_text(day).view());
  }
  connection_.query("SELECT trail.ensure_partition(day, $2) FROM unnest($1::timestamptz[]) AS day",
                    {"{" + days + "}", span_});
}

// Halves a batch that the server refuses, until the row to blame stands alone.
void Writer::write_or_refuse(Rows rows, bool restoring, Written& written) {
  try {
    write(rows, restoring, written);
  } catch (const postgres::Error& error) {
    if (!blames_data(error) || restoring) {
      throw;
    }
    if (rows.size() > 1) {
      write_or_refuse(rows.first(rows.size() / 2), restoring, written);
      write_or_refuse(rows.subspan(rows.size() / 2), restoring, written);
      return;
    }
    // The server's own words may quote the event.
    const Row& row = rows.front();
    DeadLetters letters(connection_);
    letters.add(row.place, "PostgreSQL refuses it with SQLSTATE " + error.sqlstate(), "",
                std::string_view(data_).substr(row.end - row.text_bytes, row.text_bytes));
    written.refused += letters.flush();
  }
}

// A plain COPY is more than twice as fast as a merge, and the primary key says when it won't do.
void Writer::write(Rows rows, bool restoring, Written& written) {
  for (int attempt = 1;; ++attempt) {
    ensure_partitions();
    try {
      postgres::Transaction transaction(connection_, kWriting);
      Written now{.stored = std::ssize(rows)};
      if (expects_repeats_) {
        now = merge(rows, restoring);
      } else {
        copy("trail.events", rows);
      }
      transaction.commit();
      written = {written.stored + now.stored, written.repeats + now.repeats,
                 written.refused + now.refused};
      return;
    } catch (const postgres::Error& error) {
      const std::string& state = error.sqlstate();
      const bool may_pass =
          state == kUniqueViolation || state == kNoPartition || state == kDeadlock;
      if (!may_pass || attempt == kMostAttempts) {
        throw;
      }
      expects_repeats_ = true;
    }
  }
}

void Writer::copy(std::string_view table, Rows rows) {
  const std::size_t begin = rows.front().begin;
  connection_.copy_in(fmt::format("COPY {} ({}) FROM STDIN (FORMAT binary)", table, kCopyColumns),
                      copy_data(std::string_view(data_).substr(begin, rows.back().end - begin)));
}

Written Writer::merge(Rows rows, bool restoring) {
  copy("incoming", rows);
  if (std::ranges::any_of(rows, &Row::is_untimed)) {
    connection_.query(
        "UPDATE incoming SET is_untimed = true WHERE at IS DISTINCT FROM trail.time_in(id)");
  }
  const postgres::Result merged =
      connection_.query("SELECT * FROM trail.merge_incoming($1)", {restoring ? "true" : "false"});
  const std::int64_t stored = merged.integer(0, 0);
  const std::int64_t refused = merged.integer(0, 1);
  return {stored, std::ssize(rows) - stored - refused, refused};
}

}  // namespace tupletrail::store
