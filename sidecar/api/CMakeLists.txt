find_package(simdjson REQUIRED)

add_library(tupletrail_api STATIC
  check_results.cpp csv.cpp filter.cpp key.cpp outbox_trail.cpp parameters.cpp position.cpp reports.cpp
  sql.cpp store_trail.cpp table_name.cpp trail.cpp)
target_link_libraries(tupletrail_api
  PUBLIC tupletrail_config tupletrail_event tupletrail_postgres
  PRIVATE tupletrail_json_object simdjson::simdjson)
