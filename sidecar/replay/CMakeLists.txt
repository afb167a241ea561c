add_library(tupletrail_replay STATIC progress.cpp replay.cpp selection.cpp)
target_link_libraries(tupletrail_replay
  PUBLIC tupletrail_config
  PRIVATE tupletrail_event tupletrail_kafka tupletrail_postgres tupletrail_shape tupletrail_status)
