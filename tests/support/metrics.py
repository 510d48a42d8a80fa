"""Reading an `InMemoryMetricReader`."""

from collections import Counter

import runnerup


def points(reader, name):
    assert runnerup.flush(30)
    return [
        point
        for resource in reader.get_metrics_data().resource_metrics
        for scope in resource.scope_metrics
        for metric in scope.metrics
        if metric.name == f"tool_selection.{name}"
        for point in metric.data.data_points
    ]


def counts(reader, name, label):
    """A counter's totals, by the values of one label."""
    totals = Counter()
    for point in points(reader, name):
        totals[point.attributes[label]] += point.value
    return totals
