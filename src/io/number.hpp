#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include <mortree/vec.hpp>

// Numbers from text, and from one type to another, with no silent change of value.
namespace mortree::io::detail {

enum class NumberStatus { ok, malformed, too_large, not_finite };

inline bool is_accepted(NumberStatus status, bool must_be_finite) {
  return status == NumberStatus::ok || (status == NumberStatus::not_finite && !must_be_finite);
}

/// Reads all of `word`, correctly rounded. A value too small for T becomes zero. `not_finite` is
/// for a word such as inf or nan, and sets `value` too.
template <class T>
NumberStatus parse_real(std::string_view word, T& value);

/// As parse_real, and also the exponents of Fortran, 1.5D-3, and of Mathematica, 1.5*^-3.
template <class T>
NumberStatus parse_any_exponent(std::string_view word, T& value);

/// Whether `parse_any_exponent` takes the word for a number.
bool is_scientific(std::string_view word);

std::optional<std::int64_t> parse_integer(std::string_view word);

bool is_number(std::string_view word);

/// The shortest text that reads back as `value`.
std::string to_text(double value);

/// Rounds to T, with the same statuses as parse_real.
template <class T>
NumberStatus narrow(double wide, T& value) {
  static_assert(std::numeric_limits<T>::is_iec559, "overflow must give infinity");
  value = static_cast<T>(wide);
  if (std::isfinite(value)) return NumberStatus::ok;
  return std::isfinite(wide) ? NumberStatus::too_large : NumberStatus::not_finite;
}

/// Why `word` is refused, as the end of a message.
template <class T>
std::string describe(NumberStatus status, std::string_view word);

/// The same for a coordinate of a point that the option `skip_non_finite` can leave out.
template <class T>
std::string describe_skippable(NumberStatus status, std::string_view word);

/// Reads a finite number, or fails naming the line.
template <class T>
T parse_coordinate(std::string_view word, std::size_t line);

template <class T>
bool is_finite_point(const Vec<T, 3>& point) {
  return std::isfinite(point.x) && std::isfinite(point.y) && std::isfinite(point.z);
}

}  // namespace mortree::io::detail
