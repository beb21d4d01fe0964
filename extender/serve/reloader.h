#pragma once

#include <memory>
#include <string>
#include <vector>

#include "extender/io/http_server/tls.h"
#include "extender/io/system/failure_monitor.h"
#include "extender/io/system/loop.h"
#include "extender/serve/runtime.h"

namespace nodefit::serve {

// Puts changed config, spec and certificate files into force, and refuses invalid ones. It
// compares contents, because a mounted ConfigMap changes by a swap of symbolic links.
class Reloader {
 public:
  Reloader(Runtime& runtime, std::string config_file,
           std::vector<std::shared_ptr<http::TlsIdentity>> identities);

 private:
  void ReloadConfig();
  void ReloadCertificates();

  Runtime& runtime_;
  const std::string config_file_;
  const std::vector<std::shared_ptr<http::TlsIdentity>> identities_;
  config::ConfigPtr config_;
  std::string unsettled_fingerprint_;
  FailureMonitor config_failures_{FailureMonitor::Compare::kMessage};
  FailureMonitor certificate_failures_{FailureMonitor::Compare::kMessage};
  metrics::Counter& accepted_;
  metrics::Counter& refused_;
  metrics::Gauge& config_valid_;
  metrics::Gauge& certificates_valid_;
  Loop loop_;
};

}  // namespace nodefit::serve
