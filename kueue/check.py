from collections.abc import Mapping
from typing import Any

from datadog_checks.base import OpenMetricsBaseCheckV2

from .config_models import ConfigMixin
from .scrape.scraper import KueueScraper


class KueueCheck(OpenMetricsBaseCheckV2, ConfigMixin):
    __NAMESPACE__ = 'kueue'
    DEFAULT_METRIC_LIMIT = 0

    def create_scraper(self, config: Mapping[str, Any]) -> KueueScraper:
        per_replica = any(tag.startswith('kube_endpoint_ip:') for tag in config.get('tags') or ())
        return KueueScraper(self, config, behind_service=not per_replica)
