#include "extender/cli/reports/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "matcher/base/text.h"

namespace nodefit::reports {
namespace {

constexpr size_t kWidestColumn = 160;

std::string CellText(const std::string& cell) { return Printable(cell, 4 * cell.size()); }

size_t CharacterCount(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string FormatTable(const std::vector<std::vector<std::string>>& rows,
                        const std::string& indent) {
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      const size_t width = CharacterCount(CellText(row[i]));
      if (width <= kWidestColumn) widths[i] = std::max(widths[i], width);
    }
  }
  std::string table;
  for (const std::vector<std::string>& row : rows) {
    std::string line = indent;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string text = CellText(row[i]);
      line.append(text).append(widths[i] - std::min(widths[i], CharacterCount(text)) + 2, ' ');
    }
    absl::StripTrailingAsciiWhitespace(&line);
    table.append(line).append("\n");
  }
  return table;
}

std::string TableOf(const doc::Value& list,
                    const std::vector<std::pair<std::string, std::string>>& columns) {
  if (list.items().empty()) return "";
  std::vector<std::vector<std::string>> rows(1 + list.items().size());
  for (const auto& [heading, key] : columns) {
    rows[0].push_back(heading);
    for (size_t i = 0; i < list.items().size(); ++i) {
      const doc::Value& cell = list.items()[i][key];
      rows[i + 1].push_back(cell.is_list() ? absl::StrJoin(cell.Texts(), ",") : cell.text());
    }
  }
  return "\n" + FormatTable(rows);
}

}  // namespace nodefit::reports
