add_library(tupletrail_forward STATIC preflight.cpp)
target_link_libraries(tupletrail_forward
  PUBLIC tupletrail_config tupletrail_kafka tupletrail_postgres
  PRIVATE tupletrail_monitor)
