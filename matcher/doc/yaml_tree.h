#pragma once

// For yaml.cc only.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "matcher/doc/json.h"
#include "matcher/doc/yaml.h"
#include "yaml-cpp/eventhandler.h"
#include "yaml-cpp/exceptions.h"
#include "yaml-cpp/mark.h"

namespace nodefit::doc {

inline Place PlaceOfMark(const YAML::Mark& mark) {
  return {static_cast<uint32_t>(mark.line + 1), static_cast<uint32_t>(mark.column + 1)};
}

// Builds Values from yaml-cpp's events. Its own tree shares aliased nodes and may hold cycles,
// which would leave every reader to bound its walk. Throws YAML::Exception to stop the parser.
class YamlTreeBuilder : public YAML::EventHandler {
 public:
  // Without a handler, the documents are kept for TakeDocuments(). See YamlSource for the rest.
  explicit YamlTreeBuilder(const PlaceMap& places, ObjectHandler* handler = nullptr,
                           bool has_stand_in = false)
      : places_(places), handler_(handler), before_stand_in_(has_stand_in) {}

  std::vector<Value> TakeDocuments() { return std::move(documents_); }
  bool has_seen_anchor() const { return has_seen_anchor_; }
  // Where the latest value started.
  const YAML::Mark& latest() const { return latest_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // On a stray ',' the parser consumes nothing and reports empty documents without end.
    if (mark.pos == document_start_) throw YAML::Exception(mark, "unexpected character");
    document_start_ = mark.pos;
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Attach(Value(Value::Kind::kNull, {}, PlaceOf(mark)), anchor, mark);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const Value::Kind kind = tag == "?" ? KindOfUnquoted(text) : Value::Kind::kString;
    Attach(Value(kind, text, PlaceOf(mark)), anchor, mark);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw YAML::Exception(mark, "this alias refers to itself");
    ChargeCopy(found->second, open_.size(), mark);
    Attach(found->second, YAML::NullAnchor, mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    Open(Value::Kind::kList, anchor, mark);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    Open(Value::Kind::kMap, anchor, mark);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  struct OpenValue {
    Value value;
    YAML::anchor_t anchor;
    YAML::Mark mark;
    std::optional<Value> key;
    std::vector<Value> merged;  // The maps under `<<`, strongest first.
  };

  Place PlaceOf(const YAML::Mark& mark) {
    latest_ = mark;
    return places_.Apply(PlaceOfMark(mark));
  }

  // Whether the innermost open value is a list of items for the handler. One with an anchor is
  // kept whole, for its aliases.
  bool InItems() const {
    if (handler_ == nullptr || open_.back().anchor != YAML::NullAnchor) return false;
    return open_.size() == 1 ||
           (open_.size() == 2 && open_[0].key && open_[0].key->text() == "items");
  }

  void BeginItems() {
    if (handler_ != nullptr && !before_stand_in_) handler_->BeginItems(open_[0].value);
  }

  static void CheckDepth(size_t depth, const YAML::Mark& mark) {
    if (depth < kMaxDepth) return;
    throw YAML::Exception(mark,
                          absl::StrCat("nested deeper than the limit of ", kMaxDepth, " levels"));
  }

  void ChargeCopy(const Value& value, size_t depth, const YAML::Mark& mark) {
    CheckDepth(depth, mark);
    alias_bytes_ += sizeof(Value) + value.text().size() + value.key().size();
    if (alias_bytes_ > kMaxAliasBytes) {
      throw YAML::Exception(
          mark, absl::StrCat("aliases expand past the limit of ", kMaxAliasBytes >> 20, " MiB"));
    }
    for (const Value& child : value.is_map() ? value.members() : value.items()) {
      ChargeCopy(child, depth + 1, mark);
    }
  }

  void Open(Value::Kind kind, YAML::anchor_t anchor, const YAML::Mark& mark) {
    CheckDepth(open_.size(), mark);
    open_.push_back({Value(kind, {}, PlaceOf(mark)), anchor, mark});
    if (open_.size() == 1 && kind == Value::Kind::kList) BeginItems();
  }

  void Close() {
    OpenValue done = std::move(open_.back());
    open_.pop_back();
    if (!done.merged.empty()) ApplyMerges(done);
    Attach(std::move(done.value), done.anchor, done.mark);
  }

  static void ApplyMerges(OpenValue& map) {
    std::set<std::string> keys;
    for (const Value& member : map.value.members()) keys.insert(member.key());
    for (const Value& source : map.merged) {
      if (!source.is_map()) throw YAML::Exception(map.mark, "'<<' takes a map or a list of maps");
      for (const Value& member : source.members()) {
        if (keys.insert(member.key()).second) {
          map.value.Add(member.key(), member, member.key_place());
        }
      }
    }
  }

  void Attach(Value value, YAML::anchor_t anchor, const YAML::Mark& mark) {
    if (anchor != YAML::NullAnchor) {
      ChargeCopy(value, open_.size(), mark);
      anchors_[anchor] = value;
      has_seen_anchor_ = true;
    }
    if (open_.empty()) {
      if (value.is_null()) return;
      handler_ != nullptr ? handler_->OnDocument(StreamedObject::Of(std::move(value)))
                          : documents_.push_back(std::move(value));
      return;
    }
    OpenValue& parent = open_.back();
    if (parent.value.is_list()) {
      if (!InItems()) {
        parent.value.Append(std::move(value));
      } else if (!std::exchange(before_stand_in_, false)) {
        handler_->OnItem(StreamedObject::Of(std::move(value)));
      }
      return;
    }
    if (!parent.key) {
      if (!value.is_scalar()) {
        throw YAML::Exception(mark, absl::StrCat("a key must be text, not ", value.KindName()));
      }
      parent.key = std::move(value);
      if (open_.size() == 1 && parent.key->text() == "items") BeginItems();
      return;
    }
    if (parent.key->text() != "<<") {
      parent.value.Add(parent.key->text(), std::move(value), parent.key->place());
    } else if (value.is_list()) {
      parent.merged.insert(parent.merged.end(), value.items().begin(), value.items().end());
    } else {
      parent.merged.push_back(std::move(value));
    }
    parent.key.reset();
  }

  const PlaceMap& places_;
  ObjectHandler* handler_;
  bool before_stand_in_;
  bool has_seen_anchor_ = false;
  YAML::Mark latest_;
  std::vector<Value> documents_;
  std::vector<OpenValue> open_;
  std::map<YAML::anchor_t, Value> anchors_;
  size_t alias_bytes_ = 0;
  int document_start_ = -1;
};

}  // namespace nodefit::doc
