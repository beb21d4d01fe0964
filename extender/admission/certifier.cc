#include "extender/admission/certifier.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/io/http_client/url.h"
#include "extender/io/system/log.h"
#include "matcher/doc/json.h"

namespace nodefit::admission {
namespace {

constexpr const char* kCommonName = "nodefit replica";
constexpr absl::Duration kLongestStart = absl::Seconds(30);
// Each start of a replica leaves one behind. A running replica that loses its place enters again.
constexpr size_t kMaxCertificates = 64;

}  // namespace

Certifier::Configuration::Configuration(Certifier& certifier, const char* resource)
    : OptionalStore({[&certifier] { certifier.Poke(); }, [] { return true; }}),
      collection(absl::StrCat("/apis/admissionregistration.k8s.io/v1/", resource)),
      watch({.resource = resource,
             .path = kube::WithQuery(collection, "fieldSelector",
                                     "metadata.name=" + certifier.options_.configuration),
             .watch_timeout = certifier.context_.views.Latest()->config->watch_timeout},
            certifier.context_.api, *this, certifier.context_.registry) {}

bool Certifier::Configuration::Change(Stored& stored, absl::string_view json, bool deleted) {
  stored.object = deleted
                      ? doc::Value()
                      : doc::ParseJson(json, {.omit = {"managedFields"}}).value_or(doc::Value());
  return true;
}

absl::StatusOr<KeyPair> Certifier::NewKeyPair(const Options& options, absl::Time now) {
  constexpr absl::Duration kClockSkew = absl::Hours(1);
  return MakeServerKeyPair(kCommonName, options.host, now - kClockSkew, now + options.lifetime);
}

Certifier::Certifier(const control::Context& context, Options options, const KeyPair& first,
                     http::TlsIdentity& identity)
    : Controller(context, {"certifier", 1, 20}),
      context_(context),
      options_(std::move(options)),
      identity_(identity),
      writes_(context.registry,
              {"nodefit_certificate_writes_total", "Writes of the webhooks' caBundle."}, {},
              "cannot have the API server trust the webhook's certificate"),
      started_(Now()),
      renew_at_(WallTime() + options_.lifetime / 2),
      serving_(first.certificate) {
  configurations_.emplace_back(*this, "validatingwebhookconfigurations");
  configurations_.emplace_back(*this, "mutatingwebhookconfigurations");
}

absl::Duration Certifier::Reconcile() {
  if (!std::exchange(is_watching_, true)) {
    for (Configuration& each : configurations_) each.watch.Start();
  }
  if (!next_ && WallTime() >= renew_at_) {
    if (auto made = NewKeyPair(options_, WallTime()); made.ok()) next_ = *std::move(made);
    renew_at_ = WallTime() + options_.lifetime / 2;
  }
  bool is_trusted = true;
  for (Configuration& each : configurations_) is_trusted &= Enter(each);
  if (is_trusted || Now() >= started_ + kLongestStart) is_starting_ = false;
  if (!is_trusted) {
    switch_at_ = absl::InfiniteFuture();
    return absl::Seconds(2);
  }
  if (next_) {
    // Every API server must have seen the new bundle, and only one has shown that it has.
    switch_at_ = std::min(switch_at_, Now() + std::min(options_.lifetime / 8, absl::Minutes(1)));
    if (Now() < switch_at_) return switch_at_ - Now();
    if (identity_.Use(*next_).ok()) serving_ = next_->certificate;
    Log(LogLevel::kInfo, "renewed the webhook's certificate");
    next_.reset();
    switch_at_ = absl::InfiniteFuture();
  }
  return std::min(renew_at_ - WallTime(), absl::Hours(1));
}

bool Certifier::Enter(Configuration& configuration) {
  using doc::Value;
  const std::shared_ptr<const Stored> stored = configuration.Latest();
  if (stored->listing == cluster::Listing::kForbidden)
    writes_.Note(absl::PermissionDeniedError("it may not be listed"), configuration.collection);
  if (stored->listing != cluster::Listing::kDone) return false;
  Value webhooks = Value::List();
  for (const Value& each : stored->object["webhooks"].items()) {
    std::string bundle;
    absl::Base64Unescape(each["clientConfig"]["caBundle"].text(), &bundle);
    const std::optional<std::string> completed = Completed(bundle);
    if (!completed) continue;
    webhooks.Append(
        Value::Map()
            .Set("name", each["name"])
            .Set("clientConfig", Value::Map().SetText("caBundle", absl::Base64Escape(*completed))));
  }
  if (webhooks.items().empty()) return true;
  const Value& version = stored->object["metadata"]["resourceVersion"];
  kube::Call call = kube::MergePatch(
      absl::StrCat(configuration.collection, "/", net::Escape(options_.configuration)),
      Value::Map()
          .Set("metadata", Value::Map().Set("resourceVersion", version))
          .Set("webhooks", std::move(webhooks)));
  call.content_type = "application/strategic-merge-patch+json";
  call.timeout = absl::Seconds(10);
  call.cancelled = &context_.queue.stopping();
  writes_.Note(context_.api.Do(call).status(), call.path);
  return false;
}

std::optional<std::string> Certifier::Completed(const std::string& bundle) const {
  std::vector<std::string> own = {serving_};
  if (next_) own.push_back(next_->certificate);
  if (std::ranges::all_of(own, [&](const auto& each) { return absl::StrContains(bundle, each); }))
    return std::nullopt;
  std::string completed;
  std::vector<std::string> of_replicas;
  for (Certificate& each : CertificatesIn(bundle)) {
    if (each.expires < WallTime() || std::ranges::count(own, each.pem) != 0) continue;
    // Another authority serves the replicas from before an upgrade, which are gone by a renewal.
    if (each.common_name != kCommonName) {
      if (!next_) completed += each.pem;
    } else {
      of_replicas.push_back(std::move(each.pem));
    }
  }
  of_replicas.insert(of_replicas.end(), own.begin(), own.end());
  const size_t surplus = of_replicas.size() - std::min(of_replicas.size(), kMaxCertificates);
  for (size_t i = surplus; i < of_replicas.size(); ++i) completed += of_replicas[i];
  return completed;
}

}  // namespace nodefit::admission
