add_executable(lennard_jones lennard_jones/lennard_jones.cpp)
target_link_libraries(lennard_jones PRIVATE mortree::mortree mortree_warnings)

mortree_require(stb)
add_executable(path_tracer path_tracer/path_tracer.cpp)
target_link_libraries(path_tracer PRIVATE
  mortree::mortree mortree::io mortree::stb_image_write mortree_warnings)

if(MORTREE_CUDA)
  set_source_files_properties(lennard_jones/lennard_jones.cpp path_tracer/path_tracer.cpp
    PROPERTIES LANGUAGE CUDA)
endif()

if(MORTREE_BUILD_TESTS)
  # It fails by itself if the energy drifts.
  add_test(NAME lennard-jones COMMAND lennard_jones 5 400)
  # Lost hits, shadows or bounces change the mean light by more than this allows.
  add_test(NAME path-tracer COMMAND path_tracer path_tracer.png 2)
  set_tests_properties(path-tracer PROPERTIES PASS_REGULAR_EXPRESSION "mean light 0\\.55[5-9]")
  set_tests_properties(lennard-jones path-tracer PROPERTIES
    ENVIRONMENT OMP_WAIT_POLICY=passive TIMEOUT 300)
endif()
