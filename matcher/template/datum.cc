#include "matcher/template/datum.h"

#include <algorithm>
#include <array>

namespace nodefit::matcher::tmpl {

Datum Datum::List(const std::vector<Datum>& items) {
  Entries entries;
  entries.reserve(items.size());
  for (const Datum& item : items) entries.emplace_back("", item);
  Datum list(Kind::kList, 0, {});
  list.entries_ = std::make_shared<const Entries>(std::move(entries));
  return list;
}

Datum Datum::Map(const std::map<std::string, Datum>& members) {
  Datum map(Kind::kMap, 0, {});
  map.entries_ = std::make_shared<const Entries>(members.begin(), members.end());
  return map;
}

absl::string_view Datum::TypeName() const {
  static constexpr std::array<absl::string_view, 6> kNames = {"nil",    "bool", "int",
                                                              "string", "list", "map"};
  return kNames[static_cast<size_t>(kind_)];
}

const Datum::Entries& Datum::entries() const {
  static const auto* const none = new Entries();
  return entries_ != nullptr ? *entries_ : *none;
}

const Datum* Datum::Find(absl::string_view key) const {
  if (kind_ != Kind::kMap) return nullptr;
  const auto found = std::partition_point(entries_->begin(), entries_->end(),
                                          [key](const auto& entry) { return entry.first < key; });
  return found != entries_->end() && found->first == key ? &found->second : nullptr;
}

void Datum::AppendTo(std::string& out) const {
  switch (kind_) {
    case Kind::kNil:
      out += "<nil>";
      return;
    case Kind::kBool:
      out += IsTrue() ? "true" : "false";
      return;
    case Kind::kInt:
      out += std::to_string(number_);
      return;
    case Kind::kString:
      out += text_;
      return;
    default:
      break;
  }
  out += kind_ == Kind::kMap ? "map[" : "[";
  for (const auto& entry : entries()) {
    if (out.size() > kMaxTextBytes) return;
    if (&entry != entries().data()) out += ' ';
    if (kind_ == Kind::kMap) out.append(entry.first).append(":");
    entry.second.AppendTo(out);
  }
  out += ']';
}

}  // namespace nodefit::matcher::tmpl
