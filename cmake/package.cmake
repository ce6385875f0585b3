# What `cmake --install` installs, and the Debian package that `cpack` makes of it.

include(GNUInstallDirs)
install(TARGETS shflsync)
