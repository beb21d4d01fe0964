#pragma once

#include <cstddef>
#include <numeric>
#include <string>

#include "absl/strings/str_format.h"

namespace nodefit::test {

// One member of a tar archive. `type` is the header's: '0' file, '1' hard link, '2' symbolic link,
// '5' folder.
inline std::string TarMember(const std::string& name, char type, const std::string& link = "",
                             std::string body = "") {
  std::string header(512, '\0');
  const auto put = [&](size_t at, const std::string& text) {
    header.replace(at, text.size(), text);
  };
  put(0, name);
  put(100, "0000755");
  put(124, absl::StrFormat("%011o", body.size()));
  put(148, std::string(8, ' ') + type + link);
  put(257, std::string("ustar\0"
                       "00",
                       8));
  put(148, absl::StrFormat("%06o%c", std::accumulate(header.begin(), header.end(), 0), '\0'));
  body.resize((body.size() + 511) / 512 * 512);
  return header + body;
}

}  // namespace nodefit::test
