# Each unit/test_NAME.c and each e2e/test_NAME.py is one ctest. A test that lacks a program exits 77,
# which ctest shows as a skip; with CI=true it fails instead.

function(add_missing_test name what)
    add_test(NAME ${name} COMMAND sh -c "echo 'skipped: ${what} is missing: run scripts/setup test'; [ \"$CI\" != true ] && exit 77")
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)
file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
if(NOT CMOCKA_FOUND)
    set(unit_tests)
    add_missing_test(unit cmocka)
endif()
foreach(source IN LISTS unit_tests)
    cmake_path(GET source STEM program)
    string(REGEX REPLACE "^test_" "unit/" name ${program})
    add_executable(${program} ${source})
    target_link_libraries(${program} PRIVATE shflsync_core PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND ${program})
    set_tests_properties(${name} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77 ENVIRONMENT G_SLICE=always-malloc)
endforeach()

find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
file(GLOB e2e_tests CONFIGURE_DEPENDS e2e/test_*.py)
if(NOT Python3_FOUND)
    set(e2e_tests)
    add_missing_test(e2e "Python 3.10")
endif()
set(environment SHFLSYNC=$<TARGET_FILE:shflsync> SHFLSYNC_BUILD=${PROJECT_BINARY_DIR} G_SLICE=always-malloc
                SHFLSYNC_SANITIZED=$<BOOL:${SHFLSYNC_SANITIZE}>)
foreach(script IN LISTS e2e_tests)
    cmake_path(GET script STEM module)
    string(REGEX REPLACE "^test_" "e2e/" name ${module})
    add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/e2e/support.py ${module})
    set_tests_properties(${name} PROPERTIES TIMEOUT 1800 SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endforeach()

add_executable(print_stream unit/print_stream.c)
target_link_libraries(print_stream PRIVATE shflsync_core)

# The test kernels are linked against this by a plain g++, and it walks their frames.
add_library(cpu_warp SHARED kernels/cpu_warp.c kernels/cpu_ptx.c kernels/cpu_claims.c)
target_include_directories(cpu_warp PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(cpu_warp PRIVATE -fno-sanitize=all -fno-omit-frame-pointer)
target_link_options(cpu_warp PRIVATE -fno-sanitize=all)
target_link_libraries(cpu_warp PRIVATE PkgConfig::GLIB)

add_subdirectory(fuzz)
