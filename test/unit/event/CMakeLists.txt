find_package(nlohmann_json REQUIRED)

tupletrail_unit_test(event
  SOURCES erasure_test.cpp event_test.cpp tags_test.cpp
  LIBRARIES tupletrail_event nlohmann_json::nlohmann_json)
