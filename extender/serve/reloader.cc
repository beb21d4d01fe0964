#include "extender/serve/reloader.h"

#include "extender/config/load.h"
#include "extender/io/system/log.h"

namespace nodefit::serve {
namespace {

constexpr metrics::Family kReloads = {"nodefit_config_reloads_total", "Changes of the config."};

}  // namespace

Reloader::Reloader(Runtime& runtime, std::string config_file,
                   std::vector<std::shared_ptr<http::TlsIdentity>> identities)
    : runtime_(runtime),
      config_file_(std::move(config_file)),
      identities_(std::move(identities)),
      config_(runtime.source().views().Latest()->config),
      accepted_(runtime.registry().counter(kReloads, {{"result", "accepted"}})),
      refused_(runtime.registry().counter(kReloads, {{"result", "refused"}})),
      config_valid_(runtime.registry().gauge(
          {"nodefit_config_valid", "0 while the config files are refused and older ones hold."})),
      certificates_valid_(
          runtime.registry().gauge({"nodefit_certificates_valid",
                                    "0 while the TLS files are refused and older ones hold."})) {
  config_valid_.Set(1);
  certificates_valid_.Set(1);
  loop_.Start([this] {
    ReloadConfig();
    ReloadCertificates();
    return unsettled_fingerprint_.empty() ? absl::Seconds(1) : absl::Milliseconds(200);
  });
}

void Reloader::ReloadConfig() {
  const std::string seen_before = std::exchange(unsettled_fingerprint_, "");
  absl::StatusOr<config::ConfigPtr> loaded = config_;
  if (config::FilesChanged(*config_)) loaded = config::Load(config_file_);
  config_valid_.Set(loaded.ok() ? 1 : 0);
  if (config_failures_.IsNewFailure(loaded.status())) {
    refused_.Increment();
    Log(LogLevel::kError, "refused the changed config; the old one stays in force",
        {{"error", loaded.status().message()}});
  }
  if (!loaded.ok() || *loaded == config_) return;
  // Half of a file that is being written can be valid, so a change must read the same twice.
  if ((*loaded)->fingerprint != seen_before) {
    unsettled_fingerprint_ = (*loaded)->fingerprint;
    return;
  }
  config_ = *std::move(loaded);
  config::LogWarnings(*config_);
  runtime_.images().SetConfig(config_);
  runtime_.source().SetConfig(config_);
  accepted_.Increment();
  Log(LogLevel::kInfo, "reloaded the config", {{"fingerprint", config_->fingerprint}});
}

void Reloader::ReloadCertificates() {
  absl::Status status;
  for (const auto& identity : identities_) status.Update(identity->Reload());
  certificates_valid_.Set(status.ok() ? 1 : 0);
  if (certificate_failures_.IsNewFailure(status)) {
    Log(LogLevel::kError, "refused the changed certificates; the old ones stay in force",
        {{"error", status.message()}});
  }
}

}  // namespace nodefit::serve
