add_library(mortree
  backend/cpu.cpp
  backend/fault_slot.cpp
  backend/fault_text.cpp
  backend/generation.cpp
  backend/require.cpp
  backend/workspace.cpp
  build/inspect.cpp
  build/tree_storage.cpp
  particles/field_layout.cpp
  particles/schema.cpp
  rays/storage.cpp
  rays/validate.cpp)
add_library(mortree::mortree ALIAS mortree)

# Each of these has a .cpp for the CPU, and a .cu for the GPU that is listed below.
set(stages
  primitives/compact primitives/scan primitives/sort
  build/fit build/keys build/pipeline build/split
  query/cell_list query/cluster query/knn query/lists query/query_order query/rays
  query/verlet
  geometry/closest geometry/pairs geometry/winding
  particles/particles
  rays/batch rays/pipeline)
list(TRANSFORM stages APPEND .cpp)
target_sources(mortree PRIVATE ${stages})

# Their 32-byte vectors are passed only within the file, so the calling convention does not matter.
set_source_files_properties(query/knn.cpp query/lists.cpp PROPERTIES COMPILE_OPTIONS -Wno-psabi)
# GCC otherwise leaves box unions and loads as calls, which nearly doubles a triangle build.
set_source_files_properties(build/fit.cpp build/keys.cpp PROPERTIES COMPILE_OPTIONS
  "$<$<CXX_COMPILER_ID:GNU>:--param=max-inline-insns-auto=150;--param=early-inlining-insns=60>")

target_compile_features(mortree PUBLIC cxx_std_17)
target_compile_definitions(mortree PRIVATE $<$<COMPILE_LANGUAGE:CXX>:MORTREE_BUILDING_LIBRARY>)
target_include_directories(mortree
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(mortree PRIVATE
  OpenMP::OpenMP_CXX $<BUILD_INTERFACE:mortree_warnings> $<BUILD_INTERFACE:mortree_rounding>)
set(packages "")
if(NOT BUILD_SHARED_LIBS)
  list(APPEND packages "OpenMP COMPONENTS CXX")
endif()

if(MORTREE_CUDA)
  target_sources(mortree PRIVATE backend/cuda.cpp
    query/cell_list.cu query/knn.cu query/lists.cu)
  # nvcc takes four seconds over the headers of any file.
  mortree_add_cuda_batch(mortree primitives
    primitives/compact.cu primitives/scan.cu primitives/sort.cu)
  mortree_add_cuda_batch(mortree build
    backend/device_code.cu backend/launch_if.cu
    build/fit.cu build/keys.cu build/pipeline.cu build/split.cu)
  mortree_add_cuda_batch(mortree queries
    query/cluster.cu query/query_order.cu query/rays.cu query/verlet.cu
    geometry/closest.cu geometry/pairs.cu geometry/winding.cu)
  mortree_add_cuda_batch(mortree rays_and_sets
    particles/particles.cu rays/batch.cu rays/pipeline.cu)
  target_compile_definitions(mortree PUBLIC MORTREE_HAS_CUDA)
  # Users' kernels pass lambdas to for_each and reduce.
  target_compile_options(mortree PUBLIC $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--extended-lambda>)
  # A shared mortree has a runtime of its own. It and the user's meet in the driver, where they
  # share the current device, memory, streams and captures.
  target_link_libraries(mortree PUBLIC CUDA::cudart_static)
  list(APPEND packages "CUDAToolkit ${CUDAToolkit_VERSION_MAJOR}.${CUDAToolkit_VERSION_MINOR}")
endif()

mortree_package_library(mortree FINDS ${packages})
