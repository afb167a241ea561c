find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

add_library(tupletrail_event STATIC
  decode.cpp encoder.cpp joiner.cpp json_text.cpp omission.cpp protobuf.cpp refill.cpp row.cpp
  stamp.cpp topic.cpp)
target_include_directories(tupletrail_event SYSTEM PRIVATE "${PROTOZERO_INCLUDE_DIR}")
target_link_libraries(tupletrail_event PUBLIC fmt::fmt PRIVATE nlohmann_json::nlohmann_json)

add_library(tupletrail_json_object STATIC json_object.cpp)
target_link_libraries(tupletrail_json_object PRIVATE simdjson::simdjson)
