#include <numeric>
#include <utility>

#include "io/binary.hpp"
#include "io/number.hpp"
#include "io/readers.hpp"
#include "io/text.hpp"

// STL, binary or ASCII. Facets share no vertices, so each gets three of its own.
namespace mortree::io::detail {
namespace {

constexpr std::size_t count_offset = 80;
constexpr std::size_t header_size = 84;
constexpr std::size_t normal_size = 12;
constexpr std::size_t facet_size = 50;

std::size_t declared_facets(std::string_view bytes) {
  return read_unsigned(bytes.data() + count_offset, 4, ByteOrder::little);
}

/// A binary header may start with "solid" too, so the size decides. In a damaged file it can't, but
/// then a zero byte does: any count below 2^24 has one.
bool is_binary(std::string_view bytes) {
  if (bytes.size() >= header_size &&
      bytes.size() == header_size + facet_size * declared_facets(bytes)) {
    return true;
  }
  return contains(skip_byte_order_mark(bytes), '\0');
}

/// Writers that stream their facets leave the count at 0, and others pad the file or sign it.
std::size_t count_facets(std::string_view bytes) {
  if (bytes.size() < header_size)
    fail("byte ", bytes.size(), ": the file is cut off in its header");
  const std::size_t facets = declared_facets(bytes);
  const std::size_t size = header_size + facet_size * facets;
  if (bytes.size() < size) {
    fail("facet ", (bytes.size() - header_size) / facet_size, ", byte ", bytes.size(),
         ": the file is cut off; its header declares ", facets, " facets");
  }
  const std::string_view rest = bytes.substr(size);
  if (rest.empty() || rest.find_first_not_of(rest[0]) == rest.npos) return facets;
  const bool holds_whole_facets = rest.size() % facet_size == 0;
  if (facets == 0 && holds_whole_facets) return rest.size() / facet_size;
  if (facets == 0 || holds_whole_facets) {
    fail("byte ", size, ": more data than the ", facets, " facets that the header declares");
  }
  return facets;
}

template <class T>
std::vector<Vec<T, 3>> read_binary_corners(std::string_view bytes) {
  const std::size_t facets = count_facets(bytes);
  constexpr ScalarType type{ScalarKind::real, 4};
  std::vector<Vec<T, 3>> corners(3 * facets);
  for (std::size_t facet = 0; facet < facets; ++facet) {
    std::size_t offset = header_size + facet * facet_size + normal_size;
    for (std::size_t corner = 3 * facet; corner < 3 * facet + 3; ++corner) {
      for (int axis = 0; axis < 3; ++axis, offset += type.size) {
        const double value = read_scalar(bytes.data() + offset, type, ByteOrder::little);
        const NumberStatus status = narrow(value, corners[corner][axis]);
        if (status == NumberStatus::ok) continue;
        fail("facet ", facet, ", byte ", offset, ": ", describe<T>(status, to_text(value)));
      }
    }
  }
  return corners;
}

/// The words of an ASCII file, however they are spread over lines.
class Words {
 public:
  explicit Words(std::string_view text) : lines_(text) {}

  bool has_more() { return !words_.empty() || lines_.next_filled(words_); }
  std::size_t line() const { return lines_.number(); }
  std::string_view take_line() { return trim(std::exchange(words_, {})); }

  std::string_view next() {
    if (!has_more()) fail_at_line(line(), "the file is cut off before endsolid");
    return take_word(words_);
  }

  /// Moves past `keyword` if it is next. It may be split, as in "end loop".
  bool accept(std::string_view keyword) {
    Words ahead = *this;
    while (!keyword.empty()) {
      const std::string_view word = ahead.next();
      if (!equals_any_case(word, keyword.substr(0, word.size()))) return false;
      keyword.remove_prefix(word.size());
    }
    *this = ahead;
    return true;
  }

  void expect(std::string_view keyword) {
    if (accept(keyword)) return;
    const std::string_view word = next();
    fail_at_line(line(), "expected '", keyword, "' but found ", quote(word));
  }

 private:
  LineReader lines_;
  std::string_view words_;
};

template <class T>
void read_ascii_facet(Words& words, std::vector<Vec<T, 3>>& corners) {
  words.expect("facet");
  // The normal is not parsed: writers spell that of a degenerate facet in many ways.
  if (words.accept("normal")) {
    for (int axis = 0; axis < 3; ++axis) words.next();
  }
  if (!words.accept("outerloop")) {
    words.expect("outer");
    words.expect("loop");
  }
  for (int corner = 0; corner < 3; ++corner) {
    words.expect("vertex");
    Vec<T, 3>& vertex = corners.emplace_back();
    for (int axis = 0; axis < 3; ++axis) {
      const std::string_view word = words.next();
      vertex[axis] = parse_coordinate<T>(word, words.line());
    }
  }
  words.expect("endloop");
  words.expect("endfacet");
}

/// Each solid is a material.
template <class T>
void read_ascii_solids(std::string_view text, Model<T>& model) {
  Words words(text);
  do {
    words.expect("solid");
    const auto solid = static_cast<Index>(model.material_names.size());
    model.material_names.emplace_back(words.take_line());
    while (!words.accept("endsolid")) read_ascii_facet(words, model.vertices);
    model.materials.resize(model.vertices.size() / 3, solid);
    words.take_line();
  } while (words.has_more());
}

}  // namespace

template <class T>
Model<T> read_stl(std::string_view bytes) {
  Model<T> model;
  if (is_binary(bytes)) {
    model.vertices = read_binary_corners<T>(bytes);
    model.materials.assign(model.vertices.size() / 3, -1);
  } else {
    read_ascii_solids(as_text(bytes), model);
  }
  if (model.vertices.size() > max_count) fail("more than ", max_count / 3, " facets");
  model.triangles.resize(model.vertices.size() / 3);
  Index corner = 0;
  for (Vec3i& triangle : model.triangles) {
    triangle = {corner, corner + 1, corner + 2};
    corner += 3;
  }
  model.faces.resize(model.triangles.size());
  std::iota(model.faces.begin(), model.faces.end(), 0);
  return model;
}

template Model<float> read_stl(std::string_view);
template Model<double> read_stl(std::string_view);

}  // namespace mortree::io::detail
