find_package(nlohmann_json REQUIRED)

add_library(tupletrail_doctor STATIC doctor.cpp kafka_checks.cpp postgres_checks.cpp)
target_link_libraries(tupletrail_doctor
  PUBLIC tupletrail_config tupletrail_kafka
  PRIVATE tupletrail_event tupletrail_forward tupletrail_status nlohmann_json::nlohmann_json)
