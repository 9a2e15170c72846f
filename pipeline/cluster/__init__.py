"""Starting or joining Ray, without its outward defaults."""

from afterturn.pipeline.cluster.connection import Cluster
from afterturn.pipeline.cluster.embedded import ClusterError

__all__ = ["Cluster", "ClusterError"]
