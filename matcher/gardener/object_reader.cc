#include "matcher/gardener/object_reader.h"

#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"

namespace nodefit::matcher {

void GardenerReader::ExpectKind(const doc::Value& object, absl::string_view kind) {
  if (!Map(object)["kind"].is_null()) Choice(object["kind"], {kind});
}

const doc::Value& GardenerReader::OpenMap(const doc::Value& value,
                                          const std::vector<absl::string_view>& keys) {
  for (const doc::Value& member : Map(value).members()) {
    const std::string nearest = Nearest(member.key(), keys);
    if (nearest.empty() || !status().ok()) continue;
    if (nearest != member.key()) {
      Fail(member.key_place(),
           absl::StrCat("unknown key ", Quoted(member.key()), "; ", Suggest(member.key(), keys)));
    } else if (const doc::Value* last = value.Find(nearest); last != &member) {
      Fail(last->key_place(), absl::StrCat("repeated key ", Quoted(nearest)));
    }
  }
  return value;
}

std::string GardenerReader::UniqueText(const doc::Value& map, absl::string_view key,
                                       std::set<std::string>& seen) {
  std::string text = RequiredText(map, key);
  if (!seen.insert(text).second) Fail(map[key], Quoted(text) + " is listed twice");
  return text;
}

std::optional<SemVer> GardenerReader::OptionalVersion(const doc::Value& value) {
  const std::string text = Text(value);
  std::optional<SemVer> version = SemVer::Parse(text);
  if (!version && !text.empty()) Fail(value, Quoted(text) + " is not a semantic version");
  return version;
}

std::string GardenerReader::Architecture(const doc::Value& value) {
  Choice(value, {"amd64", "arm64"});
  return value.text();
}

Cri GardenerReader::ReadCri(const doc::Value& value) {
  Cri cri;
  cri.name = Text(OpenMap(value, {"name", "containerRuntimes"})["name"], cri.name);
  for (const doc::Value& runtime : List(value["containerRuntimes"])) {
    cri.runtimes.push_back(RequiredText(Map(runtime), "type"));
  }
  return cri;
}

}  // namespace nodefit::matcher
