# Install rules, the files for find_package(mortree), and the CPack archive.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(mortree_config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/mortree)
set(mortree_staging_dir ${PROJECT_BINARY_DIR}/cmake)

function(_mortree_prepare_to_install target folder)
  add_dependencies(mortree_installed ${target})
  if(BUILD_SHARED_LIBS)
    # It has to find the libraries wherever the prefix is moved.
    file(RELATIVE_PATH libraries ${folder} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${libraries}")
  endif()
endfunction()

# mortree_package_library(<target> [USES <component>...] [FINDS <find_package arguments>...])
#
# Installs mortree_NAME as mortree::NAME, for find_package(mortree COMPONENTS NAME). USES lists the
# other components that it links, and FINDS the packages that its users need, one string each:
#
#   mortree_package_library(mortree_mpi USES particles FINDS "MPI COMPONENTS CXX")
function(mortree_package_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;FINDS")
  string(REGEX REPLACE "^mortree_" "" component ${target})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${component}
    POSITION_INDEPENDENT_CODE ON
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    DEFINE_SYMBOL "")
  if(BUILD_SHARED_LIBS)
    # The headers call instantiations in `detail`, so an embedding project must not hide them.
    set_target_properties(${target} PROPERTIES
      CXX_VISIBILITY_PRESET default CUDA_VISIBILITY_PRESET default VISIBILITY_INLINES_HIDDEN OFF)
    # A user's copy of an inline function would launch the library's kernel in the wrong runtime.
    target_link_options(${target} PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-Bsymbolic-functions>)
  endif()
  if(NOT MORTREE_INSTALL)
    return()
  endif()

  _mortree_prepare_to_install(${target} ${CMAKE_INSTALL_FULL_LIBDIR})
  install(TARGETS ${target} EXPORT ${target} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${target} NAMESPACE mortree:: FILE ${component}-targets.cmake
    DESTINATION ${mortree_config_dir})
  set(needs ${mortree_staging_dir}/${component}-needs.cmake)
  file(CONFIGURE OUTPUT ${needs} CONTENT "set(uses \"@arg_USES@\")\nset(finds \"@arg_FINDS@\")\n")
  install(FILES ${needs} DESTINATION ${mortree_config_dir})
endfunction()

function(mortree_package_program target)
  if(MORTREE_INSTALL)
    _mortree_prepare_to_install(${target} ${CMAKE_INSTALL_FULL_BINDIR})
    install(TARGETS ${target})
  endif()
endfunction()

configure_file(cmake/version.hpp.in include/mortree/version.hpp)
if(NOT MORTREE_INSTALL)
  return()
endif()

# What is installed, without the tests, samples and benchmark.
add_custom_target(mortree_installed)

install(DIRECTORY include/mortree ${PROJECT_BINARY_DIR}/include/mortree TYPE INCLUDE)
install(FILES CHANGELOG.md LICENSE TYPE DOC)

# Before 1.0, each minor version may change the API.
write_basic_package_version_file(${mortree_staging_dir}/mortree-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES cmake/mortree-config.cmake ${mortree_staging_dir}/mortree-config-version.cmake
  DESTINATION ${mortree_config_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(back_end cpu)
  if(MORTREE_CUDA)
    set(back_end cuda${CUDAToolkit_VERSION_MAJOR})
  endif()
  string(TOLOWER ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}-${back_end} CPACK_SYSTEM_NAME)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/\\.git/" "^${PROJECT_SOURCE_DIR}/build[^/]*/")
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  include(CPack)
endif()
