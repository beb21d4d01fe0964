#pragma once

#include <string>
#include <vector>

namespace nodefit::reports {

// Lines of aligned columns, the first row being the heading. Cells are made printable. A very
// long one is shown whole, but does not widen its column.
std::string FormatTable(const std::vector<std::vector<std::string>>& rows,
                        const std::string& indent = "");

// For a cell that may be empty.
inline std::string OrDash(const std::string& cell) { return cell.empty() ? "-" : cell; }

}  // namespace nodefit::reports
