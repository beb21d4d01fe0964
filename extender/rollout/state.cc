#include "extender/rollout/state.h"

#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"
#include "matcher/doc/reader.h"

namespace nodefit::rollout {
namespace {

constexpr const char* kFormatVersion = "1";

}  // namespace

using doc::Value;

std::set<std::string> IsolatedPools(const State& state) {
  std::set<std::string> names;
  for (const auto& [name, pool] : state) {
    if (pool.isolated()) names.insert(name);
  }
  return names;
}

absl::StatusOr<State> ParseState(const Value& data) {
  if (data.members().empty()) return State();
  if (data["version"].text() != kFormatVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("data.version is ", Quoted(data["version"].text()),
                     ", and this nodefit knows only version ", kFormatVersion));
  }
  const absl::StatusOr<Value> pools = doc::ParseJson(data["pools"].text(), {.places = true});
  if (!pools.ok()) {
    return absl::InvalidArgumentError(absl::StrCat("data.pools:", pools.status().message()));
  }
  doc::Reader read("data.pools");
  const auto names = [&read](const Value& list) {
    const std::vector<std::string> texts = read.Texts(list);
    return std::set<std::string>(texts.begin(), texts.end());
  };
  State state;
  for (const Value& pool : read.Map(*pools).members()) {
    read.Map(pool, {"isolatedAt", "stale", "acknowledged"});
    state[pool.key()] = {read.Text(pool["isolatedAt"]), names(pool["stale"]),
                         names(pool["acknowledged"])};
  }
  if (!read.status().ok()) return read.status();
  return state;
}

Value StateAsData(const State& state) {
  Value pools = Value::Map();
  for (const auto& [name, pool] : state) {
    Value entry = Value::Map();
    const auto add = [&entry](const char* key, const std::set<std::string>& nodes) {
      if (!nodes.empty()) entry.Set(key, Value::Strings(std::vector(nodes.begin(), nodes.end())));
    };
    if (pool.isolated()) entry.SetText("isolatedAt", pool.isolated_at);
    add("stale", pool.stale);
    add("acknowledged", pool.acknowledged);
    if (!entry.members().empty()) pools.Add(name, std::move(entry));
  }
  return Value::Map().SetText("version", kFormatVersion).SetText("pools", doc::ToJson(pools));
}

absl::StatusOr<StateStore::Stored> StateStore::Read(absl::Duration timeout) const {
  NODEFIT_ASSIGN_OR_RETURN(Value object, Get(timeout));
  if (object.is_null()) return Stored();
  absl::StatusOr<State> state = ParseState(object["data"]);
  if (!state.ok()) return Named(state.status());
  return Stored{*std::move(state), std::move(object)};
}

}  // namespace nodefit::rollout
