include_guard(GLOBAL)
include(FetchContent)

# Every dependency is used as headers alone, so a download is never configured or built: its own
# CMake files would add options, tests and install rules to this project.
function(_mortree_fetch_headers name target repository tag include_folder)
  FetchContent_Declare(${name}
    GIT_REPOSITORY https://github.com/${repository}.git
    GIT_TAG ${tag}
    GIT_SHALLOW TRUE
    SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR source)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} SYSTEM INTERFACE "${source}/${include_folder}")
endfunction()

function(_mortree_find_or_fetch name target repository tag include_folder)
  if(NOT TARGET ${target})
    find_package(${name} ${ARGN} CONFIG QUIET)
  endif()
  if(NOT TARGET ${target})
    _mortree_fetch_headers(${name} ${target} ${repository} ${tag} ${include_folder})
  endif()
endfunction()

# Gives the calling directory, and those below it, a target with system includes. An installed
# package is preferred to a download. The targets are not global, so they cannot collide with those
# of a project that embeds this one.
#
#   tinyobjloader   mortree::tinyobjloader_header (the header, without the compiled library)
#   doctest         doctest::doctest
#   CLI11           CLI11::CLI11
#   nlohmann_json   nlohmann_json::nlohmann_json
function(mortree_require name)
  if(name STREQUAL "tinyobjloader")
    if(NOT TARGET mortree::tinyobjloader_header)
      # No version is asked for: CMake cannot compare one such as "2rc10".
      _mortree_find_or_fetch(tinyobjloader tinyobjloader::tinyobjloader
        tinyobjloader/tinyobjloader v2.0.0rc10 .)
      add_library(mortree::tinyobjloader_header INTERFACE IMPORTED)
      target_include_directories(mortree::tinyobjloader_header SYSTEM INTERFACE
        $<TARGET_PROPERTY:tinyobjloader::tinyobjloader,INTERFACE_INCLUDE_DIRECTORIES>)
    endif()
  elseif(name STREQUAL "doctest")
    _mortree_find_or_fetch(doctest doctest::doctest doctest/doctest v2.4.9 . 2.4)
  elseif(name STREQUAL "CLI11")
    _mortree_find_or_fetch(CLI11 CLI11::CLI11 CLIUtils/CLI11 v2.1.2 include 2.1)
  elseif(name STREQUAL "nlohmann_json")
    _mortree_find_or_fetch(nlohmann_json nlohmann_json::nlohmann_json
      nlohmann/json v3.11.2 single_include 3.10)
  else()
    message(FATAL_ERROR "mortree_require: unknown dependency '${name}'")
  endif()
endfunction()
