# The part of the extension that needs no server.
file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/extension/text/*.cpp")
file(GLOB tests CONFIGURE_DEPENDS *.cpp)
if(tests)
  tupletrail_unit_test(extension SOURCES ${sources} ${tests})
  target_include_directories(extension_test PRIVATE "${PROJECT_SOURCE_DIR}/extension")
endif()
