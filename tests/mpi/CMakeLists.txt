mortree_require(doctest)

add_executable(mortree-mpi-tests
  main.cpp
  ../support/check.cpp
  ../support/clouds.cpp
  culprit_test.cpp
  error_test.cpp
  exchange_test.cpp
  particles_test.cpp
  profile_test.cpp
  query_test.cpp)
target_include_directories(mortree-mpi-tests PRIVATE ..)
target_link_libraries(mortree-mpi-tests PRIVATE
  mortree::mpi doctest::doctest ${CMAKE_DL_LIBS} mortree_warnings mortree_rounding)
target_compile_definitions(mortree-mpi-tests PRIVATE
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
# The time goes into compiling the tests, and into running the library.
target_compile_options(mortree-mpi-tests PRIVATE
  $<$<COMPILE_LANG_AND_ID:CXX,GNU,Clang,AppleClang>:-O0>)
# One batch, since main.cpp must be the first to include doctest.
set_target_properties(mortree-mpi-tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# Open MPI's settings let the tests run as root, in a container, and with more ranks than cores.
# It leaks, from plug-ins that are gone before LeakSanitizer could name them.
set(environment
  ASAN_OPTIONS=detect_leaks=0
  OMP_NUM_THREADS=1
  OMPI_ALLOW_RUN_AS_ROOT=1
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_btl_vader_single_copy_mechanism=none
  OMPI_MCA_hwloc_base_binding_policy=none
  OMPI_MCA_mpi_yield_when_idle=1
  OMPI_MCA_pml=ob1
  OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)

# A rank that is left waiting shows as a timeout.
function(mortree_add_mpi_test name ranks target)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
    ${MPIEXEC_PREFLAGS} $<TARGET_FILE:${target}> ${MPIEXEC_POSTFLAGS} ${ARGN})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${environment}" PROCESSORS ${ranks} TIMEOUT 300
    SKIP_REGULAR_EXPRESSION "Skipped: there is no GPU;test cases: +0 ")
endfunction()

foreach(backend cpu gpu)
  if(backend STREQUAL "gpu" AND NOT MORTREE_CUDA)
    mortree_skip_test(mpi-gpu "this build has no CUDA back end")
    break()
  endif()
  foreach(ranks 1 2 3 7)
    mortree_add_mpi_test(mpi-${backend}-${ranks} ${ranks} mortree-mpi-tests --${backend}
      --test-suite-exclude=large,profile)
  endforeach()
  mortree_add_mpi_test(mpi-large-${backend} 2 mortree-mpi-tests --${backend} --test-suite=large)
  set_tests_properties(mpi-large-${backend} PROPERTIES RUN_SERIAL ON)
endforeach()

if(TARGET mortree_nvtx_recorder)
  add_dependencies(mortree-mpi-tests mortree_nvtx_recorder)
  mortree_add_mpi_test(mpi-profile 2 mortree-mpi-tests --cpu --test-suite=profile)
  set_property(TEST mpi-profile APPEND PROPERTY ENVIRONMENT
    NVTX_INJECTION64_PATH=$<TARGET_FILE:mortree_nvtx_recorder>)
else()
  mortree_skip_test(mpi-profile "this build has no NVTX")
endif()

if(TARGET mpi_groups)
  # It fails by itself if a particle is lost, or its halo misses a neighbour.
  mortree_add_mpi_test(mpi-groups 3 mpi_groups 20000)
endif()
if(TARGET mortree-bench-mpi)
  mortree_add_mpi_test(mpi-bench 2 mortree-bench-mpi --points 5000 --repeats 1)
endif()
