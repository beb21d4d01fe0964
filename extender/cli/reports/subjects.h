#pragma once

// Gathers what `nodefit explain` is asked about.

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/decision/eligibility/placement.h"
#include "extender/serve/runtime.h"

namespace nodefit::reports {

// The flags of `nodefit explain`. It is about workloads, or images, or a spec.
struct ExplainQuestion {
  bool about_workloads() const { return images.empty() && spec_file.empty(); }

  std::vector<std::string> resources;  // As kubectl takes them: TYPE/NAME..., or TYPE [NAME...].
  std::vector<std::string> files;
  bool all_namespaces = false;
  std::string selector;

  std::vector<std::string> images;  // The containers of one Pod.
  std::string spec_file;
  std::vector<std::string> tags;  // Each may hold several, between commas.
};

// One Pod, or one template of Pods.
struct Subject {
  std::string kind;   // Of its object. Empty for an image or a spec.
  std::string title;  // Such as "Deployment/web". It is safe to print.
  std::string path;   // Where it is in an object that has several.
  decision::Placement placement;
  bool on_every_node = false;
};

// Something that may run an image, and of which no verdict could be had.
struct Unjudged {
  std::string title;
  std::string cause;
};

struct Subjects {
  // Reads the files, and then the cluster. Fails if there is nothing to explain.
  static absl::StatusOr<Subjects> Gather(const serve::Options& options,
                                         const ExplainQuestion& question);

  std::unique_ptr<serve::Runtime> runtime;
  // The cluster as if the ImageRequirements in the files had been applied.
  cluster::View view;
  std::vector<Subject> subjects;
  std::vector<decision::Pod> pods;  // One for each subject.
  std::vector<Unjudged> unjudged;
};

}  // namespace nodefit::reports
