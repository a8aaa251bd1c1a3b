include_guard(GLOBAL)
include(FetchContent)

# A download is used as headers alone, so it is never configured or built: its own CMake files
# would add options, tests and install rules to this project.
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

# stb has no releases, so its header is taken from this download too.
function(_mortree_fetch_tinygltf target)
  _mortree_fetch_headers(tinygltf ${target} syoyo/tinygltf v2.7.0 .)
endfunction()

# The prebuilt library saves compiling a JSON parser. CMAKE_DISABLE_FIND_PACKAGE_TinyGLTF=ON gives a
# private copy, under a namespace that cannot clash with a user's.
function(_mortree_add_tinygltf target)
  find_package(TinyGLTF 2.7 CONFIG QUIET)
  if(TARGET TinyGLTF::TinyGLTF)
    add_library(${target} INTERFACE IMPORTED)
    target_link_libraries(${target} INTERFACE TinyGLTF::TinyGLTF)
    return()
  endif()
  find_path(MORTREE_TINYGLTF_INCLUDE_DIR tiny_gltf.h)
  if(MORTREE_TINYGLTF_INCLUDE_DIR)
    add_library(${target} INTERFACE IMPORTED)
    target_include_directories(${target} SYSTEM INTERFACE "${MORTREE_TINYGLTF_INCLUDE_DIR}")
  else()
    _mortree_fetch_tinygltf(${target})
  endif()
  target_compile_definitions(${target} INTERFACE MORTREE_COMPILE_TINYGLTF
    tinygltf=mortree_tinygltf TINYGLTF_NO_STB_IMAGE TINYGLTF_NO_STB_IMAGE_WRITE)
endfunction()

function(_mortree_add_stb_image_write target)
  find_path(MORTREE_STB_INCLUDE_DIR stb_image_write.h PATH_SUFFIXES stb)
  find_library(MORTREE_STB_LIBRARY NAMES libstb.a stb)
  if(MORTREE_STB_INCLUDE_DIR)
    add_library(${target} INTERFACE IMPORTED)
    target_include_directories(${target} SYSTEM INTERFACE "${MORTREE_STB_INCLUDE_DIR}")
  else()
    _mortree_fetch_tinygltf(${target})
  endif()
  if(MORTREE_STB_INCLUDE_DIR AND MORTREE_STB_LIBRARY)
    target_link_libraries(${target} INTERFACE "${MORTREE_STB_LIBRARY}")
  else()
    target_compile_definitions(${target} INTERFACE
      STB_IMAGE_WRITE_IMPLEMENTATION STB_IMAGE_WRITE_STATIC)
  endif()
endfunction()

# Gives the calling directory, and those below it, a target with system includes. An installed
# package is preferred to a download. The targets are not global, so they cannot collide with those
# of a project that embeds this one.
#
#   tinyobjloader   mortree::tinyobjloader_header (the header, without the compiled library)
#   tinygltf        mortree::tinygltf
#   stb             mortree::stb_image_write (include <stb_image_write.h>, and define nothing)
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
  elseif(name STREQUAL "tinygltf")
    if(NOT TARGET mortree::tinygltf)
      _mortree_add_tinygltf(mortree::tinygltf)
    endif()
  elseif(name STREQUAL "stb")
    if(NOT TARGET mortree::stb_image_write)
      _mortree_add_stb_image_write(mortree::stb_image_write)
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
