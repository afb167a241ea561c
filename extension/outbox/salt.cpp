#include "outbox/salt.hpp"

#include "values/json_buffer.hpp"

namespace tupletrail {
namespace {

constexpr size_t kSaltBytes = 16;
constexpr std::string_view kMarkedNotes = R"({"tupletrail":2)";
// The forwarder salts what comes without, so a session may be this late to learn of a change.
constexpr TimestampTz kLookEveryMicroseconds = 1'000'000;

TimestampTz looked_at = 0;
bool is_sealed = false;
// Each call to the random source costs as much as the rest of a small event.
std::array<char, 256 * kSaltBytes> random_bytes;
size_t random_bytes_left = 0;

// Never waits for the lock, which an update of the extension may hold.
void look_for_sealing_forwarder() {
  constexpr int kIsSealing = 2;
  const Oid relid =
      get_relname_relid("sealing_forwarders", get_namespace_oid(kInternalSchema, false));
  if (!OidIsValid(relid) || !ConditionalLockRelationOid(relid, AccessShareLock)) return;
  Relation table = try_table_open(relid, NoLock);
  if (table != nullptr) {
    is_sealed = false;
    SysScanDesc scan = systable_beginscan(table, InvalidOid, false, SnapshotSelf, 0, nullptr);
    while (HeapTuple tuple = systable_getnext(scan)) {
      bool is_null = false;
      is_sealed |= DatumGetBool(heap_getattr(tuple, kIsSealing, RelationGetDescr(table), &is_null));
    }
    systable_endscan(scan);
    table_close(table, NoLock);
  }
  UnlockRelationOid(relid, AccessShareLock);
}

// Empty if the server has no random bytes to give.
std::string_view draw_salt() {
  if (random_bytes_left == 0) {
    if (!pg_strong_random(random_bytes.data(), random_bytes.size())) return {};
    random_bytes_left = random_bytes.size();
  }
  random_bytes_left -= kSaltBytes;
  return {&random_bytes[random_bytes_left], kSaltBytes};
}

}  // namespace

const text* salted_notes(const Event& event) {
  if (std::abs(event.at - looked_at) >= kLookEveryMicroseconds) {
    look_for_sealing_forwarder();
    looked_at = event.at;
  }
  const text* notes = event.texts[kNotes - kSchemaName];
  const std::string_view salt = is_sealed ? draw_salt() : std::string_view();
  if (salt.empty()) return notes;

  const std::string_view given = notes == nullptr ? std::string_view() : bytes_of(notes);
  JsonBuffer out(given.size() + 80);
  if (given.starts_with(kMarkedNotes)) {
    out.append(given.substr(0, given.size() - 1));
  } else {
    out.append(kMarkedNotes);
    if (!given.empty()) {
      out.append(',');
      out.append(given.substr(1, given.size() - 2));
    }
  }
  out.append(R"(,"salt":")");
  out.append_hex(salt);
  out.append(R"("})");
  return out.is_too_large() ? notes : out.as_text();
}

}  // namespace tupletrail
