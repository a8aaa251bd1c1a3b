# find_package(mortree [COMPONENTS io ...]) gives mortree::mortree, and mortree::NAME for each
# component that is asked for. Only their dependencies are looked for.

cmake_policy(VERSION 3.22)

# The OpenMP and CUDA packages need it, also in a project that has only .cu files.
if(NOT CMAKE_CXX_COMPILER_LOADED)
  enable_language(CXX)
endif()

# Sets mortree_NAME_FOUND. If that is false, _mortree_problem says why.
function(_mortree_load component)
  set(mortree_${component}_FOUND FALSE PARENT_SCOPE)
  set(files "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${component}")
  if(NOT EXISTS "${files}-needs.cmake")
    set(_mortree_problem "This mortree was built without a component '${component}'." PARENT_SCOPE)
    return()
  endif()
  include("${files}-needs.cmake")

  foreach(other IN LISTS uses)
    _mortree_load(${other})
    if(NOT mortree_${other}_FOUND)
      set(_mortree_problem "${_mortree_problem}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  foreach(package IN LISTS finds)
    separate_arguments(arguments UNIX_COMMAND "${package}")
    list(GET arguments 0 package_name)
    find_package(${arguments} QUIET)
    if(NOT ${package_name}_FOUND)
      set(_mortree_problem "mortree::${component} needs find_package(${package}), which failed."
        PARENT_SCOPE)
      return()
    endif()
  endforeach()

  include("${files}-targets.cmake")
  set(mortree_${component}_FOUND TRUE PARENT_SCOPE)
endfunction()

set(mortree_FIND_REQUIRED_mortree TRUE)
foreach(_mortree_component mortree ${mortree_FIND_COMPONENTS})
  _mortree_load(${_mortree_component})
  if(NOT mortree_${_mortree_component}_FOUND AND mortree_FIND_REQUIRED_${_mortree_component})
    set(mortree_FOUND FALSE)
    set(mortree_NOT_FOUND_MESSAGE "${_mortree_problem}")
    break()
  endif()
endforeach()
unset(_mortree_component)
unset(_mortree_problem)
