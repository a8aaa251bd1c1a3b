# Sets MORTREE_CUDA, on by default where there is a CUDA compiler that can serve this machine's cards,
# and picks the architectures.

set(oldest_toolkit 12.4)
set(oldest_architecture 70)

# Sets `architectures` for this machine's cards, or else `obstacle`.
function(mortree_choose_architectures)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-arch OUTPUT_VARIABLE listing ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+" known "${listing}")
  list(SORT known COMPARE NATURAL)

  # `native` fails on a machine with no GPU, so ask the driver.
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE listing ERROR_QUIET RESULT_VARIABLE status)
  set(cards "")
  if(status EQUAL 0)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" cards "${listing}")
  endif()
  if(NOT cards)
    message(STATUS "mortree: found no GPU, so the code is for Turing, which later cards run more "
      "slowly than their own. Name yours with, for example, -DCMAKE_CUDA_ARCHITECTURES=90.")
    set(architectures 75 PARENT_SCOPE)
    return()
  endif()

  # A card that is newer than the toolkit runs the embedded PTX of the nearest before it.
  set(chosen "")
  foreach(card IN LISTS cards)
    string(REPLACE "." "" own ${card})
    set(nearest "")
    foreach(architecture IN LISTS known)
      if(architecture GREATER_EQUAL oldest_architecture AND architecture LESS_EQUAL own)
        set(nearest ${architecture})
      endif()
    endforeach()
    list(APPEND chosen ${nearest})
  endforeach()
  list(REMOVE_DUPLICATES chosen)
  set(architectures ${chosen} PARENT_SCOPE)
  if(NOT chosen)
    list(JOIN cards ", " cards)
    set(obstacle "this machine's GPU, of compute capability ${cards}, is too old for mortree \
with ${CMAKE_CUDA_COMPILER}: CUDA 12 serves 7.0 and later, and CUDA 13 serves 7.5" PARENT_SCOPE)
  endif()
endfunction()

if(DEFINED MORTREE_CUDA AND NOT MORTREE_CUDA)
  return()
endif()

# NVIDIA's installer leaves nvcc off the PATH.
if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(MORTREE_NVCC nvcc PATHS /usr/local/cuda/bin)
  if(MORTREE_NVCC)
    set(ENV{CUDACXX} ${MORTREE_NVCC})
  endif()
endif()
include(CheckLanguage)
check_language(CUDA)

set(obstacle "")
set(architectures "")
if(CMAKE_CUDA_COMPILER)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE banner ERROR_QUIET)
  if(banner MATCHES "release ([0-9]+\\.[0-9]+)" AND CMAKE_MATCH_1 VERSION_LESS oldest_toolkit)
    set(obstacle "${CMAKE_CUDA_COMPILER} is of CUDA ${CMAKE_MATCH_1}, and mortree needs \
${oldest_toolkit} or later")
  elseif(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    mortree_choose_architectures()
  endif()
elseif(DEFINED ENV{CUDACXX})
  set(obstacle "$ENV{CUDACXX} cannot build a test program, perhaps because the C++ compiler is too \
new for it")
elseif(MORTREE_CUDA)
  set(obstacle "there is no nvcc")
endif()

if(obstacle AND MORTREE_CUDA)
  message(FATAL_ERROR "MORTREE_CUDA is on, but ${obstacle}.")
elseif(obstacle)
  message(WARNING "mortree is built for the CPU alone: ${obstacle}.")
endif()
if(CMAKE_CUDA_COMPILER AND NOT obstacle)
  set(found_cuda ON)
else()
  set(found_cuda OFF)
endif()
option(MORTREE_CUDA "Build the CUDA back end" ${found_cuda})
if(NOT MORTREE_CUDA)
  return()
endif()

if(architectures)
  set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "CUDA architectures")
endif()
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
set(CMAKE_CUDA_STANDARD 17)
message(STATUS
  "mortree: CUDA ${CMAKE_CUDA_COMPILER_VERSION}, for the architectures ${CMAKE_CUDA_ARCHITECTURES}")
