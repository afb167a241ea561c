find_package(OpenSSL REQUIRED)

add_library(tupletrail_auth STATIC crypto.cpp rate_limiter.cpp schema.cpp signature.cpp tokens.cpp)
target_link_libraries(tupletrail_auth PUBLIC tupletrail_api PRIVATE tupletrail_json_object OpenSSL::Crypto)
