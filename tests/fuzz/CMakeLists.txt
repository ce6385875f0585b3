# The targets are compiled in every build, so that they keep up with the code, and linked with SHFLSYNC_FUZZ.

file(GLOB targets CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS targets)
    cmake_path(GET source STEM name)
    if(SHFLSYNC_FUZZ)
        add_executable(fuzz_${name} ${source})
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    else()
        add_library(fuzz_${name} OBJECT ${source})
    endif()
    target_link_libraries(fuzz_${name} PRIVATE shflsync_core)
endforeach()
