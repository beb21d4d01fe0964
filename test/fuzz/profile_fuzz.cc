// What the examiner stores: an ImageProfile, and what was read of a layer.

#include <sys/mman.h>

#include <memory>

#include "extender/examiner/layers/stored_layer.h"
#include "extender/registry/layers/file_tree.h"
#include "matcher/doc/json.h"
#include "matcher/profile/machine.h"
#include "matcher/profile/profile_json.h"
#include "test/fuzz/fuzz.h"

namespace nodefit::fuzz {
namespace {

void TryAsProfile(const doc::Value& object) {
  const absl::StatusOr<profile::Profile> read = profile::ProfileFromObject(object);
  if (!read.ok()) return;
  Expect(profile::ProfileFromObject(profile::ProfileAsObject(*read)).ok(), "it to be read again");
  read->Find(profile::Command::Of(object["container"]));
  for (const profile::ExaminedCommand& command : read->commands) {
    for (const profile::Finding& each : command.findings)
      Expect(profile::Machine().Meets(each.demands), "an unknown machine to meet any demand");
  }
}

void TryAsStoredLayer(absl::string_view input) {
  auto file = std::make_unique<layers::ScratchFile>(memfd_create("layer", MFD_CLOEXEC));
  Expect(file->Write(0, input).ok(), "a file in memory");
  layers::Budget budget{{.entries = 1000, .unpacked_bytes = 1 << 22}};
  absl::StatusOr<layers::Layer> layer = examiner::LoadLayer(std::move(file), budget);
  if (layer.ok()) layers::FileTree(budget.limits).Apply(*std::move(layer)).IgnoreError();
}

}  // namespace

void Try(absl::string_view input) {
  if (const absl::StatusOr<doc::Value> object = doc::ParseJson(input); object.ok())
    TryAsProfile(*object);
  TryAsStoredLayer(input);
}

}  // namespace nodefit::fuzz
