# The types and their units, which every stage may use.
add_library(tupletrail_config STATIC quantity.cpp)
target_link_libraries(tupletrail_config PUBLIC tupletrail_process)

# The reader, which has the adapters check connection strings and properties.
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)
add_library(tupletrail_config_file STATIC
  checks.cpp checks_fields.cpp collector.cpp kafka_properties.cpp keys.cpp load.cpp outlets.cpp
  rules.cpp value.cpp variables.cpp yaml.cpp)
target_link_libraries(tupletrail_config_file
  PUBLIC tupletrail_config
  PRIVATE tupletrail_checks tupletrail_http tupletrail_kafka tupletrail_postgres tupletrail_rules
    PkgConfig::re2 PkgConfig::yaml)
