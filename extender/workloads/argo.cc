// Argo Workflows run one Pod for each template that has a container, a script or a container set.

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "extender/workloads/template_builder.h"
#include "re2/re2.h"

namespace nodefit::workloads {
namespace {

using doc::Value;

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

  void Read(const Value& own, const std::string& path) {
    for (const Value& group : own["steps"].items()) ReadInline(group, path + ".steps");
    ReadInline(own["dag"]["tasks"], path + ".dag");
    if (const Value& manifest = own["resource"]["manifest"];
        absl::StrContains(manifest.text(), "image")) {
      builder_.Omit(manifest.place(), "this step creates an object that has an image");
    }
    const Value& defaults = workflow_["templateDefaults"];
    Value containers = AsList(own["containerSet"]["containers"]);
    for (const char* key : {"container", "script"}) {
      if (own[key].is_map()) containers.Append(WithDefaults(defaults[key], own[key]));
    }
    if (!containers.items().empty() && builder_.HasRoomAt(own.place()))
      AddPod(Overlaid(defaults, own), containers, path);
  }

 private:
  static Value WithDefaults(const Value& defaults, const Value& container) {
    return defaults.is_map() ? Overlaid(defaults, container) : container;
  }

  void ReadInline(const Value& steps, const std::string& path) {
    for (const Value& step : steps.items()) {
      if (step["inline"].is_map())
        Read(step["inline"], absl::StrCat(path, "[", step["name"].text(), "]"));
    }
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

  TemplateBuilder& builder_;
  const Value& workflow_;
  std::vector<std::pair<std::string, std::string>> parameters_;  // As written, and the value.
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
  WorkflowReader reader(builder, workflow);
  for (const Value& each : workflow["templates"].items())
    reader.Read(each, absl::StrCat("templates[", each["name"].text(), "]"));
  return true;
}

}  // namespace nodefit::workloads
