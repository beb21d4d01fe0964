#pragma once

#include <string>
#include <vector>

namespace nodefit::reports {

// Lines of aligned columns, the first row being the heading. Cells are made printable.
std::string FormatTable(const std::vector<std::vector<std::string>>& rows,
                        const std::string& indent = "");

}  // namespace nodefit::reports
