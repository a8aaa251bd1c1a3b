#pragma once

// What the manual's C++ blocks, and the files in context/, can take for granted.

#include <cstdint>
#include <vector>

#include <mortree/block_scan.hpp>
#include <mortree/io.hpp>
#include <mortree/mortree.hpp>
#include <mortree/tree_file.hpp>

/// Stands for an object that the reader has. The blocks are compiled and linked, but never run.
template <class T>
T& given() {
  static T* volatile object = nullptr;
  return *object;
}

template <class T>
mortree::Span<T, mortree::Device> given_array() {
  return given<mortree::Span<T, mortree::Device>>();
}
