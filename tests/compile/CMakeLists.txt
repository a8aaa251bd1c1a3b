# What a caller's own files do to their build.

# Each mistake in mistakes.cpp must stop the compiler with a message that names it.
function(mortree_add_mistake name cause)
  add_test(NAME mistake-${name}
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++17 -fsyntax-only -DMISTAKE=${name}
      $<$<BOOL:${MORTREE_CUDA}>:-DMORTREE_HAS_CUDA>
      -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_BINARY_DIR}/include
      ${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cpp)
  set_tests_properties(mistake-${name} PROPERTIES
    PASS_REGULAR_EXPRESSION "error: static.assert[^\n]*${cause}")
endfunction()

foreach(name queries_in_double distances_in_double rebuild_in_double verlet_in_double rays_in_double)
  mortree_add_mistake(${name} "the precision differs")
endforeach()
foreach(name queries_in_2d list_in_2d)
  mortree_add_mistake(${name} "the dimensions differ")
endforeach()
foreach(name loop_without_nvcc filter_without_nvcc sum_without_nvcc)
  if(MORTREE_CUDA)
    mortree_add_mistake(${name} "must be nvcc")
  else()
    mortree_skip_test(mistake-${name} "this build has no CUDA back end")
  endif()
endforeach()

if(CMAKE_NM AND NOT BUILD_SHARED_LIBS)
  add_library(mortree_unoptimised OBJECT unoptimised.cpp)
  target_link_libraries(mortree_unoptimised PRIVATE mortree::mortree mortree_warnings)
  target_compile_options(mortree_unoptimised PRIVATE -O0)
  add_test(NAME library-keeps-its-own-code
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:mortree>
      -DCALLER=$<TARGET_OBJECTS:mortree_unoptimised> -P ${CMAKE_CURRENT_SOURCE_DIR}/shared_symbols.cmake)
else()
  mortree_skip_test(library-keeps-its-own-code "it needs nm and a static library")
endif()
