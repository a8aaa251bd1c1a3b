mortree_require(CLI11)
mortree_require(nlohmann_json)

add_executable(mortree-bench
  build_rows.cpp geometry_rows.cpp main.cpp neighbor_rows.cpp pair_rows.cpp primitive_rows.cpp report.cpp
  workloads.cpp)
target_link_libraries(mortree-bench PRIVATE
  mortree::mortree mortree::io CLI11::CLI11 nlohmann_json::nlohmann_json
  mortree_warnings mortree_rounding)
if(MORTREE_CUDA)
  target_sources(mortree-bench PRIVATE cell_list_rows.cu floor_rows.cu)
  set_source_files_properties(pair_rows.cpp PROPERTIES LANGUAGE CUDA)
endif()

find_package(nanoflann CONFIG QUIET)
if(TARGET nanoflann::nanoflann)
  target_sources(mortree-bench PRIVATE nanoflann_rows.cpp)
  target_link_libraries(mortree-bench PRIVATE nanoflann::nanoflann)
  target_compile_definitions(mortree-bench PRIVATE MORTREE_HAS_NANOFLANN)
endif()
