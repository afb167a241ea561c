// A patch is some columns of a row, ready to merge and to apply: {column: [value]}, or
// {column: [value, true]} for a value in text form. Its names are those that the columns have now.

#include "lookback/jsonb_members.hpp"

namespace tupletrail {
namespace {

JsonbContainer* parse(NullableDatum json) {
  if (json.isnull) return nullptr;
  const Datum parsed =
      DirectFunctionCall1(jsonb_in, CStringGetDatum(TextDatumGetCString(json.value)));
  return &DatumGetJsonbP(parsed)->root;
}

bool is_listed(JsonbContainer* notes, std::string_view list, JsonbValue& name) {
  const JsonbValue* names = member_of(notes, list);
  return names != nullptr && names->type == jbvBinary &&
         findJsonbValueFromContainer(names->val.binary.data, JB_FARRAY, &name) != nullptr;
}

bool is_hidden(JsonbContainer* notes, JsonbValue& name) {
  return is_listed(notes, "masked", name) || is_listed(notes, "hashed", name) ||
         is_listed(notes, "masked_json", name) || is_listed(notes, "erased", name);
}

// By bytes, because jsonb's "=" takes 1.0 for 1.00.
bool is_same(JsonbValue& value, JsonbValue* other) {
  return other != nullptr && datumIsEqual(JsonbPGetDatum(JsonbValueToJsonb(&value)),
                                          JsonbPGetDatum(JsonbValueToJsonb(other)), false, -1);
}

void push_column(JsonbParseState*& patch, JsonbValue& name, JsonbValue& value, bool is_text) {
  pushJsonbValue(&patch, WJB_KEY, &name);
  pushJsonbValue(&patch, WJB_BEGIN_ARRAY, nullptr);
  pushJsonbValue(&patch, WJB_ELEM, &value);
  if (is_text) {
    JsonbValue mark{};
    mark.type = jbvBool;
    mark.val.boolean = true;
    pushJsonbValue(&patch, WJB_ELEM, &mark);
  }
  pushJsonbValue(&patch, WJB_END_ARRAY, nullptr);
}

}  // namespace
}  // namespace tupletrail

// Arguments: the outbox's values and notes, {name then: name now}, and values to leave out.
TUPLETRAIL_SQL_FUNCTION(tupletrail_make_patch) {
  using namespace tupletrail;
  if (PG_ARGISNULL(0) || PG_ARGISNULL(2)) PG_RETURN_NULL();
  JsonbContainer* notes = parse(fcinfo->args[1]);
  JsonbContainer* names = &PG_GETARG_JSONB_P(2)->root;
  JsonbContainer* unchanged = parse(fcinfo->args[3]);

  JsonbParseState* patch = nullptr;
  pushJsonbValue(&patch, WJB_BEGIN_OBJECT, nullptr);
  for_each_member(parse(fcinfo->args[0]), [&](JsonbValue& name, JsonbValue& value) {
    JsonbValue* present_name = member_of(names, string_of(name));
    if (present_name != nullptr && present_name->type == jbvString && !is_hidden(notes, name) &&
        !is_same(value, member_of(unchanged, string_of(name)))) {
      push_column(patch, *present_name, value, is_listed(notes, "as_text", name));
    }
  });
  PG_RETURN_JSONB_P(JsonbValueToJsonb(pushJsonbValue(&patch, WJB_END_OBJECT, nullptr)));
}

TUPLETRAIL_SQL_FUNCTION(tupletrail_patch_columns) {
  using namespace tupletrail;
  JsonbContainer* patch = &PG_GETARG_JSONB_P(0)->root;
  auto* names = allocate<Datum>(JsonContainerSize(patch));
  int count = 0;
  for_each_member(patch, [&](JsonbValue& name, JsonbValue& /*entry*/) {
    names[count++] = PointerGetDatum(text_of(string_of(name)));
  });
  PG_RETURN_ARRAYTYPE_P(construct_array(names, count, TEXTOID, -1, false, TYPALIGN_INT));
}

TUPLETRAIL_SQL_FUNCTION(tupletrail_patch_values) {
  JsonbParseState* values = nullptr;
  pushJsonbValue(&values, WJB_BEGIN_OBJECT, nullptr);
  tupletrail::for_each_member(
      &PG_GETARG_JSONB_P(0)->root, [&](JsonbValue& name, JsonbValue& entry) {
        pushJsonbValue(&values, WJB_KEY, &name);
        pushJsonbValue(&values, WJB_VALUE, tupletrail::read_patch_entry(entry).value);
      });
  PG_RETURN_JSONB_P(JsonbValueToJsonb(pushJsonbValue(&values, WJB_END_OBJECT, nullptr)));
}
