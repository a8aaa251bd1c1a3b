#include "io/binary.hpp"
#include "io/number.hpp"
#include "io/readers.hpp"
#include "io/text.hpp"

// NumPy's .npy files: a header that gives the type, order and shape of an array, and then its
// bytes.
namespace mortree::io::detail {
namespace {

/// The text after `key` in the header, which is a Python dictionary.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == header.npos) fail("header: it has no '", key, "'");
  return trim(header.substr(colon + 1));
}

/// A checked array of one or two dimensions, inside the bytes of its file.
class Array {
 public:
  explicit Array(std::string_view bytes) : bytes_(bytes) {
    const std::string_view header = find_header();
    parse_type(value_of(header, "descr"));
    parse_order(value_of(header, "fortran_order"));
    parse_shape(value_of(header, "shape"));
    check_size();
  }

  std::size_t rows() const { return rows_; }
  std::size_t columns() const { return columns_; }

  template <class T>
  T at(std::size_t row, std::size_t column, bool must_be_finite) const {
    const std::size_t position = is_fortran_order_ ? column * rows_ + row : row * columns_ + column;
    const std::size_t offset = data_offset_ + position * type_.size;
    const double wide = read_scalar(bytes_.data() + offset, type_, byte_order_);
    T value = 0;
    const NumberStatus status = narrow(wide, value);
    if (!is_accepted(status, must_be_finite)) {
      fail("row ", row, ", byte ", offset, ": ", describe_skippable<T>(status, to_text(wide)));
    }
    return value;
  }

 private:
  void require_header_bytes(std::size_t count) const {
    if (bytes_.size() < count) fail("byte ", bytes_.size(), ": the file is cut off in its header");
  }

  std::string_view find_header() {
    constexpr std::string_view magic = "\x93NUMPY";
    constexpr std::size_t length_offset = 8;
    if (!starts_with(magic, bytes_.substr(0, magic.size()))) fail("byte 0: not a NumPy .npy file");
    require_header_bytes(length_offset);
    const int version = static_cast<unsigned char>(bytes_[magic.size()]);
    if (version < 1 || version > 3) fail("byte 6: format version ", version, " is not 1, 2 or 3");

    const std::size_t length_size = version == 1 ? 2 : 4;
    const std::size_t header_offset = length_offset + length_size;
    require_header_bytes(header_offset);
    const std::size_t length =
        read_unsigned(bytes_.data() + length_offset, length_size, ByteOrder::little);
    data_offset_ = header_offset + length;
    require_header_bytes(data_offset_);
    return bytes_.substr(header_offset, length);
  }

  void parse_type(std::string_view text) {
    if (!starts_with(text, "'") && !starts_with(text, "\"")) {
      fail("header: a structured array is not read; save a plain array of numbers");
    }
    const std::string_view name = text.substr(1, text.find(text[0], 1) - 1);
    if (name.size() != 3 || !contains("<>|", name[0]) ||
        !is_one_of(name.substr(1), {"f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"})) {
      fail("header: dtype ", quote(name), " is not read; save float32, float64 or integers");
    }
    byte_order_ = name[0] == '>' ? ByteOrder::big : ByteOrder::little;
    if (name[1] == 'i') type_.kind = ScalarKind::signed_integer;
    if (name[1] == 'u') type_.kind = ScalarKind::unsigned_integer;
    type_.size = static_cast<std::size_t>(name[2] - '0');
  }

  void parse_order(std::string_view text) {
    is_fortran_order_ = starts_with(text, "True");
    if (!is_fortran_order_ && !starts_with(text, "False")) {
      fail("header: fortran_order is neither True nor False");
    }
  }

  void parse_shape(std::string_view text) {
    const std::size_t close = text.find(')');
    if (!starts_with(text, "(") || close == text.npos) fail("header: the shape is not a tuple");
    const std::string shape = quote(text.substr(0, close + 1));
    std::vector<std::size_t> extents;
    for (std::string_view rest = text.substr(1, close - 1); !trim(rest).empty();) {
      const std::size_t comma = std::min(rest.find(','), rest.size());
      std::string_view word = trim(rest.substr(0, comma));
      if (!word.empty() && word.back() == 'L') word.remove_suffix(1);  // Python 2's long integers.
      const auto extent = parse_integer(word);
      if (!extent || *extent < 0) fail("header: ", shape, " is not a shape");
      extents.push_back(static_cast<std::size_t>(*extent));
      rest.remove_prefix(std::min(comma + 1, rest.size()));
    }
    if (extents.empty() || extents.size() > 2 || (extents.size() == 2 && extents[1] == 0)) {
      fail("header: shape ", shape, " is not a table; reshape it to (rows, columns)");
    }
    rows_ = extents[0];
    columns_ = extents.size() == 2 ? extents[1] : 1;
  }

  void check_size() const {
    // Dividing, where multiplying a false shape could overflow.
    if (rows_ > (bytes_.size() - data_offset_) / type_.size / columns_) {
      fail("byte ", bytes_.size(), ": the file is cut off; its header declares ", rows_,
           " rows of ", columns_, " values");
    }
    const std::size_t end = data_offset_ + rows_ * columns_ * type_.size;
    if (end != bytes_.size()) fail("byte ", end, ": more data than the header declares");
  }

  std::string_view bytes_;
  std::size_t data_offset_ = 0;
  ScalarType type_;
  ByteOrder byte_order_ = ByteOrder::little;
  bool is_fortran_order_ = false;
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
};

/// As for a text table: the first column counts the rows, or is whole where the next three are not.
bool starts_with_ids(const Array& array) {
  const auto at = [&](std::size_t row, std::size_t column) {
    return array.at<double>(row, column, /*must_be_finite=*/false);
  };
  if (array.rows() < 2) return false;
  bool counts_rows = at(0, 0) == 0 || at(0, 0) == 1;
  bool is_whole[4] = {true, true, true, true};
  for (std::size_t row = 0; row < array.rows() && is_whole[0]; ++row) {
    counts_rows = counts_rows && at(row, 0) == at(0, 0) + static_cast<double>(row);
    for (std::size_t i = 0; i < 4; ++i) {
      if (at(row, i) > std::floor(at(row, i))) is_whole[i] = false;
    }
  }
  return counts_rows || (is_whole[0] && !is_whole[1] && !is_whole[2] && !is_whole[3]);
}

ColumnIndices axis_columns(const Array& array, const LoadOptions& options) {
  if (!options.columns.empty()) return find_chosen_columns(options.columns, {}, array.columns());
  if (array.columns() < 2) fail("header: points need 2 or 3 columns; reshape the array to (n, 3)");
  if (array.columns() > 3 && (array.rows() == 2 || array.rows() == 3)) {
    fail("header: shape (", array.rows(), ", ", array.columns(),
         ") may hold a point in each row or in each column; save it as (n, 3) or (n, 2), or give ",
         option_named("columns"));
  }
  if (array.columns() > 3 && starts_with_ids(array)) {
    fail("column 1 may be x or an id; choose the coordinates with ", option_named("columns"));
  }
  return array.columns() == 2 ? ColumnIndices{0, 1} : ColumnIndices{0, 1, 2};
}

}  // namespace

template <class T>
Model<T> read_npy_points(std::string_view bytes, const Request& request) {
  const Array array(bytes);
  const ColumnIndices columns = axis_columns(array, request);
  Model<T> model;
  model.dimensions = static_cast<int>(columns.size());
  model.vertices.resize(array.rows());
  for (std::size_t row = 0; row < array.rows(); ++row) {
    for (std::size_t axis = 0; axis < columns.size(); ++axis) {
      model.vertices[row][static_cast<int>(axis)] =
          array.at<T>(row, columns[axis], request.must_be_finite());
    }
  }
  return model;
}

template <class T>
Table<T> read_npy_table(std::string_view bytes, const LoadOptions& options) {
  const Array array(bytes);
  const ColumnIndices chosen = find_chosen_columns(options.columns, {}, array.columns());
  Table<T> table{array.rows(), chosen.empty() ? array.columns() : chosen.size(), {}, {}};
  table.values.reserve(table.rows * table.columns);
  for (std::size_t row = 0; row < table.rows; ++row) {
    for (std::size_t i = 0; i < table.columns; ++i) {
      table.values.push_back(
          array.at<T>(row, chosen.empty() ? i : chosen[i], /*must_be_finite=*/false));
    }
  }
  return table;
}

template Model<float> read_npy_points(std::string_view, const Request&);
template Model<double> read_npy_points(std::string_view, const Request&);
template Table<float> read_npy_table(std::string_view, const LoadOptions&);
template Table<double> read_npy_table(std::string_view, const LoadOptions&);

}  // namespace mortree::io::detail
