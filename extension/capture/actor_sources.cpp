// A setting or a comment is anybody's text. Whatever is wrong with it, it just gives no actor.

#include "capture/actor_sources.hpp"

#include "capture/running_statement.hpp"
#include "text/json_member.hpp"
#include "text/json_string.hpp"
#include "text/sql_comment.hpp"

namespace tupletrail {
namespace {

constexpr size_t kMaxSettingBytes = size_t{64} * 1024;
constexpr size_t kMaxSpelledBytes = pure::kMaxEscapeGrowth * kMaxActorBytes + 2;

// What has been read of the string that the client sent last.
struct SeenQuery {
  const char* start;
  TimestampTz time;
  size_t length;
  bool has_comments;
  bool is_read;
  const char* statement;
  std::optional<std::string_view> shared_value;
};

struct Source {
  const char* setting;    // nullptr for a comment
  std::string_view name;  // the comment's key, or a pointer into the setting
  char* seen_setting;
  SeenQuery seen_query;
  std::array<char, kMaxActorBytes> value;
  size_t value_length;
};

MemoryContext sources_memory = nullptr;
std::span<Source> sources;
Oid sources_table = InvalidOid;  // the catalog of version 0.1.0 has none
uint64 source_changes = 1;
uint64 sources_read_at = 0;

void on_sources_change(Datum /*unused*/, Oid relid) {
  if (!OidIsValid(relid) || !OidIsValid(sources_table) || relid == sources_table) ++source_changes;
}

// SnapshotSelf sees the latest rows in every isolation level, and takes no predicate locks.
ArrayType* latest_entries(Relation table) {
  TupleDesc columns = RelationGetDescr(table);
  if (columns->natts < 2 || TupleDescAttr(columns, 0)->atttypid != INT4OID ||
      TupleDescAttr(columns, 1)->atttypid != TEXTARRAYOID) {
    return nullptr;
  }
  ArrayType* entries = nullptr;
  int32 latest = 0;
  SysScanDesc scan = systable_beginscan(table, InvalidOid, false, SnapshotSelf, 0, nullptr);
  while (HeapTuple tuple = systable_getnext(scan)) {
    bool is_null = false;
    const int32 version = DatumGetInt32(heap_getattr(tuple, 1, columns, &is_null));
    const Datum list = heap_getattr(tuple, 2, columns, &is_null);
    if (is_null || version <= latest) continue;
    latest = version;
    entries = DatumGetArrayTypePCopy(list);
  }
  systable_endscan(scan);
  return entries;
}

void parse_entry(Source& source, std::string_view entry) {
  constexpr std::string_view kComment = "comment/";
  const std::string_view own(pnstrdup(entry.data(), entry.size()), entry.size());
  if (own.starts_with(kComment)) {
    source.name = own.substr(kComment.size());
  } else {
    const size_t slash = std::min(own.find('/'), own.size());
    source.setting = pnstrdup(own.data(), slash);
    source.name = own.substr(slash);
  }
}

void read_sources() {
  const uint64 started_at = source_changes;
  sources = {};
  MemoryContextReset(sources_memory);
  sources_table = get_relname_relid("actor_sources", get_namespace_oid(kInternalSchema, true));
  Relation table =
      OidIsValid(sources_table) ? try_table_open(sources_table, AccessShareLock) : nullptr;
  ArrayType* entries = table == nullptr ? nullptr : latest_entries(table);
  if (table != nullptr) table_close(table, AccessShareLock);
  if (entries != nullptr) {
    Datum* items = nullptr;
    int count = 0;
    deconstruct_array(entries, TEXTOID, -1, false, TYPALIGN_INT, &items, nullptr, &count);
    MemoryContext caller = MemoryContextSwitchTo(sources_memory);
    sources = {allocate<Source>(count), static_cast<size_t>(count)};
    for (int at = 0; at < count; ++at) parse_entry(sources[at], detoasted_bytes(items[at]));
    MemoryContextSwitchTo(caller);
  }
  sources_read_at = started_at;
}

// Empty if a character is malformed, or has no equivalent.
std::string_view recoded(std::string_view bytes, int from, int to) {
  const int length = static_cast<int>(bytes.size());
  if (pg_encoding_verifymbstr(from, bytes.data(), length) != length) return {};
  if (from == to || from == PG_SQL_ASCII || to == PG_SQL_ASCII || pure::is_ascii(bytes)) {
    return bytes;
  }
  const Oid conversion = FindDefaultConversion(PG_CATALOG_NAMESPACE, from, to);
  if (!OidIsValid(conversion)) return {};
  const int room = length * MAX_CONVERSION_GROWTH + 1;
  auto* out = allocate<unsigned char>(room);
  auto* in = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  const int done = pg_do_encoding_conversion_buf(conversion, from, to, in, length, out, room, true);
  return done == length ? reinterpret_cast<char*>(out) : "";
}

// Escapes stand for UTF-8, whatever the database's encoding.
std::string_view decoded(std::string_view spelled,
                         std::optional<size_t> (*decode)(char*, std::string_view)) {
  if (spelled.empty() || spelled.size() > kMaxSpelledBytes) return {};
  const std::string_view utf8 = recoded(spelled, GetDatabaseEncoding(), PG_UTF8);
  char* const out = allocate<char>(utf8.size() + 1);
  return recoded({out, decode(out, utf8).value_or(0)}, PG_UTF8, GetDatabaseEncoding());
}

void keep_value(Source& source, std::string_view value) {
  const bool fits = value.size() <= kMaxActorBytes;
  source.value_length = fits && !value.empty() ? value.copy(source.value.data(), value.size()) : 0;
}

// No hook tells when a setting changes, which it may do between two rows of a statement.
void read_setting(Source& source) {
  const char* found = GetConfigOption(source.setting, true, false);
  if (found == nullptr) found = "";
  if (source.seen_setting != nullptr && std::strcmp(found, source.seen_setting) == 0) return;

  if (source.seen_setting != nullptr) pfree(std::exchange(source.seen_setting, nullptr));
  source.value_length = 0;
  const std::string_view whole(found, strnlen(found, kMaxSettingBytes + 1));
  if (whole.size() > kMaxSettingBytes) return;
  if ((GetConfigOptionFlags(source.setting, true) & GUC_SUPERUSER_ONLY) == 0) {
    keep_value(source, source.name.empty() ? whole
                                           : decoded(pure::json_member(whole, source.name),
                                                     pure::decode_json_scalar));
  }
  source.seen_setting = MemoryContextStrdup(sources_memory, found);
}

std::string_view spelled_comment_value(Source& source, const char* statement) {
  SeenQuery& query = source.seen_query;
  const std::string_view sql(query.start, query.length);
  const bool escapes = !standard_conforming_strings;
  if (statement != nullptr) {
    const size_t offset = std::min<size_t>(statement - query.start, sql.size());
    const std::string_view own = pure::own_comment_value(sql.substr(offset), source.name, escapes);
    if (!own.empty()) return own;
  }
  if (!query.shared_value) {
    query.shared_value = pure::shared_comment_value(sql, source.name, escapes);
  }
  return *query.shared_value;
}

// The text is the client's, so that triggers and functions write as the statement that ran them.
void read_comment(Source& source) {
  SeenQuery& query = source.seen_query;
  const char* const sql = debug_query_string;
  if (query.start != sql || query.time != GetCurrentStatementStartTimestamp()) {
    query = {};
    query.start = sql;
    query.time = GetCurrentStatementStartTimestamp();
    query.has_comments = sql != nullptr && std::strstr(sql, "*/") != nullptr;
    query.length = query.has_comments ? std::strlen(sql) : 0;
    source.value_length = 0;
  }
  if (!query.has_comments) return;
  const auto running = running_statement();
  const char* const statement = running ? running->first : nullptr;
  if (query.is_read && query.statement == statement) return;
  keep_value(source, decoded(spelled_comment_value(source, statement), pure::decode_comment_value));
  query.statement = statement;
  query.is_read = true;
}

}  // namespace

void init_actor_sources() {
  sources_memory =
      AllocSetContextCreate(TopMemoryContext, "tupletrail actor sources", ALLOCSET_SMALL_SIZES);
  CacheRegisterRelcacheCallback(on_sources_change, 0);
}

std::string_view actor_from_sources() {
  while (sources_read_at != source_changes) read_sources();
  for (Source& source : sources) {
    if (source.setting == nullptr) {
      read_comment(source);
    } else {
      read_setting(source);
    }
    if (source.value_length > 0) return {source.value.data(), source.value_length};
  }
  return {};
}

}  // namespace tupletrail
