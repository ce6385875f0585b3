# Finds what the program is built against. A hook starts it on every commit, so it links little:
# GLib without GIO, and only the headers of libclang, which is loaded at run time when a file needs it.

set(setup_hint "scripts/setup installs it.")
if(DEFINED ENV{CONDA_PREFIX})
    list(APPEND CMAKE_PREFIX_PATH $ENV{CONDA_PREFIX})
endif()
# The program finds libclang beside the libraries that it was linked with.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GLIB IMPORTED_TARGET glib-2.0>=2.72)
pkg_check_modules(JANSSON IMPORTED_TARGET jansson)
if(NOT GLIB_FOUND)
    message(FATAL_ERROR "GLib 2.72 or newer (libglib2.0-dev) is missing. ${setup_hint}")
endif()
# A call to anything newer is then a warning.
target_compile_definitions(PkgConfig::GLIB INTERFACE GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_72
                                                     GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_72)
if(NOT JANSSON_FOUND)
    message(FATAL_ERROR "Jansson (libjansson-dev) is missing. ${setup_hint}")
endif()

# The oldest headers come first, so that the program asks for nothing that libclang 19 lacks.
foreach(version RANGE 19 40)
    list(APPEND llvm_prefixes /usr/lib/llvm-${version} /usr/lib/llvm${version} /usr/lib64/llvm${version})
endforeach()
find_path(LIBCLANG_INCLUDE_DIR clang-c/Index.h HINTS ${llvm_prefixes} PATH_SUFFIXES include
          DOC "The folder that holds clang-c/, from LLVM 19 or newer")
if(NOT LIBCLANG_INCLUDE_DIR)
    message(FATAL_ERROR "The headers of libclang 19 or newer (libclang-19-dev) are missing. ${setup_hint} "
                        "Elsewhere, pass -DLIBCLANG_INCLUDE_DIR=FOLDER.")
endif()
