# A caller whose compiler fuses every multiply and add that it can.
add_executable(mortree-fused-caller caller.cpp)
target_link_libraries(mortree-fused-caller PRIVATE mortree::mortree mortree_warnings)
target_compile_options(mortree-fused-caller PRIVATE -O3 -ffp-contract=fast)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(mortree-fused-caller PRIVATE -mfma)
endif()
add_test(NAME fused-caller COMMAND mortree-fused-caller)
set_tests_properties(fused-caller PROPERTIES SKIP_RETURN_CODE 77)
