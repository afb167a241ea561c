#pragma once

#include "server_calls.hpp"

// The settings under which values become text and text becomes values, whatever the session's are.
namespace tupletrail {

// Those that are plain variables. Swapping them costs far less than going through GUC.
struct Styles {
  int date_style;
  int date_order;
  int interval_style;
  int float_digits;
  int bytea_format;
  int xml_option;
  bool quote_all;
  bool array_nulls;
  pg_tz* time_zone;

  static Styles current();
  static Styles fixed();
  void apply() const;
};

// Whether the type's text may depend on search_path or lc_monetary too.
bool text_needs_lookups(Oid type);

template <typename Conversion>
Datum with_fixed_settings(bool needs_lookups, Conversion convert) {
  // After an error, the abort restores these.
  const int nest_level = needs_lookups ? NewGUCNestLevel() : 0;
  if (needs_lookups) {
    set_for_this_call("search_path", "pg_catalog, pg_temp");
    set_for_this_call("lc_monetary", "C");
  }
  const Styles session = Styles::current();
  volatile Datum result = 0;
  Styles::fixed().apply();
  PG_TRY();
  { result = convert(); }
  PG_FINALLY();
  { session.apply(); }
  PG_END_TRY();
  if (needs_lookups) AtEOXact_GUC(true, nest_level);
  return result;
}

}  // namespace tupletrail
