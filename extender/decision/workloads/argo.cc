// Argo Workflows run one Pod for each template that has a container, a script or a container set.

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "extender/decision/workloads/template_builder.h"
#include "re2/re2.h"

namespace nodefit::workloads {
namespace {

using doc::Value;

// A template that sets none of these gets them from the steps or the DAG that calls it, and
// otherwise from the workflow.
constexpr std::array kKeysOfCaller = {"nodeSelector", "affinity", "tolerations"};

// Visits each step or DAG task of a template, with the member that it is in.
template <typename Visit>
void ForEachStep(const Value& own, const Visit& visit) {
  for (const Value& group : own["steps"].items()) {
    for (const Value& step : group.items()) visit(step, "steps");
  }
  for (const Value& task : own["dag"]["tasks"].items()) visit(task, "dag");
}

// Null unless the template, which has steps or a DAG, says where their Pods go.
const Value* IfItPlaces(const Value& caller) {
  const auto is_set = [&](const char* key) { return !caller[key].is_null(); };
  return std::any_of(kKeysOfCaller.begin(), kKeysOfCaller.end(), is_set) ? &caller : nullptr;
}

class WorkflowReader {
 public:
  WorkflowReader(TemplateBuilder& builder, const Value& workflow)
      : builder_(builder), workflow_(workflow) {
    // These bounds keep a hostile object from multiplying its size.
    constexpr size_t kMostParameters = 256;
    constexpr size_t kLongestValue = 512;
    for (const Value& parameter : workflow["arguments"]["parameters"].items()) {
      const Value& value = parameter["value"];
      if (!value.is_scalar() || value.text().size() > kLongestValue) continue;
      const std::string name = "workflow.parameters." + parameter["name"].text();
      parameters_.emplace_back("{{" + name + "}}", value.text());
      parameters_.emplace_back("{{ " + name + " }}", value.text());
      if (parameters_.size() >= 2 * kMostParameters) break;
    }
  }

  void ReadAll() {
    if (const Value& other = workflow_["workflowTemplateRef"]; other.is_map()) OmitReference(other);
    for (const Value& each : workflow_["templates"].items()) NoteCalls(each);
    for (const Value& each : workflow_["templates"].items()) {
      const std::string& name = each["name"].text();
      const auto called = callers_.find(name);
      Read(each, absl::StrCat("templates[", name, "]"),
           called == callers_.end() ? Callers{nullptr} : called->second);
    }
  }

 private:
  // What IfItPlaces() gives for each template that calls one.
  using Callers = std::vector<const Value*>;

  void OmitReference(const Value& reference) {
    builder_.Omit(reference.place(), "its Pods are described in another object");
  }

  void NoteCalls(const Value& caller) {
    const Value* places = IfItPlaces(caller);
    ForEachStep(caller, [&](const Value& step, const char* /*member*/) {
      if (step["inline"].is_map()) NoteCalls(step["inline"]);
      if (step["template"].text().empty()) return;
      Callers& callers = callers_[step["template"].text()];
      if (std::count(callers.begin(), callers.end(), places) == 0 && callers.size() <= kMostCallers)
        callers.push_back(places);
    });
  }

  void Read(const Value& own, const std::string& path, const Callers& callers) {
    ForEachStep(own, [&](const Value& step, const char* member) {
      if (step["templateRef"].is_map()) OmitReference(step["templateRef"]);
      if (!step["inline"].is_map()) return;
      Read(step["inline"], absl::StrCat(path, ".", member, "[", step["name"].text(), "]"),
           {IfItPlaces(own)});
    });
    if (const Value& manifest = own["resource"]["manifest"];
        absl::StrContains(manifest.text(), "image")) {
      builder_.Omit(manifest.place(), "this step creates an object that has an image");
    }
    const Value& defaults = workflow_["templateDefaults"];
    Value containers = AsList(own["containerSet"]["containers"]);
    for (const char* key : {"container", "script"}) {
      if (own[key].is_map()) containers.Append(WithDefaults(defaults[key], own[key]));
    }
    if (containers.items().empty()) return;
    if (callers.size() > kMostCallers) {
      return builder_.Omit(own.place(), "too many of its callers say where its Pod goes");
    }
    for (const Value* caller : callers) {
      if (!builder_.HasRoomAt(own.place())) return;
      const bool names_caller = caller != nullptr && callers.size() > 1;
      AddPod(Overlaid(PlacementOf(caller), Overlaid(defaults, own)), containers,
             names_caller ? absl::StrCat(path, " called by ", (*caller)["name"].text()) : path);
    }
  }

  static Value PlacementOf(const Value* caller) {
    Value placement = Value::Map();
    for (const char* key : kKeysOfCaller) {
      if (caller != nullptr && !(*caller)[key].is_null()) placement.Set(key, (*caller)[key]);
    }
    return placement;
  }

  static Value WithDefaults(const Value& defaults, const Value& container) {
    return defaults.is_map() ? Overlaid(defaults, container) : container;
  }

  // Fills in the parameters that the workflow gives a value. Others are known only when it runs.
  Value WithImagesFilledIn(const Value& containers) const {
    Value filled = Value::List();
    for (Value container : containers.items()) {
      const Value image = container["image"];
      constexpr size_t kLongestImage = 1024;
      if (absl::StrContains(image.text(), "{{") && image.text().size() <= kLongestImage) {
        container.Set("image",
                      Value(Value::Kind::kString, absl::StrReplaceAll(image.text(), parameters_),
                            image.place()));
      }
      filled.Append(std::move(container));
    }
    return filled;
  }

  void AddPod(const Value& own, const Value& containers, const std::string& path) {
    static const LazyRE2 kMovesThePod = {"image|nodeSelector|affinity|tolerations|gpu"};
    for (const Value* patch : {&workflow_["podSpecPatch"], &own["podSpecPatch"]}) {
      if (!RE2::PartialMatch(patch->text(), *kMovesThePod)) continue;
      return builder_.Omit(patch->place(), "podSpecPatch may change where the Pod can run");
    }
    Value spec = Value::Map()
                     .Set("containers", WithImagesFilledIn(Joined(containers, own["sidecars"])))
                     .Set("initContainers", WithImagesFilledIn(own["initContainers"]))
                     .Set("volumes", Joined(workflow_["volumes"], own["volumes"]))
                     .Set("imagePullSecrets", workflow_["imagePullSecrets"])
                     .Set("priorityClassName", workflow_["podPriorityClassName"]);
    for (const char* key :
         {"nodeSelector", "affinity", "tolerations", "schedulerName", "priorityClassName"}) {
      const Value& chosen = own[key].is_null() ? workflow_[key] : own[key];
      if (!chosen.is_null()) spec.Set(key, chosen);
    }
    const Value annotations =
        Overlaid(workflow_["podMetadata"]["annotations"], own["metadata"]["annotations"]);
    builder_.Add(path, Value::Map().Set("annotations", annotations), spec);
  }

  static constexpr size_t kMostCallers = 64;

  TemplateBuilder& builder_;
  const Value& workflow_;
  std::vector<std::pair<std::string, std::string>> parameters_;  // As written, and the value.
  absl::flat_hash_map<std::string, Callers> callers_;  // By the name of the template called.
};

}  // namespace

bool ReadArgoWorkflow(TemplateBuilder& builder) {
  const Value& object = builder.object();
  const std::string& kind = object["kind"].text();
  if (!absl::StartsWith(object["apiVersion"].text(), "argoproj.io/") ||
      !absl::StrContains(kind, "Workflow")) {
    return false;
  }
  const Value& workflow = kind == "CronWorkflow" ? object["spec"]["workflowSpec"] : object["spec"];
  WorkflowReader(builder, workflow).ReadAll();
  return true;
}

}  // namespace nodefit::workloads
