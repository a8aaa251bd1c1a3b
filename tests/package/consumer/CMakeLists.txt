# A user's project. Each of its files includes every public header, as non-system headers with
# warnings as errors, and all link into one program.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

option(WITH_CUDA "Add two .cu files" OFF)
if(WITH_CUDA)
  enable_language(CUDA)
endif()

# A second call, as from another subproject, has to be harmless.
find_package(mortree 0.1 REQUIRED)
if(TARGET mortree::io)
  message(FATAL_ERROR "mortree::io was not asked for")
endif()
file(GLOB components RELATIVE ${mortree_DIR} ${mortree_DIR}/*-targets.cmake)
list(TRANSFORM components REPLACE "-targets.cmake" "")
find_package(mortree REQUIRED COMPONENTS ${components} OPTIONAL_COMPONENTS absent)
if(NOT mortree_io_FOUND OR mortree_absent_FOUND)
  message(FATAL_ERROR "The components are reported wrongly")
endif()
find_package(Eigen3 CONFIG REQUIRED)

get_target_property(include_dir mortree::mortree INTERFACE_INCLUDE_DIRECTORIES)
file(GLOB headers RELATIVE ${include_dir} ${include_dir}/mortree/*.hpp)
if(NOT TARGET mortree::mpi)
  list(FILTER headers EXCLUDE REGEX "mpi")
endif()
list(TRANSFORM headers REPLACE ".+" "#include <\\0>\n")
file(WRITE ${PROJECT_BINARY_DIR}/every_header.hpp ${headers})

add_executable(consumer main.cpp files.cpp)
list(TRANSFORM components PREPEND mortree::)
target_link_libraries(consumer PRIVATE ${components})
get_target_property(eigen_dir Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(consumer SYSTEM PRIVATE ${eigen_dir})
target_compile_definitions(consumer PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_compile_options(consumer PRIVATE "SHELL:-include ${PROJECT_BINARY_DIR}/every_header.hpp"
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wconversion;-Werror>")
# Exceptions have to cross from a shared library even so.
set_target_properties(consumer PROPERTIES
  NO_SYSTEM_FROM_IMPORTED ON CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)

if(WITH_CUDA)
  target_sources(consumer PRIVATE own_kernel.cu own_lambda.cu)
  target_compile_definitions(consumer PRIVATE WITH_CUDA)
  # The last two are for Eigen.
  set(options -Xcompiler=-Wall,-Wextra,-Wconversion -Werror=all-warnings
    --expt-relaxed-constexpr -diag-suppress=20012)
  if(CMAKE_CUDA_HOST_COMPILER MATCHES "clang")
    # It fires in nvcc's own wrapper for device lambdas.
    list(APPEND options -Xcompiler=-Wno-deprecated-copy)
  endif()
  target_compile_options(consumer PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${options}>")
endif()
