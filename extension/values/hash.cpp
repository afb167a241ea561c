#include "values/hash.hpp"

extern "C" {
#include "common/hmac.h"
#include "common/sha2.h"
}

namespace tupletrail {
namespace {

using Digest = std::array<uint8, PG_SHA256_DIGEST_LENGTH>;

Digest hmac(const HashSecret& secret, std::string_view bytes) {
  Digest digest{};
  pg_hmac_ctx* state = pg_hmac_create(PG_SHA256);
  if (pg_hmac_init(state, secret.data(), secret.size()) < 0 ||
      pg_hmac_update(state, reinterpret_cast<const uint8*>(bytes.data()), bytes.size()) < 0 ||
      pg_hmac_final(state, digest.data(), digest.size()) < 0) {
    elog(ERROR, "could not compute an HMAC: %s", pg_hmac_error(state));
  }
  pg_hmac_free(state);
  return digest;
}

// Without quotes 42 and '42' are the same, and in UTF-8 the database's encoding does not count.
std::string_view hashed_bytes(std::string_view json) {
  if (json.size() >= 2 && json.front() == '"') json = json.substr(1, json.size() - 2);
  const char* converted = pg_server_to_any(json.data(), static_cast<int>(json.size()), PG_UTF8);
  return converted == json.data() ? json : converted;
}

void append_digest(JsonBuffer& out, const HashSecret& secret, std::string_view json) {
  const Digest digest = hmac(secret, hashed_bytes(json));
  out.append_hex({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

}  // namespace

const HashSecret* read_hash_secret() {
  constexpr int kMadeAt = 1;
  constexpr int kSecret = 2;
  const Oid relid = get_relname_relid("hash_secret", get_namespace_oid(kInternalSchema, false));
  if (!OidIsValid(relid)) return nullptr;
  Relation table = table_open(relid, AccessShareLock);
  SysScanDesc scan = systable_beginscan(table, InvalidOid, false, SnapshotSelf, 0, nullptr);
  HashSecret* oldest = nullptr;
  TimestampTz oldest_at = 0;
  while (HeapTuple tuple = systable_getnext(scan)) {
    bool is_null = false;
    const TimestampTz at =
        DatumGetTimestampTz(heap_getattr(tuple, kMadeAt, RelationGetDescr(table), &is_null));
    const Datum secret = heap_getattr(tuple, kSecret, RelationGetDescr(table), &is_null);
    if (is_null || (oldest != nullptr && oldest_at <= at)) continue;
    oldest = allocate<HashSecret>();
    oldest_at = at;
    detoasted_bytes(secret).copy(reinterpret_cast<char*>(oldest->data()), oldest->size());
  }
  systable_endscan(scan);
  table_close(table, AccessShareLock);
  return oldest;
}

void write_hash(JsonBuffer& out, const HashSecret& secret, ValueWriter& writer, Datum value) {
  JsonBuffer clear(120);
  writer.write_exactly(clear, value);
  if (clear.is_too_large()) {
    out.give_up();
    out.append("null");
    return;
  }
  out.append('"');
  append_digest(out, secret, clear.view());
  out.append('"');
  pfree(clear.as_text());
}

}  // namespace tupletrail

TUPLETRAIL_SQL_FUNCTION(tupletrail_hash) {
  using namespace tupletrail;
  const HashSecret* secret = read_hash_secret();
  if (secret == nullptr) PG_RETURN_NULL();
  JsonBuffer out;
  write_hash(out, *secret, *ValueWriter::make(get_fn_expr_argtype(fcinfo->flinfo, 0)),
             PG_GETARG_DATUM(0));
  if (out.is_too_large()) {
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("a value to hash must fit in %zu MB of JSON", kMaxJsonBytes / 1024 / 1024));
  }
  PG_RETURN_TEXT_P(text_of(out.view().substr(1, out.size() - 2)));
}

TUPLETRAIL_SQL_FUNCTION(tupletrail_hash_of_spelling) {
  using namespace tupletrail;
  const HashSecret* secret = read_hash_secret();
  if (secret == nullptr) PG_RETURN_NULL();
  JsonBuffer out;
  append_digest(out, *secret, detoasted_bytes(PG_GETARG_DATUM(0)));
  PG_RETURN_TEXT_P(out.as_text());
}
