#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "matcher/doc/value.h"
#include "matcher/needs/reference.h"

namespace nodefit::draft {

// How the Pods of one namespace use one image.
struct ImageUse {
  matcher::Reference reference;
  bool is_pulled = false;  // False if all its containers have `imagePullPolicy: Never`.
  std::set<std::string> pull_secrets;
  // The distinct containers, cut down to what decides the files that they run. A null one stands
  // for the image's own command.
  std::vector<doc::Value> containers;
  // The distinct Pods, each as positions in `containers`.
  std::set<std::set<size_t>> pods;
};

// The images of many Pods. Replicas add nothing, so it stays small. Thread-compatible.
class ImageUses {
 public:
  // By the image's full name.
  using OfNamespace = std::map<std::string, ImageUse>;

  // Adds the containers and init containers. An image whose name is not valid goes to errors().
  void AddPod(const std::string& ns, const doc::Value& spec,
              const std::vector<std::string>& account_secrets = {});
  // Adds an image that is run with its own command, in no namespace.
  void AddImage(const matcher::Reference& reference);

  const std::map<std::string, OfNamespace>& by_namespace() const { return by_namespace_; }
  const std::set<std::string>& errors() const { return errors_; }

 private:
  size_t PositionOf(doc::Value container, const std::string& ns, ImageUse& use);

  std::map<std::string, OfNamespace> by_namespace_;
  std::map<std::string, size_t> positions_;  // By a digest of namespace, image and container.
  std::set<std::string> errors_;
};

// The uses that a requirement for `image` would apply to, its own first. A pattern such as "app:1"
// also matches a Pod's "app:1@sha256:...", which may be other content.
std::vector<const ImageUse*> UsesMatching(const ImageUse& image, const ImageUses::OfNamespace& all);

}  // namespace nodefit::draft
