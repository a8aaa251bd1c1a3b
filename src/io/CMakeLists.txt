mortree_require(nlohmann_json)
mortree_require(tinygltf)
mortree_require(tinyobjloader)

add_library(mortree_io
  checksum.cpp
  extended_xyz.cpp
  file.cpp
  gltf.cpp
  gltf_accessor.cpp
  gltf_file.cpp
  gltf_json.cpp
  gltf_mesh.cpp
  gltf_nodes.cpp
  lammps_atom_style.cpp
  lammps_data.cpp
  lammps_dump.cpp
  lammps_dump_frames.cpp
  load.cpp
  mtree_bvh.cpp
  mtree_contents.cpp
  mtree_model.cpp
  mtree_rays.cpp
  mtree_sections.cpp
  mtree_systems.cpp
  mtree_topology.cpp
  npy.cpp
  number.cpp
  obj.cpp
  output_file.cpp
  particles.cpp
  ply.cpp
  ply_header.cpp
  ply_writer.cpp
  precision.cpp
  request.cpp
  scene.cpp
  stl.cpp
  table.cpp
  table_columns.cpp
  table_labels.cpp
  table_layout.cpp
  table_preamble.cpp
  table_rows.cpp
  text.cpp
  triangulate.cpp
  xyz_comment.cpp)
add_library(mortree::io ALIAS mortree_io)
target_compile_features(mortree_io PUBLIC cxx_std_17)
target_include_directories(mortree_io PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(mortree_io PUBLIC mortree::mortree PRIVATE
  $<BUILD_INTERFACE:mortree_rounding>
  $<BUILD_INTERFACE:mortree_warnings>
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
  $<BUILD_INTERFACE:mortree::tinygltf>
  $<BUILD_INTERFACE:mortree::tinyobjloader_header>)
file(GLOB tree_files mtree_*.cpp)
mortree_compile_in_batches(mortree_io gltf_file.cpp gltf_json.cpp obj.cpp ${tree_files})

# A static library leaves the prebuilt tinygltf for its user to link.
set(packages "")
if(TARGET TinyGLTF::TinyGLTF AND NOT BUILD_SHARED_LIBS)
  target_link_libraries(mortree_io PRIVATE TinyGLTF::TinyGLTF)
  set(packages "TinyGLTF 2.7 CONFIG")
endif()
mortree_package_library(mortree_io FINDS ${packages})
