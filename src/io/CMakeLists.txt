mortree_require(tinygltf)
mortree_require(tinyobjloader)

add_library(mortree_io
  extended_xyz.cpp
  file.cpp
  gltf.cpp
  gltf_accessor.cpp
  gltf_file.cpp
  lammps_data.cpp
  lammps_dump.cpp
  load.cpp
  npy.cpp
  number.cpp
  obj.cpp
  particles.cpp
  ply.cpp
  ply_header.cpp
  scene.cpp
  stl.cpp
  table.cpp
  table_columns.cpp
  table_layout.cpp
  table_preamble.cpp
  table_rows.cpp
  text.cpp
  triangulate.cpp)
add_library(mortree::io ALIAS mortree_io)
set_target_properties(mortree_io PROPERTIES EXPORT_NAME io POSITION_INDEPENDENT_CODE ON)
target_compile_features(mortree_io PUBLIC cxx_std_17)
target_include_directories(mortree_io PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(mortree_io PRIVATE
  $<BUILD_INTERFACE:mortree_warnings>
  $<BUILD_INTERFACE:mortree::tinygltf>
  $<BUILD_INTERFACE:mortree::tinyobjloader_header>)
