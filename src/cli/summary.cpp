#include "summary.hpp"

#include <algorithm>
#include <charconv>

#include <nlohmann/json.hpp>

#include "text.hpp"

namespace mortree::cli {
namespace {

template <class Number, class... Format>
std::string digits(Number value, Format... format) {
  char text[32];
  return {text, std::to_chars(text, std::end(text), value, format...).ptr};
}

struct ToText {
  bool prints_all_digits;

  std::string operator()(Summary::None /*none*/) const { return {}; }
  std::string operator()(bool value) const { return value ? "yes" : "no"; }
  std::string operator()(std::int64_t value) const { return digits(value); }
  std::string operator()(double value) const {
    if (prints_all_digits) return digits(value);
    return digits(value, std::chars_format::general, std::numeric_limits<float>::max_digits10);
  }
  std::string operator()(const std::string& value) const { return printable(value); }
  std::string operator()(const Summary::Point& point) const {
    return join(digits(point[0]), " ", digits(point[1]), " ", digits(point[2]));
  }
  std::string operator()(const Summary::Matrix& rows) const {
    return join((*this)(rows[0]), ", ", (*this)(rows[1]), ", ", (*this)(rows[2]));
  }
};

struct ToJson {
  nlohmann::ordered_json operator()(Summary::None /*none*/) const { return nullptr; }
  template <class Value>
  nlohmann::ordered_json operator()(const Value& value) const {
    return value;
  }
};

}  // namespace

void Summary::add(std::string name, Value value) {
  fields_.emplace_back(std::move(name), std::move(value));
}

std::string Summary::text() const {
  std::size_t width = 0;
  for (const auto& field : fields_) width = std::max(width, field.first.size());
  std::string lines;
  for (const auto& [name, value] : fields_) {
    if (std::holds_alternative<None>(value)) continue;
    lines += join(name, std::string(width + 2 - name.size(), ' '),
                  std::visit(ToText{prints_all_digits_}, value), "\n");
  }
  return lines;
}

std::string Summary::json() const {
  nlohmann::ordered_json object;
  for (const auto& [name, value] : fields_) object[name] = std::visit(ToJson{}, value);
  // A file's name is any bytes, but JSON must be UTF-8.
  constexpr auto on_bad_utf8 = nlohmann::ordered_json::error_handler_t::replace;
  return object.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false, on_bad_utf8) + "\n";
}

double as_printed(float value) {
  const std::string text = digits(value);
  double wide = 0;
  std::from_chars(text.data(), text.data() + text.size(), wide);
  return wide;
}

}  // namespace mortree::cli
