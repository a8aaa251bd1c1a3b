# The hunt for inputs that take too many steps. It has its own copy of the CPU's searches, which
# counts them, and takes the rest from the library.
add_executable(mortree-work-tests
  counted_searches.cpp meshes_test.cpp meter.cpp point_inputs.cpp points_test.cpp
  ../support/clouds.cpp ../support/drawn.cpp ../support/main.cpp
  ../support/worlds.cpp)
target_include_directories(mortree-work-tests PRIVATE .. ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(mortree-work-tests PRIVATE
  mortree::mortree doctest::doctest mortree_warnings mortree_rounding)
target_compile_definitions(mortree-work-tests PRIVATE
  MORTREE_COUNT_WORK DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_compile_options(mortree-work-tests PRIVATE
  -Wno-psabi $<$<NOT:$<CONFIG:Debug>>:-O1>)
set_source_files_properties(../support/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
mortree_compile_in_batches(mortree-work-tests counted_searches.cpp ../support/main.cpp)

add_test(NAME work COMMAND mortree-work-tests)
set_tests_properties(work PROPERTIES TIMEOUT 300)
