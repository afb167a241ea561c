#include "capture/origin.hpp"

#include "capture/actor_sources.hpp"
#include "capture/running_statement.hpp"
#include "capture/unused_context.hpp"
#include "text/redact.hpp"
#include "values/charset.hpp"
#include "values/jsonb.hpp"

namespace tupletrail {
namespace {

// It is repeated in every event.
constexpr size_t kMaxContextBytes = size_t{64} * 1024;

char* actor = nullptr;
char* context = nullptr;
uint64 changes = 1;  // of the two settings, and of role names

// The origin is made once, and again only when something in it has changed.
struct Cache {
  MemoryContext memory;
  uint64 changes;
  Oid role;
  const char* application;
  std::string_view derived_actor;
  const text* without_statement;

  const char* statement_start;
  TimestampTz statement_time;
  text* with_statement;
};

Cache cache;

void on_setting_change(const char* value, void* /*extra*/) {
  ++changes;
  note_context(value);
}
void on_role_change(Datum /*unused*/, int /*cache*/, uint32 /*hash*/) {
  ++changes;
}

std::string_view or_empty(const char* value) {
  return value == nullptr ? "" : value;
}

void check_length(const char* setting, std::string_view value, size_t limit) {
  if (value.size() > limit) {
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("%s is %zu bytes long, and the limit is %zu", setting, value.size(), limit));
  }
}

void append_member(JsonBuffer& out, std::string_view label, std::string_view value) {
  if (value.empty()) return;
  out.append(label);
  out.append_string(made_convertible(value));
  out.append(',');
}

// nullptr if jsonb does not accept it.
Jsonb* try_parse_jsonb(const char* json) {
  MemoryContext memory = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  Jsonb* volatile parsed = nullptr;
  BeginInternalSubTransaction(nullptr);
  MemoryContextSwitchTo(memory);
  PG_TRY();
  {
    parsed = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));
    ReleaseCurrentSubTransaction();
  }
  PG_CATCH();
  {
    MemoryContextSwitchTo(memory);
    ErrorData* error = CopyErrorData();
    FlushErrorState();
    RollbackAndReleaseCurrentSubTransaction();
    MemoryContextSwitchTo(memory);
    CurrentResourceOwner = owner;
    const int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);
    if (category != ERRCODE_DATA_EXCEPTION && category != ERRCODE_PROGRAM_LIMIT_EXCEEDED &&
        category != ERRCODE_FEATURE_NOT_SUPPORTED && error->sqlerrcode != ERRCODE_SYNTAX_ERROR) {
      ReThrowError(error);
    }
  }
  PG_END_TRY();
  MemoryContextSwitchTo(memory);
  CurrentResourceOwner = owner;
  return parsed;
}

void append_context(JsonBuffer& out, const char* json) {
  if (*json == '\0') return;
  Jsonb* parsed = try_parse_jsonb(json);
  if (parsed != nullptr && is_jsonb_null(parsed)) return;
  JsonBuffer compact;
  // Exponents can make a short text very long.
  if (parsed == nullptr || !write_jsonb(compact, parsed) || compact.size() > 2 * kMaxContextBytes) {
    append_member(out, R"("context":)", json);
    return;
  }
  out.append(R"("context":)");
  out.append(made_convertible(compact.view()));
  out.append(',');
}

// Found once, since the origin may be made anew for each statement.
std::string_view client_address() {
  static const char* known = nullptr;
  if (known == nullptr) {
    FunctionCallInfoBaseData call{};
    const Datum address = inet_client_addr(&call);
    known = MemoryContextStrdup(
        TopMemoryContext,
        call.isnull ? "" : DatumGetCString(DirectFunctionCall1(inet_out, address)));
  }
  return known;
}

// Empty while audit.actor has a value.
std::string_view derived_actor() {
  return actor != nullptr && *actor != '\0' ? "" : actor_from_sources();
}

void rebuild_cache(std::string_view derived) {
  check_length("audit.actor", or_empty(actor), kMaxActorBytes);
  check_length("audit.context", or_empty(context), kMaxContextBytes);
  const uint64 started_at = changes;
  JsonBuffer out;
  out.append('{');
  // Unlike the session's user, this one does not follow SET SESSION AUTHORIZATION.
  append_member(out, R"("login":)", or_empty(GetUserNameFromId(GetAuthenticatedUserId(), true)));
  append_member(out, R"("role":)", or_empty(GetUserNameFromId(GetOuterUserId(), true)));
  append_member(out, R"("actor":)", derived.empty() ? or_empty(actor) : derived);
  append_context(out, pstrdup(or_empty(context).data()));
  append_member(out, R"("application":)", or_empty(application_name));
  append_member(out, R"("client":)", client_address());
  out.close('}');

  cache.changes = 0;
  MemoryContextReset(cache.memory);
  MemoryContext caller = MemoryContextSwitchTo(cache.memory);
  cache.role = GetOuterUserId();
  cache.application = pstrdup(or_empty(application_name).data());
  cache.derived_actor = bytes_of(text_of(derived));
  cache.without_statement = text_of(out.view());
  cache.with_statement = nullptr;
  cache.changes = started_at;
  MemoryContextSwitchTo(caller);
}

const text* origin_with_statement() {
  const auto [start, length] = running_statement().value_or(std::pair(debug_query_string, 0));
  if (cache.with_statement != nullptr && cache.statement_start == start &&
      cache.statement_time == GetCurrentStatementStartTimestamp()) {
    return cache.with_statement;
  }
  const auto redacted = pure::redact_statement({start, length > 0 ? length : std::strlen(start)});
  JsonBuffer out;
  out.append(bytes_of(cache.without_statement));
  out.truncate(out.size() - 1);
  if (out.size() > 1) out.append(',');
  append_member(out, R"("statement":)", redacted.view());
  out.close('}');

  MemoryContext caller = MemoryContextSwitchTo(cache.memory);
  text* former = std::exchange(cache.with_statement, text_of(out.view()));
  MemoryContextSwitchTo(caller);
  if (former != nullptr) pfree(former);
  cache.statement_start = start;
  cache.statement_time = GetCurrentStatementStartTimestamp();
  return cache.with_statement;
}

}  // namespace

void init_origin() {
  cache.memory = AllocSetContextCreate(TopMemoryContext, "tupletrail origin", ALLOCSET_SMALL_SIZES);
  DefineCustomStringVariable("audit.actor", "The application's user, for audit events.", nullptr,
                             &actor, "", PGC_USERSET, 0, nullptr, on_setting_change, nullptr);
  DefineCustomStringVariable("audit.context", "JSON to keep with audit events.", nullptr, &context,
                             "", PGC_USERSET, 0, nullptr, on_setting_change, nullptr);
  CacheRegisterSyscacheCallback(AUTHOID, on_role_change, 0);
  init_actor_sources();
  init_unused_context();
}

const text* current_origin(bool with_statement) {
  const std::string_view derived = derived_actor();
  // The outer user is what SET ROLE chose. The effective one would be the table's owner in a
  // cascade, and the function's owner in a definer function.
  if (cache.changes != changes || cache.role != GetOuterUserId() ||
      or_empty(application_name) != cache.application || derived != cache.derived_actor) {
    rebuild_cache(derived);
  }
  return with_statement && debug_query_string != nullptr ? origin_with_statement()
                                                         : cache.without_statement;
}

bool has_actor() {
  return !or_empty(actor).empty() || !actor_from_sources().empty();
}

Event start_event(const TablePlan& plan, Op op) {
  Event event{op, GetCurrentTimestamp(), plan.table_id, {}, {}, {}};
  event[kSchemaName] = plan.schema_name;
  event[kTableName] = plan.table_name;
  event[kOrigin] = current_origin(plan.records_statement);
  return event;
}

}  // namespace tupletrail
