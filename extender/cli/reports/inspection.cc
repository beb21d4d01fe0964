#include "extender/cli/reports/inspection.h"

#include <memory>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "extender/cli/reports/explain_report.h"
#include "extender/cli/reports/table.h"
#include "extender/decision/needs/examined_needs.h"
#include "extender/images/look_ups/compiler.h"
#include "extender/registry/oci/access.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/encoding.h"

namespace nodefit::reports {
namespace {

// Asks the registry on the spot, and keeps its whole answer.
class DirectLookUp : public images::ImageSource {
 public:
  DirectLookUp(oci::ImageAccess access, oci::Image& answer)
      : access_(std::move(access)), answer_(answer) {}

  images::ImageState Get(const images::ImageKey& /*key*/,
                         const images::Requester& requester) override {
    absl::StatusOr<oci::Image> image = access_.LookUp({.configs_for = requester.configs_for});
    if (!image.ok()) return {.failure = image.status()};
    answer_ = *std::move(image);
    const absl::StatusOr<matcher::ImageNeedsPtr> needs = images::Compiler().Compile(answer_);
    return {.needs = needs.value_or(nullptr),
            .failure = needs.ok() ? answer_.FirstProblem() : needs.status()};
  }

 private:
  const oci::ImageAccess access_;
  oci::Image& answer_;
};

std::string NameOfBuild(const oci::PlatformManifest& build) {
  if (!build.platform.known()) return "unknown";
  if (build.variant.empty() || build.platform.has_windows_build()) return build.platform.ToString();
  return absl::StrCat(build.platform.ToString(), "/", build.variant);
}

// The spec has been parsed before, so it can be decoded.
std::string TextOfSpec(const oci::Artifact& artifact) {
  return doc::DecodeText(artifact.spec).value_or("");
}

std::string Indented(absl::string_view text) {
  std::string result;
  for (const absl::string_view line :
       absl::StrSplit(absl::StripTrailingAsciiWhitespace(text), '\n')) {
    absl::StrAppend(&result, "  ",
                    Printable(absl::StripTrailingAsciiWhitespace(line), line.size() * 4), "\n");
  }
  return result;
}

absl::StatusOr<cluster::View> ViewToInspectIn(const serve::Options& options) {
  if (options.ns.empty() && !options.NamesApiServer() && options.cluster_paths.empty()) {
    NODEFIT_ASSIGN_OR_RETURN(config::ConfigPtr config, serve::LoadConfig(options));
    return cluster::View{.config = std::move(config), .synced = true};
  }
  NODEFIT_ASSIGN_OR_RETURN(const auto runtime,
                           serve::Runtime::Open(options, serve::Runtime::Cluster::kReadOnce));
  return *runtime->source().views().Latest();
}

}  // namespace

absl::StatusOr<Inspection> Inspection::Of(const serve::Options& options, const std::string& image) {
  NODEFIT_ASSIGN_OR_RETURN(const matcher::Reference reference, matcher::Reference::Parse(image));
  NODEFIT_ASSIGN_OR_RETURN(cluster::View view, ViewToInspectIn(options));
  const oci::Access::Options how{
      .images_named_by_user = true, .plain_http = options.plain_http, .ca_file = options.ca_file};
  NODEFIT_ASSIGN_OR_RETURN(const oci::Access access, oci::Access::Open(how));
  auto config = std::make_shared<config::Config>(*view.config);
  config->exempt_namespaces.clear();
  view.config = config;
  const matcher::PlatformSet present = std::exchange(view.platforms, matcher::PlatformSet::All());

  Inspection result;
  result.name_ = reference.ToString();
  const decision::Pod pod{.ns = options.ns.empty() ? "default" : options.ns,
                          .images = {image},
                          .facts = {.containers = {{.image = image, .requests_gpu = true}}}};
  DirectLookUp source(access.To(config->registries, reference), result.image_);
  result.needs_ = decision::NeedsOf(pod, view, source);
  const decision::PodImage& found = result.needs_.images.at(0);
  if (found.looked_up && found.state.needs == nullptr) {
    return doc::WithContext("cannot look up " + Printable(image), found.state.failure);
  }
  // The examiner reads only the platforms that the cluster has.
  if (found.state.needs != nullptr &&
      found.examination.state != decision::Examination::State::kNotCalledFor) {
    view.platforms = present;
    decision::PodImage there = found;
    there.examination = {};
    std::vector<matcher::Need> unused;
    decision::AddExaminedNeeds(pod, pod.facts, view, there, unused);
    result.is_examined_ = there.examination.state == decision::Examination::State::kDone;
    result.why_not_examined_ = WhyNotExamined(there, view);
  }
  return result;
}

std::vector<std::string> Inspection::Platforms() const {
  std::set<std::string> names;
  for (const oci::PlatformManifest& each : image_.manifests) names.insert(NameOfBuild(each));
  return {names.begin(), names.end()};
}

std::vector<Inspection::AttachedSpec> Inspection::Specs() const {
  std::vector<AttachedSpec> specs;
  if (image_.artifact.exists()) specs.push_back({"", image_.artifact});
  for (const oci::PlatformManifest& each : image_.manifests) {
    if (each.artifact.exists()) specs.push_back({NameOfBuild(each), each.artifact});
  }
  return specs;
}

std::vector<std::string> Inspection::Warnings() const {
  std::vector<std::string> warnings;
  if (const absl::Status problem = image_.FirstProblem(); !problem.ok()) {
    warnings.push_back("a broken artifact is passed over: " + Printable(problem.message(), 1000));
  }
  if (needs_.hold) warnings.push_back("no node fits: " + needs_.hold->text);
  for (const matcher::RequirementPtr& each : needs_.images.at(0).requirements) {
    if (each->infer) continue;
    warnings.push_back(absl::StrCat(each->name.ToString(), " switches inference off",
                                    each->platforms.empty() ? "" : " on its platforms"));
  }
  for (const matcher::ImageWarning& each : needs_.warnings) warnings.push_back(each.text);
  return warnings;
}

std::string Inspection::Note() const {
  const decision::PodImage& image = needs_.images.at(0);
  if (image.looked_up) return "";
  return absl::StrCat("The config ", image.skipped() ? "skips it" : "gives it a specFile",
                      ", so its registry was not asked.");
}

doc::Value Inspection::AsValue() const {
  using doc::Value;
  Value specs = Value::List();
  for (const auto& [platform, artifact] : Specs()) {
    specs.Append(Value::Map()
                     .SetText("platform", platform)
                     .SetText("digest", artifact.digest)
                     .SetText("created", artifact.created)
                     .SetText("text", TextOfSpec(artifact)));
  }
  Value needs = Value::List();
  for (const matcher::Need& need : needs_.needs) needs.Append(NeedAsValue(need));
  return Value::Map()
      .SetText("image", name_)
      .Set("lookedUp", Value::Bool(Note().empty()))
      .Set("examined", Value::Bool(is_examined_))
      .SetText("digest", image_.digest)
      .Set("platforms", Value::Strings(Platforms()))
      .Set("specs", std::move(specs))
      .Set("needs", std::move(needs))
      .Set("warnings", Value::Strings(Warnings()));
}

std::string Inspection::AsText() const {
  std::string text = absl::StrCat("Image:      ", name_, "\n");
  if (Note().empty()) {
    absl::StrAppend(&text, "Digest:     ", image_.digest,
                    "\nPlatforms:  ", Printable(absl::StrJoin(Platforms(), ", "), 4000), "\n");
    if (Specs().empty()) text += "Spec:       none is attached\n";
  } else {
    absl::StrAppend(&text, Note(), "\n");
  }
  for (const auto& [platform, artifact] : Specs()) {
    absl::StrAppend(&text, "\nSpec", platform.empty() ? "" : " for " + Printable(platform),
                    ": artifact ", artifact.digest, ", ",
                    artifact.created.empty() ? "undated" : "created " + artifact.created, "\n",
                    Indented(TextOfSpec(artifact)));
  }
  std::vector<std::vector<std::string>> rows = {{"ORIGIN", "STRENGTH", "NEEDS"}};
  bool has_cuda = false;
  for (const matcher::Need& need : needs_.needs) {
    std::string what = need.check->Describe();
    if (!need.object.empty()) absl::StrAppend(&what, ", in ", need.object);
    if (!need.file.empty()) absl::StrAppend(&what, ", for ", need.file, ": ", need.evidence);
    rows.push_back({NameOf(need.origin), NameOf(need.strength), std::move(what)});
    has_cuda |= need.origin == matcher::Origin::kCuda;
  }
  absl::StrAppend(&text, "\n", rows.size() == 1 ? "It has no needs.\n" : FormatTable(rows));
  if (!why_not_examined_.empty())
    absl::StrAppend(&text, "\nIts own command is not examined: ", why_not_examined_, ".\n");
  if (has_cuda) text += "\nCUDA needs apply only to a container that requests a GPU.\n";
  for (const std::string& warning : Warnings())
    absl::StrAppend(&text, "\nWarning: ", warning, "\n");
  return text;
}

}  // namespace nodefit::reports
