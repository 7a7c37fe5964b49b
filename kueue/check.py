from datadog_checks.base import OpenMetricsBaseCheckV2

from .config_models import ConfigMixin


class KueueCheck(OpenMetricsBaseCheckV2, ConfigMixin):
    __NAMESPACE__ = 'kueue'
    DEFAULT_METRIC_LIMIT = 0
