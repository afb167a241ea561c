add_library(tupletrail_status STATIC census.cpp noise.cpp report.cpp status.cpp)
target_link_libraries(tupletrail_status PUBLIC tupletrail_config tupletrail_postgres tupletrail_rules)
