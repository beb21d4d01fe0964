#pragma once

#include <string>
#include <utility>
#include <vector>

#include "matcher/doc/value.h"

namespace nodefit::reports {

// Lines of aligned columns, the first row being the heading. Cells are made printable. A very
// long one is shown whole, but does not widen its column.
std::string FormatTable(const std::vector<std::vector<std::string>>& rows,
                        const std::string& indent = "");

// A blank line and a table of the objects in `list`, or nothing if there are none. `columns` pairs
// each heading with the key of its cells.
std::string TableOf(const doc::Value& list,
                    const std::vector<std::pair<std::string, std::string>>& columns);

// For a cell that may be empty.
inline std::string OrDash(const std::string& cell) { return cell.empty() ? "-" : cell; }

}  // namespace nodefit::reports
