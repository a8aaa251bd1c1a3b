add_library(mortree_mpi
  channel.cpp cluster.cpp cut.cpp exchange.cpp forest.cpp frame.cpp ids.cpp knn.cpp lists.cpp
  particles.cpp plan.cpp rank_tree.cpp route.cpp shard.cpp $<$<BOOL:${MORTREE_CUDA}>:kernels.cu>)
add_library(mortree::mpi ALIAS mortree_mpi)

target_include_directories(mortree_mpi PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(mortree_mpi
  PUBLIC mortree::mortree MPI::MPI_CXX
  PRIVATE $<BUILD_INTERFACE:mortree_warnings> $<BUILD_INTERFACE:mortree_rounding>)
# MPI's old C++ bindings are not used, and are slow to compile.
target_compile_definitions(mortree_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
# The time goes into the queries of the main library.
target_compile_options(mortree_mpi PRIVATE
  $<$<AND:$<COMPILE_LANG_AND_ID:CXX,GNU,Clang,AppleClang>,$<NOT:$<CONFIG:Debug>>>:-O2>)

mortree_compile_in_batches(mortree_mpi kernels.cu)
set_target_properties(mortree_mpi PROPERTIES
  UNITY_BUILD_BATCH_SIZE 0)

mortree_package_library(mortree_mpi FINDS "MPI COMPONENTS CXX")
