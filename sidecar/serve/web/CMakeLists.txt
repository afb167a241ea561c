find_program(ESBUILD esbuild DOC "Bundles the web page; OFF leaves the page out")

set(static "${CMAKE_CURRENT_SOURCE_DIR}/static")
if(ESBUILD)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
  set(bundles "${CMAKE_CURRENT_BINARY_DIR}/app.js" "${CMAKE_CURRENT_BINARY_DIR}/app.css")
  add_custom_command(OUTPUT ${bundles} DEPENDS ${sources} tsconfig.json VERBATIM
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMAND "${ESBUILD}" src/app.ts src/app.css --bundle --minify --target=es2022 --log-level=warning
      "--outdir=${CMAKE_CURRENT_BINARY_DIR}")
  set(files "${static}/index.html" "${static}/icon.svg" ${bundles})
else()
  message(NOTICE "esbuild is not installed, so `tupletrail serve` will have its API but no web page.")
  set(files "${static}/unbuilt.html")
endif()

add_custom_command(OUTPUT embedded.cpp DEPENDS ${files} embed.cmake VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DFILES=${files}" -DOUTPUT=embedded.cpp
    -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake")

add_library(tupletrail_web STATIC page.cpp embedded.cpp)
