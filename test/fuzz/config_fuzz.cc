// Files that operators keep: the config, kubeconfigs, credentials, cache entries, and Gardener's
// CloudProfile followed by a Shoot.

#include <sys/mman.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/cli/doctor/compare.h"
#include "extender/config/load.h"
#include "extender/images/look_ups/disk_cache.h"
#include "extender/io/kube/kubeconfig.h"
#include "extender/registry/oci/machine_credentials.h"
#include "matcher/doc/documents.h"
#include "matcher/gardener/landscape.h"
#include "test/fuzz/fuzz.h"

namespace nodefit::fuzz {
namespace {

void TryKubeconfig(absl::string_view input) {
  static const int file = memfd_create("kubeconfig", 0);
  Expect(ftruncate(file, 0) == 0 && pwrite(file, input.data(), input.size(), 0) >= 0, "a file");
  kube::LoadKubeconfigs({absl::StrCat("/proc/self/fd/", file)}).IgnoreError();
}

// A config names other files, which must not be whatever path the fuzzer comes up with.
bool NamesAbsoluteOrParentPath(const doc::Value& value) {
  const std::vector<doc::Value>& children = value.is_map() ? value.members() : value.items();
  return absl::StartsWith(value.text(), "/") || absl::StrContains(value.text(), "..") ||
         std::any_of(children.begin(), children.end(), NamesAbsoluteOrParentPath);
}

}  // namespace

void Try(absl::string_view input) {
  images::DecodeCacheEntry("key", input).IgnoreError();
  const auto documents = doc::ParseDocuments(std::string(input), "input");
  if (!documents.ok() || documents->empty()) return;
  const doc::Value& first = documents->front();
  if (!NamesAbsoluteOrParentPath(first)) {
    config::Parse(std::string(input), "/nonexistent/config.yaml").IgnoreError();
  }
  if (!first["current-context"].is_null()) TryKubeconfig(input);
  oci::ParseCredentialProviders(first, "input", "/nonexistent").IgnoreError();
  doctor::FindOmissions(first, documents->back());
  oci::Keyring keyring;
  keyring.AddPullSecret(first).IgnoreError();
  keyring.Add(first["auths"], true).IgnoreError();
  keyring.Find({"registry.test", "app"});
  const auto landscape = matcher::Landscape::Create(first, "profile", documents->back(), "shoot",
                                                    absl::FromUnixSeconds(1'800'000'000));
  if (landscape.ok()) landscape->ParseRequest(documents->back()["request"].text()).IgnoreError();
}

}  // namespace nodefit::fuzz
