find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)

add_library(tupletrail_process STATIC log.cpp printable.cpp signals.cpp terminal.cpp text.cpp)
target_link_libraries(tupletrail_process
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE nlohmann_json::nlohmann_json spdlog::spdlog)
