find_package(OpenSSL REQUIRED)

add_library(tupletrail_shape STATIC
  column_type.cpp debezium.cpp debezium_numbers.cpp debezium_times.cpp debezium_values.cpp
  formatter.cpp type_catalog.cpp)
target_compile_definitions(tupletrail_shape PRIVATE TUPLETRAIL_VERSION="${PROJECT_VERSION}")
target_link_libraries(tupletrail_shape
  PUBLIC tupletrail_config tupletrail_kafka tupletrail_postgres tupletrail_rules
  PRIVATE OpenSSL::Crypto)
