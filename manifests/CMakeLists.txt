# What `cmake --install` puts in place. The Debian package and the Dockerfile's image hold
# the same files.
include(GNUInstallDirs)

install(TARGETS nodefit)
install(FILES ${PROJECT_BINARY_DIR}/kubectl-nodefit ${PROJECT_BINARY_DIR}/kubectl_complete-nodefit
        TYPE BIN)
install(DIRECTORY chart examples static-pod DESTINATION ${CMAKE_INSTALL_DATADIR}/nodefit
        USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(FILES spec.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/nodefit)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/bench/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/bench)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)
# The manual's links are written for the checkout. These give them the same targets once installed.
file(RELATIVE_PATH manifests ${CMAKE_INSTALL_FULL_DOCDIR} ${CMAKE_INSTALL_FULL_DATADIR}/nodefit)
file(CREATE_LINK ${manifests} ${CMAKE_CURRENT_BINARY_DIR}/manifests SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/manifests ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)
foreach(file README.md programs.tsv reported/README.md)
  get_filename_component(folder test/cases/${file} DIRECTORY)
  install(FILES ${PROJECT_SOURCE_DIR}/test/cases/${file} DESTINATION ${CMAKE_INSTALL_DOCDIR}/${folder})
endforeach()
# The program holds parts of libarchive, whose licence asks that its notice go along.
install(FILES /usr/share/doc/libarchive-dev/copyright TYPE DOC RENAME copyright.libarchive OPTIONAL)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The nodefit project" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION
    "nodefit keeps a Pod off the nodes that cannot run it, and says why. This package
holds the program, its Helm chart, a static Pod, examples and the manual.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
# Libraries are read off the program. The roots that registries' certificates chain to cannot be.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
# For `nodefit draft --emulate`.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "qemu-user, bubblewrap")
include(CPack)
