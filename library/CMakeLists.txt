# libcoild, which other projects find as coild::coild. It exports only what coild/coild.h declares.
add_library(libcoild SHARED model.cpp)
coild_configure(libcoild library)
set_target_properties(libcoild PROPERTIES OUTPUT_NAME coild EXPORT_NAME coild
    VERSION ${PROJECT_VERSION} SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(libcoild PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                                           $<INSTALL_INTERFACE:include>)
target_compile_features(libcoild INTERFACE cxx_std_17)
target_compile_options(libcoild PRIVATE ${light_optimization})
target_link_libraries(libcoild PRIVATE coild_daemon)
target_link_options(libcoild PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(coild-config-version.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS libcoild EXPORT coild DESTINATION lib)
install(EXPORT coild NAMESPACE coild:: FILE coild-config.cmake DESTINATION lib/cmake/coild)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/coild-config-version.cmake DESTINATION lib/cmake/coild)
install(FILES coild/coild.h DESTINATION include/coild)
install(DIRECTORY example DESTINATION share/coild)

# The tests build these against the package. As a target here, they reach the linters.
add_library(library_users OBJECT EXCLUDE_FROM_ALL example/main.cpp ../tests/config/library_user.cpp)
set_target_properties(library_users PROPERTIES UNITY_BUILD OFF)
target_link_libraries(library_users PRIVATE libcoild)
