#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "extender/control/manager.h"
#include "extender/examiner/workshop.h"
#include "extender/io/http_server/server.h"
#include "extender/serve/reloader.h"
#include "extender/serve/routes.h"
#include "extender/serve/runtime.h"

namespace nodefit::serve {

// The flags of `nodefit examiner`.
struct ExaminerOptions {
  Options runtime;
  std::string cache_dir;       // Empty means a folder in $TMPDIR, or else in /var/tmp.
  std::string metrics_listen;  // Empty opens no port.
  std::string version;
};

// The whole of `nodefit examiner`, put together.
class ExaminerService {
 public:
  static absl::StatusOr<std::unique_ptr<ExaminerService>> Start(const ExaminerOptions& options);
  ~ExaminerService();

 private:
  absl::Status Open(const ExaminerOptions& options);
  void StartControllers();

  std::string own_folder_;  // Removed at the end.
  std::unique_ptr<Runtime> runtime_;
  std::unique_ptr<decision::SlowLane> slow_lane_;
  std::unique_ptr<examiner::LayerCache> cache_;
  std::unique_ptr<control::Manager> manager_;
  std::unique_ptr<examiner::Workshop> workshop_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Reloader> reloader_;
  std::unique_ptr<http::Server> status_;
};

}  // namespace nodefit::serve
