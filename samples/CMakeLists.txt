add_executable(lennard_jones lennard_jones/lennard_jones.cpp)
target_link_libraries(lennard_jones PRIVATE mortree::mortree mortree_warnings)
if(MORTREE_CUDA)
  set_source_files_properties(lennard_jones/lennard_jones.cpp PROPERTIES LANGUAGE CUDA)
endif()

if(MORTREE_BUILD_TESTS)
  # It fails by itself if the energy drifts.
  add_test(NAME lennard-jones COMMAND lennard_jones 5 400)
  set_tests_properties(lennard-jones PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive TIMEOUT 300)
endif()
