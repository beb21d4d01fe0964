#include "matcher/doc/packed_value.h"

#include <cstdint>
#include <utility>

namespace nodefit::doc {
namespace {

// Seven bits a byte, lowest first. The high bit says that more follow.
void PackNumber(size_t number, std::string& out) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

size_t UnpackNumber(absl::string_view& in) {
  size_t number = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<uint8_t>(in[0]);
    in.remove_prefix(1);
    number |= size_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return number;
  }
}

void PackText(const std::string& text, Place place, std::string& out) {
  for (const size_t number : {size_t{place.line}, size_t{place.column}, text.size()}) {
    PackNumber(number, out);
  }
  out += text;
}

std::pair<std::string, Place> UnpackText(absl::string_view& in) {
  Place place;
  place.line = UnpackNumber(in);
  place.column = UnpackNumber(in);
  const size_t length = UnpackNumber(in);
  std::string text(in.data(), length);
  in.remove_prefix(length);
  return {std::move(text), place};
}

void PackTree(const Value& value, bool with_places, std::string& out) {
  PackNumber(static_cast<size_t>(value.kind()), out);
  PackText(value.text(), with_places ? value.place() : Place(), out);
  const std::vector<Value>& children = value.is_map() ? value.members() : value.items();
  PackNumber(children.size(), out);
  for (const Value& child : children) {
    if (value.is_map()) PackText(child.key(), with_places ? child.key_place() : Place(), out);
    PackTree(child, with_places, out);
  }
}

Value UnpackTree(absl::string_view& in) {
  const auto kind = static_cast<Value::Kind>(UnpackNumber(in));
  auto [text, place] = UnpackText(in);
  Value value(kind, std::move(text), place);
  for (size_t left = UnpackNumber(in); left > 0; --left) {
    if (value.is_list()) {
      value.Append(UnpackTree(in));
    } else {
      auto [key, key_place] = UnpackText(in);
      value.Add(std::move(key), UnpackTree(in), key_place);
    }
  }
  return value;
}

}  // namespace

std::string PackValue(const Value& value, bool with_places) {
  std::string packed;
  PackTree(value, with_places, packed);
  return packed;
}

Value UnpackValue(absl::string_view packed) { return UnpackTree(packed); }

}  // namespace nodefit::doc
