#include "extender/repair/ledger.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"
#include "matcher/base/timestamp.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"

namespace nodefit::repair {
namespace {

constexpr const char* kLedgerFormat = "1";

}  // namespace

absl::StatusOr<Ledger> Ledger::FromData(const doc::Value& data) {
  Ledger ledger;
  if (data.members().empty()) return ledger;
  if (data["version"].text() != kLedgerFormat) {
    return absl::FailedPreconditionError(
        absl::StrCat("data.version is ", Quoted(data["version"].text()),
                     ", and this nodefit knows only version ", kLedgerFormat));
  }
  const absl::StatusOr<doc::Value> list = doc::ParseJson(data["evictions"].text());
  if (!list.ok()) return doc::WithContext("data.evictions", list.status());
  for (const doc::Value& each : list->items()) {
    const std::optional<absl::Time> time = ParseTimestamp(each["time"].text());
    if (!time) {
      return absl::InvalidArgumentError(
          absl::StrCat("item ", ledger.entries.size() + 1, " of data.evictions has no time"));
    }
    ledger.entries.push_back({*time, each["namespace"].text(), each["workload"].text(),
                              each["trial"].text(), each["pod"].text(),
                              each["return"].AsBool() == true});
  }
  return ledger;
}

doc::Value Ledger::AsData() const {
  doc::Value list = doc::Value::List();
  for (const Eviction& each : entries) {
    list.Append(doc::Value::Map()
                    .SetText("time", Timestamp(each.time, 3))
                    .SetText("namespace", each.ns)
                    .SetText("workload", each.workload)
                    .SetText("trial", each.trial)
                    .SetText("pod", each.pod)
                    .Set("return", doc::Value::Bool(each.is_return)));
  }
  return doc::Value::Map()
      .SetText("version", kLedgerFormat)
      .SetText("evictions", doc::ToJson(list));
}

void Ledger::Add(Eviction eviction) {
  std::erase_if(entries,
                [&](const Eviction& each) { return each.time + kKeepFor <= eviction.time; });
  if (entries.size() >= kMaxEntries) entries.erase(entries.begin());
  entries.push_back(std::move(eviction));
}

}  // namespace nodefit::repair
