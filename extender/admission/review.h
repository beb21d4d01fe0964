#pragma once

// The wire format of AdmissionReview v1.

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"

namespace nodefit::admission {

class Review {
 public:
  // InvalidArgument unless `body` is an AdmissionReview with a request that can be answered.
  static absl::StatusOr<Review> Parse(absl::string_view body);

  // Whether it creates a Pod, or changes or resizes one.
  bool WritesPod() const;
  // Whether it creates or changes an ImageRequirement or ClusterImageRequirement.
  bool WritesRequirement() const;
  // Whether it creates or changes a whole object of another kind, such as a Deployment.
  bool WritesOtherObject() const;
  bool is_dry_run() const { return request()["dryRun"].AsBool().value_or(false); }
  bool creates() const { return request()["operation"].text() == "CREATE"; }
  const std::string& ns() const { return request()["namespace"].text(); }
  const doc::Value& object() const { return request()["object"]; }
  const doc::Value& old_object() const { return request()["oldObject"]; }
  const doc::Value& pod() const { return object(); }
  const doc::Value& old_pod() const { return old_object(); }

  // The replies. An empty warning is left out.
  std::string Allow(absl::string_view warning = "") const;
  std::string AllowWith(const std::vector<std::string>& warnings) const;
  // `patch` is a JSON Patch, which may be empty.
  std::string AllowPatched(const doc::Value& patch) const;
  std::string Refuse(absl::string_view message) const;

 private:
  const doc::Value& request() const { return document_["request"]; }
  std::string Reply(doc::Value response) const;

  doc::Value document_;
};

}  // namespace nodefit::admission
