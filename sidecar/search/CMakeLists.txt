find_package(nlohmann_json REQUIRED)

add_library(tupletrail_search STATIC cluster.cpp indexer.cpp messages.cpp)
target_link_libraries(tupletrail_search
  PUBLIC tupletrail_event tupletrail_http tupletrail_postgres
  PRIVATE tupletrail_store nlohmann_json::nlohmann_json)
