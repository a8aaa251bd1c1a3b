#include <map>
#include <utility>

#include "io/mesh/ply_header.hpp"
#include "io/mesh/triangulate.hpp"
#include "io/number.hpp"
#include "io/readers.hpp"
#include "io/text.hpp"

// The body of a PLY file. One reader follows the header's elements and properties, and takes their
// values from AsciiValues or BinaryValues.
namespace mortree::io::detail {
namespace {

/// The values of an ASCII file, where each element is one line.
class AsciiValues {
 public:
  AsciiValues(std::string_view bytes, const PlyHeader& header)
      : lines_(bytes.substr(header.size), header.lines) {}

  std::string place() const { return join("line ", lines_.number()); }

  void begin_element() {
    if (!lines_.next_filled(words_)) fail("the file is cut off");
  }

  void end_element() const {
    if (!words_.empty()) fail(quote(trim(words_)), " is more than the header declares");
  }

  template <class T>
  T real(ScalarType, bool must_be_finite = true) {
    const std::string_view word = take_word(words_);
    T value = 0;
    const NumberStatus status = parse_real(word, value);
    if (!is_accepted(status, must_be_finite)) fail(describe<T>(status, word));
    return value;
  }

  void skip(ScalarType, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      if (take_word(words_).empty()) fail("a number is missing");
    }
  }

  bool has_more() { return lines_.next_filled(words_); }

 private:
  LineReader lines_;
  std::string_view words_;
};

class BinaryValues {
 public:
  BinaryValues(std::string_view bytes, std::size_t offset, ByteOrder order)
      : bytes_(bytes), order_(order), offset_(offset), last_offset_(offset) {}

  std::string place() const { return join("byte ", last_offset_); }

  void begin_element() const {}
  void end_element() const {}

  template <class T>
  T real(ScalarType type, bool must_be_finite = true) {
    skip(type, 1);
    const double wide = read_scalar(bytes_.data() + last_offset_, type, order_);
    T value = 0;
    const NumberStatus status = narrow(wide, value);
    if (!is_accepted(status, must_be_finite)) fail(describe<T>(status, to_text(wide)));
    return value;
  }

  void skip(ScalarType type, std::size_t count) {
    last_offset_ = offset_;
    if (count * type.size > bytes_.size() - offset_) fail("the file is cut off");
    offset_ += count * type.size;
  }

  /// Some writers end even a binary file with a line break.
  bool has_more() {
    last_offset_ = offset_;
    return !is_one_of(bytes_.substr(offset_), {"", "\n", "\r\n"});
  }

 private:
  std::string_view bytes_;
  ByteOrder order_;
  std::size_t offset_;
  std::size_t last_offset_;
};

template <class T, class Values>
class PlyReader {
 public:
  PlyReader(const PlyHeader& header, const Values& values, const Request& request)
      : header_(header), values_(values), request_(request) {}

  Model<T> read() {
    model_.vertices.resize(header_.vertex_count);
    for (const PlyElement& element : header_.elements) {
      if (!element.properties.empty()) read_all(element);
    }
    if (values_.has_more()) fail(values_.place(), ": more data than the header declares");
    if (!request_.is_for_queries) {
      name_materials();
      set_triangles(model_, polygons_, /*first_face_number=*/0);
    }
    return std::move(model_);
  }

 private:
  void read_all(const PlyElement& element) {
    std::size_t item = 0;
    try {
      for (; item < element.count; ++item) {
        values_.begin_element();
        material_ = -1;
        for (const PlyProperty& property : element.properties) read_property(property, item);
        values_.end_element();
        polygons_.materials.resize(polygons_.ends.size(), material_);
      }
    } catch (const InputError& error) {
      fail(element.name, " ", item, ", ", values_.place(), ": ", error.what());
    }
  }

  void read_property(const PlyProperty& property, std::size_t item) {
    const std::size_t length = property.length_type ? read_length(*property.length_type) : 1;
    switch (property.role) {
      case PlyRole::coordinate:
        model_.vertices[item][property.axis] = read_coordinate(property.type);
        return;
      case PlyRole::polygon:
        return read_polygon(property.type, length);
      case PlyRole::strips:
        return read_strips(property.type, length);
      case PlyRole::material:
        return read_material(property.type);
      case PlyRole::ignored:
        return values_.skip(property.type, length);
    }
  }

  T read_coordinate(ScalarType type) {
    const T value = values_.template real<T>(type, /*must_be_finite=*/false);
    if (std::isfinite(value) || !request_.must_be_finite()) return value;
    fail(describe_skippable<T>(NumberStatus::not_finite, to_text(value)));
  }

  /// Writers mark a face with no material by -1, also as an unsigned number.
  void read_material(ScalarType type) {
    const double number = values_.template real<double>(type);
    if (number != std::floor(number)) fail(to_text(number), " is not a material index");
    material_ = number < 0 || number > max_count ? -1 : static_cast<Index>(number);
  }

  /// A material has only its number for a name. Those in use are listed, in rising order.
  void name_materials() {
    std::map<Index, Index> indices;
    for (const Index number : polygons_.materials) {
      if (number >= 0) indices.try_emplace(number);
    }
    for (auto& [number, index] : indices) {
      index = static_cast<Index>(model_.material_names.size());
      model_.material_names.push_back(std::to_string(number));
    }
    for (Index& material : polygons_.materials) {
      if (material >= 0) material = indices[material];
    }
  }

  std::size_t read_length(ScalarType type) {
    const double length = values_.template real<double>(type);
    if (length < 0 || length > max_count || length != static_cast<Index>(length)) {
      fail(to_text(length), " is not the length of a list");
    }
    return static_cast<std::size_t>(length);
  }

  Index to_index(double value) const {
    if (value < 0 || value >= static_cast<double>(header_.vertex_count)) {
      fail("vertex index ", to_text(value), " is out of range; the file has ", header_.vertex_count,
           " vertices");
    }
    const auto index = static_cast<Index>(value);
    if (index != value) fail(to_text(value), " is not a vertex index");
    return index;
  }

  void read_polygon(ScalarType type, std::size_t length) {
    if (length < 3) fail("a face needs 3 corners, but this has ", length);
    for (std::size_t i = 0; i < length; ++i) {
      polygons_.corners.push_back(to_index(values_.template real<double>(type)));
    }
    polygons_.close();
  }

  void read_strips(ScalarType type, std::size_t length) {
    constexpr double restart = -1;
    Index older = 0;
    Index newer = 0;
    std::size_t in_strip = 0;
    for (std::size_t i = 0; i < length; ++i) {
      const double value = values_.template real<double>(type);
      if (value == restart) {
        in_strip = 0;
        continue;
      }
      const Index index = to_index(value);
      // A repeated index only stitches two strips together.
      if (++in_strip >= 3 && older != newer && newer != index && index != older) {
        const bool is_flipped = in_strip % 2 == 0;
        polygons_.corners.push_back(is_flipped ? newer : older);
        polygons_.corners.push_back(is_flipped ? older : newer);
        polygons_.corners.push_back(index);
        polygons_.close();
      }
      older = std::exchange(newer, index);
    }
  }

  const PlyHeader& header_;
  Values values_;
  const Request& request_;
  Model<T> model_;
  Polygons polygons_;
  Index material_ = -1;  ///< The material of the element being read.
};

}  // namespace

template <class T>
Model<T> read_ply(std::string_view bytes, const Request& request) {
  const PlyHeader header = read_ply_header(bytes);
  if (!header.byte_order) {
    return PlyReader<T, AsciiValues>(header, {bytes, header}, request).read();
  }
  return PlyReader<T, BinaryValues>(header, {bytes, header.size, *header.byte_order}, request)
      .read();
}

template Model<float> read_ply(std::string_view, const Request&);
template Model<double> read_ply(std::string_view, const Request&);

}  // namespace mortree::io::detail
