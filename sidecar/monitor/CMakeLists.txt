pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

add_library(tupletrail_monitor STATIC http_listener.cpp metrics.cpp monitor.cpp service_monitor.cpp)
target_compile_definitions(tupletrail_monitor PRIVATE TUPLETRAIL_VERSION="${PROJECT_VERSION}")
target_link_libraries(tupletrail_monitor
  PUBLIC tupletrail_config tupletrail_status
  PRIVATE PkgConfig::httplib PkgConfig::prometheus PkgConfig::systemd)
