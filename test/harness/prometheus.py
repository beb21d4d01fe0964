"""A real Prometheus, and the queries that nodefit ships."""

import json
import urllib.parse
from pathlib import Path
from typing import Any

import yaml

from harness import loopback
from harness.chart import CHART
from harness.objects import Object
from harness.process import Process, free_port
from harness.tools import tool

ALERTS = CHART / "monitoring/alerts.yaml"
DASHBOARD = CHART / "monitoring/dashboard.json"


def alert_rules() -> list[Object]:
    groups = yaml.safe_load(ALERTS.read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]


class Prometheus(Process):
    """Scrapes these loopback ports by the names of their jobs, and evaluates the alerts."""

    def __init__(self, folder: Path, jobs: dict[str, list[int]]) -> None:
        self.port = free_port()
        scrapes = [
            {"job_name": job, "static_configs": [{"targets": [f"127.0.0.1:{x}" for x in ports]}]}
            for job, ports in jobs.items()
        ]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(ALERTS)],
            "scrape_configs": scrapes,
        }
        (folder / "prometheus.yaml").write_text(json.dumps(config))
        super().__init__(
            [
                tool("prometheus"),
                f"--config.file={folder}/prometheus.yaml",
                f"--storage.tsdb.path={folder}/tsdb",
                f"--web.listen-address=127.0.0.1:{self.port}",
            ],
            folder / "prometheus.log",
        )

    def get(self, path: str, **parameters: str) -> Any:
        """The reply's data. Raises ConnectionError while Prometheus is starting."""
        query = urllib.parse.urlencode(parameters)
        status, text = loopback.send(self.port, "GET", f"/api/v1/{path}?{query}")
        if status == 503:
            raise ConnectionError(text)
        assert status == 200, f"{parameters}: {text}"
        return json.loads(text)["data"]

    def values(self, query: str) -> list[float]:
        """The query's results, without those that are not a number."""
        results = self.get("query", query=query)["result"]
        return [float(each["value"][1]) for each in results if each["value"][1] != "NaN"]
