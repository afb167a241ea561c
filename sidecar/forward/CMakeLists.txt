find_package(nlohmann_json REQUIRED)

add_library(tupletrail_forward STATIC
  # The decisions, which reach the outside only through ports.hpp.
  attempt.cpp pacer.cpp pgoutput.cpp position.cpp progress.cpp refill.cpp start.cpp stream.cpp
  watermark.cpp
  # What connects them to real servers, threads and clocks.
  batch.cpp forward.cpp kafka_sink.cpp leadership.cpp maintenance.cpp postgres_source.cpp
  preflight.cpp reload.cpp session.cpp worker.cpp)
target_link_libraries(tupletrail_forward
  PUBLIC tupletrail_config tupletrail_kafka tupletrail_postgres tupletrail_shape
  PRIVATE tupletrail_config_file tupletrail_monitor nlohmann_json::nlohmann_json)
