# What `cmake --install` installs, and the Debian package that `cpack` makes of it.

include(GNUInstallDirs)
install(TARGETS shflsync)
install(FILES docs/shflsync.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES scripts/shflsync.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME shflsync)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs TYPE DOC FILES_MATCHING PATTERN *.md)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The shflsync project" CACHE STRING "The maintainer of the package: NAME <ADDRESS>")
set(CPACK_PACKAGE_DESCRIPTION
"shflsync finds legacy warp shuffles and votes in CUDA source and inline PTX,
works out which lanes reach each one, and rewrites it with that mask. It also
audits the masks of existing _sync calls. With nvcc, it verifies its edits.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

# dpkg-shlibdeps cannot see what is loaded at run time: libclang, and the headers that it reads.
set(llvm 19)
if(LIBCLANG_INCLUDE_DIR MATCHES "llvm-([0-9]+)")
    set(llvm ${CMAKE_MATCH_1})
endif()
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libclang1-${llvm}, libclang-common-${llvm}-dev, g++ | libstdc++-dev, git")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS nvidia-cuda-toolkit)
include(CPack)
