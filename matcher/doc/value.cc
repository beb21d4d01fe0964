#include "matcher/doc/value.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/strings/strip.h"

namespace nodefit::doc {

std::optional<bool> ParseYamlBool(absl::string_view text) {
  using Spellings = std::array<absl::string_view, 11>;
  static constexpr Spellings kTrue = {"true", "True", "TRUE", "y",  "Y", "yes",
                                      "Yes",  "YES",  "on",   "On", "ON"};
  static constexpr Spellings kFalse = {"false", "False", "FALSE", "n",   "N",  "no",
                                       "No",    "NO",    "off",   "Off", "OFF"};
  if (std::find(kTrue.begin(), kTrue.end(), text) != kTrue.end()) return true;
  if (std::find(kFalse.begin(), kFalse.end(), text) != kFalse.end()) return false;
  return std::nullopt;
}

const Value& Value::Null() {
  static const Value* const null = new Value();
  return *null;
}

Value Value::Strings(const std::vector<std::string>& texts) {
  Value list = List();
  for (const std::string& each : texts) list.Append(String(each));
  return list;
}

absl::string_view Value::KindName() const {
  static constexpr std::array<absl::string_view, 6> kNames = {"nothing", "a boolean", "a number",
                                                              "text",    "a list",    "a map"};
  return kNames[static_cast<size_t>(kind_)];
}

std::optional<bool> Value::AsBool() const {
  return kind_ == Kind::kBool ? ParseYamlBool(text_) : std::nullopt;
}

std::optional<int64_t> Value::AsInteger() const {
  absl::string_view digits = text_;
  const bool negative = absl::ConsumePrefix(&digits, "-");
  if (!negative) absl::ConsumePrefix(&digits, "+");
  int base = 10;
  if (kind_ == Kind::kNumber) {
    if (absl::ConsumePrefix(&digits, "0x")) {
      base = 16;
    } else if (absl::ConsumePrefix(&digits, "0o") || (digits.size() > 1 && digits[0] == '0')) {
      base = 8;
    }
  }
  if (digits.empty() || digits[0] == '-') return std::nullopt;
  int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  return negative ? -number : number;
}

std::vector<std::string> Value::Texts() const {
  std::vector<std::string> texts;
  for (const Value& item : items()) texts.push_back(item.text());
  return texts;
}

const Value* Value::Find(absl::string_view name) const {
  const std::vector<Value>& all = members();
  for (auto member = all.rbegin(); member != all.rend(); ++member) {
    if (member->key_ == name) return &*member;
  }
  return nullptr;
}

const Value& Value::operator[](absl::string_view name) const {
  const Value* member = Find(name);
  return member != nullptr ? *member : Null();
}

Value& Value::Append(Value item) {
  item.key_.clear();
  children_.push_back(std::move(item));
  return *this;
}

Value& Value::Add(std::string name, Value member, Place name_place) {
  member.key_ = std::move(name);
  member.key_place_ = name_place;
  children_.push_back(std::move(member));
  return *this;
}

Value& Value::Set(absl::string_view name, Value member) {
  std::erase_if(children_, [name](const Value& child) { return child.key_ == name; });
  return Add(std::string(name), std::move(member));
}

}  // namespace nodefit::doc
