#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <mortree/vec.hpp>

namespace mortree::cli {

/// What a command prints: named values, in order.
class Summary {
 public:
  /// Null in JSON, and left out of the text.
  using None = std::monostate;
  using Point = std::array<double, 3>;
  using Matrix = std::array<Point, 3>;
  using Value = std::variant<None, bool, std::int64_t, double, std::string, Point, Matrix>;

  void add(std::string name, Value value);

  template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
  void add(std::string name, Integer value) {
    add(std::move(name), Value(static_cast<std::int64_t>(value)));
  }

  /// Without this call, the text has only as many digits of a real number as a float does.
  void print_all_digits() { prints_all_digits_ = true; }

  std::string text() const;
  std::string json() const;

 private:
  std::vector<std::pair<std::string, Value>> fields_;
  bool prints_all_digits_ = false;
};

/// The double that prints as this value does, so that 0.1F shows as 0.1 and not as 0.10000000149.
double as_printed(float value);
inline double as_printed(double value) { return value; }

template <class T>
Summary::Point as_printed(const Vec<T, 3>& point) {
  return {as_printed(point.x), as_printed(point.y), as_printed(point.z)};
}

}  // namespace mortree::cli
