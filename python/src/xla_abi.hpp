#pragma once

#include <cstddef>
#include <cstdint>

// The part of XLA's foreign function interface that a handler needs. Its layout is a stable binary
// interface (xla/ffi/api/c_api.h), and is the same from version 0.1 to 0.6. Declaring it here keeps
// JAX out of the build.
namespace mortree::python::xla {

struct Extension;

/// How each struct starts.
struct Head {
  std::size_t size;
  Extension* extensions = nullptr;
};

struct Version {
  Head head;
  int major, minor;
};

struct Metadata {
  std::size_t size;
  Version version;
  std::uint32_t traits;
};

/// A call that has an extension of this type only asks the handler to describe itself.
struct Extension {
  static constexpr int asks_for_metadata = 1;

  std::size_t size;
  int type;
  Extension* next;
  Metadata* metadata;
};

enum class Element : int { flag = 1, int32 = 4, int64 = 5, float32 = 11, float64 = 12 };

/// Contiguous, in C order.
struct Buffer {
  Head head;
  Element element;
  void* data;
  std::int64_t rank;
  const std::int64_t* shape;
};

struct Buffers {
  Head head;
  std::int64_t count;
  const int* types;
  Buffer** buffers;
};

struct Text {
  const char* data;
  std::size_t size;
};

struct Array {
  Element element;
  std::size_t size;
  const void* data;
};

/// They are sorted by name.
struct Attributes {
  static constexpr int array = 1, text = 4;

  Head head;
  std::int64_t count;
  const int* types;
  Text** names;
  void** values;
};

struct Error;
struct CallContext;

enum class Status : int { invalid_argument = 3, resource_exhausted = 8, internal = 13 };

struct NewError {
  Head head;
  const char* message;
  Status status;
};

struct GetStream {
  Head head;
  CallContext* context;
  void* stream;
};

struct Api {
  Head head;
  Version version;
  const void* internal;
  Error* (*new_error)(NewError*);
  const void* other_functions[3];
  Error* (*get_stream)(GetStream*);
};

struct Call {
  Head head;
  const Api* api;
  CallContext* context;
  int stage;
  Buffers inputs, outputs;
  Attributes attributes;
};

using Handler = Error*(Call*);

}  // namespace mortree::python::xla
