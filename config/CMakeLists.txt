# What `cmake --install` puts in place, and the Debian package that `cpack` makes of it.
configure_file(describe.cmake.in describe.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/describe.cmake)

install(TARGETS coild DESTINATION bin)
install(FILES coild.service coild.socket DESTINATION lib/systemd/system)
install(FILES coild.sysusers DESTINATION lib/sysusers.d RENAME coild.conf)
install(FILES coild.json coild.schema.json haproxy.cfg DESTINATION share/coild)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/coild.1.gz DESTINATION share/man/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/coild.bash DESTINATION share/bash-completion/completions
        RENAME coild)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION share/doc/coild)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/coild RENAME copyright)

# Only the package writes to /etc, because dpkg keeps an operator's edits and CMake would not.
install(FILES coild.json DESTINATION /etc/coild COMPONENT conffiles EXCLUDE_FROM_ALL)
set(CPACK_INSTALL_CMAKE_PROJECTS
    ${PROJECT_BINARY_DIR} coild coild /
    ${PROJECT_BINARY_DIR} coild conffiles /)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
# dpkg wants a maintainer, and the project has no mailbox: no mail can reach a name under .invalid.
# Whoever distributes the package gives their own, with `cpack -D CPACK_PACKAGE_CONTACT=...`.
set(CPACK_PACKAGE_CONTACT "The coild authors <coild@example.invalid>")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "coild keeps a language model on a CPU or GPU, and serves it on sockets and
through the OpenAI API.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "ca-certificates, pocl-opencl-icd | opencl-icd, procps, systemd | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, haproxy")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_OUTPUT_CONFIG_FILE ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
include(CPack)
