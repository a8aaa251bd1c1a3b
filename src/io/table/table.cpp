#include <limits>

#include "io/readers.hpp"
#include "io/table/columns.hpp"
#include "io/table/labels.hpp"

// Reads a text table whose format nobody has stated, in four steps:
//
// 1. labels.hpp tells rows whose label starts with # from comments.
// 2. layout.hpp judges the delimiter, the header and the kind of each column from the first rows.
// 3. columns.hpp chooses the columns to read, or refuses a table that can be read in two ways.
// 4. BodyReader, here, reads every row, and fails at one that does not fit the layout.
namespace mortree::io::detail {
namespace {

/// Whether a number with one comma, such as 12,345, could be a whole number in thousands.
bool may_group_thousands(std::string_view field) {
  if (!is_digit(field[0])) field.remove_prefix(1);
  const std::size_t comma = field.find(',');
  return comma >= 1 && comma <= 3 && field[0] != '0' && field.size() == comma + 4;
}

/// Makes sure that the commas in a file's numbers can only be decimal marks.
class DecimalMarks {
 public:
  void note_plain(std::string_view field, std::size_t line) {
    if (point_.line == 0 && contains(field, '.')) point_ = {field, line};
  }

  void note_comma(std::string_view field, std::size_t line) {
    if (comma_.line == 0) comma_ = {field, line};
    is_comma_decimal_ = is_comma_decimal_ || !may_group_thousands(field);
  }

  void check(char delimiter) const {
    if (comma_.line == 0) return;
    if (point_.line != 0) {
      fail_at_line(comma_.line, quote(comma_.field), " has a comma, but ", quote(point_.field),
                   " on line ", point_.line,
                   " has a point; use one decimal mark and no thousands separator");
    }
    // Spreadsheets separate fields with semicolons exactly where the decimal mark is a comma.
    if (!is_comma_decimal_ && delimiter != ';') {
      fail_at_line(comma_.line, "the comma in ", quote(comma_.field),
                   " may mark decimals or thousands; use a decimal point and no separator");
    }
  }

 private:
  struct Example {
    std::string_view field;
    std::size_t line = 0;
  };

  Example point_;
  Example comma_;
  bool is_comma_decimal_ = false;
};

/// Reads chosen columns from every row, holding each row to the layout.
template <class T>
class BodyReader {
 public:
  /// With `has_scans`, a further count may follow the rows that a count declares.
  BodyReader(const Layout& layout, const Request& request, bool has_scans = false)
      : layout_(layout), request_(request), has_scans_(has_scans) {
    for (std::size_t i = 0; i < layout.columns.size(); ++i) {
      if (layout.columns[i].is_numeric) numeric_width_ = i + 1;
    }
  }

  /// Calls `use(position in columns, value)` along each row, and returns the number of rows.
  template <class Use>
  std::size_t read(const ColumnIndices& columns, Use use) {
    // pandas writes a point that is missing as a row of empty fields.
    RowReader reader(layout_.body, layout_.delimiter, request_.skip_non_finite);
    std::optional<std::size_t> declared = layout_.declared_rows;
    std::size_t rows = 0;
    while (reader.next(row_)) {
      if (rows == declared) {
        declared = rows + next_count(rows);
        continue;
      }
      for (std::size_t i = 0; i < columns.size(); ++i) use(i, read_field(columns[i]));
      check_width();
      check_label(columns.front());
      ++rows;
    }
    if (rows < declared.value_or(0)) {
      fail_at_line(reader.lines().number(), "the file is cut off after ", rows, " of the ",
                   *declared, " rows that it declares");
    }
    marks_.check(layout_.delimiter);
    return rows;
  }

 private:
  std::size_t next_count(std::size_t rows) const {
    const auto count = has_scans_ && row_.width == 1 ? parse_integer(row_.field(0)) : std::nullopt;
    if (count && *count >= 0 && *count <= max_count) return static_cast<std::size_t>(*count);
    fail_at_line(row_.line, "more rows than the ", rows, " that the file declares",
                 layout_.is_molecule ? "; save one frame to a file" : "");
  }

  T read_field(std::size_t column) {
    const std::string_view field = row_.field(column);
    T value = 0;
    NumberStatus status =
        layout_.is_molecule ? parse_any_exponent(field, value) : parse_real(field, value);
    if (status == NumberStatus::malformed) {
      status = parse_decimal_comma(field, value);
      if (status == NumberStatus::ok) marks_.note_comma(field, row_.line);
    } else {
      marks_.note_plain(field, row_.line);
    }
    if (is_accepted(status, request_.must_be_finite())) return value;
    const bool is_missing = is_missing_value(field) && column < row_.width;
    if (is_missing && request_.skip_non_finite) return std::numeric_limits<T>::quiet_NaN();
    const std::string place = join("line ", row_.line, ", column ", column + 1, ": ");
    if (is_missing && request_.must_be_finite()) {
      fail(place, describe<T>(status, field), how_to_skip());
    }
    const bool is_text = status == NumberStatus::malformed && !field.empty();
    fail(place, describe_skippable<T>(status, field),
         is_text ? "; write numbers as -1234.5, and start other lines with #" : "");
  }

  /// A field too many or too few would shift the columns. Only text at the end may vary: it can be
  /// left out or, between spaces, run to several words.
  void check_width() const {
    const std::size_t width = layout_.columns.size();
    const bool is_too_long =
        row_.fields.size() > width &&
        (layout_.delimiter != blanks || is_meant_as_number(row_.field(numeric_width_)));
    if (row_.width >= numeric_width_ && !is_too_long) return;
    fail_at_line(row_.line, "the row has ", row_.width, " cells, but ",
                 layout_.has_header() ? "the header has " : "the others have ", width);
  }

  /// A spreadsheet's row of sums has numbers in all the right places.
  void check_label(std::size_t first_read_column) const {
    if (first_read_column > 0 && equals_any_case(row_.field(0), "total")) {
      fail_at_line(row_.line, quote(row_.field(0)),
                   " looks like a row of sums; remove or rename it");
    }
  }

  const Layout& layout_;
  const Request& request_;
  bool has_scans_;
  std::size_t numeric_width_ = 0;  ///< The columns up to the last one of numbers.
  Row row_;
  DecimalMarks marks_;
};

template <class T>
Model<T> read_points(BodyReader<T> body, const ColumnIndices& columns) {
  Model<T> model;
  model.dimensions = static_cast<int>(columns.size());
  body.read(columns, [&](std::size_t axis, T value) {
    if (axis == 0) model.vertices.emplace_back();
    model.vertices.back()[static_cast<int>(axis)] = value;
  });
  return model;
}

}  // namespace

template <class T>
Model<T> read_text_points(std::string_view text, const Request& request) {
  const std::optional<std::string> unmarked = with_labels_unmarked(text);
  const Layout layout = find_layout(unmarked ? std::string_view(*unmarked) : text);
  return read_points<T>({layout, request}, coordinate_columns(layout, request));
}

template <class T>
Model<T> read_scans(std::string_view text, const Request& request) {
  const Layout layout = find_layout(text);
  const bool is_plain = request.columns.empty() && !layout.has_header() &&
                        layout.columns.size() >= 3 && layout.columns[0].is_numeric;
  return read_points<T>({layout, request, /*has_scans=*/true},
                        is_plain ? ColumnIndices{0, 1, 2} : coordinate_columns(layout, request));
}

template <class T>
Table<T> read_text_table(std::string_view bytes, const LoadOptions& options) {
  const std::string_view text = as_text(bytes);
  const std::optional<std::string> unmarked = with_labels_unmarked(text);
  const Layout layout = find_layout(unmarked ? std::string_view(*unmarked) : text);
  const ColumnIndices columns = value_columns(layout, options);
  const Request any_values{{}, /*is_for_queries=*/true};
  Table<T> table;
  table.columns = columns.size();
  table.rows = BodyReader<T>(layout, any_values).read(columns, [&](std::size_t, T value) {
    table.values.push_back(value);
  });
  if (layout.has_header()) {
    for (const std::size_t column : columns) table.names.push_back(layout.columns[column].name);
  }
  return table;
}

template Model<float> read_text_points(std::string_view, const Request&);
template Model<double> read_text_points(std::string_view, const Request&);
template Model<float> read_scans(std::string_view, const Request&);
template Model<double> read_scans(std::string_view, const Request&);
template Table<float> read_text_table(std::string_view, const LoadOptions&);
template Table<double> read_text_table(std::string_view, const LoadOptions&);

}  // namespace mortree::io::detail
