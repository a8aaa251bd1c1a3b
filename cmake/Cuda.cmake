# Sets MORTREE_CUDA, on by default where there is a CUDA compiler, and picks one architecture.

include(CheckLanguage)
if(NOT DEFINED MORTREE_CUDA OR MORTREE_CUDA)
  # NVIDIA's installer leaves nvcc off the PATH.
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    find_program(MORTREE_NVCC nvcc PATHS /usr/local/cuda/bin)
    if(MORTREE_NVCC)
      set(ENV{CUDACXX} ${MORTREE_NVCC})
    endif()
  endif()
  check_language(CUDA)
endif()
if(CMAKE_CUDA_COMPILER)
  set(found_cuda ON)
else()
  set(found_cuda OFF)
endif()
option(MORTREE_CUDA "Build the CUDA back end" ${found_cuda})
if(NOT MORTREE_CUDA)
  return()
endif()

# `native` fails on a machine with no GPU, so ask the driver. The embedded PTX serves later cards.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE capabilities ERROR_QUIET)
  set(architecture 75)
  if(capabilities MATCHES "^([0-9]+)\\.([0-9])")
    set(architecture ${CMAKE_MATCH_1}${CMAKE_MATCH_2})
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${architecture} CACHE STRING "CUDA architectures")
endif()

enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
set(CMAKE_CUDA_STANDARD 17)
