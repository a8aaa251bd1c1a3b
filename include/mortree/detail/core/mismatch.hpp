#pragma once

#include <type_traits>

#include <mortree/span.hpp>

// Compile errors that name a caller's mistake, in place of a list of overloads.
namespace mortree::detail {

/// Compares two types that have a `Primitive` and a `Memory`.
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

/// Whether a number, or a type such as Ray or Hit, is of the other precision than T.
template <class T, class Element>
inline constexpr bool is_other_precision =
    std::is_floating_point_v<Element> && !std::is_same_v<T, Element>;
template <class T, template <class> class Of, class Scalar>
inline constexpr bool is_other_precision<T, Of<Scalar>> = is_other_precision<T, Scalar>;
template <class T, template <class, int> class Of, class Scalar, int D>
inline constexpr bool is_other_precision<T, Of<Scalar, D>> = is_other_precision<T, Scalar>;

template <class T, class Argument, class = void>
inline constexpr bool holds_other_precision = false;
template <class T, class Container>
inline constexpr bool holds_other_precision<T, Container, std::void_t<ElementOf<Container>>> =
    is_other_precision<T, std::remove_const_t<ElementOf<Container>>>;

/// An overload of a batch call that is chosen only if one of its arrays has the wrong precision.
#define MORTREE_EXPLAIN_PRECISION(call)                                                           \
  template <class Backend, class Target, class... Arguments,                                      \
            std::enable_if_t<                                                                     \
                (detail::holds_other_precision<typename Target::Scalar, const Arguments> || ...), \
                int> = 0>                                                                         \
  void call(const Backend&, const Target&, const Arguments&...) {                                 \
    static_assert(sizeof(Target) == 0,                                                            \
                  "the precision differs: a tree of float needs arrays of float, and one of "     \
                  "double needs double");                                                         \
  }

/// Refuses a launch of the caller's function on the GPU, in a file that has no CUDA compiler.
template <class Function>
constexpr void require_cuda_compiler() {
  static_assert(sizeof(Function) == 0,
                "this runs your function on the GPU, so the compiler of this file must be nvcc: "
                "name it .cu, or set its LANGUAGE to CUDA");
}

}  // namespace mortree::detail
