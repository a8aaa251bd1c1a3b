#include "io/number.hpp"

#include <array>
#include <charconv>

#include "io/request.hpp"
#include "io/text.hpp"

namespace mortree::io::detail {
namespace {

// from_chars takes no plus sign.
std::string_view without_plus(std::string_view word) {
  if (word.size() > 1 && word[0] == '+' && word[1] != '-') word.remove_prefix(1);
  return word;
}

/// Whether a number that is out of range is tiny rather than huge. That needs its size only to
/// within a power of ten.
bool is_below_one(std::string_view word) {
  const std::size_t mark = std::min(word.find_first_of("eE"), word.size());
  const auto exponent = mark == word.size() ? 0 : parse_integer(word.substr(mark + 1));
  if (!exponent) return word[mark + 1] == '-';
  const auto point = static_cast<std::int64_t>(std::min(word.find('.'), mark));
  return *exponent < static_cast<std::int64_t>(word.find_first_of("123456789")) - point;
}

// from_chars reports overflow and underflow alike, and gives no value for either.
template <class T>
NumberStatus parse_out_of_range(std::string_view word, T& value) {
  if (!is_below_one(word)) return NumberStatus::too_large;
  long double wide = 0;
  std::from_chars(word.data(), word.data() + word.size(), wide);
  value = static_cast<T>(wide);
  return NumberStatus::ok;
}

}  // namespace

template <class T>
NumberStatus parse_real(std::string_view word, T& value) {
  word = without_plus(word);
  const char* const end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data(), end, value);
  if (error == std::errc::invalid_argument || stop != end) return NumberStatus::malformed;
  if (error == std::errc::result_out_of_range) return parse_out_of_range(word, value);
  return std::isfinite(value) ? NumberStatus::ok : NumberStatus::not_finite;
}

template <class T>
NumberStatus parse_any_exponent(std::string_view word, T& value) {
  const NumberStatus status = parse_real(word, value);
  if (status != NumberStatus::malformed) return status;
  const std::size_t mark = std::min(word.find_first_of("dD"), word.find("*^"));
  if (mark == word.npos) return status;
  return parse_real(std::string(word).replace(mark, word[mark] == '*' ? 2 : 1, "e"), value);
}

bool is_scientific(std::string_view word) {
  double value = 0;
  return parse_any_exponent(word, value) != NumberStatus::malformed;
}

std::optional<std::int64_t> parse_integer(std::string_view word) {
  word = without_plus(word);
  const char* const end = word.data() + word.size();
  std::int64_t value = 0;
  const auto [stop, error] = std::from_chars(word.data(), end, value);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

bool is_number(std::string_view word) {
  double value = 0;
  return parse_real(word, value) != NumberStatus::malformed;
}

std::string to_text(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

template <class T>
std::string describe(NumberStatus status, std::string_view word) {
  if (word.empty()) return "a number is missing";
  if (status == NumberStatus::not_finite) return join("coordinate ", quote(word), " is not finite");
  if (status == NumberStatus::too_large) {
    const bool is_float = std::is_same_v<T, float>;
    return quote(word) + " is too large for " + (is_float ? "float; read it as double" : "double");
  }
  return quote(word) + " is not a number";
}

template <class T>
std::string describe_skippable(NumberStatus status, std::string_view word) {
  return describe<T>(status, word) + (status == NumberStatus::not_finite ? how_to_skip() : "");
}

template <class T>
T parse_coordinate(std::string_view word, std::size_t line) {
  T value = 0;
  const NumberStatus status = parse_real(word, value);
  if (status != NumberStatus::ok) fail_at_line(line, describe<T>(status, word));
  return value;
}

template NumberStatus parse_real(std::string_view, float&);
template NumberStatus parse_real(std::string_view, double&);
template NumberStatus parse_any_exponent(std::string_view, float&);
template NumberStatus parse_any_exponent(std::string_view, double&);
template std::string describe<float>(NumberStatus, std::string_view);
template std::string describe<double>(NumberStatus, std::string_view);
template std::string describe_skippable<float>(NumberStatus, std::string_view);
template std::string describe_skippable<double>(NumberStatus, std::string_view);
template float parse_coordinate(std::string_view, std::size_t);
template double parse_coordinate(std::string_view, std::size_t);

}  // namespace mortree::io::detail
