# Every page is checked, so a new page or block needs no entry here. What a C++ fragment uses but
# does not declare goes in context/PAGE.hpp. See extract_cpp.awk and run_commands.sh.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)

if(MORTREE_BUILD_PROGRAMS)
  add_test(NAME docs-commands
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/run_commands.sh $<TARGET_FILE:mortree_cli> ${pages})
  set_tests_properties(docs-commands PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive TIMEOUT 300)
else()
  mortree_skip_test(docs-commands "this build has no mortree command")
endif()

if(NOT MORTREE_CUDA)
  mortree_skip_test(docs-code "the C++ in the manual is written for the GPU")
  return()
endif()

# Linking shows that the library has what the blocks call. The program does nothing when run.
add_executable(mortree-docs-code ${CMAKE_CURRENT_BINARY_DIR}/blocks.cu)
target_include_directories(mortree-docs-code PRIVATE .)
target_link_libraries(mortree-docs-code PRIVATE mortree::io mortree_warnings)
# Fragments leave their results unused, and the optimiser would drop calls before they are linked.
target_compile_options(mortree-docs-code PRIVATE -diag-suppress=177,550 -Xcompiler=-Wno-unused,-O0)

# Links a further library for its page, or says that the page is left out.
macro(page_needs page library)
  if(TARGET ${library})
    target_link_libraries(mortree-docs-code PRIVATE ${library})
  elseif(${PROJECT_SOURCE_DIR}/docs/${page} IN_LIST pages)
    mortree_skip_test(docs-code-${page} "this build has no ${library}")
    list(REMOVE_ITEM pages ${PROJECT_SOURCE_DIR}/docs/${page})
  endif()
endmacro()
page_needs(mpi.md mortree::mpi)

find_program(MORTREE_AWK awk REQUIRED)
add_custom_command(OUTPUT blocks.cu
  COMMAND ${MORTREE_AWK} -v output=blocks.cu -f ${CMAKE_CURRENT_SOURCE_DIR}/extract_cpp.awk ${pages}
  DEPENDS extract_cpp.awk ${pages}
  VERBATIM)
