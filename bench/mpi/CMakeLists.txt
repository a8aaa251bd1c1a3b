add_executable(mortree-bench-mpi main.cpp)
target_link_libraries(mortree-bench-mpi PRIVATE mortree::mpi mortree_warnings)
target_compile_definitions(mortree-bench-mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
# All that it times is in the library.
target_compile_options(mortree-bench-mpi PRIVATE
  $<$<AND:$<COMPILE_LANG_AND_ID:CXX,GNU,Clang,AppleClang>,$<NOT:$<CONFIG:Debug>>>:-O1>)
