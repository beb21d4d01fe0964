// A Spark application runs a driver Pod and executor Pods. Kubeflow's operator describes them in
// fields of its own, Apache's in Spark's settings, and both take a Pod template beside that.

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "extender/decision/workloads/template_builder.h"
#include "matcher/base/text.h"

namespace nodefit::workloads {
namespace {

using doc::Value;

// The Pod of one role, "driver" or "executor".
class SparkRole {
 public:
  SparkRole(const Value& application, const std::string& name)
      : application_(application),
        name_(name),
        role_(application[name]),
        template_(role_["template"].is_map() ? role_["template"]
                                             : application[name + "Spec"]["podTemplateSpec"]) {}

  void AddTo(TemplateBuilder& builder) const {
    const Value& base = template_["spec"];
    Value spec = AsMap(base)
                     .Set("containers", Joined(Containers(), role_["sidecars"]))
                     .Set("initContainers", Joined(base["initContainers"], role_["initContainers"]))
                     .Set("tolerations", Joined(base["tolerations"], role_["tolerations"]))
                     .Set("imagePullSecrets", Joined(base["imagePullSecrets"], PullSecrets()))
                     .Set("nodeSelector", NodeSelector());
    for (const char* key : {"affinity", "schedulerName", "priorityClassName"}) {
      if (!role_[key].is_null()) spec.Set(key, role_[key]);
    }
    if (const Value& scheduler = Setting("scheduler.name"); !scheduler.is_null())
      spec.Set("schedulerName", scheduler);
    const Value annotations =
        Overlaid(Overlaid(template_["metadata"]["annotations"], role_["annotations"]),
                 SettingsUnder(name_ + ".annotation."));
    builder.Add(name_, Value::Map().Set("annotations", annotations), spec);
  }

 private:
  // The role's own setting, or else the one for both roles.
  const Value& Setting(absl::string_view key) const {
    const Value& settings = application_["sparkConf"];
    const Value& own = settings[absl::StrCat("spark.kubernetes.", name_, ".", key)];
    return own.is_null() ? settings[absl::StrCat("spark.kubernetes.", key)] : own;
  }

  Value SettingsUnder(const std::string& prefix) const {
    Value found = Value::Map();
    for (const Value& setting : application_["sparkConf"].members()) {
      absl::string_view key = setting.key();
      if (absl::ConsumePrefix(&key, "spark.kubernetes." + prefix))
        found.Add(std::string(key), setting);
    }
    return found;
  }

  Value NodeSelector() const {
    Value selector = template_["spec"]["nodeSelector"];
    for (const Value& more : {application_["nodeSelector"], SettingsUnder("node.selector."),
                              role_["nodeSelector"], SettingsUnder(name_ + ".node.selector.")}) {
      selector = Overlaid(selector, more);
    }
    return selector;
  }

  Value PullSecrets() const {
    Value secrets = Value::List();
    for (const auto& names : {application_["imagePullSecrets"].Texts(),
                              SplitList(Setting("container.image.pullSecrets").text())}) {
      for (const std::string& name : names) secrets.Append(Value::Map().SetText("name", name));
    }
    return secrets;
  }

  // Spark runs in the template's container of a set name, or else in its first.
  Value Containers() const {
    const std::vector<Value>& given = template_["spec"]["containers"].items();
    size_t main = 0;
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i]["name"].text() == "spark-kubernetes-" + name_) main = i;
    }
    Value containers = Value::List().Append(
        AsSparkContainer(main < given.size() && given[main].is_map()
                             ? given[main]
                             : Value(Value::Kind::kMap, "", application_.place())));
    for (size_t i = 0; i < given.size(); ++i) {
      if (i != main) containers.Append(given[i]);
    }
    return containers;
  }

  Value AsSparkContainer(Value container) const {
    for (const Value* image :
         {&Setting("container.image"), &application_["image"], &role_["image"]}) {
      if (!image->text().empty()) container.Set("image", *image);
    }
    if (role_["env"].is_list()) container.Set("env", Joined(container["env"], role_["env"]));
    const Value& settings = application_["sparkConf"];
    const std::string gpu_setting = absl::StrCat("spark.", name_, ".resource.gpu.");
    Value limits = AsMap(container["resources"]["limits"]);
    if (const Value& gpu = role_["gpu"]; gpu.is_map()) {
      limits.Set(gpu["name"].text(), gpu["quantity"]);
    } else if (const Value& vendor = settings[gpu_setting + "vendor"]; !vendor.is_null()) {
      limits.Set(vendor.text() + "/gpu", settings[gpu_setting + "amount"]);
    }
    return container.Set("resources",
                         AsMap(container["resources"]).Set("limits", std::move(limits)));
  }

  const Value& application_;
  const std::string name_;
  const Value& role_;
  const Value& template_;
};

}  // namespace

bool ReadSparkApplication(TemplateBuilder& builder) {
  const Value& object = builder.object();
  const std::string& kind = object["kind"].text();
  if (kind != "SparkApplication" && kind != "ScheduledSparkApplication") return false;
  const Value& application =
      kind == "SparkApplication" ? object["spec"] : object["spec"]["template"];
  for (const char* role : {"driver", "executor"}) SparkRole(application, role).AddTo(builder);
  return true;
}

}  // namespace nodefit::workloads
