add_library(tupletrail_collect STATIC
  collect.cpp duties.cpp intake.cpp lag.cpp member.cpp upkeep.cpp watcher.cpp)
target_link_libraries(tupletrail_collect
  PUBLIC tupletrail_config
  PRIVATE tupletrail_kafka tupletrail_mirror tupletrail_monitor tupletrail_store)
target_link_libraries(tupletrail_collect PRIVATE tupletrail_archive tupletrail_search)
target_link_libraries(tupletrail_collect PRIVATE tupletrail_checks)
