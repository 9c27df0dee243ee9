# Device programs as tests:
#
#   cmake -B build --toolchain rpcd.cmake -DARCH=native    # or sm_90, or cpu
#   cmake --build build
#   ctest --test-dir build -j8
cmake_minimum_required(VERSION 3.21)
project(primes LANGUAGES NONE)
enable_testing()

set(ARCH cpu CACHE STRING "What to build for: cpu, native or sm_NN")

# Makes an executable target, which ctest runs through the emulator with these options.
function(add_device_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;OPTIONS")
  list(TRANSFORM arg_SOURCES PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
  set(image "${CMAKE_CURRENT_BINARY_DIR}/${name}.image")
  add_custom_command(
    OUTPUT "${image}"
    COMMAND "${RPCD}" build ${arg_SOURCES} --arch ${ARCH} -o "${image}" --depfile "${image}.d"
    DEPENDS ${arg_SOURCES}
    DEPFILE "${image}.d"
    VERBATIM)
  add_custom_target(${name}_image ALL DEPENDS "${image}")
  add_executable(${name} IMPORTED)
  set_property(TARGET ${name} PROPERTY IMPORTED_LOCATION "${image}")
  set_property(TARGET ${name} PROPERTY CROSSCOMPILING_EMULATOR
                                       ${CMAKE_CROSSCOMPILING_EMULATOR} ${arg_OPTIONS})
endfunction()

add_device_program(count SOURCES count.cu primes.cu OPTIONS --threads 64)

add_test(NAME below_10 COMMAND count 10 4)
add_test(NAME below_1000 COMMAND count 1000 168)
add_test(NAME prints_its_count COMMAND count 100 25)
set_tests_properties(prints_its_count PROPERTIES PASS_REGULAR_EXPRESSION "^25 primes below 100\n$")
