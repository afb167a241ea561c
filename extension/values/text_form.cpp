#include "values/text_form.hpp"

#include "server_calls.hpp"

namespace tupletrail {
namespace {

// The settings that are plain variables. Swapping them costs far less than going through GUC.
struct Styles {
  int date_style;
  int date_order;
  int interval_style;
  int float_digits;
  int bytea_format;
  bool quote_all;
  pg_tz* time_zone;

  static Styles current() {
    return {DateStyle,          DateOrder,    IntervalStyle,
            extra_float_digits, bytea_output, quote_all_identifiers,
            session_timezone};
  }

  static Styles fixed() {
    static pg_tz* utc = nullptr;
    if (utc == nullptr) utc = pg_tzset("GMT");
    return {USE_ISO_DATES, DATEORDER_YMD, INTSTYLE_ISO_8601, 1, BYTEA_OUTPUT_HEX, false, utc};
  }

  void apply() const {
    DateStyle = date_style;
    DateOrder = date_order;
    IntervalStyle = interval_style;
    extra_float_digits = float_digits;
    bytea_output = bytea_format;
    quote_all_identifiers = quote_all;
    session_timezone = time_zone;
  }
};

// Whether the text may depend on search_path or lc_monetary.
bool needs_lookups(Oid type) {
  type = getBaseType(type);
  if (const Oid element = get_element_type(type); OidIsValid(element)) {
    return needs_lookups(element);
  }
  switch (get_typtype(type)) {
    case TYPTYPE_COMPOSITE:
      return true;  // its fields can change
    case TYPTYPE_RANGE:
      return needs_lookups(get_range_subtype(type));
    case TYPTYPE_MULTIRANGE:
      return needs_lookups(get_multirange_range(type));
    default:
      constexpr std::array<Oid, 10> kTypes = {
          MONEYOID,        REGCLASSOID, REGCOLLATIONOID, REGCONFIGOID, REGDICTIONARYOID,
          REGPROCEDUREOID, REGPROCOID,  REGOPERATOROID,  REGOPEROID,   REGTYPEOID};
      return std::ranges::find(kTypes, type) != kTypes.end();
  }
}

}  // namespace

void TextForm::init(Oid type) {
  Oid function = InvalidOid;
  bool is_varlena = false;
  getTypeOutputInfo(type, &function, &is_varlena);
  fmgr_info(function, &output_);
  needs_lookups_ = needs_lookups(type);
}

std::string_view TextForm::of(Datum value) {
  if (!needs_lookups_) return call_with_fixed_styles(value);

  // After an error, the abort restores these.
  const int nest_level = NewGUCNestLevel();
  set_for_this_call("search_path", "pg_catalog, pg_temp");
  set_for_this_call("lc_monetary", "C");
  const char* result = call_with_fixed_styles(value);
  AtEOXact_GUC(true, nest_level);
  return result;
}

char* TextForm::call_with_fixed_styles(Datum value) {
  const Styles session = Styles::current();
  char* volatile result = nullptr;
  Styles::fixed().apply();
  PG_TRY();
  { result = OutputFunctionCall(&output_, value); }
  PG_FINALLY();
  { session.apply(); }
  PG_END_TRY();
  return result;
}

}  // namespace tupletrail
