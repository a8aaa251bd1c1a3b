#include "io/mesh/ply_header.hpp"

#include <array>

#include "io/number.hpp"
#include "io/text.hpp"

namespace mortree::io::detail {
namespace {

ScalarType parse_type(std::string_view word, std::size_t line) {
  if (is_one_of(word, {"char", "int8"})) return {ScalarKind::signed_integer, 1};
  if (is_one_of(word, {"short", "int16"})) return {ScalarKind::signed_integer, 2};
  if (is_one_of(word, {"int", "int32"})) return {ScalarKind::signed_integer, 4};
  if (word == "int64") return {ScalarKind::signed_integer, 8};
  if (is_one_of(word, {"uchar", "uint8"})) return {ScalarKind::unsigned_integer, 1};
  if (is_one_of(word, {"ushort", "uint16"})) return {ScalarKind::unsigned_integer, 2};
  if (is_one_of(word, {"uint", "uint32"})) return {ScalarKind::unsigned_integer, 4};
  if (word == "uint64") return {ScalarKind::unsigned_integer, 8};
  if (is_one_of(word, {"float", "float32"})) return {ScalarKind::real, 4};
  if (is_one_of(word, {"double", "float64"})) return {ScalarKind::real, 8};
  fail_at_line(line, quote(word), " is not a PLY type");
}

std::optional<ByteOrder> parse_format(std::string_view words, std::size_t line) {
  const std::string_view format = take_word(words);
  if (format == "ascii") return std::nullopt;
  if (format == "binary_little_endian") return ByteOrder::little;
  if (format == "binary_big_endian") return ByteOrder::big;
  fail_at_line(line, quote(format), " is not a PLY format");
}

PlyElement parse_element(std::string_view words, std::size_t line) {
  const std::string_view name = take_word(words);
  const auto count = parse_integer(trim(words));
  if (!count || *count < 0) fail_at_line(line, quote(trim(words)), " is not a count of elements");
  return {excerpt(to_lower(name)), static_cast<std::size_t>(*count), line, {}};
}

PlyProperty parse_property(std::string_view words, std::size_t line) {
  PlyProperty property;
  std::string_view type = take_word(words);
  if (type == "list") {
    property.length_type = parse_type(take_word(words), line);
    type = take_word(words);
  }
  property.type = parse_type(type, line);
  property.name = to_lower(trim(words));
  if (property.name.empty()) fail_at_line(line, "the property has no name");
  return property;
}

/// Tells a misplaced or misspelt element or property from the free text that some exporters write
/// with no `comment` before it.
bool is_declaration(std::string_view keyword, std::string_view words) {
  const std::string_view second = take_word(words);
  if (is_one_of(to_lower(keyword), {"element", "property"})) return true;
  if (is_one_of(second, {"vertex", "face", "tristrips"})) {
    return parse_integer(trim(words)).has_value();
  }
  return is_one_of(trim(words), {"x", "y", "z"}) || is_number(keyword);
}

void mark_coordinates(PlyElement& element) {
  constexpr std::array<std::string_view, 3> names{"x", "y", "z"};
  for (std::size_t axis = 0; axis < names.size(); ++axis) {
    std::size_t found = 0;
    for (PlyProperty& property : element.properties) {
      if (property.name != names[axis] || property.length_type) continue;
      property.role = PlyRole::coordinate;
      property.axis = static_cast<int>(axis);
      ++found;
    }
    if (found != 1) {
      fail_at_line(element.line, "vertices need one property ", names[axis], ", but have ", found);
    }
  }
}

void mark_indices(PlyElement& element, PlyRole role) {
  for (PlyProperty& property : element.properties) {
    if (!property.length_type && property.name == "material_index")
      property.role = PlyRole::material;
  }
  for (PlyProperty& property : element.properties) {
    if (property.length_type && is_one_of(property.name, {"vertex_indices", "vertex_index"})) {
      property.role = role;
      return;
    }
  }
  if (element.count > 0) {
    fail_at_line(element.line, "element ", element.name, " has no list named vertex_indices");
  }
}

void assign_roles(PlyHeader& header) {
  bool has_vertices = false;
  for (PlyElement& element : header.elements) {
    if (element.name == "face") mark_indices(element, PlyRole::polygon);
    if (element.name == "tristrips") mark_indices(element, PlyRole::strips);
    if (element.name != "vertex") continue;
    if (has_vertices) fail_at_line(element.line, "a second vertex element");
    if (element.count > max_count) fail_at_line(element.line, "more than ", max_count, " vertices");
    mark_coordinates(element);
    header.vertex_count = element.count;
    has_vertices = true;
  }
  if (!has_vertices) fail_at_line(header.lines, "the header has no vertex element");
}

void check_counts_fit(const PlyHeader& header, std::size_t body_size) {
  // In ASCII a value is at least a digit and a separator, which the very last one may lack.
  std::size_t room = header.byte_order ? body_size : body_size + 1;
  for (const PlyElement& element : header.elements) {
    std::size_t least_size = 0;
    for (const PlyProperty& property : element.properties) {
      least_size += header.byte_order ? property.length_type.value_or(property.type).size : 2;
    }
    if (least_size > 0 && element.count > room / least_size) {
      fail_at_line(element.line, "the file is cut off: the ", body_size,
                   " bytes after the header cannot hold ", element.count, " of element ",
                   element.name);
    }
    room -= element.count * least_size;
  }
}

}  // namespace

PlyHeader read_ply_header(std::string_view bytes) {
  LineReader lines(skip_byte_order_mark(bytes));
  std::string_view words;
  if (!lines.next_filled(words) || !equals_any_case(words, "ply")) {
    fail_at_line(1, "not a PLY file: it starts with ", quote(words), " instead of 'ply'");
  }

  PlyHeader header;
  bool has_format = false;
  while (true) {
    if (!lines.next_filled(words)) {
      fail_at_line(lines.number(), "the file is cut off before end_header");
    }
    const std::string_view keyword = take_word(words);
    if (keyword == "end_header") break;
    if (keyword == "format") {
      header.byte_order = parse_format(words, lines.number());
      has_format = true;
    } else if (keyword == "element") {
      header.elements.push_back(parse_element(words, lines.number()));
    } else if (keyword == "property" && !header.elements.empty()) {
      header.elements.back().properties.push_back(parse_property(words, lines.number()));
    } else if (keyword != "comment" && keyword != "obj_info" && is_declaration(keyword, words)) {
      fail_at_line(lines.number(), "unexpected ", quote(keyword), " in the header");
    }
  }
  header.lines = lines.number();
  header.size = bytes.size() - lines.rest().size();
  if (!has_format) fail_at_line(header.lines, "the header has no format line");
  assign_roles(header);
  check_counts_fit(header, lines.rest().size());
  return header;
}

}  // namespace mortree::io::detail
