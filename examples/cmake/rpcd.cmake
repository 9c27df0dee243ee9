# A toolchain file: programs are built by `rpcd build`, and ctest runs them through rpcd-loader.
set(CMAKE_SYSTEM_NAME Generic)

find_program(RPCD rpcd REQUIRED)
find_program(CMAKE_CROSSCOMPILING_EMULATOR rpcd-loader REQUIRED)
