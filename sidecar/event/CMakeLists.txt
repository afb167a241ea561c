find_package(nlohmann_json REQUIRED)

add_library(tupletrail_event STATIC
  encoder.cpp joiner.cpp json_text.cpp omission.cpp refill.cpp row.cpp stamp.cpp topic.cpp)
target_link_libraries(tupletrail_event PUBLIC fmt::fmt PRIVATE nlohmann_json::nlohmann_json)
