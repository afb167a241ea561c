#include "store/config.hpp"

#include "config/readers.hpp"

namespace tupletrail {

ConfigKeys store_keys(StoreConfig& store) {
  return {
      {"store.postgres", [&](const Value& v) { store.postgres = read_conninfo(v); }},
      {"store.retention", [&](const Value& v) { store.retention = v.duration("1d", "36500d"); }},
      {"store.dead_letter_retention",
       [&](const Value& v) { store.dead_letter_retention = v.duration("1d", "36500d"); }},
      {"store.partition_by", [&](const Value& v) {
         store.partition_by =
             v.one_of<const char*>({{"day", "day"}, {"week", "week"}, {"month", "month"}});
       }}};
}

}  // namespace tupletrail
