#include "extender/cli/doctor/compare.h"

#include <algorithm>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"

namespace nodefit::doctor {
namespace {

using doc::Value;

bool IsFalseOrZero(const Value& value) {
  if (value.kind() == Value::Kind::kBool) return !value.AsBool().value_or(false);
  double number = 1;
  return value.kind() == Value::Kind::kNumber && absl::SimpleAtod(value.text(), &number) &&
         number == 0;
}

bool SaysNothing(const Value& value) {
  if (value.is_map()) {
    return std::all_of(value.members().begin(), value.members().end(), SaysNothing);
  }
  return IsFalseOrZero(value) || (value.text().empty() && value.items().empty());
}

std::string MemberPath(const std::string& path, const std::string& key) {
  if (key.empty() || key.find_first_of(".[] ") != std::string::npos) {
    return absl::StrCat(path, "[", Quoted(key), "]");
  }
  return absl::StrCat(path, path.empty() ? "" : ".", key);
}

void CompareValues(const Value& sent, const Value& stored, const std::string& path,
                   Omissions& found);

// Admission may add items anywhere in a list, so an item's counterpart is the one that lacks
// least of it. Nothing if no item can be that.
std::optional<Omissions> CompareItem(const Value& item, size_t index,
                                     const std::vector<Value>& stored, const std::string& path) {
  std::optional<Omissions> best;
  for (size_t i = 0; i < stored.size() && (!best || !best->dropped.empty()); ++i) {
    const Value& candidate = stored[(index + i) % stored.size()];
    const std::string& name = item["name"].text();
    if (!name.empty() && !candidate["name"].is_null() && candidate["name"].text() != name) continue;
    Omissions omissions;
    CompareValues(item, candidate, path, omissions);
    if (!best || omissions.dropped.size() < best->dropped.size()) best = std::move(omissions);
  }
  return best;
}

void CompareLists(const std::vector<Value>& sent, const std::vector<Value>& stored,
                  const std::string& path, Omissions& found) {
  for (size_t i = 0; i < sent.size(); ++i) {
    const Value& item = sent[i];
    const std::string item_path = absl::StrCat(path, "[", i, "]");
    if (item.is_scalar()) {
      const auto same = [&item](const Value& other) { return other.text() == item.text(); };
      if (stored.size() < sent.size() && std::none_of(stored.begin(), stored.end(), same)) {
        found.dropped.push_back({item_path, &item});
      }
    } else if (const std::optional<Omissions> own = CompareItem(item, i, stored, item_path)) {
      found.dropped.insert(found.dropped.end(), own->dropped.begin(), own->dropped.end());
      found.zeros.insert(found.zeros.end(), own->zeros.begin(), own->zeros.end());
    } else {
      CompareValues(item, Value(), item_path, found);
    }
  }
}

void CompareValues(const Value& sent, const Value& stored, const std::string& path,
                   Omissions& found) {
  if (stored.is_null() && !SaysNothing(sent)) return found.dropped.push_back({path, &sent});
  if (stored.is_null() && IsFalseOrZero(sent)) return found.zeros.push_back({path, &sent});
  for (const Value& member : sent.members()) {
    CompareValues(member, stored[member.key()], MemberPath(path, member.key()), found);
  }
  CompareLists(sent.items(), stored.items(), path, found);
}

}  // namespace

Omissions FindOmissions(const Value& sent, const Value& stored) {
  Omissions found;
  CompareValues(sent, stored, "", found);
  return found;
}

Value WithNonZero(const Value& object, const std::set<const Value*>& zeros) {
  if (zeros.contains(&object)) {
    const bool flag = object.kind() == Value::Kind::kBool;
    return Value(object.kind(), flag ? "true" : "1", object.place());
  }
  Value copy(object.kind(), object.text(), object.place());
  for (const Value& item : object.items()) copy.Append(WithNonZero(item, zeros));
  for (const Value& member : object.members()) {
    copy.Add(member.key(), WithNonZero(member, zeros), member.key_place());
  }
  return copy;
}

}  // namespace nodefit::doctor
