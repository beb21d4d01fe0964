#include "extender/cluster/requirement_file.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "extender/io/system/files.h"
#include "matcher/base/digest.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"

namespace nodefit::cluster {
namespace {

constexpr int64_t kRequirementFileVersion = 1;

}  // namespace

absl::StatusOr<std::vector<RequirementObject>> RequirementFile::Read() const {
  NODEFIT_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path_));
  const auto unusable = [this](absl::string_view cause) { return doc::ErrorAt(path_, {}, cause); };
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(bytes, absl::MaxSplits('\n', 1));
  const absl::StatusOr<doc::Value> head = doc::ParseJson(parts.first);
  if (!head.ok()) return unusable("its first line is not JSON");
  if ((*head)["version"].AsInteger() != kRequirementFileVersion) {
    return unusable(absl::StrCat("its version is not ", kRequirementFileVersion));
  }
  if ((*head)["sha256"].text() != Sha256(parts.second)) return unusable("its checksum is wrong");
  if (const std::string& server = (*head)["server"].text(); server != server_) {
    return unusable("it is from another API server, " + Quoted(server));
  }
  std::vector<RequirementObject> objects;
  for (const absl::string_view line : absl::StrSplit(parts.second, '\n', absl::SkipEmpty())) {
    absl::StatusOr<RequirementObject> object = RequirementObject::FromJson(line);
    if (!object.ok()) return unusable(object.status().message());
    // Without that object the list would let Pods through.
    if (!object->problem.empty()) {
      return unusable(absl::StrCat(object->name.ToString(), " is invalid: ", object->problem));
    }
    objects.push_back(*std::move(object));
  }
  return objects;
}

absl::Status RequirementFile::Write(const std::string& lines) {
  std::string digest = Sha256(lines);
  if (digest == written_digest_) return absl::OkStatus();
  const doc::Value head = doc::Value::Map()
                              .Set("version", doc::Value::Integer(kRequirementFileVersion))
                              .SetText("server", server_)
                              .SetText("sha256", digest);
  NODEFIT_RETURN_IF_ERROR(WriteFileAtomically(path_, absl::StrCat(doc::ToJson(head), "\n", lines)));
  written_digest_ = std::move(digest);
  return absl::OkStatus();
}

}  // namespace nodefit::cluster
