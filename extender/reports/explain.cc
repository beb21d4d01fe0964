#include "extender/reports/explain.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/base/files.h"
#include "extender/base/log.h"
#include "extender/cluster/requirement_object.h"
#include "extender/reports/spec_checks.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/spec/parse.h"

namespace nodefit::reports {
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

absl::StatusOr<std::vector<Value>> PodsInFile(const ExplainQuestion& question,
                                              std::vector<matcher::RequirementPtr>& requirements) {
  if (!question.tags.empty()) {
    return absl::InvalidArgumentError("--tags does not go with --pod; annotate the Pod");
  }
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<Value> objects, ReadObjects(question.pod_file));
  std::vector<Value> pods;
  for (const Value& object : objects) {
    if (matcher::IsRequirement(object)) {
      const auto read = cluster::RequirementObject::FromFile(object, question.pod_file);
      if (!read.problem.empty()) return absl::InvalidArgumentError(read.problem);
      requirements.push_back(read.form.requirement);
    }
    Value pod = policy::PodOfWorkload(object);
    if (pod.is_null()) continue;
    NODEFIT_RETURN_IF_ERROR(CheckPodShape(pod, question.pod_file));
    WarnOfStrayAnnotations(object, pod, question.pod_file);
    pods.push_back(std::move(pod));
  }
  if (!pods.empty()) return pods;
  return doc::ErrorAt(question.pod_file, {}, "found no Pod or workload with a list of containers");
}

// The Pods to explain. Also gives the requirements that are in the same file.
absl::StatusOr<std::vector<Value>> Subjects(const ExplainQuestion& question,
                                            std::vector<matcher::RequirementPtr>& requirements) {
  const std::array<bool, 3> given = {!question.pod_file.empty(), !question.image.empty(),
                                     !question.spec_file.empty()};
  if (std::count(given.begin(), given.end(), true) != 1) {
    return absl::InvalidArgumentError("give exactly one of --pod, --image and --spec");
  }
  if (!question.pod_file.empty()) return PodsInFile(question, requirements);
  if (!question.image.empty()) {
    NODEFIT_RETURN_IF_ERROR(matcher::Reference::Parse(question.image).status());
  }
  const std::string name = question.image + question.spec_file;
  const Value annotations = Value::Map().SetText(policy::kTagsAnnotation, question.tags);
  const Value containers = Value::List().Append(Value::Map().SetText("image", name));
  return std::vector<Value>{
      Value::Map()
          .Set("metadata", Value::Map().SetText("name", name).Set("annotations", annotations))
          .Set("spec", Value::Map().Set("containers", containers))};
}

// `requirements` count as if they had been applied. --spec is a config whose one rule gives every
// image that spec.
absl::StatusOr<cluster::View> ViewFor(const ExplainQuestion& question,
                                      const std::vector<matcher::RequirementPtr>& requirements,
                                      cluster::View view) {
  if (view.index->node_count() == 0) return absl::NotFoundError("the cluster has no Node");
  auto in_force = std::make_shared<matcher::RequirementSet>();
  if (question.spec_file.empty()) *in_force = *view.requirements;
  for (const matcher::RequirementPtr& each : requirements) in_force->Put(each);
  view.requirements = std::move(in_force);
  if (!question.pod_file.empty()) return view;
  auto config = std::make_shared<config::Config>(*view.config);
  config->exempt_namespaces.clear();
  if (!question.spec_file.empty()) {
    NODEFIT_ASSIGN_OR_RETURN(std::string bytes, ReadFile(question.spec_file));
    NODEFIT_ASSIGN_OR_RETURN(matcher::Spec spec,
                             matcher::ParseSpec(std::move(bytes), question.spec_file));
    config->images = {{.match = "*", .spec_file = matcher::ImageNeeds::OfSpec(std::move(spec))}};
    config->check_platform = false;
  }
  view.config = std::move(config);
  return view;
}

absl::Status CheckLookups(const policy::PodNeeds& needs) {
  for (const policy::PodImage& image : needs.images) {
    if (image.state.failure.ok()) continue;
    if (!image.is_unknown()) {
      Log(LogLevel::kWarning, "a broken artifact is passed over",
          {{"image", image.name}, {"error", image.state.failure.message()}});
      continue;
    }
    const char* effect = image.state.needs == nullptr ? "check nothing" : "leave that spec out";
    return doc::WithContext(
        absl::StrCat("cannot look up ", Printable(image.name), ", for which the scheduler would ",
                     image.holds_on_failure ? "hold the Pod" : effect),
        image.state.failure);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Explain(const runtime::Options& options, const ExplainQuestion& question,
                     absl::FunctionRef<void(const std::string&, const ExplainReport&)> visit) {
  std::vector<matcher::RequirementPtr> requirements;
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<Value> objects, Subjects(question, requirements));
  NODEFIT_ASSIGN_OR_RETURN(const auto runtime, runtime::Runtime::ReadOnce(options));
  NODEFIT_ASSIGN_OR_RETURN(const cluster::View view,
                           ViewFor(question, requirements, *runtime->source().views().Latest()));
  policy::Decider decider;
  for (const Value& object : objects) {
    const policy::Pod pod = policy::Pod::From(object, view);
    const policy::Decision decision = runtime->DecideAndWait(decider, pod, view);
    NODEFIT_RETURN_IF_ERROR(CheckLookups(decision.needs()));
    std::vector<const matcher::Spec*> specs;
    for (const policy::PodImage& image : decision.needs().images) {
      image.ForEachSpec([&](const matcher::Program& each) { specs.push_back(&each.spec()); });
    }
    for (const matcher::Spec* spec : specs) WarnOfIgnoredParts(*spec);
    NODEFIT_RETURN_IF_ERROR(CheckTagsFlag(SplitList(question.tags), specs));
    visit(pod.name, ExplainReport(decision, view));
  }
  return absl::OkStatus();
}

}  // namespace nodefit::reports
