# Builds the sidecar. The extension is built by PGXS, from extension/Makefile.
cmake_minimum_required(VERSION 3.22)
project(tupletrail VERSION 0.2.0 LANGUAGES C CXX)

option(TUPLETRAIL_WERROR "Treat compiler warnings as errors" OFF)
# Most of a file's time goes into the standard library's headers.
option(CMAKE_UNITY_BUILD "Compile each folder's files together" ON)
option(TUPLETRAIL_TESTS "Build the unit tests, which need GoogleTest" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
if(PREFIX)
  set(CMAKE_INSTALL_PREFIX "${PREFIX}" CACHE PATH "Where to install" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${TUPLETRAIL_WERROR}>:-Werror>)
# When it optimizes, GCC 12 sees overlapping copies in std::string's own code.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE}")
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
include_directories(sidecar)

add_subdirectory(sidecar)
add_subdirectory(config)

if(TUPLETRAIL_TESTS)
  enable_testing()
  add_subdirectory(test/unit)
endif()
