mortree_require(doctest)

add_executable(mortree-io-tests
  corpus_test.cpp
  gltf_test.cpp
  load_test.cpp
  main.cpp
  npy_test.cpp
  obj_test.cpp
  particles_test.cpp
  ply_test.cpp
  stl_test.cpp
  support.cpp
  table_test.cpp
  triangulate_test.cpp)
target_link_libraries(mortree-io-tests PRIVATE mortree::io doctest::doctest mortree_warnings)
target_compile_definitions(mortree-io-tests PRIVATE
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS
  MORTREE_DATA_DIR="${PROJECT_SOURCE_DIR}/data")

add_test(NAME io COMMAND mortree-io-tests --test-suite-exclude=corpus)

# Other people's files can't ship with the project, so this one is skipped unless
# MORTREE_FORMATS_DIR names a folder of them.
add_test(NAME io-corpus COMMAND mortree-io-tests --test-suite=corpus)
set_tests_properties(io-corpus PROPERTIES SKIP_REGULAR_EXPRESSION "test cases: +0 ")
