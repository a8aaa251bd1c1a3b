#include "readers.hpp"
#include "table_columns.hpp"

namespace mortree::io::detail {
namespace {

/// Whether a number with one comma, such as 12,345, could be a whole number in thousands.
bool may_group_thousands(std::string_view cell) {
  if (!is_digit(cell[0])) cell.remove_prefix(1);
  const std::size_t comma = cell.find(',');
  return comma >= 1 && comma <= 3 && cell[0] != '0' && cell.size() == comma + 4;
}

/// Makes sure that the commas in a file's numbers can only be decimal marks.
class DecimalMarks {
 public:
  void note_plain(std::string_view cell, std::size_t line) {
    if (point_.line == 0 && contains(cell, '.')) point_ = {cell, line};
  }

  void note_comma(std::string_view cell, std::size_t line) {
    if (comma_.line == 0) comma_ = {cell, line};
    is_comma_decimal_ = is_comma_decimal_ || !may_group_thousands(cell);
  }

  void check(char delimiter) const {
    if (comma_.line == 0) return;
    if (point_.line != 0) {
      fail_at_line(comma_.line, quote(comma_.cell), " has a comma, but ", quote(point_.cell),
                   " on line ", point_.line,
                   " has a point; use one decimal mark and no thousands separator");
    }
    // Spreadsheets separate cells with semicolons exactly where the decimal mark is a comma.
    if (!is_comma_decimal_ && delimiter != ';') {
      fail_at_line(comma_.line, "the comma in ", quote(comma_.cell),
                   " may mark decimals or thousands; use a decimal point and no separator");
    }
  }

 private:
  struct Example {
    std::string_view cell;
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
  BodyReader(const Layout& layout, bool must_be_finite)
      : layout_(layout), must_be_finite_(must_be_finite) {
    for (std::size_t i = 0; i < layout.columns.size(); ++i) {
      if (layout.columns[i].is_numeric) numeric_width_ = i + 1;
    }
  }

  /// Calls `use(position in columns, value)` along each row, and returns the number of rows.
  template <class Use>
  std::size_t read(const ColumnIndices& columns, Use use) {
    RowReader reader(layout_.body, layout_.delimiter);
    std::size_t rows = 0;
    for (; reader.next(row_); ++rows) {
      if (rows == layout_.declared_rows) {
        fail_at_line(row_.line, "more rows than the ", rows, " that the first line declares",
                     layout_.is_molecule ? "; save one frame to a file" : "");
      }
      for (std::size_t i = 0; i < columns.size(); ++i) use(i, read_cell(columns[i]));
      check_width();
      check_label(columns.front());
    }
    if (rows < layout_.declared_rows.value_or(0)) {
      fail_at_line(reader.lines().number(), "the file is cut off after ", rows, " of the ",
                   *layout_.declared_rows, " rows that the first line declares");
    }
    marks_.check(layout_.delimiter);
    return rows;
  }

 private:
  T read_cell(std::size_t column) {
    const std::string_view cell = row_.cell(column);
    T value = 0;
    NumberStatus status = parse_real(cell, value);
    if (status == NumberStatus::malformed) {
      status = parse_decimal_comma(cell, value);
      if (status == NumberStatus::ok) marks_.note_comma(cell, row_.line);
    } else {
      marks_.note_plain(cell, row_.line);
    }
    if (is_accepted(status, must_be_finite_)) {
      return value;
    }
    const bool is_text = status == NumberStatus::malformed && !cell.empty();
    fail("line ", row_.line, ", column ", column + 1, ": ", describe<T>(status, cell),
         is_text ? "; write numbers as -1234.5, and start other lines with #" : "");
  }

  /// A cell too many or too few would shift the columns. Only text at the end may vary: it can be
  /// left out or, between spaces, run to several words.
  void check_width() const {
    const std::size_t width = layout_.columns.size();
    const bool is_too_long =
        row_.cells.size() > width &&
        (layout_.delimiter != blanks || is_meant_as_number(row_.cell(numeric_width_)));
    if (row_.width >= numeric_width_ && !is_too_long) return;
    fail_at_line(row_.line, "the row has ", row_.width, " cells, but ",
                 layout_.has_header() ? "the header has " : "the others have ", width);
  }

  /// A spreadsheet's row of sums has numbers in all the right places.
  void check_label(std::size_t first_read_column) const {
    if (first_read_column > 0 && equals_any_case(row_.cell(0), "total")) {
      fail_at_line(row_.line, quote(row_.cell(0)),
                   " looks like a row of sums; remove or rename it");
    }
  }

  const Layout& layout_;
  bool must_be_finite_;
  std::size_t numeric_width_ = 0;  ///< Up to the last column of numbers.
  Row row_;
  DecimalMarks marks_;
};

}  // namespace

template <class T>
Model<T> read_text_points(std::string_view text, bool must_be_finite) {
  const Layout layout = find_layout(text);
  const ColumnIndices columns = coordinate_columns(layout);
  Model<T> model;
  model.dimensions = static_cast<int>(columns.size());
  BodyReader<T>(layout, must_be_finite).read(columns, [&](std::size_t axis, T value) {
    if (axis == 0) model.vertices.emplace_back();
    model.vertices.back()[static_cast<int>(axis)] = value;
  });
  return model;
}

template <class T>
Table<T> read_text_table(std::string_view bytes) {
  const Layout layout = find_layout(as_text(bytes));
  const ColumnIndices columns = value_columns(layout);
  Table<T> table;
  table.columns = columns.size();
  table.rows =
      BodyReader<T>(layout, /*must_be_finite=*/false).read(columns, [&](std::size_t, T value) {
        table.values.push_back(value);
      });
  if (layout.has_header()) {
    for (const std::size_t column : columns) table.names.push_back(layout.columns[column].name);
  }
  return table;
}

template Model<float> read_text_points(std::string_view, bool);
template Model<double> read_text_points(std::string_view, bool);
template Table<float> read_text_table(std::string_view);
template Table<double> read_text_table(std::string_view);

}  // namespace mortree::io::detail
