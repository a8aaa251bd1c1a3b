# The tests of the library itself are one program, with a folder for each topic.
mortree_require(doctest)
find_package(Threads REQUIRED)

add_executable(mortree-tests
  core/compact_test.cpp
  core/first_use_test.cpp
  core/memory_test.cpp
  core/scan_test.cpp
  mesh/closest_test.cpp
  mesh/collide_test.cpp
  mesh/repair_test.cpp
  neighbors/cell_list_test.cpp
  neighbors/cluster_test.cpp
  neighbors/differential_test.cpp
  neighbors/neighbor_cases_test.cpp
  neighbors/periodic_cases_test.cpp
  neighbors/periodic_test.cpp
  neighbors/query_test.cpp
  neighbors/self_query_test.cpp
  rays/cpu_paths_test.cpp
  rays/ray_cases_test.cpp
  rays/ray_tree_test.cpp
  rays/scene_test.cpp
  shapes/geometry_test.cpp
  shapes/input_test.cpp
  shapes/morton_test.cpp
  support/answers.cpp
  support/brute_force.cpp
  support/check.cpp
  support/clouds.cpp
  support/drawn.cpp
  support/main.cpp
  support/pair_reference.cpp
  support/shapes.cpp
  support/subject.cpp
  support/trees.cpp
  support/worlds.cpp
  tree/build_cases_test.cpp
  tree/build_test.cpp
  tree/inspect_test.cpp
  tree/radix_tree_test.cpp
  tree/rebuild_test.cpp
  tree/refit_test.cpp
  tree/robustness_test.cpp)

# These bring kernels of their own, so nvcc compiles them where there is one. The files above show
# that batch calls need only a C++ compiler.
set(kernel_tests
  core/fault_test.cpp
  core/user_code_test.cpp
  mesh/mesh_kernel_test.cpp
  neighbors/pair_functions_test.cpp
  neighbors/search_test.cpp
  rays/ray_kernel_test.cpp
  sets/named_values_test.cpp
  sets/particle_set_test.cpp
  tree/traverse_test.cpp)
target_sources(mortree-tests PRIVATE ${kernel_tests})
if(MORTREE_CUDA)
  set_source_files_properties(${kernel_tests} PROPERTIES LANGUAGE CUDA)
  target_sources(mortree-tests PRIVATE
    core/device_code_test.cu neighbors/periodic_graph_test.cpp core/stream_test.cu)
endif()

find_package(Eigen3 CONFIG QUIET)
if(TARGET Eigen3::Eigen)
  target_sources(mortree-tests PRIVATE shapes/eigen_test.cpp)
  target_link_libraries(mortree-tests PRIVATE Eigen3::Eigen)
endif()

# Of src/, the tests include the list of built-in types and the CPU's own stages.
target_include_directories(mortree-tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(mortree-tests PRIVATE
  mortree::mortree mortree::io doctest::doctest Threads::Threads mortree_warnings mortree_rounding)
target_compile_definitions(mortree-tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# The time goes into compiling the tests, and into running the library.
target_compile_options(mortree-tests PRIVATE
  $<$<AND:$<COMPILE_LANG_AND_ID:CXX,GNU,Clang,AppleClang>,$<NOT:$<CONFIG:Debug>>>:-O1>)
set_source_files_properties(support/pair_reference.cpp PROPERTIES COMPILE_OPTIONS
  $<$<AND:$<CXX_COMPILER_ID:GNU,Clang,AppleClang>,$<NOT:$<CONFIG:Debug>>>:-O3>)

mortree_compile_in_batches(mortree-tests support/main.cpp shapes/eigen_test.cpp ${kernel_tests})
# The files instantiate the same checks, which a batch compiles once.
set_target_properties(mortree-tests PROPERTIES UNITY_BUILD_BATCH_SIZE 20)

set(repeats "G1: 100 builds*")
add_test(NAME cpu COMMAND mortree-tests --cpu --test-case-exclude=${repeats})
add_test(NAME cpu-repeats COMMAND mortree-tests --cpu --test-case=${repeats})
set_tests_properties(cpu-repeats PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
add_test(NAME gpu COMMAND mortree-tests --gpu)
add_test(NAME gpu-kernels COMMAND mortree-tests --gpu --test-suite=kernels)
# A fault in the work queue would hang, not fail.
set_tests_properties(gpu gpu-kernels PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
set_tests_properties(gpu-kernels PROPERTIES LABELS sanitize)
# Over thousands of small builds, threads that spin on a busy machine triple the time.
set_tests_properties(cpu cpu-repeats gpu gpu-kernels PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)

add_subdirectory(compile)
add_subdirectory(docs)
add_subdirectory(io)
if(MORTREE_BUILD_PROGRAMS)
  add_subdirectory(cli)
endif()
add_subdirectory(fuzz)
add_subdirectory(fused)
