#include "extender/cluster/object_collector.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json_cursor.h"
#include "matcher/doc/packed_value.h"
#include "matcher/doc/place_map.h"
#include "matcher/profile/profile_json.h"

namespace nodefit::cluster {
namespace {

// Other kinds are passed over, which must not happen silently to a mistyped one of ours.
absl::Status CheckOtherKind(absl::string_view kind) {
  if (kind.empty()) return absl::InvalidArgumentError("expected a Kubernetes object with a kind");
  const std::string lower = absl::AsciiStrToLower(kind);
  if (lower == "node" || lower == "nodefeature" || lower == "pod" ||
      !std::all_of(kind.begin(), kind.end(), absl::ascii_isalnum)) {
    return absl::InvalidArgumentError(absl::StrCat("unknown kind ", Quoted(kind), "; ",
                                                   Suggest(kind, {"Node", "NodeFeature", "Pod"})));
  }
  return absl::OkStatus();
}

// "Node" for a NodeList, empty for a List or a bare list, and nothing for what is no list.
std::optional<std::string> ItemKindOf(const doc::Value& document) {
  absl::string_view kind = document["kind"].text();
  if (!document.is_list() && !absl::ConsumeSuffix(&kind, "List")) return std::nullopt;
  return std::string(kind);
}

// The same without a tree, and nothing unless the file has the object as JSON.
std::optional<std::string> ItemKindOfJson(const doc::StreamedObject& object) {
  if (!object.yaml.empty()) return std::nullopt;
  return ItemKindOf(doc::JsonCursor(object.json).ReadSelected({"kind"}).value_or(doc::Value()));
}

}  // namespace

void ObjectCollector::BeginItems(const doc::Value& head) {
  TakeBackItems();
  list_ = OpenList{.nodes = files_.nodes.size(),
                   .features = files_.features.size(),
                   .pods = files_.pods.size(),
                   .requirements = files_.requirements.size(),
                   .claims = files_.claims.size(),
                   .profiles = files_.profiles.size(),
                   .item_kind = ItemKindOf(head),
                   .is_bare = head.is_list()};
}

void ObjectCollector::TakeBackItems() {
  if (!list_) return;
  files_.nodes.resize(list_->nodes);
  files_.features.resize(list_->features);
  files_.pods.Truncate(list_->pods);
  files_.requirements.resize(list_->requirements);
  files_.claims.resize(list_->claims);
  files_.profiles.resize(list_->profiles);
}

void ObjectCollector::OnItem(doc::StreamedObject item) {
  list_->last_item = item.start;
  if (status_.ok() && list_->status.ok()) list_->status = AddItem(item);
}

void ObjectCollector::OnDocument(doc::StreamedObject document) {
  has_document_ = true;
  if (status_.ok()) status_ = AddDocument(document);
  list_.reset();
}

absl::Status ObjectCollector::AddItem(doc::StreamedObject& item) {
  const std::string kind = list_->item_kind.value_or("");
  const bool others_wait = list_->waiting.size() != 0;
  if (!others_wait && AddJson(item.json, kind)) return absl::OkStatus();
  if (const auto inner = ItemKindOfJson(item); inner && !others_wait && !list_->is_bare) {
    return AddInnerList(item, *inner);
  }
  NODEFIT_ASSIGN_OR_RETURN(doc::Value object, TreeOf(item));
  if (others_wait || (!list_->item_kind && object["kind"].is_null())) {
    list_->waiting.Add(doc::PackValue(object, /*with_places=*/true));
    return absl::OkStatus();
  }
  return AddTree(std::move(object), kind);
}

absl::Status ObjectCollector::AddInnerList(const doc::StreamedObject& list,
                                           absl::string_view item_kind) {
  doc::JsonCursor cursor(list.json);
  doc::Place place = list.start;
  const char* placed = list.json.data();
  const auto add_item = [&]() -> absl::Status {
    NODEFIT_ASSIGN_OR_RETURN(const absl::string_view json, cursor.ReadUnchecked());
    place = doc::PlaceAfter(place, absl::string_view(placed, json.data() - placed));
    placed = json.data();
    if (AddJson(json, item_kind)) return absl::OkStatus();
    doc::StreamedObject item{.start = place, .json = json};
    if (const auto inner = ItemKindOfJson(item)) return AddInnerList(item, *inner);
    NODEFIT_ASSIGN_OR_RETURN(doc::Value object, TreeOf(item));
    return AddTree(std::move(object), item_kind);
  };
  return cursor.ReadObject([&](absl::string_view key) {
    return key == "items" && cursor.Peek() == '[' ? cursor.ReadArray(add_item) : cursor.Skip();
  });
}

absl::Status ObjectCollector::AddDocument(doc::StreamedObject& document) {
  if (AddJson(document.json, "")) return absl::OkStatus();
  NODEFIT_ASSIGN_OR_RETURN(doc::Value object, TreeOf(document));
  const std::optional<std::string> kind = ItemKindOf(object);
  if (!kind) {
    if (list_ && list_->last_item.line != 0 && object["kind"].is_null()) {
      return doc::ErrorAt(source_, list_->last_item,
                          "the list ends with this item and has no kind; is the file cut short?");
    }
    TakeBackItems();
    return AddTree(std::move(object), "");
  }
  if (list_) {
    NODEFIT_RETURN_IF_ERROR(list_->status);
    for (size_t i = 0; i < list_->waiting.size(); ++i) {
      NODEFIT_RETURN_IF_ERROR(AddTree(doc::UnpackValue(list_->waiting.Get(i)), *kind));
    }
  }
  for (const doc::Value& item : (object.is_list() ? object : object["items"]).items()) {
    NODEFIT_RETURN_IF_ERROR(AddTree(item, *kind));
  }
  return absl::OkStatus();
}

bool ObjectCollector::AddJson(absl::string_view json, absl::string_view default_kind) {
  if (json.empty() || json[0] != '{') return false;
  const absl::StatusOr<doc::Value> head =
      doc::JsonCursor(json).ReadSelected({"kind", "metadata.name", "metadata.namespace"});
  if (!head.ok()) return false;
  const doc::Value& own_kind = (*head)["kind"];
  const absl::string_view kind = own_kind.is_null() ? default_kind : own_kind.text();
  if (kind == "Node") {
    absl::StatusOr<NodeObject> node = reader_.ReadNode(json);
    if (!node.ok()) return false;
    files_.nodes.push_back(*std::move(node));
  } else if (kind == "NodeFeature") {
    absl::StatusOr<FeatureObject> features = reader_.ReadNodeFeature(json);
    if (!features.ok() || !features->problem.ok()) return false;
    files_.features.push_back(*std::move(features));
  } else if (kind == "Pod") {
    files_.pods.AddJson((*head)["metadata"], json);
  } else {
    return false;
  }
  return true;
}

absl::Status ObjectCollector::AddTree(doc::Value object, absl::string_view default_kind) {
  if (object.is_map() && object["kind"].is_null()) object.SetText("kind", default_kind);
  const std::string& kind = object["kind"].text();
  const std::string place = doc::Locate(source_, object.place());
  if (matcher::IsRequirement(object)) {
    files_.requirements.push_back(RequirementObject::FromFile(object, source_));
  } else if (kind == "Node") {
    absl::StatusOr<NodeObject> node = reader_.ReadNode(object);
    if (!node.ok()) return doc::WithContext(place, node.status());
    files_.nodes.push_back(*std::move(node));
  } else if (kind == "NodeFeature") {
    absl::StatusOr<FeatureObject> features = reader_.ReadNodeFeature(object);
    if (!features.ok()) return doc::WithContext(place, features.status());
    features->problem = doc::WithContext(place, features->problem);
    files_.features.push_back(*std::move(features));
  } else if (kind == "Pod") {
    files_.pods.Add(object);
  } else if (kind == profile::kProfileKind) {
    absl::StatusOr<profile::Profile> read = profile::ProfileFromObject(object);
    if (!read.ok()) return doc::WithContext(place, read.status());
    files_.profiles.push_back(*std::move(read));
  } else if (std::optional<ClaimObject> claim = ClaimObject::FromFile(object)) {
    files_.claims.push_back(*std::move(claim));
  } else {
    return doc::WithContext(place, CheckOtherKind(kind));
  }
  return absl::OkStatus();
}

absl::StatusOr<doc::Value> ObjectCollector::TreeOf(doc::StreamedObject& object) const {
  absl::StatusOr<doc::Value> tree = object.TakeTree();
  if (tree.ok()) return tree;
  return absl::InvalidArgumentError(absl::StrCat(source_, ":", tree.status().message()));
}

}  // namespace nodefit::cluster
