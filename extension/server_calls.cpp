// Calls from C++ into the extension's SQL.

#include "server_calls.hpp"

namespace tupletrail {
namespace {

Oid function_owner(Oid function) {
  HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (!HeapTupleIsValid(tuple)) elog(ERROR, "cache lookup failed for function %u", function);
  const Oid owner = reinterpret_cast<Form_pg_proc>(GETSTRUCT(tuple))->proowner;
  ReleaseSysCache(tuple);
  return owner;
}

NullableDatum call_function(Oid function, std::span<const NullableDatum> arguments) {
  FmgrInfo info;
  fmgr_info(function, &info);
  auto* call = static_cast<FunctionCallInfo>(palloc0(SizeForFunctionCallInfo(arguments.size())));
  InitFunctionCallInfoData(*call, &info, static_cast<short>(arguments.size()),
                           DEFAULT_COLLATION_OID, nullptr, nullptr);
  std::ranges::copy(arguments, call->args);
  const Datum result = FunctionCallInvoke(call);
  return {result, call->isnull};
}

}  // namespace

void call_as_extension_owner(const char* name, std::initializer_list<TypedDatum> arguments) {
  const std::span types(allocate<Oid>(arguments.size()), arguments.size());
  const std::span values(allocate<NullableDatum>(arguments.size()), arguments.size());
  std::ranges::transform(arguments, types.begin(), &TypedDatum::type);
  std::ranges::transform(arguments, values.begin(), [](const TypedDatum& argument) {
    return NullableDatum{argument.value, false};
  });
  const Oid function = function_oid(kInternalSchema, name, types);

  // After an error, the abort restores the user and the settings.
  Oid user = InvalidOid;
  int security = 0;
  GetUserIdAndSecContext(&user, &security);
  SetUserIdAndSecContext(function_owner(function), security | SECURITY_LOCAL_USERID_CHANGE);
  const int nest_level = NewGUCNestLevel();
  set_for_this_call("search_path", "pg_catalog, pg_temp");
  PushActiveSnapshot(GetTransactionSnapshot());
  call_function(function, values);
  PopActiveSnapshot();
  AtEOXact_GUC(true, nest_level);
  SetUserIdAndSecContext(user, security);
}

}  // namespace tupletrail

// The body of a function f that calls the STABLE function f_as_seen under the latest snapshot. DDL
// works on the latest catalog in every isolation level, and acting on an older one could lose a
// mask.
TUPLETRAIL_SQL_FUNCTION(tupletrail_call_with_latest_snapshot) {
  using namespace tupletrail;
  Oid* types = nullptr;
  int count = 0;
  get_func_signature(fcinfo->flinfo->fn_oid, &types, &count);
  const char* name = psprintf("%s_as_seen", get_func_name(fcinfo->flinfo->fn_oid));
  const Oid function = function_oid(kInternalSchema, name, {types, static_cast<size_t>(count)});

  CommandCounterIncrement();
  PushActiveSnapshot(GetLatestSnapshot());
  const NullableDatum result = call_function(function, {fcinfo->args, static_cast<size_t>(count)});
  PopActiveSnapshot();
  fcinfo->isnull = result.isnull;
  return result.value;
}
