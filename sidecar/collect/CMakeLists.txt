add_library(tupletrail_collect STATIC
  collect.cpp duties.cpp intake.cpp lag.cpp member.cpp upkeep.cpp watcher.cpp)
target_link_libraries(tupletrail_collect
  PUBLIC tupletrail_config
  PRIVATE tupletrail_archive tupletrail_check_duties tupletrail_kafka tupletrail_mirror
    tupletrail_monitor tupletrail_search tupletrail_store)
