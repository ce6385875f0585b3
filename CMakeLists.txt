cmake_minimum_required(VERSION 3.20)
project(shflsync VERSION 0.3.0 LANGUAGES C
        DESCRIPTION "Migrates CUDA warp shuffles and votes to the _sync forms, with correct masks")

option(SHFLSYNC_WERROR "Treat compiler warnings as errors" OFF)
option(SHFLSYNC_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SHFLSYNC_FUZZ "Build the libFuzzer targets; needs clang, and implies SHFLSYNC_SANITIZE" OFF)
option(BUILD_TESTING "Build the tests" ON)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wshadow)
if(SHFLSYNC_WERROR)
    add_compile_options(-Werror)
endif()
if(SHFLSYNC_SANITIZE OR SHFLSYNC_FUZZ)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()
if(SHFLSYNC_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

include(cmake/dependencies.cmake)

foreach(header cuda/prelude verify/preamble port/textures port/surfaces)
    cmake_path(GET header FILENAME name)
    set(input ${PROJECT_SOURCE_DIR}/lib/${header}.cuh)
    add_custom_command(
        OUTPUT ${name}.c
        COMMAND ${CMAKE_COMMAND} -DINPUT=${input} -DOUTPUT=${name}.c -DSYMBOL=shflsync_${name}
                -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
        DEPENDS ${input} cmake/embed.cmake
        VERBATIM)
endforeach()

# Everything but main(), so that tests and fuzzers link the same code as the program.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS lib/*.c rules/*.c tool/*.c)
list(REMOVE_ITEM sources ${PROJECT_SOURCE_DIR}/tool/main.c)
add_library(shflsync_core STATIC ${sources} prelude.c preamble.c textures.c surfaces.c)
target_include_directories(shflsync_core PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(shflsync_core SYSTEM PUBLIC ${LIBCLANG_INCLUDE_DIR})
target_compile_definitions(shflsync_core PUBLIC _GNU_SOURCE SHFLSYNC_VERSION="${PROJECT_VERSION}")
target_link_libraries(shflsync_core PUBLIC PkgConfig::GLIB PkgConfig::JANSSON Threads::Threads ${CMAKE_DL_LIBS} m)

add_executable(shflsync tool/main.c)
target_link_libraries(shflsync PRIVATE shflsync_core)
target_link_options(shflsync PRIVATE LINKER:--as-needed)

include(cmake/package.cmake)

if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()
