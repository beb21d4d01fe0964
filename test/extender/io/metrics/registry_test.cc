#include "extender/io/metrics/registry.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"

namespace nodefit::metrics {
namespace {

std::vector<std::string> ScrapedLines(const Registry& registry) {
  return absl::StrSplit(registry.Scrape(), '\n', absl::SkipEmpty());
}

TEST(MetricsScrape, HasFamiliesByNameAndLabelsAsGiven) {
  Registry registry;
  const Labels labels = {{"z", "1"}, {"a", "2"}};
  registry.counter({"b_total", "B."}, labels).Increment(2);
  registry.gauge({"c", "C."}, labels).Set(-3);
  registry.AddCollector([&](const Registry::Report& report) {
    report({"d_total", "D."}, {}, 4);
    report({"a", "A."}, labels, -1);
  });
  const auto expected = testing::ElementsAreArray<std::string>(
      {"# HELP a A.", "# TYPE a gauge", R"(a{z="1",a="2"} -1)", "# HELP b_total B.",
       "# TYPE b_total counter", R"(b_total{z="1",a="2"} 2)", "# HELP c C.", "# TYPE c gauge",
       R"(c{z="1",a="2"} -3)", "# HELP d_total D.", "# TYPE d_total counter", "d_total 4"});
  EXPECT_THAT(ScrapedLines(registry), expected);
  EXPECT_THAT(ScrapedLines(registry), expected) << "A scrape must change no value.";
}

TEST(MetricsScrape, HistogramBucketsAddUp) {
  Registry registry;
  Histogram& durations = registry.histogram({"h", "H."});
  durations.Observe(absl::Milliseconds(500));
  durations.Observe(absl::Minutes(1));
  EXPECT_THAT(ScrapedLines(registry),
              testing::IsSupersetOf({"h_count 2", "h_sum 60.5", R"(h_bucket{le="0.25"} 0)",
                                     R"(h_bucket{le="0.5"} 1)", R"(h_bucket{le="10"} 1)",
                                     R"(h_bucket{le="+Inf"} 2)"}));
}

TEST(MetricsScrape, GaugesAndReportedValuesAreBounded) {
  Registry registry;
  constexpr size_t kTooMany = Registry::kMaxSeries + 5;
  for (size_t i = 0; i < kTooMany; ++i) {
    registry.gauge({"kept", "K."}, {{"pool", absl::StrCat(i)}}).Increment();
  }
  registry.gauge({"kept", "K."}, {{"pool", "0"}}).Increment();
  registry.AddCollector([](const Registry::Report& report) {
    for (size_t i = 0; i < kTooMany; ++i)
      report({"reported", "R."}, {{"pool", absl::StrCat(i)}}, 1);
  });
  const std::vector<std::string> lines = ScrapedLines(registry);
  EXPECT_THAT(lines, testing::Contains(R"(kept{pool="other"} 5)"));
  EXPECT_THAT(lines, testing::Contains(R"(kept{pool="0"} 2)"));
  EXPECT_THAT(lines,
              testing::Contains(testing::StartsWith("reported{")).Times(Registry::kMaxSeries));
}

TEST(MetricsScrape, LabelsThatPrintAlikeAreOneSeries) {
  Registry registry;
  registry.counter({"a_total", "A."}, {{"pool", "\n"}}).Increment();
  registry.counter({"a_total", "A."}, {{"pool", "\\x0a"}}).Increment();
  EXPECT_THAT(ScrapedLines(registry), testing::Contains(R"(a_total{pool="\\x0a"} 2)"));
}

}  // namespace
}  // namespace nodefit::metrics
