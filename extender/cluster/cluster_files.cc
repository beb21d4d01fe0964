#include "extender/cluster/cluster_files.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "extender/base/files.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/encoding.h"
#include "matcher/doc/json.h"

namespace nodefit::cluster {
namespace {

namespace fs = std::filesystem;

// 5,000 NodeFeatures, indented by kubectl, take about 1 GiB.
constexpr size_t kMaxClusterFileBytes = size_t{4} << 30;

// Other kinds are passed over, which must not happen silently to a mistyped one of ours.
absl::Status CheckOtherKind(absl::string_view kind) {
  if (kind.empty()) return absl::InvalidArgumentError("expected a Kubernetes object with a kind");
  const std::string lower = absl::AsciiStrToLower(kind);
  if (lower == "node" || lower == "nodefeature" || lower == "pod" ||
      !std::all_of(kind.begin(), kind.end(), absl::ascii_isalnum)) {
    return absl::InvalidArgumentError(absl::StrCat("unknown kind ", Quoted(kind), "; ",
                                                   Suggest(kind, {"Node", "NodeFeature", "Pod"})));
  }
  return absl::OkStatus();
}

absl::Status AddDocument(doc::Value object, const ObjectReader& reader, ClusterFiles& files) {
  const std::string& kind = object["kind"].text();
  if (kind == "Node") {
    NODEFIT_ASSIGN_OR_RETURN(files.nodes.emplace_back(), reader.ReadNode(object));
  } else if (kind == "NodeFeature") {
    NODEFIT_ASSIGN_OR_RETURN(files.features.emplace_back(), reader.ReadNodeFeature(object));
  } else if (kind == "Pod") {
    files.pods.push_back(std::move(object));
  } else {
    return CheckOtherKind(kind);
  }
  return absl::OkStatus();
}

// `kind` is that of the list's items, if this is one of them.
absl::Status AddJson(absl::string_view json, absl::string_view kind, ObjectReader& reader,
                     ClusterFiles& files) {
  NODEFIT_ASSIGN_OR_RETURN(const doc::Value head, doc::JsonCursor(json).ReadSelected({"kind"}));
  if (!head["kind"].is_null()) kind = head["kind"].text();
  if (kind == "Node") {
    NODEFIT_ASSIGN_OR_RETURN(files.nodes.emplace_back(), reader.ReadNode(json));
  } else if (kind == "NodeFeature") {
    NODEFIT_ASSIGN_OR_RETURN(files.features.emplace_back(), reader.ReadNodeFeature(json));
    return files.features.back().problem;
  } else if (kind == "Pod") {
    NODEFIT_ASSIGN_OR_RETURN(files.pods.emplace_back(),
                             doc::ParseJson(json, {.omit = {"managedFields"}}));
  } else if (absl::ConsumeSuffix(&kind, "List")) {
    doc::JsonCursor cursor(json);
    return cursor.ReadObject([&](absl::string_view key) {
      if (key != "items") return cursor.Skip();
      return cursor.ReadArray([&]() -> absl::Status {
        NODEFIT_ASSIGN_OR_RETURN(const absl::string_view item, cursor.ReadUnchecked());
        return AddJson(item, kind, reader, files);
      });
    });
  } else {
    NODEFIT_ASSIGN_OR_RETURN(doc::Value object, doc::ParseJson(json));
    if (!object.is_map() || !matcher::IsRequirement(object.SetText("kind", kind)))
      return CheckOtherKind(kind);
    files.requirements.push_back(RequirementObject::FromFile(object, ""));
    const std::string& problem = files.requirements.back().problem;
    if (!problem.empty()) return absl::InvalidArgumentError(problem);
  }
  return absl::OkStatus();
}

// Builds no document tree, which for a whole fleet would take gigabytes.
absl::Status AddJsonSequence(absl::string_view text, ObjectReader& reader, ClusterFiles& files) {
  doc::JsonCursor cursor(text);
  while (cursor.Peek() == '{') {
    const size_t start = cursor.offset();
    NODEFIT_RETURN_IF_ERROR(cursor.Skip());
    NODEFIT_RETURN_IF_ERROR(
        AddJson(text.substr(start, cursor.offset() - start), "", reader, files));
  }
  return cursor.ExpectEnd();
}

template <typename T>
void MoveAll(std::vector<T>& from, std::vector<T>& to) {
  std::move(from.begin(), from.end(), std::back_inserter(to));
}

absl::StatusOr<std::vector<std::string>> FilesBelow(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string extension = absl::AsciiStrToLower(entry->path().extension().string());
    if (absl::StartsWith(entry->path().filename().string(), ".")) {
      entry.disable_recursion_pending();  // A mounted ConfigMap has its files twice.
    } else if (extension == ".yaml" || extension == ".yml" || extension == ".json" ||
               extension == ".jsonl") {
      paths.push_back(entry->path());
    }
  }
  if (error) return absl::UnavailableError(absl::StrCat(folder, ": ", error.message()));
  if (paths.empty()) return absl::NotFoundError(folder + ": the folder has no YAML or JSON file");
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace

absl::Status ReadClusterBytes(std::string bytes, const std::string& source, ObjectReader& reader,
                              ClusterFiles& files) {
  absl::StatusOr<std::string> text = doc::DecodeText(std::move(bytes));
  if (!text.ok()) return doc::WithContext(source, text.status());
  if (ClusterFiles found; AddJsonSequence(*text, reader, found).ok()) {
    MoveAll(found.nodes, files.nodes);
    MoveAll(found.features, files.features);
    MoveAll(found.pods, files.pods);
    MoveAll(found.requirements, files.requirements);
    return absl::OkStatus();
  }
  // YAML, or JSON with a fault, whose place only this reader can tell.
  NODEFIT_ASSIGN_OR_RETURN(std::vector<doc::Value> objects,
                           doc::ParseObjects(*std::move(text), source));
  for (doc::Value& object : objects) {
    if (matcher::IsRequirement(object)) {
      files.requirements.push_back(RequirementObject::FromFile(object, source));
      continue;
    }
    const std::string place = doc::Locate(source, object.place());
    const size_t features_before = files.features.size();
    NODEFIT_RETURN_IF_ERROR(doc::WithContext(place, AddDocument(std::move(object), reader, files)));
    if (files.features.size() == features_before) continue;
    files.features.back().problem = doc::WithContext(place, files.features.back().problem);
  }
  return absl::OkStatus();
}

absl::Status ReadClusterPath(const std::string& path, ObjectReader& reader, ClusterFiles& files) {
  std::vector<std::string> paths = {path};
  if (std::error_code error; fs::is_directory(path, error)) {
    NODEFIT_ASSIGN_OR_RETURN(paths, FilesBelow(path));
  }
  for (const std::string& file : paths) {
    NODEFIT_ASSIGN_OR_RETURN(std::string bytes, ReadFile(file, kMaxClusterFileBytes));
    NODEFIT_RETURN_IF_ERROR(ReadClusterBytes(std::move(bytes), file, reader, files));
  }
  return absl::OkStatus();
}

}  // namespace nodefit::cluster
