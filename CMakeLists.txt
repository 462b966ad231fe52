cmake_minimum_required(VERSION 3.18...4.0)
project(salfast LANGUAGES CXX)

option(SALFAST_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(SALFAST_PORTABLE "Build the baseline without intrinsics, as on other processors" OFF)
option(SALFAST_WERROR "Treat warnings as errors" OFF)
set(SALFAST_CUDA AUTO CACHE STRING "The GPU kernels: AUTO (if nvcc is found), ON, OFF or HOST")

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM")
  message(FATAL_ERROR "salfast's kernels use vector extensions: build with GCC 9+ or Clang, "
                      "and on Windows with MinGW-w64. See docs/install.md")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation could move code between instruction sets.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

include_directories(csrc)
# Unfused arithmetic rounds alike at every level; NaN and infinity stay.
set(flags -ffp-contract=off -fno-math-errno -Wall -Wextra)
if(SALFAST_WERROR)
  list(APPEND flags -Werror)
endif()
if(SALFAST_SANITIZE)
  list(APPEND flags -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${flags}>")

file(GLOB loops CONFIGURE_DEPENDS csrc/cpu/*.cpp)
file(GLOB common CONFIGURE_DEPENDS csrc/bindings/*.cpp csrc/drivers/*.cpp csrc/runtime/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${common})
target_link_libraries(_core PRIVATE Threads::Threads)

# Compiles csrc/cpu into the namespace salfast::<name>. The flags must match runtime/isa.cpp.
function(add_level name)
  add_library(${name} OBJECT ${loops})
  target_compile_definitions(${name} PRIVATE SALFAST_LEVEL=${name})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_sources(_core PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

add_level(baseline)
if(SALFAST_PORTABLE)
  target_compile_definitions(baseline PRIVATE SALFAST_PORTABLE)
endif()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" SALFAST_X86)
if(SALFAST_X86)
  target_compile_definitions(_core PRIVATE SALFAST_X86)
  set(avx2_flags -mavx2 -mbmi -mbmi2 -mpopcnt)
  add_level(avx2 ${avx2_flags})
  add_level(avx512 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl
            -mprefer-vector-width=512)
endif()

if(MINGW)
  target_link_options(_core PRIVATE -static)  # Python would not find the compiler's DLLs
endif()

install(TARGETS _core LIBRARY DESTINATION salfast)

if(SALFAST_CUDA)
  add_subdirectory(csrc/cuda)
endif()
