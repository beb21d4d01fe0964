#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit::matcher::tmpl {

// The longest text that a template may print or hold in a variable.
inline constexpr size_t kMaxTextBytes = size_t{256} << 10;

// A value inside a template. Copies of a list or map share its entries.
// Thread-compatible.
class Datum {
 public:
  enum class Kind : uint8_t { kNil, kBool, kInt, kString, kList, kMap };
  // In a list the keys are empty; in a map they ascend.
  using Entries = std::vector<std::pair<std::string, Datum>>;

  Datum() = default;
  static Datum Bool(bool value) { return {Kind::kBool, value ? 1 : 0, {}}; }
  static Datum Int(int64_t value) { return {Kind::kInt, value, {}}; }
  static Datum String(absl::string_view text) { return {Kind::kString, 0, std::string(text)}; }
  static Datum List(const std::vector<Datum>& items);
  static Datum Map(const std::map<std::string, Datum>& members);

  Kind kind() const { return kind_; }
  // As Go calls it.
  absl::string_view TypeName() const;
  // Of an integer; 0 or 1 for a boolean.
  int64_t number() const { return number_; }
  const std::string& text() const { return text_; }
  // Empty for all but lists and maps.
  const Entries& entries() const;
  // Null unless this is a map that has `key`.
  const Datum* Find(absl::string_view key) const;

  // Not nil, false, zero or empty.
  bool IsTrue() const { return number_ != 0 || !text_.empty() || !entries().empty(); }
  // As Go's %v prints it. Stops early once `out` is longer than kMaxTextBytes.
  void AppendTo(std::string& out) const;

 private:
  Datum(Kind kind, int64_t number, std::string text)
      : kind_(kind), number_(number), text_(std::move(text)) {}

  Kind kind_ = Kind::kNil;
  int64_t number_ = 0;
  std::string text_;
  std::shared_ptr<const Entries> entries_;
};

}  // namespace nodefit::matcher::tmpl
