#pragma once

#include <type_traits>

// Compile errors that name a caller's mistake, in place of a list of overloads.
namespace mortree::detail {

/// For types with a `Primitive` and a `Memory`.
template <class Wanted, class Given>
constexpr void require_alike() {
  static_assert(
      std::is_same_v<typename Wanted::Primitive::Scalar, typename Given::Primitive::Scalar>,
      "the precision differs: a tree or list of float needs inputs and outputs of float, "
      "and one of double needs double");
  static_assert(
      Wanted::Primitive::dimensions == Given::Primitive::dimensions,
      "the dimensions differ: a 2D tree or list needs 2D inputs and a Csr<T, Backend, 2>, "
      "and a 3D one needs 3D");
  static_assert(std::is_same_v<typename Wanted::Memory, typename Given::Memory>,
                "Cpu reads host memory, and Cuda device memory: see to_backend");
}

/// Whether two types differ in that one has float where the other has double.
template <class A, class B>
inline constexpr bool differ_in_precision =
    std::is_floating_point_v<A>&& std::is_floating_point_v<B> && !std::is_same_v<A, B>;
template <template <class> class Of, class A, class B>
inline constexpr bool differ_in_precision<Of<A>, Of<B>> = differ_in_precision<A, B>;
template <template <class, int> class Of, class A, class B, int D>
inline constexpr bool differ_in_precision<Of<A, D>, Of<B, D>> = differ_in_precision<A, B>;

/// For a launch of the caller's function on the GPU, in a file that has no CUDA compiler.
template <class Function>
constexpr void require_cuda_compiler() {
  static_assert(sizeof(Function) == 0,
                "this runs your function on the GPU, so the compiler of this file must be nvcc: "
                "name it .cu, or set its LANGUAGE to CUDA");
}

}  // namespace mortree::detail
