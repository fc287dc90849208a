"""The HTTP side of a server that was started with `--metrics-port auto`."""

from contextlib import closing
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families

from support.build import TIMEOUT_S


def http_get(address, path):
    """Returns the status and the body."""
    with closing(HTTPConnection(address, timeout=TIMEOUT_S)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def metrics_address(server):
    return server.wait_for_log(r"metrics=(\S+)\s")[1]


class Metrics:
    """One scrape, read by Prometheus's own parser."""

    def __init__(self, address):
        status, text = http_get(address, "/metrics")
        assert status == 200
        self.families = list(text_string_to_metric_families(text))

    def samples(self, name, **labels):
        return [
            sample
            for family in self.families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def value(self, name, **labels):
        [sample] = self.samples(name, **labels)
        return sample.value
