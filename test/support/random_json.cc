#include "test/support/random_json.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"

namespace nodefit::test {

std::string RandomJson::Space() {
  constexpr std::array<const char*, 4> kSpaces = {" ", "\n  ", "\t", "\r\n"};
  return compact_ || Below(3) != 0 ? "" : kSpaces[Below(kSpaces.size())];
}

std::string RandomJson::Text() {
  constexpr std::array<const char*, 12> kAwkward = {"\"", "\\", "{",        "}",  "[", "]",
                                                    ",",  ":",  "\xC3\xA9", "\n", "/", "\",\""};
  const bool awkward = Below(3) == 0;
  std::string text;
  for (size_t length = Below(70); length > 0; --length) {
    text += awkward && Below(5) == 0 ? kAwkward[Below(kAwkward.size())]
                                     : std::string(1, static_cast<char>('a' + Below(26)));
  }
  return text;
}

std::string RandomJson::String(const std::string& text) {
  const bool needless_escapes = !compact_ && Below(4) == 0;
  std::string json = "\"";
  for (const char byte : text) {
    const bool ascii = static_cast<unsigned char>(byte) < 0x80;
    if (ascii && (byte < ' ' || (needless_escapes && Below(8) == 0))) {
      absl::StrAppendFormat(&json, "\\u%04x", static_cast<int>(byte));
      continue;
    }
    if (byte == '"' || byte == '\\') json += '\\';
    json += byte;
  }
  return json + "\"";
}

std::string RandomJson::Join(char open, const std::vector<std::string>& parts, char close) {
  std::string json(1, open);
  for (const std::string& part : parts) {
    if (&part != parts.data()) json += ',';
    json.append(Space()).append(part).append(Space());
  }
  return json.append(Space()) + close;
}

std::string RandomJson::Array(const std::vector<std::string>& items) {
  return Join('[', items, ']');
}

std::string RandomJson::Object(Members members) {
  std::shuffle(members.begin(), members.end(), random_);
  std::vector<std::string> parts;
  parts.reserve(members.size());
  for (const auto& [key, value] : members) {
    parts.push_back(String(key).append(Space()).append(":").append(Space()).append(value));
  }
  return Join('{', parts, '}');
}

std::string RandomJson::Any(int depth) {
  constexpr std::array<const char*, 4> kLiterals = {"null", "true", "-1.5e3", "0"};
  const size_t kind = Below(depth == 0 ? 2 : 4);
  if (kind == 0) return kLiterals[Below(kLiterals.size())];
  if (kind == 1) return String(Text());
  std::vector<std::string> items(Below(5));
  for (std::string& item : items) item = Any(depth - 1);
  if (kind == 2) return Array(items);
  Members members;
  for (std::string& item : items) members.emplace_back(Text(), std::move(item));
  return Object(std::move(members));
}

}  // namespace nodefit::test
