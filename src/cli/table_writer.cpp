#include "table_writer.hpp"

#include "text.hpp"

namespace mortree::cli {
namespace {

/// NumPy's format 1.0. The length is fixed, so that the header can be written again once the number
/// of rows is known.
std::string npy_header(Offset rows, std::size_t columns) {
  constexpr char text_bytes = 118;  // With the ten before it, the data starts at a multiple of 64.
  constexpr const char* type = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ">f8" : "<f8";
  std::string text = join("{'descr': '", type, "', 'fortran_order': False, 'shape': (", rows, ", ",
                          columns, "), }");
  text.resize(text_bytes - 1, ' ');
  return join("\x93NUMPY", std::string{1, 0, text_bytes, 0}, text, "\n");
}

std::string csv_header(const std::vector<std::string>& columns) {
  std::string line;
  for (const std::string& column : columns) line += column + ',';
  line.back() = '\n';
  return line;
}

}  // namespace

TableWriter::TableWriter(const std::string& name, const std::vector<std::string>& inputs,
                         const std::vector<std::string>& columns)
    : format_(format_of(name)), file_(name, inputs) {
  set_columns(columns);
}

void TableWriter::set_columns(const std::vector<std::string>& columns) {
  columns_ = columns.size();
  const std::string header = format_ == Format::csv ? csv_header(columns) : npy_header(0, columns_);
  used_ = header.copy(buffer_.data(), buffer_.size());
}

TableWriter::Format TableWriter::format_of(const std::string& name) {
  const std::string extension = extension_of(name);
  if (extension == ".csv") return Format::csv;
  if (extension == ".npy") return Format::npy;
  fail(name, ": cannot write the extension ", quote(extension), "; expected .csv or .npy");
}

void TableWriter::require_room(Offset rows) const {
  // A table that is large enough to matter has long ids.
  constexpr std::size_t short_text_field = 4;
  const std::size_t row_bytes =
      columns_ * (format_ == Format::csv ? short_text_field : sizeof(double));
  const std::uintmax_t free = file_.free_bytes();
  if (rows <= 0 || static_cast<std::uintmax_t>(rows) <= free / row_bytes) return;
  throw Error(join(file_.name(), ": about ", rows, " rows cannot fit in the ", free / 1000000,
                   " MB that are free on its disk"));
}

void TableWriter::flush() {
  file_.write({buffer_.data(), used_});
  used_ = 0;
}

void TableWriter::commit() {
  flush();
  if (format_ == Format::npy) {
    file_.rewind();
    file_.write(npy_header(rows_, columns_));
  }
  file_.commit();
}

Output open_output(const Options& options, const std::vector<std::string>& columns) {
  if (!options.output) return std::nullopt;
  std::vector<std::string> inputs{options.file};
  if (options.queries) inputs.push_back(*options.queries);
  return Output(std::in_place, *options.output, inputs, columns);
}

}  // namespace mortree::cli
