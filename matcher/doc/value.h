#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit::doc {

// A position in a file, counted from 1. Zero means that it is not known.
struct Place {
  uint32_t line = 0;
  uint32_t column = 0;
};

// One node of a JSON or YAML document. Scalars keep their text as typed, and maps keep their
// order and any repeated key. Reading a missing member gives null, so paths can be chained.
// Thread-compatible.
class Value {
 public:
  enum class Kind : uint8_t { kNull, kBool, kNumber, kString, kList, kMap };

  Value() = default;
  explicit Value(Kind kind, std::string text = {}, Place place = {})
      : kind_(kind), place_(place), text_(std::move(text)) {}

  static Value String(absl::string_view text) { return Value(Kind::kString, std::string(text)); }
  static Value Bool(bool value) { return Value(Kind::kBool, value ? "true" : "false"); }
  static Value Integer(int64_t value) { return Value(Kind::kNumber, std::to_string(value)); }
  static Value List() { return Value(Kind::kList); }
  static Value Map() { return Value(Kind::kMap); }
  static Value Strings(const std::vector<std::string>& texts);

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::kNull; }
  bool is_list() const { return kind_ == Kind::kList; }
  bool is_map() const { return kind_ == Kind::kMap; }
  bool is_scalar() const { return !is_null() && !is_list() && !is_map(); }
  // "a list", "text" and so on, for messages.
  absl::string_view KindName() const;

  // A scalar's text; empty for everything else.
  const std::string& text() const { return text_; }
  // Booleans are those of YAML 1.1, as Kubernetes reads them: `yes` and `on` count.
  std::optional<bool> AsBool() const;
  // Takes decimal text too. Unquoted YAML may be octal (0644) or hexadecimal.
  std::optional<int64_t> AsInteger() const;

  Place place() const { return place_; }
  // The key that this value has in its map, and where that key stands.
  const std::string& key() const { return key_; }
  Place key_place() const { return key_place_; }

  // A list's items; empty for everything else.
  const std::vector<Value>& items() const { return is_list() ? children_ : Null().children_; }
  // A map's values, each with its key(); empty for everything else.
  const std::vector<Value>& members() const { return is_map() ? children_ : Null().children_; }
  // The texts of a list's items.
  std::vector<std::string> Texts() const;

  // The last member called `name`. Linear in the size of the map.
  const Value* Find(absl::string_view name) const;
  const Value& operator[](absl::string_view name) const;

  // REQUIRES: is_list().
  Value& Append(Value item);
  // Adds a member without looking for one of the same name. REQUIRES: is_map().
  Value& Add(std::string name, Value member, Place name_place = {});
  // Replaces or adds a member. REQUIRES: is_map().
  Value& Set(absl::string_view name, Value member);
  Value& SetText(absl::string_view name, absl::string_view text) { return Set(name, String(text)); }

 private:
  static const Value& Null();

  Kind kind_ = Kind::kNull;
  Place place_;
  Place key_place_;
  std::string key_;
  std::string text_;
  std::vector<Value> children_;
};

// What the unquoted YAML scalar `text` means to Kubernetes, if it is a boolean.
std::optional<bool> ParseYamlBool(absl::string_view text);

}  // namespace nodefit::doc
