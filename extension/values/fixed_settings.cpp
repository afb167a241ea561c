#include "values/fixed_settings.hpp"

namespace tupletrail {

Styles Styles::current() {
  return {DateStyle,       DateOrder, IntervalStyle,         extra_float_digits,
          bytea_output,    xmloption, quote_all_identifiers, Array_nulls,
          session_timezone};
}

Styles Styles::fixed() {
  static pg_tz* utc = nullptr;
  if (utc == nullptr) utc = pg_tzset("GMT");
  return {USE_ISO_DATES,
          DATEORDER_YMD,
          INTSTYLE_ISO_8601,
          1,
          BYTEA_OUTPUT_HEX,
          XMLOPTION_CONTENT,
          false,
          true,
          utc};
}

void Styles::apply() const {
  DateStyle = date_style;
  DateOrder = date_order;
  IntervalStyle = interval_style;
  extra_float_digits = float_digits;
  bytea_output = bytea_format;
  xmloption = xml_option;
  quote_all_identifiers = quote_all;
  Array_nulls = array_nulls;
  session_timezone = time_zone;
}

bool text_needs_lookups(Oid type) {
  type = getBaseType(type);
  if (const Oid element = get_element_type(type); OidIsValid(element)) {
    return text_needs_lookups(element);
  }
  switch (get_typtype(type)) {
    case TYPTYPE_COMPOSITE:
      return true;  // its fields can change
    case TYPTYPE_RANGE:
      return text_needs_lookups(get_range_subtype(type));
    case TYPTYPE_MULTIRANGE:
      return text_needs_lookups(get_multirange_range(type));
    default:
      constexpr std::array<Oid, 10> kTypes = {
          MONEYOID,        REGCLASSOID, REGCOLLATIONOID, REGCONFIGOID, REGDICTIONARYOID,
          REGPROCEDUREOID, REGPROCOID,  REGOPERATOROID,  REGOPEROID,   REGTYPEOID};
      return std::ranges::find(kTypes, type) != kTypes.end();
  }
}

}  // namespace tupletrail
