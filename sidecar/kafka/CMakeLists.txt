pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka>=2.0.2)

add_library(tupletrail_kafka STATIC admin.cpp client.cpp consumer.cpp group_consumer.cpp producer.cpp)
target_link_libraries(tupletrail_kafka PUBLIC tupletrail_process PRIVATE PkgConfig::rdkafka)
