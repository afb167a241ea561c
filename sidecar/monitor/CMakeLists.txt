pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

add_library(tupletrail_monitor STATIC monitor.cpp)
target_link_libraries(tupletrail_monitor PUBLIC tupletrail_config PRIVATE PkgConfig::systemd)
