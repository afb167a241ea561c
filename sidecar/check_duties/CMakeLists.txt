add_library(tupletrail_check_duties STATIC
  change_duty.cpp change_reader.cpp duties.cpp notice_duty.cpp queries.cpp registry.cpp run.cpp
  schedule_duty.cpp)
target_link_libraries(tupletrail_check_duties
  PUBLIC tupletrail_checks tupletrail_postgres
  PRIVATE tupletrail_config tupletrail_event tupletrail_notify Threads::Threads)
