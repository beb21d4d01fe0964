#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/base/files.h"
#include "extender/base/log.h"
#include "extender/cmd/explain_report.h"
#include "extender/cmd/source_flags.h"
#include "extender/cmd/spec_checks.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"
#include "matcher/doc/status_macros.h"
#include "matcher/doc/text.h"
#include "matcher/spec/parse.h"

namespace nodefit::cmd {
namespace {

using doc::Value;

// Pod::From() passes over what the API server would have refused. A person's file is checked.
absl::Status CheckPodShape(const Value& pod, const std::string& path) {
  for (const char* key : {"containers", "initContainers"}) {
    const Value& list = pod["spec"][key];
    if (!list.is_list() && !list.is_null()) {
      return doc::ErrorAt(path, list.place(), absl::StrCat(key, " must be a list"));
    }
    for (const Value& container : list.items()) {
      if (!container["image"].text().empty()) continue;
      return doc::ErrorAt(path, container.place(), "this container names no image");
    }
  }
  const Value& annotations = pod["metadata"]["annotations"];
  if (!annotations.is_map() && !annotations.is_null()) {
    return doc::ErrorAt(path, annotations.place(), "annotations must be a map");
  }
  for (const Value& annotation : annotations.members()) {
    if (!annotation.is_list() && !annotation.is_map()) continue;
    return doc::ErrorAt(path, annotation.place(), "an annotation must be text, such as \"a,b\"");
  }
  return absl::OkStatus();
}

void WarnOfStrayAnnotations(const Value& workload, const Value& pod, const std::string& path) {
  for (const Value& annotation : workload["metadata"]["annotations"].members()) {
    if (!absl::StartsWith(annotation.key(), policy::kAnnotationPrefix) ||
        !pod["metadata"]["annotations"][annotation.key()].is_null()) {
      continue;
    }
    Log(LogLevel::kWarning, "an annotation counts only in the Pod template's metadata",
        {{"annotation", annotation.key()}, {"at", doc::Locate(path, annotation.key_place())}});
  }
}

std::vector<const matcher::Spec*> SpecsOf(const policy::Decision& decision) {
  std::vector<const matcher::Spec*> specs;
  for (const policy::Decision::Image& image : decision.images()) {
    if (image.state.needs == nullptr) continue;
    image.state.needs->ForEachSpec(
        [&](const matcher::Program& each) { specs.push_back(&each.spec()); });
  }
  return specs;
}

class ExplainCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return WithSourceFlags(
        options_, {{"--pod", &pod_file_, "FILE", "A Pod, Deployment, Job or other workload"},
                   {"--image", &image_, "REF", "An image, whose spec is looked up"},
                   {"--spec", &spec_file_, "FILE", "A compatibility spec"},
                   {"--tags", &tags_, "A,B", "With --image or --spec: judge by these sets alone"},
                   OutputFlag(&format_)});
  }

  Result Run() override {
    NODEFIT_ASSIGN_OR_RETURN(const std::vector<Value> objects, Subjects());
    NODEFIT_ASSIGN_OR_RETURN(const std::unique_ptr<service::Core> core, ReadSourceOnce(options_));
    NODEFIT_ASSIGN_OR_RETURN(const cluster::View view, ViewFor(*core));
    policy::Decider decider(core->images());
    Value workloads = Value::List();
    bool all_placeable = true;
    for (const Value& object : objects) {
      const policy::Pod pod = policy::Pod::From(object, view);
      const policy::Decision decision = core->DecideAndWait(decider, pod, view);
      NODEFIT_RETURN_IF_ERROR(CheckLookups(decision));
      const std::vector<const matcher::Spec*> specs = SpecsOf(decision);
      for (const matcher::Spec* spec : specs) WarnOfIgnoredParts(*spec);
      NODEFIT_RETURN_IF_ERROR(CheckTagsFlag(doc::SplitList(tags_), specs));
      const ExplainReport report(decision, view);
      all_placeable &= report.some_node_fits();
      if (format_ == "json") {
        workloads.Append(
            Value::Map().SetText("name", pod.name).Set("nodes", report.NodesAsValue()));
        continue;
      }
      std::cout << (&object == objects.data() ? "" : "\n")
                << doc::Printable(pod.name.empty() ? pod_file_ : pod.name) << ": "
                << report.AsText() << Notes(decision);
    }
    if (format_ == "json") {
      Value output = Value::Map().Set("nodes", workloads.items()[0]["nodes"]);
      if (objects.size() > 1) output.Set("workloads", std::move(workloads));
      std::cout << doc::ToPrettyJson(output);
    }
    return AnswerOf(all_placeable);
  }

 private:
  // The Pods to explain.
  absl::StatusOr<std::vector<Value>> Subjects() const {
    const std::array<bool, 3> given = {!pod_file_.empty(), !image_.empty(), !spec_file_.empty()};
    if (std::count(given.begin(), given.end(), true) != 1) {
      return absl::InvalidArgumentError("give exactly one of --pod, --image and --spec");
    }
    if (!pod_file_.empty()) return PodsInFile();
    if (!image_.empty()) {
      NODEFIT_RETURN_IF_ERROR(oci::Reference::Parse(image_).status());
    }
    const std::string name = image_ + spec_file_;
    const Value annotations = Value::Map().SetText(policy::kTagsAnnotation, tags_);
    const Value containers = Value::List().Append(Value::Map().SetText("image", name));
    return std::vector<Value>{
        Value::Map()
            .Set("metadata", Value::Map().SetText("name", name).Set("annotations", annotations))
            .Set("spec", Value::Map().Set("containers", containers))};
  }

  absl::StatusOr<std::vector<Value>> PodsInFile() const {
    if (!tags_.empty()) {
      return absl::InvalidArgumentError("--tags does not go with --pod; annotate the Pod");
    }
    NODEFIT_ASSIGN_OR_RETURN(const std::vector<Value> objects, ReadObjects(pod_file_));
    std::vector<Value> pods;
    for (const Value& object : objects) {
      Value pod = policy::PodOfWorkload(object);
      if (pod.is_null()) continue;
      NODEFIT_RETURN_IF_ERROR(CheckPodShape(pod, pod_file_));
      WarnOfStrayAnnotations(object, pod, pod_file_);
      pods.push_back(std::move(pod));
    }
    if (!pods.empty()) return pods;
    return doc::ErrorAt(pod_file_, {}, "found no Pod or workload with a list of containers");
  }

  // --spec is a config whose one rule gives every image that spec.
  absl::StatusOr<cluster::View> ViewFor(service::Core& core) const {
    cluster::View view = *core.source().views().Latest();
    if (view.index->node_count() == 0) return absl::NotFoundError("the cluster has no Node");
    if (!pod_file_.empty()) return view;
    auto config = std::make_shared<config::Config>(*view.config);
    config->exempt_namespaces.clear();
    if (!spec_file_.empty()) {
      NODEFIT_ASSIGN_OR_RETURN(std::string bytes, ReadFile(spec_file_));
      NODEFIT_ASSIGN_OR_RETURN(matcher::Spec spec,
                               matcher::ParseSpec(std::move(bytes), spec_file_));
      config->images = {
          {.match = "*", .spec = std::make_shared<const matcher::Program>(std::move(spec))}};
    }
    view.config = std::move(config);
    return view;
  }

  static absl::Status CheckLookups(const policy::Decision& decision) {
    for (const policy::Decision::Image& image : decision.images()) {
      NODEFIT_RETURN_IF_ERROR(
          doc::WithContext(absl::StrCat("cannot look up ", doc::Printable(image.name),
                                        ", for which the scheduler would ",
                                        image.checked ? "hold the Pod" : "check nothing"),
                           image.state.failure));
    }
    return absl::OkStatus();
  }

  static std::string Notes(const policy::Decision& decision) {
    if (decision.exempt()) return "\nThe Pod is exempt, by its namespace or priority class.\n";
    std::string notes;
    for (const policy::Decision::Image& image : decision.images()) {
      if (image.state.needs != nullptr && image.state.needs->HasSpec()) continue;
      absl::StrAppend(&notes, doc::Printable(image.name),
                      image.state.needs == nullptr ? " is skipped by the config.\n"
                                                   : " has no compatibility spec.\n");
    }
    if (decision.passing() != decision.fitting()) {
      notes += "In Audit mode, the scheduler is still allowed to use unfit nodes.\n";
    }
    return notes.empty() ? notes : "\n" + notes;
  }

  service::CoreOptions options_;
  std::string pod_file_;
  std::string image_;
  std::string spec_file_;
  std::string tags_;
  std::string format_;
};

const bool kExplainRegistered = RegisterCommand<ExplainCommand>(
    "explain", "Show which nodes fit a Pod, image or spec, and why the others do not");

}  // namespace
}  // namespace nodefit::cmd
