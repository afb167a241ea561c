#include "source/outbox_reader.hpp"

#include <fmt/format.h>

#include <utility>
#include <vector>

#include "event/wire.hpp"

namespace tupletrail::source {
namespace {

constexpr std::int64_t kSeqsPerSlice = 16384;
constexpr std::size_t kCopySignatureAndFlagsBytes = 15;

enum ExtentColumn : std::uint8_t { kSlice, kSegment, kFirstTid, kLastTid, kRows };

// Rows lie nearly in seq order, so one pass finds the few pages that hold each slice of seq. The
// BRIN index cannot do that for pages that vacuum has not summarized yet.
postgres::Result find_extents(postgres::Connection& connection, const std::string& condition) {
  return connection.query(fmt::format(
      "SET LOCAL work_mem = '32MB'; SET LOCAL jit = off; "
      "SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL enable_sort = off; "
      "SELECT seq / {}, segment, min(ctid), max(ctid), count(*) FROM audit.outbox WHERE {} "
      "GROUP BY 1, 2 ORDER BY 1, 2",
      kSeqsPerSlice, condition));
}

std::optional<event::Row> read_row(WireReader& reader) {
  const auto columns = reader.integer<std::int16_t>();
  if (columns == -1) {
    return std::nullopt;
  }
  event::Fields fields;
  if (std::cmp_not_equal(columns, fields.size())) {
    throw MalformedData(fmt::format("COPY sent a row of {} columns", columns));
  }
  for (std::string_view& field : fields) {
    if (const auto size = reader.integer<std::int32_t>(); size >= 0) {
      field = reader.bytes(size);
    }
  }
  return event::decode_row(fields);
}

}  // namespace

OutboxReader::OutboxReader(postgres::Connection& connection, std::string condition)
    : connection_(connection),
      condition_(std::move(condition)),
      extents_(find_extents(connection, condition_)) {}

std::int64_t OutboxReader::total_rows() const {
  std::int64_t total = 0;
  for (int extent = 0; extent < extents_.rows(); ++extent) {
    total += extents_.integer(extent, kRows);
  }
  return total;
}

std::optional<event::Row> OutboxReader::next() {
  while (copying_ || next_extent_ < extents_.rows()) {
    if (!copying_) {
      start_next_slice();
    }
    const std::optional<std::string_view> message = connection_.read_copy();
    if (!message) {
      copying_ = false;
      continue;
    }
    WireReader reader(*message);
    if (!std::exchange(header_read_, true)) {
      reader.bytes(kCopySignatureAndFlagsBytes);
      reader.bytes(reader.integer<std::uint32_t>());
    }
    if (auto row = read_row(reader)) {
      return row;
    }
  }
  return std::nullopt;
}

void OutboxReader::start_next_slice() {
  const std::int64_t slice = extents_.integer(next_extent_, kSlice);
  std::vector<std::string> selects;
  for (; next_extent_ < extents_.rows() && extents_.integer(next_extent_, kSlice) == slice;
       ++next_extent_) {
    selects.push_back(
        fmt::format("SELECT {} FROM audit.outbox WHERE segment = {} AND ctid BETWEEN '{}' AND '{}' "
                    "AND seq / {} = {} AND ({})",
                    fmt::join(event::kColumns, ", "), extents_.integer(next_extent_, kSegment),
                    extents_.text(next_extent_, kFirstTid), extents_.text(next_extent_, kLastTid),
                    kSeqsPerSlice, slice, condition_));
  }
  connection_.start_copy(
      fmt::format("SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; "
                  "SET LOCAL enable_sort = on; COPY ({} ORDER BY seq) TO STDOUT (FORMAT binary)",
                  fmt::join(selects, " UNION ALL ")));
  copying_ = true;
  header_read_ = false;
}

}  // namespace tupletrail::source
