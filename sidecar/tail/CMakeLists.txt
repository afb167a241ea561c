add_library(tupletrail_tail STATIC diff.cpp merger.cpp tail.cpp topic_reader.cpp)
target_link_libraries(tupletrail_tail
  PUBLIC tupletrail_config
  PRIVATE tupletrail_event tupletrail_kafka tupletrail_json_object)
