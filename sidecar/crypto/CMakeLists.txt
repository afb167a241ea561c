find_package(OpenSSL REQUIRED)

add_library(tupletrail_crypto STATIC digest.cpp secret.cpp)
target_link_libraries(tupletrail_crypto PRIVATE tupletrail_process OpenSSL::Crypto)
