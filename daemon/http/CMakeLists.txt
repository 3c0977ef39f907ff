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

set(http_sources
    http/batch.cpp
    http/chat.cpp
    http/choices.cpp
    http/completions.cpp
    http/connection.cpp
    http/embeddings.cpp
    http/errors.cpp
    http/inbox.cpp
    http/openapi.cpp
    http/options.cpp
    http/origin.cpp
    http/response.cpp
    http/routes.cpp
    http/tokenizer.cpp
    http/tools.cpp)
# message.cpp, which has Beast and its own settings for it, is in no unity group.
target_sources(coild_daemon PRIVATE ${http_sources} http/message.cpp ${assets_source})
set_source_files_properties(${http_sources} PROPERTIES UNITY_GROUP asio)
