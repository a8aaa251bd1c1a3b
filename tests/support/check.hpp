#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include <mortree/mortree.hpp>

// Every case's name ends in its back end, which is how --cpu and --gpu select them.
TYPE_TO_STRING(mortree::Cpu);
#ifdef MORTREE_HAS_CUDA
TYPE_TO_STRING(mortree::Cuda);
#define MORTREE_TEST_BACKENDS mortree::Cpu, mortree::Cuda
#else
#define MORTREE_TEST_BACKENDS mortree::Cpu
#endif

/// One body for each back end, which it knows as `Backend`.
#define BACKEND_TEST(name) TEST_CASE_TEMPLATE(name, Backend, MORTREE_TEST_BACKENDS)
#define CPU_TEST(name) TEST_CASE(name "<mortree::Cpu>")
#define GPU_TEST(name) TEST_CASE(name "<mortree::Cuda>")

/// The same, in the suite "kernels", which reaches every kernel and is meant for compute-sanitizer.
/// These cases are small, and never copy memory that has not been written.
#define SMALL_BACKEND_TEST(name) BACKEND_TEST(name* doctest::test_suite("kernels"))
#define SMALL_GPU_TEST(name) TEST_CASE(name "<mortree::Cuda>" * doctest::test_suite("kernels"))

/// For a case that needs what a machine may lack. It is skipped unless `is_met`, and its suite has
/// an entry of its own in ctest, which then says so too. A case must never just return early
/// instead.
#define NEEDS(suite, is_met) doctest::test_suite(suite) * doctest::skip(!(is_met))
#define CPU_TEST_NEEDING(suite, is_met, name) \
  TEST_CASE(name "<mortree::Cpu>" * NEEDS(suite, is_met))

/// Compares two vectors in one assertion, and names the first difference.
#define CHECK_SAME(...) CHECK(mortree::test::difference(__VA_ARGS__) == "")

/// Expects the statement to throw `Exception` with `text` in its message.
#define CHECK_FAILS(Exception, text, ...) \
  CHECK(mortree::test::unexpected_outcome<Exception>(text, [&] { __VA_ARGS__; }) == "")
#define CHECK_REFUSED(text, ...) CHECK_FAILS(mortree::InputError, text, __VA_ARGS__)

namespace mortree::test {

inline constexpr float inf = std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

template <class T>
std::string describe(const T& value) {
  return doctest::toString(value).c_str();
}

template <class T>
std::string describe(const std::vector<T>& values) {
  constexpr std::size_t most_shown = 12;
  std::string text;
  for (std::size_t i = 0; i < std::min(values.size(), most_shown); ++i) {
    text += (i > 0 ? ", " : "") + describe(values[i]);
  }
  return "{" + text + (values.size() > most_shown ? ", ...}" : "}");
}

std::string describe_sizes(std::size_t found, std::size_t expected);
std::string describe_mismatch(std::ptrdiff_t position, const std::string& found,
                              const std::string& expected);

/// The first difference in words, or nothing if there is none.
template <class T>
std::string difference(const std::vector<T>& found, const std::vector<T>& expected) {
  if (found.size() != expected.size()) return describe_sizes(found.size(), expected.size());
  const auto at = std::mismatch(found.begin(), found.end(), expected.begin());
  if (at.first == found.end()) return "";
  return describe_mismatch(at.first - found.begin(), describe(*at.first), describe(*at.second));
}

template <class T>
bool same_bytes(const std::vector<T>& a, const std::vector<T>& b) {
  const void* first = a.data();
  return a.size() == b.size() &&
         (a.empty() || std::memcmp(first, b.data(), a.size() * sizeof(T)) == 0);
}

std::string unless_mentions(const std::exception& error, const char* text);

/// Empty if `action` fails as it should.
template <class Exception, class Action>
std::string unexpected_outcome(const char* text, const Action& action) {
  try {
    action();
  } catch (const Exception& error) {
    return unless_mentions(error, text);
  }
  return "nothing was thrown";
}

/// One member of each element.
template <class Element, class Member>
std::vector<Member> each(const std::vector<Element>& elements, Member Element::*member) {
  std::vector<Member> members(elements.size());
  for (std::size_t i = 0; i < elements.size(); ++i) members[i] = elements[i].*member;
  return members;
}

/// The folder that an environment variable names, or null if it names none.
const char* folder_named_by(const char* variable);

/// 0, 1, ..., count - 1.
std::vector<Index> first_ids(std::size_t count);

template <class T, class Backend>
Buffer<T, Backend> filled(const Backend& backend, std::size_t size, const T& value = T{}) {
  return to_backend(backend, std::vector<T>(size, value));
}

/// Gives the front of a buffer new contents at the same address.
template <class T, class Backend>
void overwrite(const Backend& backend, Buffer<T, Backend>& buffer, const std::vector<T>& values) {
  REQUIRE(values.size() <= buffer.size());
  detail::upload_bytes(backend, buffer.data(), values.data(), values.size() * sizeof(T));
}

template <class Container>
auto front(Container&& container, std::size_t size) {
  return Span(container).subspan(0, size);
}

}  // namespace mortree::test
