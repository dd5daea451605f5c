cmake_minimum_required(VERSION 3.18)
project(gpumix_kernels LANGUAGES CXX)

if(MSVC)
  message(FATAL_ERROR "gpumix's kernels need GCC 11+ or Clang 12+. On Windows, use WSL.")
endif()

# One library for each instruction set: linked together, they would share one copy of each
# template, which older processors might not be able to run.
function(add_kernels level)
  add_library(level${level} MODULE entry.cpp diagnostics_entry.cpp lark_entry.cpp
    host/calibrate.cpp host/field.cpp host/rows.cpp host/tabulate.cpp host/temporal.cpp)
  set_target_properties(level${level} PROPERTIES PREFIX "" SUFFIX ".so" CXX_VISIBILITY_PRESET hidden)
  target_compile_features(level${level} PRIVATE cxx_std_17)
  # Not -ffast-math: it breaks the rounding tricks and changes the whole process's float mode.
  target_compile_options(level${level} PRIVATE
    -O3 -fopenmp-simd -fno-math-errno -fno-trapping-math -ffp-contract=fast ${ARGN})
  install(TARGETS level${level} DESTINATION gpumix/kernels)
endfunction()

add_kernels(1)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(3 -march=x86-64-v3)
  add_kernels(4 -march=x86-64-v4 -mprefer-vector-width=512)
endif()

# CuPy compiles these on the user's machine, and gpumix/loops.py reads those in host/.
install(DIRECTORY ./ DESTINATION gpumix/kernels FILES_MATCHING PATTERN "*.h" PATTERN "*.cpp")
