find_package(simdjson REQUIRED)

add_library(tupletrail_tail STATIC diff.cpp json_object.cpp merger.cpp tail.cpp topic_reader.cpp)
target_link_libraries(tupletrail_tail
  PUBLIC tupletrail_config
  PRIVATE tupletrail_event tupletrail_kafka simdjson::simdjson)
