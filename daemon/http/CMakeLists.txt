# Included by daemon/CMakeLists.txt, so paths start from daemon/.
set(assets http/page/index.html http/page/page.css http/page/page.js http/openapi.json)
set(assets_source ${CMAKE_CURRENT_BINARY_DIR}/http_assets.cpp)
add_custom_command(
    OUTPUT ${assets_source}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${assets_source} "-DFILES=${assets}"
            -P http/embed_assets.cmake
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS http/embed_assets.cmake ${assets}
    VERBATIM)

target_sources(coild_daemon PRIVATE ${assets_source})
# It has Beast, and its own settings for it.
set_source_files_properties(http/message.cpp PROPERTIES
    SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
