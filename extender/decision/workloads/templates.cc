#include "extender/decision/workloads/templates.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/decision/workloads/template_builder.h"
#include "matcher/base/text.h"

namespace nodefit::workloads {
namespace {

using doc::Value;

template <size_t kCount>
bool IsAmong(absl::string_view text, const std::array<absl::string_view, kCount>& texts) {
  return std::find(texts.begin(), texts.end(), text) != texts.end();
}

// These hold free-form data or schemas, in which "image" and "containers" mean nothing to a node.
constexpr auto kKindsWithoutPods =
    std::to_array<absl::string_view>({"ConfigMap", "Secret", "CustomResourceDefinition"});
// The same for parts of any object. The "image" of an rbd volume is a Ceph disk.
constexpr auto kKeysWithoutPods =
    std::to_array<absl::string_view>({"status", "metadata", "labels", "annotations", "selector",
                                      "matchLabels", "nodeSelector", "volumeAttributes", "rbd"});
// The images in these parts of a Pod's spec are judged with the Pod, or are never scheduled.
constexpr auto kKeysOfAPod = std::to_array<absl::string_view>(
    {"containers", "initContainers", "ephemeralContainers", "volumes"});

// The name of the image that a member such as `image`, `imageName` or `sidecarImage` gives, or
// the first that a list of `images` does.
const std::string& ImageIn(const Value& member) {
  static const std::string* const none = new std::string();
  if (absl::EndsWithIgnoreCase(member.key(), "images") && !member.items().empty())
    return member.items()[0].text();
  if (!absl::EndsWithIgnoreCase(member.key(), "image") && member.key() != "imageName") return *none;
  return member.kind() == Value::Kind::kString ? member.text() : member["repository"].text();
}

// Walks an object in search of Pod specs, and of images outside them.
class ShapeSearch {
 public:
  explicit ShapeSearch(TemplateBuilder& builder) : builder_(builder) {}

  // `holder` is the map that `value` is a member of. `owner` is the nearest map with a `kind`.
  void Visit(const Value& value, const Value& holder, const Value* owner) {
    for (size_t i = 0; i < value.items().size(); ++i)
      Descend(absl::StrCat("[", i, "]"), value.items()[i], Value(), owner);
    if (!value.is_map()) return;
    if (!value["kind"].text().empty()) owner = &value;
    if (IsAmong((*owner)["kind"].text(), kKindsWithoutPods)) return;

    const bool is_pod_spec = !value["containers"].items().empty();
    if (is_pod_spec && builder_.HasRoomAt(value.place())) AddPod(value, holder, *owner);
    for (const Value& member : value.members()) {
      if (IsAmong(member.key(), kKeysWithoutPods)) continue;
      if (is_pod_spec && IsAmong(member.key(), kKeysOfAPod)) continue;
      if (const std::string& image = ImageIn(member); !image.empty()) {
        builder_.Omit(member.place(),
                      absl::StrCat("the image ", Quoted(image), " is in no Pod template"));
      } else if (member.key() == "runtimeRef") {
        // Kubeflow's TrainJob has this.
        builder_.Omit(member.place(), "its Pods are described in another object");
      } else {
        Descend((path_.empty() ? "" : ".") + member.key(), member, value, owner);
      }
    }
  }

 private:
  void Descend(const std::string& step, const Value& value, const Value& holder,
               const Value* owner) {
    const size_t length = path_.size();
    path_ += step;
    Visit(value, holder, owner);
    path_.resize(length);
  }

  void AddPod(Value spec, const Value& holder, const Value& owner) {
    const bool has_metadata = spec.key() == "spec";
    std::string path = path_;
    if (has_metadata) path.resize(path.size() - std::min(path.size(), sizeof("spec")));
    // The metadata beside the spec of a kind other than Pod describes that object itself.
    const bool is_own = !has_metadata || (&holder == &owner && !owner["kind"].text().empty() &&
                                          owner["kind"].text() != "Pod");
    // A Volcano Job names the scheduler once for all of its templates.
    if (spec["schedulerName"].is_null() && owner["spec"]["schedulerName"].is_scalar())
      spec.Set("schedulerName", owner["spec"]["schedulerName"]);
    builder_.Add(std::move(path), is_own ? Value() : holder["metadata"], spec,
                 absl::EndsWith(owner["kind"].text(), "DaemonSet"));
  }

  TemplateBuilder& builder_;
  std::string path_;
};

// Null if no key of the map occurs twice.
const Value* RepeatedMember(const Value& map) {
  absl::flat_hash_set<absl::string_view> keys;
  for (const Value& member : map.members()) {
    if (!keys.insert(member.key()).second) return &member;
  }
  return nullptr;
}

}  // namespace

Templates FindTemplates(const Value& object, size_t limit) {
  TemplateBuilder builder(object, limit);
  if (const Value* repeated = RepeatedMember(object)) {
    builder.Omit(repeated->key_place(), absl::StrCat("repeated key ", Quoted(repeated->key()),
                                                     "; put --- between two objects"));
  } else if (!ReadArgoWorkflow(builder) && !ReadSparkApplication(builder)) {
    ShapeSearch(builder).Visit(object, Value(), &object);
  }
  return std::move(builder).Finish();
}

}  // namespace nodefit::workloads
